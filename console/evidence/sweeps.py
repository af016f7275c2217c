"""A sweep, compared test by test, with the rechecks that tell a regression from a flake."""

from __future__ import annotations

import fnmatch
from collections import Counter
from typing import NamedTuple

from .inquiry import GREEN, PENDING, RED, UNDECIDED, Inquiry, Want
from .items import as_wedging
from .job import Unit
from .naming import covers
from .tally import PASSES, Tally, tally

RECHECKS = 3
FAILING_KINDS = ("FLAKY", "BROKEN_BASE", "UNSTABLE")  # they fail, though perhaps not for the patch
MOST_CHECKED_ALONE = 25  # past this, replaying the sweep's order is cheaper and as telling


class Change(NamedTuple):
    id: str
    kind: str
    before: Tally
    after: Tally | None
    colour: str = GREEN
    note: str = ""


class SweepResult(NamedTuple):
    unit: Unit
    patch: str | None
    host: str
    reason: str | None
    before: dict[str, int]
    after: dict[str, int] | None
    changes: list[Change] = []
    detail: str = ""
    patch_at_fault: bool = False
    wants: list[Want] = []
    excuse: str = ""

    @property
    def colour(self) -> str:
        colours = {change.colour for change in self.changes}
        if self.wants and not self.reason:
            return PENDING
        if self.patch_at_fault or RED in colours:
            return RED
        return UNDECIDED if self.reason or UNDECIDED in colours else GREEN


def judge_sweep(inquiry: Inquiry) -> SweepResult:
    sides: list[str] = [side for side in ("base", "patched") if side in inquiry.trees]
    obstacle = inquiry.obstacle()
    counts = {side: dict(Counter([some[0].status for some in inquiry.series(side).results.values()])) for side in sides}
    changes: list[Change] = []
    reason, detail = None, ""
    if obstacle is None and all([inquiry.has_all(side) for side in sides]):  # noqa: C419 - each side must ask
        changes = _Triage(inquiry).changes(sides)
        reason, detail = _lack_of_tests(inquiry, counts)
    elif obstacle and obstacle.patch_at_fault:
        inquiry.has_all("base")
    obstacle = inquiry.halt() or obstacle
    at_fault = bool(obstacle and obstacle.patch_at_fault and not inquiry.wants)
    if obstacle and (at_fault or not obstacle.patch_at_fault):
        reason, detail = obstacle.reason, obstacle.detail
    return SweepResult(
        inquiry.unit, inquiry.trial.patch, inquiry.job.host.name, reason, counts.get("base", {}),
        counts.get("patched", {}) if inquiry.patch else None, changes, detail, at_fault, inquiry.wants,
    )  # fmt: skip


def merge_shards(shards: list[SweepResult]) -> SweepResult:
    reasons = [shard for shard in shards if shard.reason and shard.reason != "nothing_ran"]
    lead = (reasons or [shard for shard in shards if not shard.reason] or shards)[0]
    return lead._replace(
        before=dict(sum((Counter(shard.before) for shard in shards), Counter())),
        after=None if lead.after is None else dict(sum((Counter(shard.after) for shard in shards), Counter())),
        changes=[change for shard in shards for change in shard.changes],
        wants=[want for shard in shards for want in shard.wants],
    )


def _lack_of_tests(inquiry: Inquiry, counts: dict[str, dict[str, int]]) -> tuple[str | None, str]:
    statuses = {status for side in counts.values() for status in side}
    if statuses <= {"skipped", "uncollectable", "missing", "not_run"}:
        return "nothing_ran", "No test ran on any side. Check the sweep's `tests` and `args`."
    shares = [share for side in counts for share in inquiry.series(side).shares.values()]
    for entry in shares[0].unmatched:
        # With arguments such as -k, a file may rightly select nothing.
        if all(share.unmatched.get(entry, "").startswith("no file") for share in shares):
            return "not_collected", f"{entry}: {shares[-1].unmatched[entry]}"
    return None, ""


def _fails(side: Tally) -> bool:
    return side.status != "xfailed" and (side.failed or side.status == "uncollectable")


class _Triage:
    def __init__(self, inquiry: Inquiry) -> None:
        self.inquiry = inquiry
        self.base, self.patched = inquiry.series("base"), inquiry.series("patched")
        self.suspects: list[str] = []
        self.replays: dict[int, tuple[str, ...]] = {}
        self.own_tests = {
            test for key, series in inquiry.ledger.all_series() if key[0].startswith("item:") for test in series.tests
        }

    def changes(self, sides: list[str]) -> list[Change]:
        tests = {**self.base.tests, **self.patched.tests}
        for path in {*self.base.broken, *self.patched.broken}:
            if any(test != path and covers(path, test) for test in tests):
                del tests[path]
        quiet = self._quiet_tests()
        pairs = [(test, self.base.tally(test), self._after(test)) for test in tests if test not in quiet]
        if "patched" not in sides:
            failing = [(test, before) for test, before, _ in pairs if _fails(before)]
            return [self._unstable(t, b, None) or Change(t, "BROKEN_BASE", b, None, RED) for t, b in failing]
        self.suspects = [t for t, b, a in pairs if b.passed and _fails(a) and not self._unstable(t, b, a)]
        return [change for pair in pairs if (change := self._classify(*pair))]

    def _quiet_tests(self) -> set[str]:
        """Nearly all tests pass on both sides, and need no tally."""
        sides = (self.base.results.items(), self.patched.results.items())
        before, after = ({test for test, results in side if results[0].status in PASSES} for side in sides)
        return (before & after).difference(self.patched.wedged)

    def _after(self, test: str) -> Tally:
        after, wedge = self.patched.tally(test), self.patched.wedged.get(test)
        if wedge and after.passed and test not in self.base.wedged:
            return tally([as_wedging(result, wedge) for result in after.results])
        return after

    def _unstable(self, test: str, before: Tally, after: Tally | None) -> Change | None:
        if test in self.own_tests:
            return None
        globs = [glob for glob in self.inquiry.unit.unstable if test == glob or _glob_matches(test, glob)]
        rules = [result.rule for result in (after or before).results if result.rule]
        return Change(test, "UNSTABLE", before, after, note=f"matches {(globs + rules)[0]}") if globs or rules else None

    def _classify(self, test: str, before: Tally, after: Tally) -> Change | None:
        failed_before = before.failed or before.status == "uncollectable"
        if _fails(after):
            if unstable := self._unstable(test, before, after):
                return unstable
            if failed_before and (before.status == "uncollectable" or after.status != "uncollectable"):
                return Change(test, "BROKEN_BASE", before, after)
            if before.passed and after.status != "uncollectable" and not self.patched.tally(test).passed:
                return self._recheck(test, before, after)
            return Change(test, "NEW_FAILURE", before, after, RED)
        if failed_before and after.passed:
            return Change(test, "NEWLY_PASSING", before, after)
        if before.ran and after.status in ("skipped", "xfailed", "not_run") and before.status != after.status:
            return Change(test, "NEWLY_SKIPPED", before, after, UNDECIDED)
        if after.status == "missing" and before.status != "missing":
            return Change(test, "REMOVED", before, after, UNDECIDED if self._is_lost(test, before) else GREEN)
        return Change(test, "ADDED", before, after) if before.status == "missing" else None

    def _is_lost(self, test: str, before: Tally) -> bool:
        if not before.passed or "original" not in self.inquiry.trees:
            return before.passed
        self.inquiry.has("original", test, 1)
        return not self.inquiry.tally("original", test).passed

    def _recheck(self, test: str, before: Tally, after: Tally) -> Change | None:
        inquiry, asked = self.inquiry, self.inquiry.asked
        modes = ["alone"] if test in self.suspects[:MOST_CHECKED_ALONE] else []
        if modes:
            inquiry.has("base", test, RECHECKS, "alone")
            if not inquiry.has("patched", test, RECHECKS, "alone"):
                return None
        alone, alone_before = (inquiry.tally(side, test, "alone") for side in ("patched", "base"))
        # A test that needs its neighbours fails alone on both sides, which tells nothing.
        needs_others = alone_before.failed and alone_before.status != "flaky"
        if not alone.failed or alone.status == "flaky" or needs_others:
            modes = ["order"] if needs_others else [*modes, "order"]
            for side in ("patched", "base"):
                inquiry.has(side, test, RECHECKS, "order", self._replay(after.results[0].process))
        if inquiry.asked > asked:
            return None

        def with_rechecks(side: str, first: Tally) -> Tally:
            return tally([*first.results, *(r for m in modes for r in inquiry.tally(side, test, m).results)])

        before, after = with_rechecks("base", before), with_rechecks("patched", after)
        always = [m for m in modes if inquiry.tally("patched", test, m).failures >= RECHECKS]
        if always and not before.failed:
            note = "fails only after the tests before it" if always == ["order"] and alone.ran else ""
            return Change(test, "NEW_FAILURE", before, after, RED, note)
        suspicious = after.failures > 1 and not before.failed
        return Change(test, "FLAKY", before, after, UNDECIDED if suspicious else GREEN)

    def _replay(self, process: int) -> tuple[str, ...]:
        """The tests of a process up to its last suspect, so that one replay serves them all."""
        if process not in self.replays:
            sequence, suspects = self.inquiry.ledger.sequences[process], set(self.suspects)
            last = max(position for position, test in enumerate(sequence) if test in suspects)
            self.replays[process] = tuple(sequence[: last + 1])
        return self.replays[process]


def _glob_matches(test: str, glob: str) -> bool:
    """Brackets in an id are parameters, so they stand for themselves."""
    return fnmatch.fnmatchcase(test, glob.replace("[", "[[]"))
