"""The one fold: a job's events become its state, for the worker and for every view alike."""

from __future__ import annotations

from collections.abc import Sequence

from . import events as ev
from .naming import covers
from .tally import MISSING, NOT_RUN, Tally, tally


class Series:
    """What one unit did on one tree."""

    def __init__(self) -> None:
        self.shares: dict[int, ev.Collected] = {}
        self.tests: dict[str, None] = {}  # as selected, in order
        self.broken: list[str] = []
        self.results: dict[str, list[ev.Result]] = {}
        self.modules: dict[str, ev.Module] = {}
        self.wedged: dict[str, ev.Wedged] = {}

    @property
    def collected(self) -> bool:
        return any(len(self.shares) >= share.shares for share in self.shares.values())

    def results_of(self, test: str) -> Sequence[ev.Result]:
        """A test in a file that gave no tests shares that file's results."""
        if test in self.results or test in self.tests:
            return self.results.get(test, ())
        return next((self.results.get(path, ()) for path in self.broken if covers(path, test)), ())

    def tally(self, test: str) -> Tally:
        if results := self.results_of(test):
            return tally(results)
        return MISSING if self.collected and test not in self.tests else NOT_RUN


class Ledger:
    def __init__(self) -> None:
        self._series: dict[tuple[str, str, str], Series] = {}
        self._by_process: dict[int, Series] = {}
        self._planned = ev.Planned(0)
        self._planned_after = 0
        self.launches: dict[int, ev.Launched] = {}
        self.sequences: dict[int, list[str]] = {}  # the tests of each process, in order
        self.running: dict[int, ev.Began] = {}
        self.deaths: dict[str, int] = {}  # how often in a row the worker died inside a test
        self.sizes: dict[str, int] = {}
        self.described: ev.Described | None = None
        self.phase = ev.Phase("")
        self.notices: list[str] = []
        self.builds: list[ev.Built] = []
        self.failed_trees: dict[str, ev.TreeFailed] = {}
        self.blocked: dict[str, ev.Blocked] = {}
        self.artifacts: dict[str, int] = {}
        self.halt: ev.Halted | None = None
        self.finished: ev.Finished | None = None
        self.results_seen = 0

    def series(self, unit: str, tree: str, mode: str = "") -> Series:
        return self._series.get((unit, tree, mode)) or Series()

    def all_series(self) -> list[tuple[tuple[str, str, str], Series]]:
        return list(self._series.items())

    def results_expected(self) -> int:
        guessed = sum(runs * self.sizes.get(unit, 1) for unit, runs in self._planned.unsized.items())
        return max(self.results_seen, self._planned_after + self._planned.results + guessed)

    def apply(self, event: ev.Event) -> None:
        if isinstance(event, ev.Result):
            process, test = event[:2]
            self._by_process[process].results.setdefault(test, []).append(event)
            self.sequences[process].append(test)
            if self.running or self.deaths:
                self.running.pop(process, None)
                self.deaths.pop(test, None)
            self.results_seen += 1
        elif isinstance(event, ev.Began):
            self.running[event.process] = event
        elif isinstance(event, ev.Launched):
            self._launch(event)
        elif isinstance(event, ev.Collected):
            series = self._by_process[event.process]
            series.shares[event.share] = event
            series.tests.update(dict.fromkeys(event.tests))
            series.broken += event.broken
            self.sizes[self.launches[event.process].unit] = len(series.tests)
        elif isinstance(event, ev.Loaded):
            modules = self._by_process[event.process].modules
            modules.update({f"{m.path} {m.sha256}": m for m in event.modules})
        elif isinstance(event, ev.Wedged):
            self._by_process[event.process].wedged.setdefault(event.culprit, event)
        elif isinstance(event, ev.Discarded):
            self._series = {key: series for key, series in self._series.items() if key[0] != event.unit}
        else:
            self._apply_to_host(event)

    def _launch(self, event: ev.Launched) -> None:
        self._by_process[event.process] = self._series.setdefault((event.unit, event.tree, event.mode), Series())
        self.launches[event.process] = event
        self.sequences[event.process] = []
        # A lane runs one process at a time, so its last one is over.
        self.running = {n: b for n, b in self.running.items() if self.launches[n].label != event.label}

    def _apply_to_host(self, event: ev.Event) -> None:
        if isinstance(event, ev.Described):
            self.described = event
        elif isinstance(event, ev.Phase):
            self.phase = event
            self.running = {}
        elif isinstance(event, ev.Notice):
            if event.text not in self.notices:
                self.notices.append(event.text)
        elif isinstance(event, ev.Planned):
            self._planned, self._planned_after = event, self.results_seen
        elif isinstance(event, ev.Built):
            self.builds.append(event)
        elif isinstance(event, ev.TreeFailed):
            self.failed_trees[event.tree] = event
        elif isinstance(event, ev.Blocked):
            self.blocked[event.unit] = event
        elif isinstance(event, ev.Interrupted):
            self.running = {}
            for test in event.tests:
                self.deaths[test] = self.deaths.get(test, 0) + 1
        elif isinstance(event, ev.Kept):
            self.artifacts[event.path] = event.size
        elif isinstance(event, ev.Halted):
            self.halt = event
        elif isinstance(event, ev.Finished):
            self.finished = event
            self.running = {}
