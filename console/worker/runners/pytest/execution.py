"""Takes one task's tests through their runs, with as many sessions as that needs."""

import functools
from collections import deque
from typing import NamedTuple

from ....judge.run_request import Watch
from ....model.error_texts import last_error_line
from ....model.events import ResultsDiscarded
from ....model.test_ids import file_of
from ....model.vocabulary import FAILURES, PASSES, Isolation, Status
from ....questions.table import kind_of
from ...job.context import JobContext
from ..device_watch import DeviceWatch
from ..task import RawResult
from .agenda import Agenda, Due
from .messages import Exit
from .pool import Pool
from .referee import END, Results, culprit_of, differing, due_to_shortcut, tests_of
from .session import Collection, Session

SLOW_COLLECTION_SECONDS = 0.1


class Way(NamedTuple):
    """The shortcuts that a session takes. With neither, it is plain pytest."""

    fork: bool = False
    watched: bool = False


PLAIN = Way()


class Execution:
    """A run puts the tests that lack a result in a queue, and takes sessions until it is empty.

    As a rule that is one session. After a crash, a timeout or a device fault the rest go on in a
    new one, so that no test is charged with another's damage. A result is recorded as it comes,
    unless a shortcut may have caused it: that one goes to the referee when its session is over.
    The state is the current run's queue, and what that run has given so far.
    """

    def __init__(self, context: JobContext, agenda: Agenda, pool: Pool) -> None:
        host, task = context.job.host, agenda.task
        self.agenda, self.task, self.recorder = agenda, task, agenda.recorder
        self.key = task.question.key, task.request.tree
        self.device = DeviceWatch(task, host, context.commands)
        self.has_run = False
        self.has_started_over = False
        self._method = task.request.method
        # A sanitizer reports each place once in a process, and some only at its end.
        self._is_alone = self._method.alone or bool(task.question.sanitizer)
        chosen = task.question.isolation or host.isolation
        self.isolation = Isolation.PROCESS if self._is_alone else chosen
        self._judges_exit = bool(context.job.patches) and kind_of(task.question).is_about_a_bug
        self._journal = context.journal
        self._pool = pool
        self._lessons = pool.lessons
        self._run = Due([], [], {})
        self._queue: deque[str] = deque()  # what is left of this run
        self._optional: set[str] = set()  # the end of the queue, which the budget may leave out
        self._due: set[str] = set()  # the rest of the queue runs only to set the scene
        self._outcome: Results = {}  # of this run, with END
        self._was_forked = False
        self._is_cross_checked = True  # an unforked run follows, as `SharedImport` sees to

    def run(self) -> None:
        self._is_cross_checked = False
        runs = self.task.request.runs
        for number in range(1, runs + 1):
            self._pool.begin_run(self.agenda.paths)
            way = Way(fork=self.isolation is Isolation.FORK, watched=number == runs)
            if not self.has_started_over:
                self.run_once(number, way, runs_to_follow=runs - number)

    def run_once(self, number: int, way: Way, runs_to_follow: int) -> None:
        """Brings each test to `number` results."""
        self._fill_queue(number, way)
        self._outcome, self._was_forked = {}, False
        while self._keep_to_budget() or self.agenda.must_select:
            starts_afresh = self._is_alone or len(self._queue) == len(self._run.in_order)
            self._prepare_tree(cleans=self._method.clean_tree and starts_afresh)
            self._use_session(number, way, self._processes_to_follow(runs_to_follow))
        self.recorder.keep_artifacts()
        self.has_run = True
        if self._outcome and not self._was_forked:
            self.check_forks(self._outcome)
        elif self._outcome and self.key not in self._lessons.alone and not self.forks_each_test:
            self._lessons.only_forked.add(self.key)
        if self._outcome and kind_of(self.task.question).is_about_a_bug:
            self._lessons.alone.setdefault(self.key, {}).update(self._outcome)

    def _fill_queue(self, number: int, way: Way) -> None:
        self._run = self.agenda.due(number, way.watched)
        self._due = set(self._run.tests)
        self._queue = deque(self._run.tests if self._is_alone else self._run.in_order)

    def _keep_to_budget(self) -> bool:
        """Returns whether any test is left."""
        needed, optional = self.agenda.within_budget(self._queue)
        self._queue, self._optional = deque([*needed, *optional]), set(optional)
        return bool(self._queue)

    @property
    def forks_each_test(self) -> bool:
        return self.isolation is Isolation.FORK and len(self._run.in_order) > 1

    def _prepare_tree(self, cleans: bool) -> None:
        self.task.claim_tree(self.task.question.key)
        if cleans:
            self._pool.close()
            self.task.clean_tree()
        if self._method.cold:
            self._pool.close()
            self.task.empty_caches()

    def _processes_to_follow(self, runs_to_follow: int) -> int:
        """How many are worth starting early, beside the next one."""
        if self._is_alone or self._method.cold or self._method.clean_tree:
            return 0  # each has its own file, caches or tree
        has_lost_forks = self.isolation is Isolation.FORK and not self._lessons.allows_forks
        if self.isolation is Isolation.PROCESS or has_lost_forks:
            return runs_to_follow + max(len(self._queue) - 1, int(self.agenda.must_select))
        return runs_to_follow

    def _use_session(self, number: int, way: Way, to_follow: int) -> None:
        selects = self.agenda.must_select
        is_for_one = self._is_alone and not selects
        if is_for_one and (self.task.tree.root / file_of(self._queue[0])).exists():
            self._pool.begin_run([file_of(self._queue[0])])
        fork = way.fork and self._lessons.may_fork
        fork &= selects or self._is_cross_checked or self.forks_each_test
        with self._pool.take(self.agenda.named, fork, to_follow) as (session, found):
            if found.broken:  # a full disk may be why, and a file's tests would then be lost
                self.recorder.require_space_left()
            self.recorder.launch()
            if session and (session.is_fork or not self._lessons.allows_forks):
                self._lessons.collects_slowly = session.collection_seconds > SLOW_COLLECTION_SECONDS
            if selects:
                self.agenda.select(found)
                self._fill_queue(number, way)
                self._keep_to_budget()
            if self._method.sequence and self.task.question.ties and not self._is_alone:
                # What fails only in the sweep's own order would not fail in the project's CI.
                places = {test: place for place, test in enumerate(found.tests)}
                self._queue = deque(sorted(self._queue, key=lambda test: places.get(test, -1)))
            if session and session.is_fork and not (self._is_cross_checked or self.forks_each_test):
                return  # a single test gains nothing from a fork
            tests = self._next_tests(found, only_first=is_for_one)
            if session is None:
                self.recorder.record_modules(found.modules)
                return
            # What a sanitizer finds while one file is imported must not fail another's test.
            if self._is_alone and selects and len({*map(file_of, found.tests), *found.broken}) > 1:
                tests = []
            way = way._replace(fork=session.is_fork)
            results, doubtful = self._run_tests(session, tests, way) if tests else ([], {})
            self.recorder.record_modules(session.modules)
            self.recorder.record_reads(session.files)
        if doubtful:
            self._settle(doubtful, [result.test for result in results], way)
        if results and self.device.is_alarming(results[-1]):
            self._weigh_alarm(results, way)
        for end in session.end.values():
            self._accept(end)

    def _next_tests(self, found: Collection, only_first: bool) -> list[str]:
        """Settles those that cannot run. Returns the start of the queue that one session runs."""
        collected, culprits = set(found.tests), self.recorder.side.wedges
        tests: list[str] = []
        while self._queue:
            test = self._queue.popleft()
            if not self.agenda.settle_if_unrunnable(test, test in self._due, found, collected):
                tests.append(test)
            needs_own_session = bool(tests) and self.isolation is not Isolation.SHARED
            if only_first or needs_own_session or test in culprits:  # a culprit comes last
                break
        self._queue.extendleft(reversed(tests))
        return tests

    def _run_tests(
        self, session: Session, tests: list[str], way: Way
    ) -> tuple[list[RawResult], Results]:
        """Returns all results, and those that wait for the referee. An alarming one waits too."""
        results: list[RawResult] = []
        doubtful: Results = {}
        exit = self._exit(way, is_last=len(tests) == len(self._queue))
        self._was_forked |= way.fork
        watches, limits = self._watches(tests, way), self.agenda.limits_of(tests)
        optional = len(self._optional.intersection(tests))
        budget = (optional, self.agenda.budget.seconds_left) if optional else (0, 0)
        for result in session.run(tests, self.recorder.began, watches, limits, exit, budget):
            self._queue.remove(result.test)
            results.append(result)
            if self.device.is_alarming(result):
                continue
            if self._is_doubtful(result, way):
                doubtful[result.test] = result
            else:
                self._accept(result)
            if self.task.lines and self.recorder.has_seen_enough_lines:
                self._queue.clear()
                break
        if not results:
            why = f"pytest ended before any test: {last_error_line(session.process.output.tail)}"
            for test in tests:
                self._queue.remove(test)
                self._accept(RawResult(test, Status.NOT_RUN, why))
        return results, doubtful

    def _exit(self, way: Way, is_last: bool) -> Exit:
        """A fork's pass is followed through the teardown once a tree, unless one goes wrong."""
        if self.task.lines:  # a traced run counts for nothing, but gcov writes at the very end
            return Exit.FULL if self.task.lines.counters.are_expected else Exit.QUICK
        has_bad_end = self.task.question.key in self._lessons.ending_badly
        if has_bad_end or self.task.question.fail_regex or not way.fork:
            return Exit.FULL
        if END not in self._lessons.alone.get(self.key, {}) and (self._judges_exit or is_last):
            return Exit.FULL_IF_PASSED
        return Exit.QUICK

    def _watches(self, tests: list[str], way: Way) -> list[Watch]:
        return [self._run.watches[t] for t in tests if way.watched and t in self._run.watches]

    def _is_doubtful(self, result: RawResult, way: Way) -> bool:
        """Forks for whole items are checked later, by `check_forks`."""
        if result.status not in FAILURES or result.test not in self._due:
            return False
        if way.fork and self.forks_each_test and result.status is not Status.XFAILED:
            return True
        return self.agenda.may_be_due_to_watch(result, self._run.watches.get(result.test))

    def _settle(self, doubtful: Results, tests: list[str], way: Way) -> None:
        """`tests` are those of their session."""
        own = self._due_to(way, doubtful, tests)
        for test, result in doubtful.items():
            if test in own and way.fork and self.forks_each_test:
                self._stop_forking(test)
            elif test in own:
                self._journal.notice(
                    f"{test} fails only while it is watched, so it is not known whether it makes "
                    "the check that failed before."
                )
                own[test] = own[test]._replace(missed=[] if own[test].status in PASSES else None)
            self._accept(own.get(test, result))

    def _due_to(self, way: Way, doubtful: Results, tests: list[str]) -> Results:
        attempt = functools.partial(self.attempt, tests)
        return due_to_shortcut(doubtful, shortcut=lambda: attempt(way), plain=attempt)

    def _weigh_alarm(self, results: list[RawResult], way: Way) -> None:
        """The last result ended its session. Decides whether the test itself is to blame."""
        *earlier, result = results
        self.device.check_health(result)
        if self.device.is_fault(result) and earlier:
            result = self._trace_fault(result, [before.test for before in earlier])
        if way.fork and self.forks_each_test and result.status in FAILURES:
            self._settle({result.test: result}, [result.test], way)
        else:
            self._accept(result)

    def _trace_fault(self, result: RawResult, earlier: list[str]) -> RawResult:
        """A fault often shows only in a later test. Returns the result that counts for that one."""

        def comes_back_after(tests: list[str]) -> bool:
            return any(map(self.device.is_fault, self.attempt([*tests, result.test]).values()))

        alone = self.attempt([result.test]).get(result.test, result)
        if self.device.is_fault(alone):
            return alone
        if culprit := culprit_of(earlier, comes_back_after):
            self.recorder.record_wedge(culprit, result.device_error or result.error, result.test)
            return alone
        return result  # with no neighbour to blame, the test itself faults now and then

    def _accept(self, result: RawResult) -> None:
        self._outcome[result.test] = result
        self.record(result, is_due=result.test in self._due)

    def record(self, result: RawResult, is_due: bool) -> None:
        if result.device_error:
            self.recorder.record_wedge(result.test, result.device_error)
        if result.ending:
            self.recorder.record_bad_end(result)
            self._lessons.ending_badly.add(self.task.question.key)
        if result.watch_problem:
            self._journal.notice(
                f"{self.task.question.name} could not be watched ({result.watch_problem}), so it "
                "is not known whether it makes the check that failed before."
            )
        if is_due and result.test != END:
            self.recorder.record(self.device.as_it_counts(result))

    def attempt(self, tests: list[str], way: Way = PLAIN, seconds: float = 0) -> Results:
        """Runs tests in one more session, and records nothing. A fork gets a new parent."""
        self._prepare_tree(cleans=False)
        if way.fork:
            self._pool.end_parent()
        with self._pool.take(self.agenda.named, way.fork, to_follow=0) as (session, found):
            if not (session and set(tests) <= set(found.tests)):
                return {}
            limits = dict.fromkeys(tests, seconds) if seconds else self.agenda.limits
            watches = self._watches(tests, way)
            results = list(session.run(tests, self.recorder.began, watches, limits, Exit.FULL))
        if results and self.device.is_alarming(results[-1]):
            self.device.check_health(results[-1])
        return {result.test: result for result in results} | session.end

    def list_tests(self) -> None:
        """Records what pytest collects, under the ids of that one process."""
        self._prepare_tree(cleans=False)
        self._pool.begin_run(self.agenda.paths)
        with self._pool.take(lambda found: found, fork=False, to_follow=0) as (session, found):
            if found.broken:
                self.recorder.require_space_left()
            self.recorder.launch()
            self.agenda.select(found)
            self.recorder.record_modules(session.modules if session else found.modules)

    def collect(self) -> Collection:
        """In one more session, which runs nothing."""
        self._pool.begin_run(self.agenda.paths)
        with self._pool.take(self.agenda.named, fork=False, to_follow=0) as (_, found):
            return found

    def check_forks(self, unforked: Results) -> None:
        """Holds an item's first unforked run on this tree against its forked ones.

        If the forks have misled, the item starts over without them.
        """
        if self.key not in self._lessons.only_forked:
            return
        self._lessons.only_forked.remove(self.key)
        forked = self._lessons.alone[self.key]
        doubtful = {test: forked[test] for test in differing(forked, unforked)}
        if own := self._due_to(Way(fork=True), doubtful, tests_of(forked)):
            self._stop_forking(next(iter(own), "") or self.task.question.name)
            self._journal.emit(ResultsDiscarded(self.task.question.key))
            self.has_started_over = True

    def _stop_forking(self, test: str) -> None:
        self._lessons.may_fork = False
        self._journal.notice(
            f"{test} gives another result in a fork than in a new process, "
            f"so {self.task.question.name} ran without forks."
        )
