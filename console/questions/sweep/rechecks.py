"""Runs a sweep's new failures again on both sides, to tell a regression from a flake."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...judge.job_evidence import SideResults
from ...judge.run_request import Method
from ...judge.tally import Tally, tally
from ...judge.trial_evidence import TrialEvidence
from ...model.error_texts import error_shape
from ...model.events import Result
from ...model.vocabulary import Bucket, Side, Status

RECHECKS = 3
MAX_RECHECKED_ALONE = 25  # past this, replaying the sweep's order is cheaper and as telling
# A regression that shows only on a fresh tree, or only in compiling, must show in its rechecks too.
_ALONE = Method(bucket=Bucket.ALONE, alone=True, clean_tree=True, cold=True)
_IN_ORDER = Method(bucket=Bucket.IN_ORDER, clean_tree=True, cold=True)

# Rewrites a result, so that it is a failure only if it shows what is being rechecked.
Lens = Callable[[SideResults, Result], Result]


def as_it_is(side: SideResults, result: Result) -> Result:
    return result


class Finding(NamedTuple):
    """The tallies hold the sweep's own run and the rechecks that count, seen through the lens."""

    before: Tally
    after: Tally
    is_regression: bool  # never on the base, and in all rechecks with the patch in at least one way
    needs_neighbours: bool
    has_stand_in: bool = False  # a test with the same error was rechecked in its place


class Rechecks:
    def __init__(
        self, evidence: TrialEvidence, suspects: dict[str, Lens], of_deaths: set[str]
    ) -> None:
        """`of_deaths` are those that stand for the death of their process."""
        self._of_deaths = of_deaths
        self._evidence = evidence
        self._suspects = suspects
        self._stand_ins = self._find_stand_ins() if evidence.question.budget else {}
        own_first = sorted(suspects, key=self._stand_ins.__contains__)
        self._tried_alone = set(own_first[:MAX_RECHECKED_ALONE])
        self._replays: dict[int, tuple[str, ...]] = {}  # by process

    def _find_stand_ins(self) -> dict[str, str]:
        """For each test, an earlier one with the same error. Each recheck costs an import."""
        patched = self._evidence.results(Side.PATCHED)
        firsts: dict[str, str] = {}
        stand_ins = {}
        for test in (test for test, lens in self._suspects.items() if lens is as_it_is):
            first = firsts.setdefault(error_shape(patched.tally(test).message or ""), test)
            if first != test:
                stand_ins[test] = first
        return stand_ins

    def of(self, test: str) -> Finding | None:
        """None while it waits for runs."""
        if stand_in := self._stand_ins.get(test):
            found = self.of(stand_in)
            if found is None:
                return None
            if found.is_regression:  # the sweep is red, whatever this one would show
                sides = [self._pooled(s, test, [Bucket.MAIN]) for s in (Side.BASE, Side.PATCHED)]
                return Finding(sides[0], sides[1], True, False, has_stand_in=True)
        asked_before = self._evidence.times_asked
        buckets = self._require(test)
        if self._evidence.times_asked > asked_before:
            return None
        before = self._pooled(Side.BASE, test, [Bucket.MAIN, *buckets])
        after = self._pooled(Side.PATCHED, test, [Bucket.MAIN, *buckets])
        always_in = [
            b for b in buckets if self._pooled(Side.PATCHED, test, [b]).failures >= RECHECKS
        ]
        ran_alone = self._pooled(Side.PATCHED, test, [Bucket.ALONE]).ran
        return Finding(
            before=before,
            after=after,
            is_regression=bool(always_in) and not before.failed,
            needs_neighbours=ran_alone and always_in == [Bucket.IN_ORDER],
        )

    def _pooled(self, side: Side, test: str, buckets: list[Bucket]) -> Tally:
        lens, results = self._suspects[test], []
        for bucket in buckets:
            found = self._evidence.results(side, bucket)
            results += [lens(found, result) for result in found.results_of(test)]
        return tally(results)

    def _require(self, test: str) -> list[Bucket]:
        """Alone first, and in the sweep's order if that does not settle it.

        Returns the buckets whose results count.
        """
        evidence = self._evidence
        buckets = []
        if test in self._tried_alone:
            buckets.append(Bucket.ALONE)
            evidence.require(Side.BASE, test, RECHECKS, _ALONE)
            if not evidence.require(Side.PATCHED, test, RECHECKS, _ALONE):
                return buckets
        # A test that was not rechecked alone has no results there, and goes on to the order.
        if _always_fails(self._pooled(Side.BASE, test, [Bucket.ALONE])):
            buckets = []  # it needs its neighbours, so failing alone tells nothing
        elif _always_fails(self._pooled(Side.PATCHED, test, [Bucket.ALONE])):
            return buckets
        in_order = _IN_ORDER._replace(sequence=self._replay(test))
        if evidence.question.budget:  # a replay can take all of it, so one that passes will do
            is_in = evidence.require(Side.PATCHED, test, 1, in_order)
            has_failed_again = self._pooled(Side.PATCHED, test, [*buckets, Bucket.IN_ORDER]).failed
            if not (is_in and has_failed_again):
                return [*buckets, Bucket.IN_ORDER]
        evidence.require(Side.PATCHED, test, RECHECKS, in_order)
        evidence.require(Side.BASE, test, RECHECKS, in_order)
        return [*buckets, Bucket.IN_ORDER]

    def _replay(self, test: str) -> tuple[str, ...]:
        """The tests of its process up to the last suspect, so that one replay serves them all."""
        process = self._evidence.results(Side.PATCHED).results_of(test)[0].process
        if process not in self._replays:
            order = self._evidence.job_evidence.order_in_process[process]
            last = max(
                position for position, ordered in enumerate(order) if ordered in self._suspects
            )
            has_died = not self._of_deaths.isdisjoint(order)  # then a later test may be why
            self._replays[process] = tuple(order if has_died else order[: last + 1])
        return self._replays[process]


def _always_fails(side: Tally) -> bool:
    return side.failed and side.status is not Status.FLAKY
