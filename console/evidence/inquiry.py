"""What the judges share: reading a trial's evidence, and asking for the evidence that is lacking."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from .chance import next_runs, rules_out_chance
from .events import Result
from .job import Job, Trial
from .ledger import Ledger, Series
from .tally import FAILURES, Tally, needs_run, tally

GREEN, RED, UNDECIDED, PENDING = "green", "red", "undecided", "pending"


class Want(NamedTuple):
    """Run these tests on this tree until each has this many results."""

    unit: str
    tree: str
    label: str
    base: str
    runs: int
    mode: str = ""  # "alone" gives each test a process; any mode keeps its results apart
    tests: tuple[str, ...] | None = None  # None: all that the unit selects
    sequence: tuple[str, ...] = ()  # the order to run them in, with other tests between


class Obstacle(NamedTuple):
    """Why there is no experiment."""

    reason: str
    detail: str
    patch_at_fault: bool = False


def pretend_pass(result: Result) -> Result:
    """With a trigger, the error that the trigger alone causes shows that the bug is gone."""
    if result.status in FAILURES and result.shows_after and not result.shows:
        return result._replace(status="passed")
    return result


class Inquiry:
    def __init__(self, job: Job, trial: Trial, ledger: Ledger) -> None:
        self.job, self.trial, self.ledger = job, trial, ledger
        self.unit = job.unit(trial.unit)
        self.patch = job.patch(trial.patch)
        self.trees = dict(trial.sides)
        self.labels: dict[str, str] = {}
        self.asked = 0
        self._wants: dict[Want, dict[str, None]] = {}

    @property
    def wants(self) -> list[Want]:
        return [self._in_context(want, tests) if tests else want for want, tests in self._wants.items()]

    def _in_context(self, want: Want, tests: dict[str, None]) -> Want:
        """A test may fail only after its neighbours, so an item's further runs keep the tests before it."""
        unit = self.unit
        if unit.kind != "item" or unit.command or (unit.isolation or self.job.host.isolation) != "shared":
            return want._replace(tests=tuple(tests))
        like = "base" if want.tree == self.trees.get("original") or "patched" not in self.trees else "patched"
        own = self.ledger.series(want.unit, want.tree)
        series = own if own.collected else self.series(like)
        order = list(series.tests)
        end = max((position for position, test in enumerate(order) if test in tests), default=-1)
        # A neighbour that ends its process leaves nothing behind, and may take long to do so.
        kept = [t for t in order[: end + 1] if t in tests or series.tally(t).status not in ("crashed", "timeout")]
        return want._replace(tests=tuple(tests), sequence=tuple({**dict.fromkeys(kept), **tests}))

    def series(self, side: str, mode: str = "") -> Series:
        return self.ledger.series(self.trial.unit, self.trees.get(side, ""), mode)

    def tally(self, side: str, test: str, mode: str = "") -> Tally:
        found = self.series(side, mode).tally(test)
        if found.failed and self.unit.trigger and side != "untriggered":
            return tally([pretend_pass(result) for result in found.results])
        return found

    def label(self, side: str) -> str:
        if side in self.labels or not self.patch:
            return self.labels.get(side, side)
        if side == "base":
            return f"patched {self.patch.on}" if self.patch.on else side
        return f"{side} {self.patch.name}" if len(self.job.patches) > 1 else side

    def _ask(self, side: str, runs: int, mode: str, tests: Iterable[str], sequence: tuple[str, ...] = ()) -> None:
        base = self.trees.get("base", self.job.origin)
        want = Want(self.trial.unit, self.trees[side], self.label(side), base, runs, mode, None, sequence)
        self._wants.setdefault(want, {}).update(dict.fromkeys(tests))
        self.asked += 1

    def has_all(self, side: str, mode: str = "") -> bool:
        """Whether all that the unit selects has had its runs on a side. Asks for them if not."""
        series, runs = self.series(side, mode), self.unit.runs
        untried = not series.tests.keys() <= series.results.keys()
        if (
            series.collected
            and not untried
            and (runs == 1 or not any(needs_run(series.results[t], runs) for t in series.tests))
        ):
            return True
        if self.trees[side] not in self.ledger.failed_trees:
            self._ask(side, runs, mode, ())
        return False

    def has(self, side: str, test: str, runs: int, mode: str = "", sequence: tuple[str, ...] = ()) -> bool:
        """Whether no more runs of a test can be had on a side. Asks for them if not."""
        series = self.series(side, mode)
        if self.trees[side] in self.ledger.failed_trees or not needs_run(series.results_of(test), runs):
            return True
        if series.collected and test not in series.tests:  # a broken file is repeated as a whole
            if not series.results_of(test):
                return True
            test = series.results_of(test)[0].test
        self._ask(side, runs, mode, [test], sequence)
        return False

    def run_on(self, test: str, *sides: str) -> None:
        """Takes the sides to the next count of runs, if `max_runs` allows."""
        done = min(len(self.series(side).results_of(test)) for side in sides)
        growth = 4 if self.job.host.build else 2  # each step can cost a build
        if runs := next_runs(done, self.unit.runs, self.unit.max_runs, growth):
            for side in sides:
                self.has(side, test, runs)

    def settle(self, test: str, first: str, second: str) -> None:
        """Runs on while one side is mixed, the other is clean, and chance could explain it."""
        one, other = self.tally(first, test), self.tally(second, test)
        for failing, clean in ((one, other), (other, one)):
            if failing.failed and clean.passed and not rules_out_chance(failing, clean):
                self.run_on(test, first, second)

    def obstacle(self) -> Obstacle | None:
        """What rules the experiment out, whatever else may still be run."""
        if self.trial.problem:
            return Obstacle(self.trial.problem, self.trial.detail)
        if blocked := self.ledger.blocked.get(self.trial.unit):
            return Obstacle(blocked.reason, blocked.detail)
        for side, tree in self.trial.sides.items():
            if failed := self.ledger.failed_trees.get(tree):
                at_fault = failed.reason == "build_failed" and side in ("patched", "untriggered")
                return Obstacle(failed.reason, failed.detail, at_fault)
        return self._wrong_import()

    def _wrong_import(self) -> Obstacle | None:
        changed = {file.path for file in self.patch.files} if self.patch else set()
        for side in self.trial.sides:
            for module in self.series(side).modules.values():
                if module.wrong and module.source in changed:
                    return Obstacle(
                        "wrong_import",
                        f"On the {side} side the tests loaded {module.name} from {module.path}, which differs "
                        f"from {module.expected}. Put the tree's copy first with `pythonpath`, install it "
                        "with `build`, or use `overlay`.",
                    )
        return None

    def halt(self) -> Obstacle | None:
        """Why the evidence that is still wanted will not come."""
        halt = self.ledger.halt
        return Obstacle(halt.reason, halt.detail) if halt and self._wants else None
