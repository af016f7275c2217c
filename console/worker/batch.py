"""Runs the tests of one want on one lane, so that no test is charged with another's damage."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

from ..evidence.events import Collected
from ..evidence.ledger import Series
from ..evidence.naming import covers, file_of
from ..evidence.tally import FAILURES, PASSES, needs_run
from ..evidence.texts import last_error_line, shows_expect
from .interpreter import Collection, Interpreter, Report
from .pool import Pool
from .recorder import Recorder
from .selection import Selection
from .shares import Share

MOST_DEATHS = 3  # a test in which the worker died this often in a row is what kills it
REPLAYS = 2
FORK_TRIALS = 2


class Batch:
    def __init__(
        self, recorder: Recorder, pool: Pool, selection: Selection, share: Share, unforkable: set[str]
    ) -> None:
        self.recorder, self.pool, self.selection, self.share = recorder, pool, selection, share
        self.bench, self.want, self.unit = recorder.bench, recorder.want, recorder.unit
        self.unforkable = unforkable
        self._secrets = self.bench.journal.secrets
        self._queue: deque[str] = deque()
        self._due: set[str] = set()  # the rest of the queue runs only to set the scene
        self._accused: dict[str, tuple[Report, list[str]]] = {}  # faults to try again, and who ran before
        self._cleared: list[tuple[Report, list[str]]] = []
        self._forked_failures: list[Report] = []
        self._runs_left = 0

    @property
    def series(self) -> Series:
        return self.bench.ledger.series(self.want.unit, self.want.tree, self.want.mode)

    @property
    def isolation(self) -> str:
        chosen = "process" if self.want.mode == "alone" else self.unit.isolation or self.bench.host.isolation
        return "process" if chosen == "fork" and self.unit.key in self.unforkable else chosen

    @property
    def _must_select(self) -> bool:
        return self.want.tests is None and self.share.lane not in self.series.shares

    def run(self, clean_tree: Callable[[], object] | None = None) -> None:
        self.pool.left_out = self.share.others_files
        try:
            for number in range(1, self.want.runs + 1):
                self._runs_left = 0 if clean_tree else self.want.runs - number
                self._plan_run(number)
                self.pool.aim(self.selection.paths)
                while self._queue or self._must_select:
                    if clean_tree and (self.want.mode == "alone" or len(self._queue) == len(self.want.sequence)):
                        self.pool.discard()
                        clean_tree()
                    self._use_interpreter(number)
                    self._find_culprits()
                self._confirm_forked_failures()
                self.recorder.keep_artifacts()
        finally:
            self.pool.discard()
            self.bench.journal.flush()

    def _plan_run(self, number: int) -> None:
        series, tests = self.series, self.want.tests
        if tests is None:
            tests = tuple(series.shares[self.share.lane].tests) if self.share.lane in series.shares else ()
        elif not self.want.sequence or self.share.holds(self.want.sequence[-1]):
            tests = tuple(test for test in tests if self.want.sequence or self.share.holds(test))
        else:
            tests = ()
        due = [self._secrets.unmask(test) for test in tests if needs_run(series.results.get(test, ()), number)]
        self._due = set(due)
        self._queue = deque(map(self._secrets.unmask, self.want.sequence) if due and self.want.sequence else due)

    def _use_interpreter(self, number: int) -> None:
        if self.want.mode == "alone" and (self.recorder.stage.root / file_of(self._queue[0])).exists():
            self.pool.aim([file_of(self._queue[0])])
        more = (len(self._queue) - 1 if self.isolation == "process" and self._queue else 0) + self._runs_left
        more *= self.want.mode != "alone"
        alarm = None
        with self.pool.take(more or int(self.isolation == "process" and self._must_select)) as (interpreter, found):
            self.recorder.launch()
            if self._must_select:
                self._select(found)
                self._plan_run(number)
            tests = self._next_tests(found)
            if interpreter:
                alarm = self._run_tests(interpreter, found, tests)
                self.recorder.record_modules(interpreter.modules)
        if alarm:
            self.pool.discard()
            self.recorder.check_health(alarm[0])
            self._weigh(*alarm)

    def _select(self, found: Collection) -> None:
        picked = self.selection.pick(found.tests, found.functions, list(found.broken))
        tests = [test for test in picked.tests if self.share.holds(test)]
        unmatched, blocked = (
            {self._secrets.mask(e): v for e, v in by.items()} for by in (picked.unmatched, picked.blocked)
        )
        broken = [test for test in tests if test in found.broken]
        self.bench.journal.emit(
            Collected(
                self.recorder.process, tests, self.share.lane, self.share.lanes, broken,
                picked.named, unmatched, blocked,
            )
        )  # fmt: skip

    def _next_tests(self, found: Collection) -> list[str]:
        """Settles the tests that this interpreter cannot run, and picks those that it will."""
        collected = set(found.tests)
        considered = [self._queue[0]] if self.want.mode == "alone" else self._queue
        deaths = self.bench.ledger.deaths
        settled = {test for test in considered if test not in collected or deaths.get(test, 0) >= MOST_DEATHS}
        for test in [test for test in self._queue if test in settled and test in self._due]:
            if test in collected:
                self.recorder.record(Report(test, "crashed", "the worker or the host died each time that it ran"))
            elif reports := [report for path, report in found.broken.items() if covers(path, test)]:
                self.recorder.record(reports[0]._replace(test=test))
            else:
                self.recorder.record(Report(test, "passed" if test in self.series.broken else "missing"))
        self._queue = deque(test for test in self._queue if test not in settled)
        if self.isolation == "fork" and found.holds_gpu:
            self._stop_forking("collection opens a GPU, which a forked child cannot use")
        if self.isolation == "process":
            return [test for test in list(self._queue)[:1] if test in collected]
        tests, culprits = list(self._queue), self.series.wedged
        return tests[: next((n + 1 for n, test in enumerate(tests) if test in culprits), None)]

    def _run_tests(
        self, interpreter: Interpreter, found: Collection, tests: list[str]
    ) -> tuple[Report, list[str]] | None:
        """Returns the report that ended the process and the tests before it, if the device is in doubt."""
        fork = self.isolation == "fork"
        earlier: list[str] = []
        for report in interpreter.run(tests, fork, self.pool.seconds, self.recorder.began):
            self._queue.remove(report.test)
            if self.recorder.is_alarming(report):
                return report, [] if fork else earlier
            earlier.append(report.test)
            self._accept(report)
        if interpreter.bad_exit:
            self.bench.journal.notice(
                f"On {self.want.label}, pytest {interpreter.bad_exit} after the last test of {self.unit.name}."
            )
        if tests and not earlier:
            why = f"pytest ended before any test: {last_error_line(interpreter.last_output)}"
            for test in tests:
                self._queue.remove(test)
                self._accept(Report(test, "not_run", why))
        return None

    def _weigh(self, report: Report, earlier: list[str]) -> None:
        if earlier and self.recorder.is_fault(report):
            self._accused[report.test] = (report, earlier)
            self._queue.appendleft(report.test)
            return
        if self.recorder.is_fault(report):
            self._accused.pop(report.test, None)
        if report.wedged:
            self.recorder.record_wedge(report.test, report.wedged)
            if report.status in PASSES and shows_expect(self.unit, report.wedged):
                report = report._replace(status="failed", error=report.wedged)
        self._accept(report)

    def _accept(self, report: Report) -> None:
        if report.test in self._accused:
            self._cleared.append(self._accused.pop(report.test))
        if report.test not in self._due:
            return
        if self.isolation == "fork" and report.status in FAILURES and report.status != "xfailed":
            self._forked_failures.append(report)
        else:
            self.recorder.record(report)

    def _try(self, tests: list[str], fork: bool = False, more: int = 0) -> Report | None:
        """Runs tests off the record, and returns the last one's report."""
        reports: list[Report] = []
        with self.pool.take(more) as (interpreter, found):
            if interpreter and set(tests) <= set(found.tests):
                reports = list(interpreter.run(tests, fork, self.pool.seconds, self.recorder.began))
                self.recorder.record_modules(interpreter.modules)
        if reports and self.recorder.is_alarming(reports[-1]):
            self.pool.discard()
            self.recorder.check_health(reports[-1])
        return reports[-1] if reports else None

    def _find_culprits(self) -> None:
        """A fault went away in a new process: find the earlier test that brings it back."""
        while self._cleared:
            fault, earlier = self._cleared.pop()

            def faults_after(tests: list[str], victim: str = fault.test) -> bool:
                report = self._try([*tests, victim])
                return report is not None and self.recorder.is_fault(report)

            if faults_after(earlier[-1:]):
                earlier = earlier[-1:]
            elif not any(faults_after(earlier) for _ in range(REPLAYS)):
                # No neighbour is to blame, so the test itself faults now and then.
                if fault.wedged:
                    self.recorder.record_wedge(fault.test, fault.wedged)
                elif fault.test in self._due:
                    self.recorder.record(fault)
                continue
            low, high = 0, len(earlier)  # the shortest start that brings the fault ends at the culprit
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (low, middle) if faults_after(earlier[:middle]) else (middle, high)
            self.recorder.record_wedge(earlier[high - 1], fault.wedged or fault.error, fault.test)

    def _confirm_forked_failures(self) -> None:
        while self._forked_failures:
            forked = self._forked_failures.pop(0)
            fresh = self._try([forked.test], more=len(self._forked_failures)) or forked
            if fresh.status in PASSES and self.unit.key not in self.unforkable:
                if all(self._fails_only_in_a_fork(forked.test) for _ in range(FORK_TRIALS)):
                    self._stop_forking(f"{forked.test} fails in a fork and passes in a new process")
                else:  # it is flaky either way, so the failure stands
                    fresh = forked
            self.recorder.record(fresh)

    def _fails_only_in_a_fork(self, test: str) -> bool:
        forked = self._try([test], fork=True)
        fresh = self._try([test]) if forked and forked.status in FAILURES else None
        return fresh is not None and fresh.status in PASSES

    def _stop_forking(self, why: str) -> None:
        self.unforkable.add(self.unit.key)
        self.bench.journal.notice(f"{self.unit.name} ran with a process for each test, not a fork: {why}.")
