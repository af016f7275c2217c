"""Lets pytest find the test files by the project's settings, and imports only some of them."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest

from .....model.ties import ALL_FILES
from ..messages import Imports
from .wire import Real


class ChosenImports:
    """Holds each file back while pytest walks the folders, and then imports the nearest first.

    Naming the files on the command line would overrule `testpaths` and its like. The state is the
    files that are held back, and those for which there was no time.
    """

    def __init__(self, imports: Imports, from_root: Callable[[Any], str]) -> None:
        self.not_imported: list[str] = []
        self._imports = imports
        self._from_root = from_root
        self._held: dict[str, list[pytest.Collector]] = {}
        self._last_of_walk: object = None
        self._order = [*imports.files, *imports.optional, *imports.left_out]
        self._folders = {"."}
        for path in self._order:
            while (path := posixpath.dirname(path)) and path not in self._folders:
                self._folders.add(path)

    def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
        """A folder with nothing to import is spared its `conftest.py` too."""
        is_idle = collection_path.is_dir() and self._from_root(collection_path) not in self._folders
        is_inside = not self._from_root(collection_path).startswith("..")
        return True if is_idle and is_inside and ALL_FILES not in self._order else None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        outcome = yield
        if not isinstance(collector, pytest.Session) or outcome.excinfo:
            return
        if found := outcome.get_result().result:
            self._last_of_walk = found[-1]
            self._hold_files_back(collector)

    def _hold_files_back(self, session: pytest.Session) -> None:
        """pytest calls `genitems` for each node that it has found, and imports a file in there."""
        collect = session.genitems

        def genitems(node: Any) -> Iterator[pytest.Item]:
            # Before pytest 8, a package is a kind of file.
            if isinstance(node, pytest.File) and not isinstance(node, pytest.Package):
                self._held.setdefault(self._from_root(node.path), []).append(node)
            else:
                yield from collect(node)
            if node is self._last_of_walk:
                del session.genitems
                items = {file: list(collect(file)) for file in self._chosen()}
                for files in self._held.values():  # in pytest's own order again
                    yield from (item for file in files for item in items.get(file, ()))

        session.genitems = genitems  # type: ignore[method-assign]

    def _chosen(self) -> Iterator[pytest.Collector]:
        imports, named = self._imports, set(self._order)
        others = [path for path in self._held if path not in named]
        deadline = Real.now_ns() + imports.seconds * 1e9
        for is_optional, entries in ((False, imports.files), (True, imports.optional)):
            for entry in entries:
                for path in others if entry == ALL_FILES else [entry]:
                    if is_optional and path in self._held and Real.now_ns() > deadline:
                        self.not_imported.append(path)
                    else:
                        yield from self._held.get(path, [])
        self.not_imported += [path for path in imports.left_out if path in self._held]
