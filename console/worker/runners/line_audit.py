"""Which of a patch's changed lines a task's processes execute, in the tree or in a copy of it."""

from __future__ import annotations

import difflib
import json
import os
from pathlib import Path

from ...base.files import file_sha256, write_json
from ...judge.run_request import RunRequest
from ...model.events import LinesRan
from ...model.file_kinds import is_source
from ...model.job import EditedTree, Job, tree_of
from ...model.spoiling import mark_of
from ...questions.reach.needs import code_to_reach
from ..job.commands import PlacedTree
from ..job.memory_file import MemoryFile
from ..workspace.worktree import Worktree
from .file_watch import at_python_start, console_line_watch
from .line_counters import LineCounters
from .loaded_binaries import LoadedBinaries


class LineAudit:
    """For one task. On the patched side it traces. On a spoilt one it reads the errors."""

    def __init__(
        self, job: Job, request: RunRequest, tree: PlacedTree, worktree: Worktree, scratch: Path
    ) -> None:
        key = request.tree
        edited = tree_of(key)
        commit, self._spoilt = (
            (edited.commit, edited.paths) if isinstance(edited, EditedTree) else (key, [])
        )
        patch = next(patch for patch in job.patches if patch.commit == commit)
        self._all_code = code_to_reach(job, patch)
        self._code = [code for code in self._all_code if code.statements]
        self._enough = request.method.enough_lines
        self._met: set[str] = set()  # of the spoilt places
        self._met_told = -1
        inputs = [c.path for c in self._all_code if c.input_lines and is_source(c.path)]
        has_build = job.host.environment.build and not self._spoilt
        self._binaries = LoadedBinaries(inputs if has_build else [], tree, worktree, scratch)
        compiled = self._all_code if has_build else []
        self.counters = LineCounters(
            compiled, job.host.environment, self._binaries, worktree, scratch
        )
        self._is_pytest = not job.question(request.question).command
        self._tree = tree
        self._notes = MemoryFile(scratch)
        self._orders = scratch / f"lines-{os.urandom(4).hex()}.json"
        self._size_told = 0
        self._endings = {code.path: _ending(tree.root, code.path) for code in self._code}
        self._in_overlay = {path: self._numbers_in_overlay(path) for path in self._endings}

    def added_to(self, env: dict[str, str]) -> dict[str, str]:
        """The environment in which every Python process is watched."""
        if self._spoilt:
            return env
        env = env | self._binaries.variables | self.counters.variables(self._is_pytest)
        lines: dict[str, list[int]] = {}
        for code in self._code:
            own = {
                line
                for statement in code.statements
                for line in range(statement.first, statement.last + 1)
            }
            moved = [there for there, here in self._in_overlay[code.path].items() if here in own]
            lines.setdefault(self._endings[code.path], []).extend(sorted(own.union(moved)))
        write_json(self._orders, {"notes": self._notes.path, "lines": lines})
        return env | at_python_start(env, console_line_watch.VARIABLE, str(self._orders))

    @property
    def has_news(self) -> bool:
        has_notes = self._notes.size > self._size_told or len(self._met) > self._met_told
        return has_notes or self._binaries.has_news()

    def hear_of_failure(self, text: str) -> None:
        self._met.update(place for place in self._spoilt if mark_of(place) in text)

    def are_enough(self, ran: dict[str, list[int]]) -> bool:
        if self.counters.are_expected:  # a process that is ended early writes none
            return False
        seen = {(path, line) for path, lines in ran.items() for line in lines}
        if self._spoilt:  # the places that it has met may hide the others
            return bool(seen)
        if self._enough:
            return not any(map(seen.isdisjoint, self._enough))
        return all((code.path, n) in seen for code in self._all_code for n in code.lines)

    def report(self, process: int, env: dict[str, str], has_ended: bool) -> LinesRan:
        if not self.counters.are_sought:
            return LinesRan(process, self._lines_that_ran(), self._binaries.unmeasured)
        if not has_ended:  # until gcov has spoken, no source may pass for a whole one
            return LinesRan(process, self._lines_that_ran(with_binaries=False))
        counts = self.counters.take(env)
        ran, unmeasured = self._lines_that_ran(), self._binaries.unmeasured
        for code in self._all_code:
            if code.path in unmeasured and code.path in counts.with_code:
                ran[code.path] = code.input_lines  # taken as loaded, so that its lines decide
        return LinesRan(process, ran, [path for path in unmeasured if path not in ran], counts)

    def _lines_that_ran(self, with_binaries: bool = True) -> dict[str, list[int]]:
        """By path in the tree."""
        self._size_told, self._met_told = self._notes.size, len(self._met)
        noted: dict[str, set[tuple[int, str]]] = {}
        for text in self._notes.lines():
            file, line, scope, _ = json.loads(text)
            noted.setdefault(file, set()).add((line, scope))
        whole = self._binaries.loaded_sources() if with_binaries else []
        ran = {code.path: code.input_lines for code in self._all_code if code.path in whole}
        for code in self._code:
            seen = set()
            for file, places in noted.items():
                seen |= self._as_in_tree(code.path, file, places)
            lines: set[int] = set()
            for statement in code.statements:
                if f"{code.path}:{statement.first}" in self._met or any(
                    (line, statement.scope) in seen
                    for line in range(statement.first, statement.last + 1)
                ):
                    lines.update(statement.lines)
            ran[code.path] = sorted(lines)
        return ran

    def _as_in_tree(
        self, path: str, file: str, places: set[tuple[int, str]]
    ) -> set[tuple[int, str]]:
        """Empty unless the file that ran is that one, or a copy of it."""
        if not file.endswith(self._endings[path]):
            return set()
        overlay, own = self._tree.overlay, self._tree.root / path
        real = os.path.realpath(file)
        if overlay and real == os.path.realpath(f"{overlay}{self._endings[path]}"):
            return {(self._in_overlay[path].get(line, 0), scope) for line, scope in places}
        is_it = real == os.path.realpath(own) or file_sha256(file) == file_sha256(own)
        return places if is_it else set()

    def _numbers_in_overlay(self, path: str) -> dict[int, int]:
        """For each line there, the tree's. The installed package may be of another version."""
        copy = Path(f"{self._tree.overlay}{self._endings[path]}")
        if not (self._tree.overlay and copy.is_file()):
            return {}
        there, here = copy.read_bytes(), (self._tree.root / path).read_bytes()
        matcher = difflib.SequenceMatcher(None, there.splitlines(), here.splitlines())
        blocks = matcher.get_matching_blocks()
        return {a + n: b + n for a, b, size in blocks for n in range(1, size + 1)}


def _ending(root: Path, path: str) -> str:
    """What its path ends in wherever it is installed: from its outermost package on."""
    parts = path.split("/")
    for start in range(len(parts) - 1):
        if root.joinpath(*parts[: start + 1], "__init__.py").exists():
            return "/" + "/".join(parts[start:])
    return "/" + parts[-1]
