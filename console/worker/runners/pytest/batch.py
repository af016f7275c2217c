"""Takes one task's tests through their runs, with as many processes as that needs."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from ....model.error_texts import last_error_line
from ....model.test_ids import file_of
from ....model.vocabulary import FAILURES, Isolation, Status
from ...job.journal import Journal
from ..device_watch import DeviceWatch
from ..recorder import Recorder
from ..task import RawResult, Task
from .agenda import Agenda, Due
from .faults import FaultTriage
from .forks import ForkCheck
from .pool import PytestPool
from .process import Collection, PytestProcess
from .selection import Selection
from .skip_list import SkipList
from .watch_check import WatchCheck


class _Alarm(NamedTuple):
    """A result that ended its process and put the device in doubt."""

    result: RawResult
    earlier_tests: list[str]  # in the same process


class Batch:
    """No test is charged with another's damage.

    After a crash, a timeout or a device fault, the remaining tests go on in a new process.
    """

    def __init__(
        self,
        *,
        task: Task,
        isolation: Isolation,
        journal: Journal,
        recorder: Recorder,
        watch: DeviceWatch,
        pool: PytestPool,
        selection: Selection,
        skip_list: SkipList,
        forks: ForkCheck,
    ) -> None:
        self._task = task
        self._request = task.request
        self._method = task.request.method
        self._chosen_isolation = isolation
        # A sanitizer reports each place once in a process, and some only at its end.
        self._is_alone = self._method.alone or bool(task.question.sanitizer)
        self._journal = journal
        self._recorder = recorder
        self._watch = watch
        self._pool = pool
        self._selection = selection
        self._forks = forks
        self._faults = FaultTriage(recorder, watch, self._try)
        self._watch_check = WatchCheck(journal, self._try_all)
        self._agenda = Agenda(task, journal, recorder, selection, skip_list)
        self._run = Due([])
        self._queue: deque[str] = deque()  # what is left of this run
        self._due: set[str] = set()  # the rest of the queue runs only to set the scene

    def run(self) -> None:
        try:
            for number in range(1, self._request.runs + 1):
                self._run_once(number)
        finally:
            self._pool.discard()
            self._journal.flush()

    def _run_once(self, number: int) -> None:
        """Brings each test to `number` results."""
        self._fill_queue(number)
        self._pool.begin_run(self._selection.paths)
        while self._queue or self._agenda.must_select:
            starts_afresh = self._is_alone or len(self._queue) == len(self._run.sequence)
            self._task.claim_tree(self._task.question.key)
            if self._method.clean_tree and starts_afresh:
                self._pool.discard()
                self._task.clean_tree()
            if self._method.cold:
                self._task.empty_caches()
            self._use_process(number)
            for result in self._watch_check.confirm_failures():
                self._accept(result)
            self._faults.find_culprits(self._due)
        for result in self._forks.confirm_failures(self._try):
            self._recorder.record(result)
        self._recorder.record_reads()
        self._recorder.keep_artifacts()

    @property
    def _isolation(self) -> Isolation:
        if self._is_alone:
            return Isolation.PROCESS
        if self._chosen_isolation is Isolation.FORK and not self._forks.are_allowed:
            return Isolation.PROCESS
        return self._chosen_isolation

    def _fill_queue(self, number: int) -> None:
        self._run = self._agenda.due(number, watched=number == self._request.runs)
        self._due = set(self._run.tests)
        self._queue = deque(self._run.tests if self._is_alone else self._run.in_order)

    def _processes_to_follow(self, number: int) -> int:
        """How many are worth starting early, beside the next one."""
        if self._is_alone or self._method.cold:  # each has its own file, or its own caches
            return 0
        count = 0
        if not self._method.clean_tree:
            count += self._request.runs - number
        if self._isolation is Isolation.PROCESS:
            count += max(len(self._queue) - 1, 0)
            if self._agenda.must_select:
                count = max(count, 1)
        return count

    def _use_process(self, number: int) -> None:
        selects = self._agenda.must_select
        is_for_one = self._is_alone and not selects
        if is_for_one and (self._task.tree.root / file_of(self._queue[0])).exists():
            self._pool.begin_run([file_of(self._queue[0])])
        alarm = None
        with self._pool.take(self._processes_to_follow(number)) as (process, found):
            if found.broken:  # a full disk may be why, and a file's tests would then be lost
                self._recorder.require_space_left()
            self._recorder.launch()
            if selects:
                self._agenda.select(found)
                self._fill_queue(number)
            self._settle_tests_that_cannot_run(found, only_first=is_for_one)
            if self._isolation is Isolation.FORK and found.holds_gpu:
                self._forks.forbid("collection opens a GPU, which a forked child cannot use")
            # What a sanitizer finds while one file is imported must not fail another's test.
            if process and not (self._is_alone and selects and _has_several_files(found)):
                alarm = self._run_tests(process, self._next_tests(found))
                self._recorder.record_modules(process.modules)
        if alarm:
            self._check_device(alarm.result)
            self._weigh(alarm)

    def _settle_tests_that_cannot_run(self, found: Collection, only_first: bool) -> None:
        considered = [self._queue[0]] if only_first else self._queue
        settled = self._agenda.settle_unrunnable(considered, self._due, found)
        self._queue = deque(test for test in self._queue if test not in settled)

    def _next_tests(self, found: Collection) -> list[str]:
        """The start of the queue that one process may run."""
        if self._isolation is Isolation.PROCESS:
            if self._queue and self._queue[0] in found.tests:
                return [self._queue[0]]
            return []
        culprits = self._recorder.side.wedges
        tests = []
        for test in self._queue:
            tests.append(test)
            if test in culprits:  # it is known to wedge the device, so it comes last
                break
        return tests

    def _run_tests(self, process: PytestProcess, tests: list[str]) -> _Alarm | None:
        fork = self._isolation is Isolation.FORK
        finished: list[str] = []
        for result in self._results(process, tests, fork, watched=True):
            self._queue.remove(result.test)
            if self._watch.is_alarming(result):
                return _Alarm(result, earlier_tests=[] if fork else finished)
            if self._agenda.may_mind_watching(result, self._run.watches.get(result.test)):
                self._watch_check.hold_back(result, earlier_tests=[] if fork else finished)
            else:
                self._accept(result)
            finished.append(result.test)
        if process.bad_exit:
            self._recorder.record_death_at_exit(process.bad_exit, process.last_output)
        if tests and not (finished or process.was_disturbed):
            why = f"pytest ended before any test: {last_error_line(process.last_output)}"
            for test in tests:
                self._queue.remove(test)
                self._accept(RawResult(test, Status.NOT_RUN, why))
        return None

    def _results(
        self, process: PytestProcess, tests: list[str], fork: bool, watched: bool
    ) -> Iterator[RawResult]:
        watches = [self._run.watches[t] for t in tests if watched and t in self._run.watches]
        return process.run(tests, fork, self._recorder.began, watches, self._agenda.limits)

    def _check_device(self, after: RawResult) -> None:
        self._pool.discard()
        self._watch.check_health(after)

    def _weigh(self, alarm: _Alarm) -> None:
        """The device is sound again. Decides whether the test itself is to blame."""
        result = alarm.result
        if self._watch.is_fault(result):
            if alarm.earlier_tests:
                self._faults.doubt(result, alarm.earlier_tests)
                self._queue.appendleft(result.test)  # it runs again, first in a new process
                return
            self._faults.faulted_by_itself(result.test)
        if result.device_error:
            self._recorder.record_wedge(result.test, result.device_error)
        self._accept(self._watch.as_it_counts(result))

    def _accept(self, result: RawResult) -> None:
        self._faults.ran_again(result.test)
        if result.test not in self._due:
            return
        has_failed = result.status in FAILURES and result.status is not Status.XFAILED
        if has_failed and self._isolation is Isolation.FORK:
            self._forks.hold_back(result)
        else:
            self._recorder.record(result)

    def _try(self, tests: list[str], fork: bool = False, to_follow: int = 0) -> RawResult | None:
        """Runs tests in a new process without recording them, and returns the last result."""
        results = self._try_all(tests, False, fork, to_follow)
        return results[-1] if results else None

    def _try_all(
        self, tests: list[str], watched: bool, fork: bool = False, to_follow: int = 0
    ) -> list[RawResult]:
        results: list[RawResult] = []
        if self._method.cold:
            self._task.empty_caches()
        with self._pool.take(to_follow) as (process, found):
            if process and set(tests) <= set(found.tests):
                results = list(self._results(process, tests, fork, watched))
                self._recorder.record_modules(process.modules)
        if process and process.was_disturbed:
            return self._try_all(tests, watched, fork)
        if results and self._watch.is_alarming(results[-1]):
            self._check_device(results[-1])
        return results


def _has_several_files(found: Collection) -> bool:
    return len({*map(file_of, found.tests), *found.broken}) > 1
