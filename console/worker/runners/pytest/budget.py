"""Keeps a sweep to its budget, and all its sides to the same tests."""

from __future__ import annotations

import time
from collections.abc import Iterable

from ....judge.job_evidence import SideResults
from ....model.events import Collected
from ....model.masking import masked_test
from ....model.test_ids import file_of
from ....model.ties import ALL_FILES, Ties
from ....model.vocabulary import LISTINGS, Bucket
from ...job.journal import Journal
from ..task import Task
from .messages import Imports

SHARE_FOR_IMPORTS = 1 / 3  # of the budget, and on top of it
MIN_IMPORT_SECONDS = 15


class Budget:
    """For one task. The side that runs first decides where the sweep ends, and the others follow.

    1. A test with a direct tie runs, and so does one that has run on any side, or was not
       green in the run before.
    2. Any other that a side has left out is left out.
    3. The rest run in their order while there is time. On a later side these are the few that
       the first one lacked.

    The same goes for importing their files. All is read from the journal, but for the clock.
    """

    def __init__(self, task: Task, journal: Journal) -> None:
        self.ties = Ties(task.question.ties)
        self._task = task
        self._journal = journal
        self._deadline: float | None = None

    @property
    def _sides(self) -> dict[str, SideResults]:
        """By tree."""
        return {
            key.tree: side
            for key, side in self._journal.evidence.sides.copy().items()
            if (key.question, key.bucket) == (self._task.question.key, Bucket.MAIN)
        }

    @property
    def _collections(self) -> list[Collected]:
        slot = self._task.partition.slot
        found = [side.collections.get(slot) for side in self._sides.values()]
        return list(filter(None, found))

    def imports(self) -> Imports | None:
        question, request = self._task.question, self._task.request
        if not question.ties:
            return None
        direct = {tie.path for tie in question.ties if tie.is_direct}
        direct.update(map(file_of, question.failed_earlier))
        if request.method.bucket in LISTINGS:
            others = [path for path in self.ties.files if path not in direct]
            return Imports(self._in_order(direct), others, MIN_IMPORT_SECONDS)
        tests = [test for found in self._collections for test in (*found.tests, *found.not_run)]
        if request.tests is not None:
            # A replay needs all of the sweep's imports, since one of them may be the cause.
            is_replay = bool(request.method.sequence)
            needed = [*(tests if is_replay else ()), *request.tests, *request.method.sequence]
            return Imports(self._in_order(set(map(file_of, needed))))
        if not question.budget:
            return Imports(self.ties.files)
        needed_files = direct.union(map(file_of, tests)) - {ALL_FILES}
        left_out = {path for found in self._collections for path in found.not_imported}
        left_out -= needed_files
        optional = [p for p in self.ties.files if p not in needed_files and p not in left_out]
        seconds = max(question.budget * SHARE_FOR_IMPORTS, MIN_IMPORT_SECONDS)
        return Imports(self._in_order(needed_files), optional, seconds, sorted(left_out))

    def _in_order(self, files: set[str]) -> list[str]:
        named = [path for path in self.ties.files if path in files]
        return [*named, *sorted(files.difference(named))]

    def split(self, tests: Iterable[str]) -> tuple[list[str], list[str]]:
        """Those that must run, and those that may. The others are left out."""
        left_out = {test for found in self._collections for test in found.not_run}
        sides, has_time = self._sides.values(), self.seconds_left > 0
        # A file that gave no tests takes no more time.
        kept = {path for found in self._collections for path in found.broken}
        kept.update(self._task.question.failed_earlier)
        needed, optional = [], []
        for test in tests:
            name = masked_test(test, self._journal.secrets)
            has_run = any(name in side.results for side in sides)
            if has_run or name in kept or self.ties.is_direct(test):
                needed.append(test)
            elif name not in left_out and has_time:
                optional.append(test)
        return needed, optional

    @property
    def seconds_left(self) -> float:
        """The clock starts when this is first asked, which is after the first collection."""
        if self._deadline is None:  # a worker that takes over goes on from the tests' own times
            task, side = self._task, self._sides.get(self._task.request.tree)
            results = side.all_results() if side else []
            spent = sum(r.ms for r in results if task.partition.holds(r.test)) / 1000
            self._deadline = time.monotonic() + task.question.budget - spent
        return self._deadline - time.monotonic()
