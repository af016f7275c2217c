"""Turns a unit's entries into the paths to give pytest, and picks from what it collects."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path
from typing import NamedTuple

from ..evidence import naming
from ..evidence.naming import Candidate, Entry, covers, file_of
from ..evidence.paths import test_matcher
from .gitstore import Git

_DEFINITION = re.compile(r"^\s*(?:async\s+)?(?:def|class)\s+(\w+)", re.MULTILINE)


class Picked(NamedTuple):
    tests: list[str]
    named: list[str]
    unmatched: dict[str, str]
    blocked: dict[str, str]


class Selection:
    def __init__(self, entries: list[str], root: Path, cwd: Path, git: Git, test_files: list[str] | None) -> None:
        self._root, self._cwd, self._git = root, cwd, git
        self._is_test = test_matcher(test_files)
        self._written = functools.cache(self._read_definitions)
        self._entries = [(entry, self._locate(entry)) for entry in map(naming.parse_entry, entries)]

    @property
    def paths(self) -> list[str] | None:
        """Relative to the root; None leaves the choice to pytest. No path lies below another."""
        found = list(dict.fromkeys(path for _, paths in self._entries for path in paths))
        outermost = [path for path in found if not any(other != path and covers(other, path) for other in found)]
        return outermost if self._entries else None

    @functools.cached_property
    def _sources(self) -> list[str]:
        return [path for path in self._git.paths("ls-files", "-z") if path.endswith(".py")]

    def _read_definitions(self, path: str) -> set[str]:
        try:
            return set(_DEFINITION.findall((self._root / path).read_text(errors="replace")))
        except OSError:
            return set()

    def _find(self, path: str) -> list[str]:
        for start in (self._root, self._cwd):
            if (start / path).exists():
                return [os.path.relpath(start / path, self._root)]
        return [source for source in self._sources if source.endswith("/" + path)]

    def _locate(self, entry: Entry) -> list[str]:
        if entry.path:
            return self._find(entry.path)
        if not entry.module and (self._root / entry.text).is_dir():
            return [entry.text]
        for start in range(len(entry.module)):  # the module's path may start above the repository
            if found := self._find("/".join(entry.module[start:]) + ".py"):
                return found
        if entry.module:
            return self._find("/".join([*entry.module, entry.names[0]]) + ".py")
        return self._files_that_define(entry.names[-1]) or self._find(entry.text)

    def _files_that_define(self, name: str) -> list[str]:
        """A generated name is not in the source, so shorter and shorter stems are tried."""
        files = [p for p in self._sources if self._is_test(p) and "test" in Path(p).name.replace("conftest", "")]
        while True:
            if found := [path for path in files if name in self._written(path)]:
                return found
            name = name.rpartition("_")[0]
            if "_" not in name:
                return []

    def pick(self, collected: list[str], functions: dict[str, str], broken: list[str]) -> Picked:
        if not self._entries:
            return Picked([*collected, *broken], [], {}, {})
        by_file: dict[str, list[str]] = {}
        for test in collected:
            by_file.setdefault(file_of(test), []).append(test)

        @functools.cache
        def candidates(file: str) -> list[Candidate]:
            return [Candidate(test, *naming.split_names(test.partition("::")[2])) for test in by_file[file]]

        chosen: set[str] = set()
        picked = Picked([], [], {}, {})
        for entry, paths in self._entries:
            files = [file for file in by_file if any(covers(path, file) for path in paths)]
            if entry.names and entry.module and paths and Path(paths[0]).stem == entry.names[0]:
                entry = entry._replace(names=entry.names[1:])  # the last word was the module
            if entry.names and paths != [entry.text]:
                among = [candidate for file in files for candidate in candidates(file)]
                tests, by_function = naming.select(entry, among, functions, self._written)
            else:
                tests, by_function = [test for file in files for test in by_file[file]], False
            in_the_way = [b for b in broken if any(covers(path, b) or covers(b, path) for path in paths)]
            chosen.update(tests, (path for path in in_the_way if not (tests and entry.names and "::" in path)))
            picked.named.extend(tests if by_function else [])
            if not tests:
                picked.unmatched[entry.text] = self._hint(entry, paths, [t for f in files for t in by_file[f]])
                if in_the_way:
                    picked.blocked[entry.text] = in_the_way[0]
        picked.tests.extend(test for test in [*collected, *broken] if test in chosen)
        return picked

    def _hint(self, entry: Entry, paths: list[str], tests: list[str]) -> str:
        if paths:
            near = naming.nearest(entry, tests)
            return "selects nothing" + (f"; nearest: {', '.join(near)}" if near else "")
        if entry.path or entry.module:
            near = naming.nearest(Entry("", entry.path or "/".join(entry.module) + ".py"), self._sources)
        else:
            written = (f"{p}::{name}" for p in self._sources if self._is_test(p) for name in self._written(p))
            near = naming.nearest(entry._replace(parameters=""), written)
        return "no file has this test" + (f"; nearest: {', '.join(near)}" if near else "")
