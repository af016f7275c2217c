"""What a sweep's budget has kept from the comparison."""

from __future__ import annotations

from ...judge.job_evidence import SideResults
from ...judge.trial_evidence import TrialEvidence
from ...model.test_ids import file_of
from ...model.ties import Ties
from ...model.vocabulary import Side, Status


def too_slow(evidence: TrialEvidence) -> set[str]:
    """The tests that the budget's limit for one test has stopped on every side.

    One that was stopped on a single side has timed out like any other, and is rechecked.
    """
    question = evidence.question
    timeout = question.timeout or evidence.job.host.timeout
    if not question.budget or timeout <= question.limit_without_direct_tie:
        return set()
    sides = [
        evidence.results(side) for side in (Side.BASE, Side.PATCHED) if evidence.has_side(side)
    ]
    ties = Ties(question.ties)
    return {
        test
        for test in (sides[0].hung if sides else ())
        if not ties.is_direct(test)
        and all(side.tally(test).status is Status.TIMEOUT for side in sides)
    }


def within_budget(tests: list[str], base: SideResults, patched: SideResults) -> list[str]:
    """Without those that one side lacks only for want of time."""
    # A file may import again with the patch, and its tests then be left out.
    left_out = set(base.broken).intersection(map(file_of, patched.not_run)) - patched.tests.keys()
    for side in (base, patched):
        not_imported = side.not_imported  # by some slot, which another may have
        left_out |= side.not_run
        left_out.update(t for t in tests if file_of(t) in not_imported and t not in side.tests)
    return [test for test in tests if test not in left_out or test in patched.results]
