"""Turns a question's entries into the paths to give pytest, and picks from what it collects."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from ....base.git import Git
from ....model import test_ids
from ....model.events import Collected
from ....model.file_kinds import matcher_of_tests
from ....model.test_ids import Entry, Match, covers, file_of
from .session import Collection

_DEFINITION = re.compile(r"^\s*(?:async\s+)?(?:def|class)\s+(\w+)", re.MULTILINE)


class TreeFiles:
    """What the selections of one tree look up. Fifty items should not each read every test file."""

    def __init__(self, root: Path, git: Git) -> None:
        self.root = root
        self.names_defined_in = functools.cache(self._read_definitions)
        self.parse_id = functools.cache(test_ids.parse_id)
        self._git = git

    @functools.cached_property
    def sources(self) -> list[str]:
        return [path for path in self._git.fields("ls-files", "-z") if path.endswith(".py")]

    def _read_definitions(self, path: str) -> set[str]:
        try:
            return set(_DEFINITION.findall((self.root / path).read_text(errors="replace")))
        except OSError:
            return set()


class Selection:
    """Finds each entry's files in one tree, and then its tests among those that pytest collected.

    An entry that selects nothing is reported, and never stops the others. The state is those files.
    """

    def __init__(
        self,
        entries: list[str],
        files: TreeFiles,
        cwd: Path,
        test_files: list[str] | None,
        optional: Sequence[str] = (),
    ) -> None:
        """`optional` are further entries, which need not select anything."""
        self._optional = optional
        self._files = files
        self._root = files.root
        self._cwd = cwd
        self._is_test = matcher_of_tests(test_files)
        self.names_defined_in = files.names_defined_in
        self._entries = [
            self._locate(test_ids.parse_entry(entry)) for entry in (*entries, *optional)
        ]

    @property
    def paths(self) -> list[str] | None:
        """Relative to the root; None leaves the choice to pytest. No path lies below another."""
        if not self._entries:
            return None
        found = dict.fromkeys(path for _, paths in self._entries for path in paths)
        return [p for p in found if not any(other != p and covers(other, p) for other in found)]

    def needs_second_look(self, found: Collection, doubtful: set[str]) -> bool:
        """Whether the choice hangs on which ids differ in each process.

        `doubtful` are the functions whose ids differ from those on another tree.
        """
        if not (doubtful or any(entry.parameters for entry, _ in self._entries)):
            return False
        picked = self.pick(found)
        if doubtful.intersection(map(test_ids.function_of, picked.tests)):
            return True
        if_all_vary = self.pick(found._replace(unstable=frozenset(found.tests)))
        return if_all_vary.tests != picked.tests

    def pick(self, found: Collection) -> Collected:
        collected, broken, generated_from = found.tests, found.broken, found.generated_from
        without_file: list[str] = []
        picked = Collected(0, [], named=[], unmatched={}, blocked={}, without_file=without_file)
        if not self._entries:
            return picked._replace(tests=[*collected, *broken])
        by_file: dict[str, list[str]] = {}
        for test in collected:
            by_file.setdefault(file_of(test), []).append(test)

        chosen: set[str] = set()
        for entry, paths in self._entries:
            files = [file for file in by_file if any(covers(path, file) for path in paths)]
            within = [test for file in files for test in by_file[file]]
            if entry.names and paths != [entry.text]:
                parsed = list(map(self._files.parse_id, within))
                match = test_ids.select(entry, parsed, generated_from, self.names_defined_in)
                if entry.parameters and not match.tests:  # they may be those of another process
                    varying = [t for t in parsed if t.id in found.unstable and t.parameters]
                    anyhow = entry._replace(parameters="")
                    match = test_ids.select(anyhow, varying, generated_from, self.names_defined_in)
            else:
                match = Match(within, names_function=False)
            chosen.update(_less_deselected(match, found.deselected))
            if match.names_function:
                picked.named.extend(match.tests)

            in_the_way = [b for b in broken if any(covers(p, b) or covers(b, p) for p in paths)]
            for path in in_the_way:
                is_another_class = match.tests and entry.names and "::" in path
                if not is_another_class:
                    chosen.add(path)
            if match.tests or entry.text in self._optional:
                continue
            picked.unmatched[entry.text] = self._hint(entry, paths, within)
            if in_the_way:
                picked.blocked[entry.text] = in_the_way[0]
            if not paths:
                without_file.append(entry.text)
        return picked._replace(tests=[test for test in [*collected, *broken] if test in chosen])

    def _locate(self, entry: Entry) -> tuple[Entry, list[str]]:
        """With the files or folders that it leads to in this tree."""
        paths = self._paths_of(entry)
        if entry.names and entry.module and paths and Path(paths[0]).stem == entry.names[0]:
            entry = entry._replace(names=entry.names[1:])  # the last word was the module
        return entry, paths

    def _paths_of(self, entry: Entry) -> list[str]:
        if entry.path:
            return self._find(entry.path)
        if not entry.module:
            if (self._root / entry.text).is_dir():
                return [entry.text]
            return self._files_that_define(entry.names[-1]) or self._find(entry.text)
        for start in range(len(entry.module)):  # the module's path may start above the repository
            if found := self._find("/".join(entry.module[start:]) + ".py"):
                return found
        return self._find("/".join([*entry.module, entry.names[0]]) + ".py")

    def _find(self, path: str) -> list[str]:
        for start in (self._root, self._cwd):
            if (start / path).exists():
                return [os.path.relpath(start / path, self._root)]
        return [source for source in self._files.sources if source.endswith("/" + path)]

    def _files_that_define(self, name: str) -> list[str]:
        """A generated name is not in the source, so shorter and shorter stems are tried."""
        files = []
        for path in filter(self._is_test, self._files.sources):
            if "test" in Path(path).name.replace("conftest", ""):
                files.append(path)
        while True:
            if found := [path for path in files if name in self.names_defined_in(path)]:
                return found
            name = name.rpartition("_")[0]
            if "_" not in name:
                return []

    def _hint(self, entry: Entry, paths: list[str], tests: list[str]) -> str:
        if paths:
            near = test_ids.nearest(entry, tests)
        elif entry.path or entry.module:
            file = entry.path or "/".join(entry.module) + ".py"
            near = test_ids.nearest(Entry(text="", path=file), self._files.sources)
        else:
            defined = []
            for path in filter(self._is_test, self._files.sources):
                defined += [f"{path}::{name}" for name in self.names_defined_in(path)]
            near = test_ids.nearest(entry._replace(parameters=""), defined)
        hint = "selects nothing" if paths else "no file has this test"
        if near:
            hint += f"; nearest: {', '.join(near)}"
        return hint


def _less_deselected(match: Match, deselected: dict[str, bool]) -> list[str]:
    """A test that is named runs all the same. A case that is dropped unannounced may be no test."""
    kept = [
        test
        for test in match.tests
        if test not in deselected or (match.names_function and deselected[test])
    ]
    return kept or match.tests
