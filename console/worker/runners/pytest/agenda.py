"""What a task has left to run, and the results that a collection settles by itself."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ....judge.run_request import Watch
from ....judge.tally import needs_run
from ....model.error_texts import error_kind
from ....model.masking import masked_test
from ....model.test_ids import covers
from ....model.vocabulary import LISTINGS, PASSES, Status
from ...job.context import JobContext
from ..recorder import Recorder
from ..task import RawResult, Task
from .budget import Budget
from .selection import Selection
from .session import Collection
from .skip_list import SkipList
from .stable_ids import StableIds


class Due(NamedTuple):
    """One run of a task. Its tests go by their real ids, which may hold secrets."""

    tests: list[str]  # those that lack a result
    in_order: list[str]  # with those that the request puts between them, to set the scene
    watches: dict[str, Watch]


class Agenda:
    """It works all out from the request and the journal."""

    def __init__(
        self, context: JobContext, task: Task, selection: Selection, skips: SkipList, ids: StableIds
    ) -> None:
        self.task = task
        self.paths = selection.paths
        self.recorder = Recorder(task, context.job.host, context.journal, context.folder)
        self.named = functools.partial(ids.named, selection=selection, tree=task.request.tree)
        self._method = task.request.method
        self._journal = context.journal
        self._selection = selection
        self._skips = skips
        self.budget = Budget(task, context.journal)
        self._selects_again = task.skips.has_more_gpus  # a whole file may have skipped itself
        self.limits = {self._journal.secrets.unmask(t): limit for t, limit in self._method.limits}

    @property
    def must_select(self) -> bool:
        """Whether it is not yet known which tests the question selects here."""
        has_selected = self.task.partition.slot in self.recorder.side.collections
        return self.task.request.tests is None and (self._selects_again or not has_selected)

    def select(self, found: Collection) -> None:
        self._selects_again = False
        picked = self._selection.pick(found)
        partition = self.task.partition
        mask = functools.partial(masked_test, secrets=self._journal.secrets)
        tests = [test for test in picked.tests if partition.holds(test)]
        if self._method.bucket in LISTINGS:
            tests = [test for test in tests if found.deselected.get(test, True)]  # or it is no test
            described = [found.descriptions.get(test, ("", "")) for test in tests]
            definitions, cases = [d for d, _ in described], [case for _, case in described]
            picked = picked._replace(definitions=definitions, cases=cases)
        elif self.task.question.ties:
            tests = self.budget.ties.nearest_first(tests)
        collected = picked._replace(
            process=self.recorder.process,
            tests=tests,
            not_imported=found.not_imported,
            slot=partition.slot,
            slots=partition.slots,
            broken=[test for test in tests if test in found.broken],
            # The journal masks values, but not keys.
            unmatched={mask(entry): hint for entry, hint in picked.unmatched.items()},
            blocked={mask(entry): path for entry, path in picked.blocked.items()},
            without_file=picked.without_file if picked.unmatched else None,
        )
        self._journal.emit(collected)

    @property
    def _has_budget(self) -> bool:
        """It is for a side's first run, and not for rechecks."""
        return bool(self.task.question.budget) and self.task.request.tests is None

    def limits_of(self, tests: list[str]) -> dict[str, float]:
        """In seconds, for those that may not get the whole `timeout`."""
        far = [t for t in tests if self._has_budget and not self.budget.ties.is_direct(t)]
        return dict.fromkeys(far, self.task.question.limit_without_direct_tie) | self.limits

    def within_budget(self, queue: Sequence[str]) -> tuple[list[str], list[str]]:
        """Those that must run, and those that may. It records that the others are left out."""
        if not (self._has_budget and queue):
            return list(queue), []
        needed, optional = self.budget.split(queue)
        if len(needed) + len(optional) < len(queue):
            secrets = self._journal.secrets
            cut = {masked_test(test, secrets) for test in set(queue).difference(needed, optional)}
            found = self.recorder.side.collections[self.task.partition.slot]
            kept = found._replace(
                tests=[test for test in found.tests if test not in cut],
                not_run=[*found.not_run, *(test for test in found.tests if test in cut)],
            )
            self._journal.emit(kept)
        return needed, optional

    def due(self, runs: int, watched: bool) -> Due:
        """What brings each test to `runs` results. Nothing, past the runs that are asked for."""
        if runs > self.task.request.runs:
            return Due([], [], {})
        results, unmask = self.recorder.side.results, self._journal.secrets.unmask
        lacking = [test for test in self._own_tests() if needs_run(results.get(test, ()), runs)]
        tests = unmask([test for test in lacking if not self.recorder.must_wait(test)])
        watches = {}
        for watch in self._method.watches if watched else ():
            test = unmask(watch.test)
            if test in tests and all(r.status in PASSES for r in results.get(watch.test, ())):
                subtests = tuple(map(unmask, watch.subtests))
                watches[test] = watch._replace(test=test, subtests=subtests)
        in_order = list(dict.fromkeys([*map(unmask, self._method.sequence), *tests]))
        return Due(tests, in_order if tests else [], watches)

    def _own_tests(self) -> list[str]:
        """Those of the request that fall to this slot."""
        tests, sequence = self.task.request.tests, self._method.sequence
        partition = self.task.partition
        if tests is None:
            collection = self.recorder.side.collections.get(partition.slot)
            return collection.tests if collection else []
        if not sequence:
            return [test for test in tests if partition.holds(test)]
        return list(tests) if partition.holds(sequence[-1]) else []  # a sequence is never split

    def settle_if_unrunnable(
        self, test: str, is_due: bool, found: Collection, collected: set[str]
    ) -> bool:
        """Whether it cannot run. If it is due, the reason is then recorded as its result."""
        result: RawResult | None
        is_there = test in collected or test in found.broken
        is_lifted = self._method.unskip and is_due
        is_listed = self._skips.holds(test, found.generated_from, self._selection.names_defined_in)
        if is_there and not is_lifted and is_listed:
            result = RawResult(
                test, Status.SKIPPED, "it is in the project's `skip_list`", is_left_out=True
            )
        elif test in collected:
            result = self.recorder.result_of_killer(test)
        else:
            result = self._result_of_uncollected(test, found)
        if result and is_due:
            self.recorder.record(result)
        return result is not None

    def _result_of_uncollected(self, test: str, found: Collection) -> RawResult:
        for path, result in found.broken.items():
            if covers(path, test):
                return result._replace(test=test)
        if test in self.recorder.side.broken:  # a file that could not be imported, and now can
            return RawResult(test, Status.PASSED)
        return RawResult(test, Status.MISSING)

    def may_be_due_to_watch(self, result: RawResult, watch: Watch | None) -> bool:
        if watch is None or result.was_retried:
            return False
        if watch.failed_in_child:  # tracing slows the child, which may check its own time
            return True
        return error_kind(self.recorder.message_of(result)) not in map(error_kind, watch.messages)
