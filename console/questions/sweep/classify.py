"""Decides the class of each test in a sweep, with rechecks that tell a regression from a flake."""

from __future__ import annotations

import fnmatch
from typing import NamedTuple

from ...judge.job_evidence import SideResults, tests_of
from ...judge.run_request import Method
from ...judge.tally import Tally, failed_by_wedging, tally
from ...judge.trial_evidence import TrialEvidence
from ...model.job import split_question_key
from ...model.vocabulary import PASSES, Bucket, Colour, Side, Status, SweepClass
from ..item import Item

RECHECKS = 3
MAX_RECHECKED_ALONE = 25  # past this, replaying the sweep's order is cheaper and as telling
# A regression that shows only on a fresh tree must show in its rechecks too.
_ALONE = Method(bucket=Bucket.ALONE, alone=True, clean_tree=True)
_IN_ORDER = Method(bucket=Bucket.IN_ORDER, clean_tree=True)


class Change(NamedTuple):
    """A test that fails, or differs between the sides."""

    test: str
    sweep_class: SweepClass
    before: Tally
    after: Tally | None
    colour: Colour = Colour.GREEN
    note: str = ""


class _Recheck(NamedTuple):
    before: Tally
    after: Tally


class Classifier:
    """Compares the sides of a sweep whose first runs are all in.

    A test that newly fails gets no class until its rechecks are in too. `_regression_or_flake`
    then decides it. A test with no class is left out, like one that has not changed.
    """

    def __init__(self, evidence: TrialEvidence) -> None:
        self._evidence = evidence
        self._base = evidence.results(Side.BASE)
        self._patched = evidence.results(Side.PATCHED)
        self._unstable_globs: list[str] = evidence.question.settings.get("unstable", [])
        self._suspects: list[str] = []  # they passed before, and fail with the patch
        self._replays: dict[int, tuple[str, ...]] = {}  # by process
        self._tests_of_items: set[str] = set()
        for key, side in evidence.job_evidence.sides.items():
            kind, _ = split_question_key(key.question)
            if kind == Item.name:
                self._tests_of_items.update(side.tests)

    def changes(self) -> list[Change]:
        # Nearly all tests pass on both sides, and need no tally.
        unchanged = (_passing(self._base) & _passing(self._patched)) - self._patched.wedges.keys()
        tests = [test for test in tests_of([self._base, self._patched]) if test not in unchanged]
        if not self._evidence.has_side(Side.PATCHED):
            return list(filter(None, map(self._classify_without_patch, tests)))
        tallies = [(test, self._base.tally(test), self._after(test)) for test in tests]
        for test, before, after in tallies:
            newly_fails = before.passed and _is_reported_failure(after)
            if newly_fails and not self._unstable(test, before, after):
                self._suspects.append(test)
        return list(filter(None, [self._classify(*one) for one in tallies]))

    def _after(self, test: str) -> Tally:
        after = self._patched.tally(test)
        wedge = self._patched.wedges.get(test)
        if wedge and after.passed and test not in self._base.wedges:
            return failed_by_wedging(after, wedge)
        return after

    def _classify_without_patch(self, test: str) -> Change | None:
        before = self._base.tally(test)
        if not _is_reported_failure(before):
            return None
        broken = Change(test, SweepClass.BROKEN_BASE, before, after=None, colour=Colour.RED)
        return self._unstable(test, before, None) or broken

    def _classify(self, test: str, before: Tally, after: Tally) -> Change | None:
        if _is_reported_failure(after):
            return self._unstable(test, before, after) or self._classify_failure(
                test, before, after
            )
        if after.passed and (before.failed or before.status is Status.UNCOLLECTABLE):
            return Change(test, SweepClass.NEWLY_PASSING, before, after)
        is_skipped = after.status in (Status.SKIPPED, Status.XFAILED, Status.NOT_RUN)
        if before.ran and is_skipped and before.status is not after.status:
            return Change(test, SweepClass.NEWLY_SKIPPED, before, after, colour=Colour.UNDECIDED)
        if before.status is Status.MISSING:
            return Change(test, SweepClass.ADDED, before, after)
        if after.status is Status.MISSING:
            colour = self._colour_of_removal(test, before)
            return Change(test, SweepClass.REMOVED, before, after, colour=colour)
        return None

    def _classify_failure(self, test: str, before: Tally, after: Tally) -> Change | None:
        can_be_imported = after.status is not Status.UNCOLLECTABLE
        if before.status is Status.UNCOLLECTABLE or (before.failed and can_be_imported):
            return Change(test, SweepClass.BROKEN_BASE, before, after)
        only_wedges = self._patched.tally(test).passed  # more runs would not show that
        if before.passed and can_be_imported and not only_wedges:
            return self._recheck(test, before, after)
        return Change(test, SweepClass.NEW_FAILURE, before, after, colour=Colour.RED)

    def _unstable(self, test: str, before: Tally, after: Tally | None) -> Change | None:
        if test in self._tests_of_items:
            return None
        matches = [glob for glob in self._unstable_globs if _glob_matches(test, glob)]
        matches += [result.flaky_rule for result in (after or before).results if result.flaky_rule]
        if not matches:
            return None
        return Change(test, SweepClass.UNSTABLE, before, after, note=f"matches {matches[0]}")

    def _colour_of_removal(self, test: str, before: Tally) -> Colour:
        """A passing test is no loss if it would still pass on the patch's code."""
        if not before.passed:
            return Colour.GREEN
        if self._evidence.has_side(Side.ORIGINAL):
            self._evidence.require(Side.ORIGINAL, test, runs=1)
            if self._evidence.tally(Side.ORIGINAL, test).passed:
                return Colour.GREEN
        return Colour.UNDECIDED

    def _recheck(self, test: str, before: Tally, after: Tally) -> Change | None:
        """None while it waits for runs."""
        evidence = self._evidence
        asked_before = evidence.times_asked
        buckets = self._require_rechecks(test, process=after.results[0].process)
        is_waiting = evidence.times_asked > asked_before
        if is_waiting:
            return None
        rechecks = {
            bucket: _Recheck(
                before=evidence.tally(Side.BASE, test, bucket),
                after=evidence.tally(Side.PATCHED, test, bucket),
            )
            for bucket in buckets
        }
        ran_alone = evidence.tally(Side.PATCHED, test, Bucket.ALONE).ran
        return _regression_or_flake(test, before, after, rechecks, ran_alone)

    def _require_rechecks(self, test: str, process: int) -> list[Bucket]:
        """Alone first, and in the sweep's order if that does not settle it.

        Returns the buckets whose results count.
        """
        evidence = self._evidence
        buckets = []
        if test in self._suspects[:MAX_RECHECKED_ALONE]:
            buckets.append(Bucket.ALONE)
            evidence.require(Side.BASE, test, RECHECKS, _ALONE)
            if not evidence.require(Side.PATCHED, test, RECHECKS, _ALONE):
                return buckets
        # A test that was not rechecked alone has no results there, and goes on to the order.
        if _always_fails(evidence.tally(Side.BASE, test, Bucket.ALONE)):
            buckets = []  # it needs its neighbours, so failing alone tells nothing
        elif _always_fails(evidence.tally(Side.PATCHED, test, Bucket.ALONE)):
            return buckets
        in_order = _IN_ORDER._replace(sequence=self._replay(process))
        evidence.require(Side.PATCHED, test, RECHECKS, in_order)
        evidence.require(Side.BASE, test, RECHECKS, in_order)
        return [*buckets, Bucket.IN_ORDER]

    def _replay(self, process: int) -> tuple[str, ...]:
        """The tests of a process up to its last suspect, so that one replay serves them all."""
        if process not in self._replays:
            order = self._evidence.job_evidence.order_in_process[process]
            suspects = set(self._suspects)
            last = max(position for position, test in enumerate(order) if test in suspects)
            self._replays[process] = tuple(order[: last + 1])
        return self._replays[process]


def _regression_or_flake(
    test: str, before: Tally, after: Tally, rechecks: dict[Bucket, _Recheck], ran_alone: bool
) -> Change:
    """The class of a test that passed on the base and failed with the patch.

    It is a NEW_FAILURE if it never fails on the base, and fails all of its rechecks with the patch
    in at least one way: alone, or in the sweep's order. Otherwise it is FLAKY.
    """
    base_results, patched_results = list(before.results), list(after.results)
    always_fails_in = []
    for bucket, recheck in rechecks.items():
        base_results += recheck.before.results
        patched_results += recheck.after.results
        if recheck.after.failures >= RECHECKS:
            always_fails_in.append(bucket)
    flaky = Change(test, SweepClass.FLAKY, before=tally(base_results), after=tally(patched_results))
    if flaky.before.failed:
        return flaky
    if always_fails_in:
        needs_neighbours = ran_alone and always_fails_in == [Bucket.IN_ORDER]
        note = "fails only after the tests before it" if needs_neighbours else ""
        return flaky._replace(sweep_class=SweepClass.NEW_FAILURE, colour=Colour.RED, note=note)
    if tally(patched_results).failures > 1:  # more than once, and only with the patch
        return flaky._replace(colour=Colour.UNDECIDED)
    return flaky


def _passing(side: SideResults) -> set[str]:
    return {test for test, results in side.results.items() if results[0].status in PASSES}


def _is_reported_failure(side: Tally) -> bool:
    """Whether a sweep must account for it: an xfail need not be, and a broken file must.

    `Tally.failed` does count an xfail, so a test that xfailed on the base is no new failure.
    """
    if side.status is Status.XFAILED:
        return False
    return side.failed or side.status is Status.UNCOLLECTABLE


def _always_fails(side: Tally) -> bool:
    return side.failed and side.status is not Status.FLAKY


def _glob_matches(test: str, glob: str) -> bool:
    """Brackets in an id are parameters, so they stand for themselves."""
    return test == glob or fnmatch.fnmatchcase(test, glob.replace("[", "[[]"))
