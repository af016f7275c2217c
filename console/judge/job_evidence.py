"""Folds a job's events into what is known of it, for the worker and for every view alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..model import events as ev
from ..model.test_ids import covers
from ..model.vocabulary import LISTINGS, TRACED, Bucket, Status
from .tally import MISSING, NOT_RUN, Tally, tally


class SideKey(NamedTuple):
    question: str
    tree: str
    bucket: Bucket


class SideResults:
    """What one question has shown on one tree, in one bucket."""

    def __init__(self) -> None:
        self.collections: dict[int, ev.Collected] = {}  # by slot
        self.tests: dict[str, None] = {}  # as selected, in order
        self.broken: list[str] = []  # those of `tests` that are files which gave no tests
        self.results: dict[str, list[ev.Result]] = {}
        self.hung: set[str] = set()  # tests with a run that timed out
        self.modules: dict[tuple[str, str], ev.Module] = {}  # by path and hash
        self.wedges: dict[str, ev.DeviceWedged] = {}  # by culprit
        self.deaths: dict[int, ev.DiedAtExit] = {}  # by process
        self.opened: list[ev.FilesOpened] = []
        self.line_counts: dict[int, ev.LineCounts] = {}  # by process

    @property
    def is_collected(self) -> bool:
        """Whether every slot has said which tests it has."""
        return any(
            len(self.collections) >= collection.slots for collection in self.collections.values()
        )

    @property
    def not_run(self) -> set[str]:
        """The tests that the budget has left out."""
        return {test for collection in self.collections.values() for test in collection.not_run}

    @property
    def not_imported(self) -> set[str]:
        return {path for found in self.collections.values() for path in found.not_imported}

    def all_results(self) -> list[ev.Result]:
        """Every run of every test."""
        return [result for runs in self.results.values() for result in runs]

    def results_of(self, test: str) -> Sequence[ev.Result]:
        """A test in a file that gave no tests shares that file's results."""
        if test in self.results or test in self.tests:
            return self.results.get(test, ())
        for path in self.broken:
            if covers(path, test):
                return self.results.get(path, ())
        return ()

    def tally(self, test: str) -> Tally:
        if results := self.results_of(test):
            return tally(results)
        if self.is_collected and test not in self.tests:
            return MISSING
        return NOT_RUN


_NO_RESULTS = SideResults()


def tests_of(sides: Iterable[SideResults]) -> dict[str, None]:
    """The tests of all the sides, in order. A broken file is one only if no side could open it."""
    tests: dict[str, None] = {}
    broken: set[str] = set()
    for side in sides:
        tests.update(side.tests)
        broken.update(side.broken)
    opened = [path for path in broken if any(t != path and covers(path, t) for t in tests)]
    for path in opened:
        del tests[path]
    return tests


class JobEvidence:
    """All that a journal says. The same events always give the same evidence, on any machine.

    Only `apply` changes it.
    """

    def __init__(self) -> None:
        self.sides: dict[SideKey, SideResults] = {}
        self.lines_that_ran: dict[str, set[tuple[str, int]]] = {}  # by tree: paths and lines
        self.lines_in_failures: dict[str, set[tuple[str, int]]] = {}
        self.unmeasured_files: set[str] = set()
        self.launches: dict[int, ev.ProcessLaunched] = {}  # by process
        self.order_in_process: dict[int, list[str]] = {}
        self.running: dict[int, ev.Began] = {}  # by process
        self.worker_deaths: dict[str, int] = {}  # how often in a row, inside each test
        self.fresh_starts: Counter[str] = Counter()  # by question
        self.described: ev.HostDescribed | None = None
        # By name and version: the labels of the sides that loaded it.
        self.frameworks: dict[tuple[str, str], dict[str, None]] = {}
        self.phases: list[str] = []
        self.notices: list[str] = []
        self.builds: list[ev.TreeBuilt] = []
        self.packages: dict[str, ev.PackagesFound] = {}  # by tree
        self.releases: list[str] = []
        self.failed_trees: dict[str, ev.TreeFailed] = {}
        self.blocked: dict[str, ev.QuestionBlocked] = {}
        self.artifacts: dict[str, int] = {}  # each one's size
        self.caches = ev.CachesSet()
        self.halt: ev.JobHalted | None = None
        self.is_finished = False
        self.seconds_at_work = 0.0  # up to its last phase, less the waits for other runs
        self._last_phase: ev.Phase | None = None
        self.results: list[ev.Result] = []  # all, as they came
        # Traced runs and listings are kept apart, so that they decide nothing.
        self._apart: dict[SideKey, SideResults] = {}
        self._side_of_process: dict[int, SideResults] = {}
        self._test_counts: dict[str, int] = {}  # by question
        self._work_left = ev.WorkLeft(results=0)
        self._seen_before_work_left = 0

    @property
    def phase(self) -> str:
        return self.phases[-1] if self.phases else ""

    @property
    def results_seen(self) -> int:
        return len(self.results)

    @property
    def collections_seen(self) -> int:
        return sum(len(side.collections) for side in (*self.sides.values(), *self._apart.values()))

    def has_decided(self, question: str) -> bool:
        """Whether the worker has seen its last process end, and asks no more about it."""
        still_open = self._work_left.open_questions
        return still_open is not None and question not in still_open

    def side(self, question: str, tree: str, bucket: Bucket = Bucket.MAIN) -> SideResults:
        return self._sides_in(bucket).get(SideKey(question, tree, bucket), _NO_RESULTS)

    def _sides_in(self, bucket: Bucket) -> dict[SideKey, SideResults]:
        return self._apart if bucket in TRACED or bucket in LISTINGS else self.sides

    def results_expected(self) -> int:
        """An estimate, for progress bars."""
        expected = self._seen_before_work_left + self._work_left.results
        for question, runs in self._work_left.uncollected_runs.items():
            expected += runs * self._test_counts.get(question, 1)
        return max(self.results_seen, expected)

    def apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.Result):  # nearly every event, so it is first and inline
            process, test = event.process, event.test
            self._side_of_process[process].results.setdefault(test, []).append(event)
            self.order_in_process[process].append(test)
            if self.running or self.worker_deaths:
                self.running.pop(process, None)
                self.worker_deaths.pop(test, None)
            if event.status is Status.TIMEOUT:
                self._side_of_process[process].hung.add(test)
            self.results.append(event)
        elif isinstance(event, ev.Began):
            self.running[event.process] = event
        elif isinstance(event, ev.ProcessLaunched):
            self._apply_launch(event)
        elif isinstance(event, ev.Collected):
            self._apply_collection(event)
        elif isinstance(event, ev.ModulesLoaded):
            for module in event.modules:
                self._side_of_process[event.process].modules[module.path, module.sha256] = module
        elif isinstance(event, ev.DeviceWedged):
            self._side_of_process[event.process].wedges.setdefault(event.culprit, event)
        elif isinstance(event, ev.DiedAtExit):
            self._side_of_process[event.process].deaths[event.process] = event
        elif isinstance(event, ev.FilesOpened):
            self._side_of_process[event.process].opened.append(event)
        elif isinstance(event, ev.LinesRan):
            launch = self.launches[event.process]
            is_of_failures = launch.bucket is Bucket.TRACED_FAILURES
            by_tree = self.lines_in_failures if is_of_failures else self.lines_that_ran
            ran = by_tree.setdefault(launch.tree, set())
            ran.update((path, line) for path, lines in event.lines.items() for line in lines)
            self.unmeasured_files.update(event.unmeasured)
            if event.counts is not None:
                self._side_of_process[event.process].line_counts[event.process] = event.counts
        elif isinstance(event, ev.ResultsDiscarded):
            self.sides = {k: side for k, side in self.sides.items() if k.question != event.question}
            self.fresh_starts[event.question] += 1
        else:
            self._apply_to_job(event)

    def _apply_launch(self, event: ev.ProcessLaunched) -> None:
        key = SideKey(event.question, event.tree, event.bucket)
        side = self._sides_in(event.bucket).setdefault(key, SideResults())
        self._side_of_process[event.process] = side
        self.launches[event.process] = event
        self.order_in_process[event.process] = []
        # A slot runs one process at a time, so its last one is over.
        self.running = {
            process: began
            for process, began in self.running.items()
            if self.launches[process].slot != event.slot
        }

    def _apply_collection(self, event: ev.Collected) -> None:
        side = self._side_of_process[event.process]
        if earlier := side.collections.get(event.slot):  # it had fewer GPUs, or more time
            gone = set(earlier.tests).difference(event.tests, side.results)
            side.tests = {test: None for test in side.tests if test not in gone}
            side.broken = [path for path in side.broken if path not in earlier.broken]
        side.collections[event.slot] = event
        side.tests.update(dict.fromkeys(event.tests))
        side.broken += event.broken
        if (launch := self.launches[event.process]).bucket not in LISTINGS:
            self._test_counts[launch.question] = len(side.tests)

    def _apply_to_job(self, event: ev.Event) -> None:
        if isinstance(event, ev.HostDescribed):
            self.described = event
        elif isinstance(event, ev.FrameworksLoaded):
            for framework in event.versions.items():
                self.frameworks.setdefault(framework, {})[
                    self.launches[event.process].side_label
                ] = None
        elif isinstance(event, ev.Phase):
            self.phases.append(event.text)
            self._end_phase(event.at)
            self._last_phase = event
            self.running = {}
        elif isinstance(event, ev.Notice):
            if event.text not in self.notices:
                self.notices.append(event.text)
        elif isinstance(event, ev.WorkLeft):
            self._work_left = event
            self._seen_before_work_left = self.results_seen
        elif isinstance(event, ev.TreeBuilt):
            self.builds.append(event)
        elif isinstance(event, ev.PackagesFound):
            self.packages[event.tree] = event
        elif isinstance(event, ev.ReleasesListed):
            self.releases = event.releases
        elif isinstance(event, ev.TreeFailed):
            self.failed_trees[event.tree] = event
        elif isinstance(event, ev.QuestionBlocked):
            self.blocked[event.question] = event
        elif isinstance(event, ev.WorkerRestarted):
            self.running = {}
            for test in event.tests:
                self.worker_deaths[test] = self.worker_deaths.get(test, 0) + 1
        elif isinstance(event, ev.ArtifactKept):
            self.artifacts[event.path] = event.size
        elif isinstance(event, ev.CachesSet):
            self.caches = event
        elif isinstance(event, ev.JobHalted):
            self.halt = event
        elif isinstance(event, ev.JobFinished):
            self.is_finished = True
            self._end_phase(event.at)
            self.running = {}

    def _end_phase(self, at: float) -> None:
        if (last := self._last_phase) and last.at and not last.is_waiting:
            self.seconds_at_work += max(at - last.at, 0)
