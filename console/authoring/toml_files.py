"""Edits a user's TOML file, and keeps its comments, its line ends and its permissions."""

import difflib
from pathlib import Path
from typing import Any

import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError

from console.base.files import write_whole
from console.errors import ConsoleError
from console.recipe.checker import MAX_FILE_SIZE
from console.saved_text import read_text


class TomlEdit:
    """Change `document`, show `diff`, and then `write`."""

    def __init__(self, path: Path, what: str) -> None:
        self.path = path
        self._what = what
        self._old = self._read()
        try:
            self.document: Any = tomlkit.parse(self._old)
        except TOMLKitError as error:
            raise ConsoleError(f"Cannot edit {path}: {error}. Edit it by hand.") from None

    def _read(self) -> str:
        return read_text(self.path, self._what, MAX_FILE_SIZE) if self.path.exists() else ""

    @property
    def text(self) -> str:
        return tomlkit.dumps(self.document)

    @property
    def diff(self) -> list[str]:
        """Empty if there is nothing to write."""
        old, new = self._old.splitlines(), self.text.splitlines()
        return list(difflib.unified_diff(old, new, lineterm=""))[2:]

    def _reads_back(self) -> bool:
        try:
            return bool(tomli.loads(self.text) == self.document.unwrap())
        except tomli.TOMLDecodeError:
            return False

    def write(self) -> None:
        if self._read() != self._old:
            raise ConsoleError(f"{self.path} has changed meanwhile, and was left alone. Try again.")
        if not self._reads_back():  # as when a new table lands among dotted keys
            raise ConsoleError(
                f"The layout of {self.path} cannot be edited safely. Edit it by hand."
            )
        target = self.path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        mode = target.stat().st_mode if target.exists() else None
        # With other line ends, git would show every line as changed.
        has_crlf = mode and b"\r\n" in target.read_bytes()
        write_whole(target, self.text.replace("\n", "\r\n" if has_crlf else "\n").encode())
        if mode:  # it may hold a token
            target.chmod(mode)
        self._old = self.text
