"""Which files the tests open: changed data, references, caches, and what did not reach the host."""

from __future__ import annotations

import contextlib
import copy
import functools
import json
import os
import re
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...base.git import LFS_POINTER
from ...model.error_texts import is_import_error
from ...model.events import FilesOpened
from ...model.file_kinds import PathTest, is_data, is_prose
from ...model.job import Job
from ...model.test_ids import name_in_file
from ..job.commands import PlacedTree
from ..job.memory_file import MemoryFile
from ..job.outside_caches import View, may_be_cached
from .file_watch import at_python_start, sitecustomize
from .file_watch.sitecustomize import DATA, LISTED, LOADED, OLDER, READ, THEIRS, WROTE

_NEVER_SHARED = ["/proc/", "/sys/"]
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
MAX_FILES = 2000
MAX_SHARED_FOLDERS = 5


class FileAudit:
    """For one task. `windows` are the times, in nanoseconds, at which other sides' tests ran."""

    def __init__(
        self,
        job: Job,
        tree: PlacedTree,
        windows: Sequence[tuple[int, int]],
        scratch: Path,
        is_test: PathTest,
        tracked: Callable[[], set[str]] = set,
        since: int = 0,
        views: Mapping[str, View] | None = None,
    ) -> None:
        """`since` is when the job began. `views` stand in for folders such as HOME."""
        self.is_test = is_test
        self._job = job
        self._tree = tree
        self._tracked = functools.cache(tracked)
        self._root = Path(os.path.realpath(tree.root))
        self._overlay = tree.overlay and os.path.realpath(tree.overlay)
        self._data = {str(self._root / path) for patch in job.patches for path in patch.data_files}
        self._windows = list(windows)
        self._since = since if job.patches else 0
        self._views = dict(views or {})
        own = (scratch, tree.overlay, tree.caches, tree.python.layer)
        self._ignored = [*_NEVER_SHARED, *(f"{folder}/" for folder in own if folder)]
        self._scratch = scratch
        self._notes: MemoryFile | None = None
        self._tried: dict[str, set[tuple[str, str]]] = {}  # by test: the kind and path of each note
        self._size_read = 0

    def anew(self) -> FileAudit:
        """The same, with nothing noted."""
        other = copy.copy(self)
        other._notes = None
        other._tried, other._size_read = {}, 0
        return other

    @property
    def size(self) -> int:
        return self._notes.size if self._notes else 0

    def rewind(self, size: int) -> None:
        """Forgets what was noted since it had that size."""
        if self._notes:
            os.ftruncate(self._notes.fd, size)
            self._tried, self._size_read = {}, 0

    def orders(self) -> dict[str, Any] | None:
        """For `file_watch`. None if there is nothing to look for."""
        if not (self._job.patches or self._job.unshipped):
            return None
        self._notes = self._notes or MemoryFile(self._scratch)
        return {
            "notes": self._notes.path,
            "root": f"{self._root}/",
            "tree": f"{self._tree.root}/",
            "data": sorted(self._data),
            "windows": self._windows,
            "since": self._since,
            "ignored": self._ignored,
            "views": {f"{view.path}/": f"{view.real}/" for view in self._views.values()},
            "by_test": bool(self._job.unshipped),
            "only_from_tree": False,
        }

    def for_command(self, env: dict[str, str]) -> dict[str, str]:
        orders = self.orders()
        return env | _variables(orders, env) if orders else env

    def for_children(self, env: dict[str, str]) -> dict[str, str]:
        """Variables for the processes that tests start. They must be the same on every side."""
        orders = self.orders() if self._data or self._job.unshipped else None
        # A tool that a test starts, such as a packager, takes the file as its input.
        return _variables(orders | {"only_from_tree": True}, env) if orders else {}

    def _noted(self) -> list[Any]:
        return list(map(json.loads, self._notes.lines())) if self._notes else []

    def opened(self, process: int, env: dict[str, str]) -> FilesOpened:
        """All that the task's processes have noted so far."""
        by_tests, by_code, shared, caches, read = (set[str]() for _ in range(5))
        written: dict[str, list[str]] = {}
        env = env | {name: str(view.real) for name, view in self._views.items()}
        for kind, path, detail in self._noted():
            if kind == DATA:
                readers = by_code if any(map(self._is_code, detail)) else by_tests
                readers.add(os.path.relpath(path, self._root))
            elif kind == THEIRS:
                shared.add(os.path.dirname(path))
                is_for_project = detail is None or detail[-1].startswith(f"{self._root}/")
                if is_for_project and may_be_cached(path, env, is_binary=detail is None):
                    caches.add(path)
            elif kind == OLDER and (detail is None or self._is_opened_by_project(detail)):
                if may_be_cached(path, env, is_binary=detail is None):
                    caches.add(path)
            elif kind == READ and _may_be_a_reference(path):
                read.add(path)
            elif kind == WROTE and _may_be_a_reference(path) and len(written) < MAX_FILES:
                written.setdefault(path, []).append(detail)
        return FilesOpened(
            process,
            by_tests=sorted(by_tests),
            by_code=sorted(by_code),
            shared=sorted(shared)[:MAX_SHARED_FOLDERS],
            references=sorted(read & self._tracked())[:MAX_FILES] if read else [],
            written=written,
            caches=sorted(caches)[:MAX_FILES],
        )

    def lacking(self, test: str, error: str, trace: str) -> str:
        """The submodule or LFS file that a failed test has tried to use, or its error names."""
        unshipped = self._job.unshipped
        if not unshipped:
            return ""
        self._read_new_notes()
        own = self._tried.get(name_in_file(test), set()) if name_in_file(test) else set()
        # Outside a test, Python lists each folder on its path, and a module may look for a file
        # that it can do without. Only a pointer is read there with no error.
        misses_a_file = bool(re.search(r"No such file|NotFound|not found|ImportError", error))
        is_of_import = is_import_error(error)
        outside = {note for note in self._tried.get("", ()) if note[0] != LISTED or is_of_import}
        tried = {path for _, path in own | outside}
        tried_folders = {path for _, path in (own | outside if misses_a_file else own)}
        error = error.replace(f"{self._root}/", "").replace(f"{self._tree.root}/", "")
        said = f"{error}\n{trace}"
        for path in unshipped:
            if path.endswith("/"):
                is_tried = any(f"{file}/".startswith(path) for file in tried_folders)
                is_named = bool(re.search(rf"(?<![\w/.-])(\./)?{re.escape(path)}", error))
            else:  # native code may have opened it
                is_tried, is_named = path in tried, os.path.basename(path) in said
            if (is_tried or is_named) and not self._has(path):
                return path.rstrip("/")
        return ""

    def _has(self, unshipped: str) -> bool:
        """It may be only another side that lacks it."""
        if unshipped.endswith("/"):
            return any(path.startswith(unshipped) for path in self._tracked())
        with contextlib.suppress(OSError), open(self._root / unshipped, "rb") as file:
            return file.read(len(LFS_POINTER)) != LFS_POINTER
        return False

    def _read_new_notes(self) -> None:
        new = self._notes.read(self._size_read) if self._notes else b""
        new = new[: new.rfind(b"\n") + 1]
        self._size_read += len(new)
        for kind, path, name in map(json.loads, new.splitlines()):
            if kind in (READ, LOADED, LISTED) and f"{path}/".startswith(tuple(self._job.unshipped)):
                self._tried.setdefault(name, set()).add((kind, path))

    def _is_opened_by_project(self, callers: list[str]) -> bool:
        """A library's own cache, as of fonts, holds nothing of the project's."""
        for file in callers:
            is_standard = file.startswith(_STANDARD_LIBRARY) and "-packages/" not in file
            if not (is_standard or file.startswith("<")):
                return file.startswith(f"{self._root}/") or self._is_code(file)
        return False

    def _is_code(self, file: str) -> bool:
        """The project's own, in the tree or installed. A library such as NumPy only serves it."""
        if file.startswith(f"{self._root}/"):
            return not self.is_test(os.path.relpath(file, self._root))
        inside = file.partition(f"{self._overlay}/" if self._overlay else "-packages/")[2]
        inside = inside or file.partition("-packages/")[2]
        if not inside or self.is_test(inside):
            return False
        return any((folder / inside).exists() for folder in (self._root, *self._root.glob("*/")))


def _may_be_a_reference(path: str) -> bool:
    """Not pytest's settings, nor a tool's hidden folder."""
    is_of_a_tool = path.startswith((".", "pytest")) or "/." in path
    return is_data(path) and not (is_of_a_tool or is_prose(path))


def _variables(orders: dict[str, Any], env: dict[str, str]) -> dict[str, str]:
    return at_python_start(env, sitecustomize.VARIABLE, json.dumps(orders))
