"""Which runs a test needs beyond its first ones, and which tests must run before it in them."""

from __future__ import annotations

from ...judge.run_request import Method, RunRequest
from ...judge.tally import NOT_RUN
from ...judge.trial_evidence import TrialEvidence
from ...model.vocabulary import PROCESS_DEATHS, Bucket, Isolation, Side, Status
from .verdict import Circumstances, JudgedTest

_AGAIN = Method(bucket=Bucket.AGAIN)


def require_further_runs(
    evidence: TrialEvidence, test: JudgedTest, circumstances: Circumstances
) -> None:
    sides = test.sides
    before, after = sides.before, sides.patched
    if after is None:
        return
    times_asked = evidence.times_asked
    if circumstances.expect_is_unseen:  # the reported error may be a rare one
        if after.passed and (before.passed or before.status is Status.FLAKY):
            evidence.require_more_runs(test.id, sides.before_side)
        if before.failed:
            return
    # More runs settle nothing about a test that fails only by wedging the device.
    if after.passed or evidence.tally(Side.PATCHED, test.id).failed:
        evidence.require_significance(test.id, sides.before_side, Side.PATCHED)
    if sides.base.failed and after.passed and sides.control:
        evidence.require_significance(test.id, Side.BASE, Side.CONTROL)
    is_removed = before.ran and after.status is Status.MISSING
    if evidence.has_side(Side.ORIGINAL) and (sides.base.failed or is_removed):
        _require_original(evidence, test)
    if evidence.has_side(Side.UNTRIGGERED) and after.passed:
        evidence.require(Side.UNTRIGGERED, test.id, evidence.question.runs)
    is_last_step = evidence.times_asked == times_asked
    if is_last_step and after.passed and before.needs_recheck:
        _require_before_again(evidence, test)


def _require_original(evidence: TrialEvidence, test: JudgedTest) -> None:
    """A rare failure must get as many chances to show there as it got on the patched side."""
    base, after, original = test.sides.base, test.sides.after_or_before, test.sides.original
    runs = evidence.question.runs
    if base.status is Status.FLAKY and after.passed and not (original and original.failed):
        runs = max(runs, after.runs)
    evidence.require(Side.ORIGINAL, test.id, runs)


def _require_before_again(evidence: TrialEvidence, test: JudgedTest) -> None:
    """One run at a time, until the failure shows or has had as many chances as before."""
    before = test.sides.before
    again = test.sides.again or NOT_RUN
    chances = before.runs if before.status is Status.FLAKY else 1
    if not again.failed and len(again.results) < chances:
        evidence.require(test.sides.before_side, test.id, len(again.results) + 1, _AGAIN)


def requests_with_neighbours(evidence: TrialEvidence) -> list[RunRequest]:
    """A test may fail only after its neighbours, so its further runs keep the tests before it."""
    isolation = evidence.question.isolation or evidence.job.host.isolation
    if evidence.question.command or isolation is not Isolation.SHARED:
        return evidence.requests
    return [_with_neighbours(evidence, request) for request in evidence.requests]


def _with_neighbours(evidence: TrialEvidence, request: RunRequest) -> RunRequest:
    if request.tests is None:
        return request
    side = evidence.job_evidence.side(request.question, request.tree)
    if not side.is_collected:  # take the order from a side that has the same test files
        has_old_tests = request.tree == evidence.tree(Side.ORIGINAL)
        if has_old_tests or not evidence.has_side(Side.PATCHED):
            side = evidence.results(Side.BASE)
        else:
            side = evidence.results(Side.PATCHED)

    wanted = set(request.tests)
    order = list(side.tests)
    while order and order[-1] not in wanted:
        order.pop()
    # A neighbour that ends its process leaves nothing behind, and may take long to do so.
    kept = [t for t in order if t in wanted or side.tally(t).status not in PROCESS_DEATHS]
    sequence = tuple(dict.fromkeys([*kept, *request.tests]))
    return request._replace(method=request.method._replace(sequence=sequence))
