"""Which files the tests read: data that a patch changes, and what another side left behind."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...model.file_kinds import PathTest
from ...model.job import Job
from ..job.commands import PlacedTree
from ..job.memory_file import MemoryFile
from .file_watch import at_python_start, sitecustomize

_NEVER_SHARED = ["/proc/", "/sys/"]


class Reads(NamedTuple):
    """The event `FilesOpened` explains the fields."""

    by_tests: list[str]
    by_code: list[str]
    shared: list[str]


class FileAudit:
    """For one task. `windows` are the times, in nanoseconds, at which other sides' tests ran."""

    def __init__(
        self,
        job: Job,
        tree: PlacedTree,
        windows: Sequence[tuple[int, int]],
        scratch: Path,
        is_test: PathTest,
    ) -> None:
        self.is_test = is_test
        self._root = Path(os.path.realpath(tree.root))
        self._overlay = tree.overlay and os.path.realpath(tree.overlay)
        self._data = {str(self._root / path) for patch in job.patches for path in patch.data_files}
        self._windows = list(windows) if job.patches else []
        self._ignored = [*_NEVER_SHARED, f"{tree.root}/", f"{self._root}/", f"{scratch}/"]
        self._ignored += [
            f"{folder}/" for folder in (tree.overlay, tree.caches, tree.python.layer) if folder
        ]
        self._scratch = scratch
        self._notes: MemoryFile | None = None

    def anew(self) -> FileAudit:
        """The same, with nothing noted."""
        other = copy.copy(self)
        other._notes = None
        return other

    @property
    def size(self) -> int:
        return self._notes.size if self._notes else 0

    def rewind(self, size: int) -> None:
        """Forgets what was noted since it had that size."""
        if self._notes:
            os.ftruncate(self._notes.fd, size)

    def orders(self) -> dict[str, Any] | None:
        """For `file_watch`. None if there is nothing to look for."""
        if not (self._data or self._windows):
            return None
        self._notes = self._notes or MemoryFile(self._scratch)
        return {
            "notes": self._notes.path,
            "root": f"{self._root}/",
            "data": sorted(self._data),
            "windows": self._windows,
            "ignored": self._ignored,
            "only_from_tree": False,
        }

    def for_command(self, env: dict[str, str]) -> dict[str, str]:
        orders = self.orders()
        return env | _variables(orders, env) if orders else env

    def for_children(self, env: dict[str, str]) -> dict[str, str]:
        """Variables for the processes that tests start. They must be the same on every side."""
        orders = self.orders() if self._data else None
        # A tool that a test starts, such as a packager, takes the file as its input.
        return _variables(orders | {"only_from_tree": True}, env) if orders else {}

    def reads(self) -> Reads:
        """All that the task's processes have noted so far."""
        reads = Reads(by_tests=[], by_code=[], shared=[])
        lines = self._notes.lines() if self._notes else []
        for path, callers in map(json.loads, lines):
            if callers is None:
                reads.shared.append(os.path.dirname(path))
            elif any(map(self._is_code, callers)):
                reads.by_code.append(os.path.relpath(path, self._root))
            else:
                reads.by_tests.append(os.path.relpath(path, self._root))
        return Reads(*(sorted(set(paths)) for paths in reads))

    def _is_code(self, file: str) -> bool:
        """The project's own, in the tree or installed. A library such as NumPy only serves it."""
        if file.startswith(f"{self._root}/"):
            return not self.is_test(os.path.relpath(file, self._root))
        inside = file.partition(f"{self._overlay}/" if self._overlay else "-packages/")[2]
        inside = inside or file.partition("-packages/")[2]
        if not inside or self.is_test(inside):
            return False
        return any((folder / inside).exists() for folder in (self._root, *self._root.glob("*/")))


def _variables(orders: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
    return at_python_start(env, sitecustomize.VARIABLE, json.dumps(orders))
