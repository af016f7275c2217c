"""What a sanitizer provides."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...model.events import Sanitized

Env = dict[str, str]
_ADDRESS = re.compile(r"\+?0x[0-9a-fA-F]+")
MAX_FRAMES = 10  # of each stack. Below them are the interpreter's, and pytest's


class Finding(NamedTuple):
    kind: str
    function: str
    report: str

    @property
    def message(self) -> str:
        """Equal for the same bug in any run."""
        text = f"{self.kind} in {self.function}" if self.function else self.kind
        return " ".join(_ADDRESS.sub("", text).split())


class Remains(NamedTuple):
    """What a process has left."""

    folder: Path  # with the tool's files
    env: Env  # that it had
    printed: str  # its output, from the first of the tool's `marks` on
    locate: Callable[[str], Path | None]  # a binary, by the name that the process used
    own_folders: list[Path]  # that hold the project's binaries

    def is_own(self, binary: Path) -> bool:
        return any(map(binary.is_relative_to, self.own_folders))

    def texts(self, glob: str) -> list[str]:
        return [path.read_text(errors="replace") for path in sorted(self.folder.glob(glob))]


class Tool(ABC):
    marks = "(?!)"  # a pattern for what it prints amid the process's own output

    @abstractmethod
    def lack(self, env: Env) -> str:
        """What to install. Empty if the host has it."""

    @abstractmethod
    def variables(self, env: Env, arguments: list[str], folder: Path | None) -> Env:
        """To add to `env`. With no `folder`, as in a shell, reports go to the terminal."""

    def prefix(self, env: Env, arguments: list[str], folder: Path) -> list[str]:
        """The words before the process's own."""
        return []

    def fault_in(self, text: str) -> str:
        """Why the tool could not work, if an error or the output tells of that."""
        return ""

    @abstractmethod
    def findings(self, remains: Remains) -> list[Finding]: ...

    @abstractmethod
    def proof(self, remains: Remains) -> Sanitized: ...
