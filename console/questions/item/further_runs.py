"""Which runs a test needs beyond its first ones, and how all of an item's runs are to be made."""

from __future__ import annotations

from ...judge.chance import rules_out_chance
from ...judge.old_forms import UNSKIPPED
from ...judge.run_request import RunRequest
from ...judge.tally import is_failure
from ...judge.trial_evidence import TrialEvidence
from ...model.vocabulary import PASSES, PROCESS_DEATHS, Experiment, Isolation, Side, Status
from .checks_made import require_watch, with_watches
from .confirmation import all_runs, require_before_again, require_skip_again
from .evidence import ItemEvidence
from .verdict import Circumstances, JudgedTest

_ENDED_EARLY = (Status.SKIPPED, Status.XFAILED)


def require_further_runs(
    evidence: ItemEvidence, test: JudgedTest, circumstances: Circumstances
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
    if sides.has_vanished and after.passed:  # runs of the patched side would settle nothing
        require_before_again(evidence, test)
        return
    _require_significance(evidence, test)
    is_removed = before.ran and after.status is Status.MISSING
    if evidence.has_side(Side.ORIGINAL) and (sides.base.failed or is_removed):
        _require_original(evidence, test)
    if evidence.has_side(Side.UNTRIGGERED) and after.passed:
        evidence.require(Side.UNTRIGGERED, test.id, evidence.question.runs)
    if not after.failed and evidence.times_asked == times_asked:
        require_watch(evidence, test.id)
    is_last_step = after.passed and evidence.times_asked == times_asked
    if is_last_step and before.failed and (evidence.confirms or sides.is_before_in_doubt):
        require_before_again(evidence, test)
    elif is_last_step and evidence.confirms and sides.is_enabled_by_code:
        require_skip_again(evidence, test)


def _require_significance(evidence: ItemEvidence, test: JudgedTest) -> None:
    sides = test.sides
    before, after = sides.before, sides.after_or_before
    # More runs settle nothing about a test that fails only by wedging the device.
    if after.passed or evidence.tally(Side.PATCHED, test.id).failed:
        evidence.require_significance(test.id, sides.before_side, Side.PATCHED)
    if sides.base.failed and after.passed and sides.control:
        evidence.require_significance(test.id, Side.BASE, Side.CONTROL)
    may_die_anyway = after.fails_only_at_exit and not rules_out_chance(after, before)
    is_flaky_after_all = evidence.confirms and after.passed and sides.fails_only_sometimes_again
    if may_die_anyway or is_flaky_after_all:
        evidence.require_more_runs(test.id, sides.before_side, Side.PATCHED)


def _require_original(evidence: TrialEvidence, test: JudgedTest) -> None:
    """A rare failure must get as many chances to show there as it got on the patched side."""
    base, after, original = test.sides.base, test.sides.after_or_before, test.sides.original
    runs = evidence.question.runs
    if base.status is Status.FLAKY and after.passed and not (original and original.failed):
        runs = max(runs, after.runs)
    evidence.require(Side.ORIGINAL, test.id, runs)
    is_xfailed = evidence.tally(Side.ORIGINAL, test.id).status is Status.XFAILED
    if is_xfailed and after.passed and evidence.job.has_experiment(Experiment.OLD_FORMS):
        evidence.require(Side.ORIGINAL, test.id, runs, UNSKIPPED)  # it may call `pytest.xfail`


def requests_of_item(evidence: ItemEvidence, tests: list[JudgedTest]) -> list[RunRequest]:
    requests = [with_watches(evidence, request) for request in requests_with_neighbours(evidence)]
    if requests and any(_fails_only_at_first(evidence, test.id) for test in tests):
        return [request._replace(method=request.method._replace(cold=True)) for request in requests]
    return requests


def _fails_only_at_first(evidence: ItemEvidence, test: str) -> bool:
    """Then the bug may be in compiling, which a side does only once. All sides must go cold."""
    for side in evidence.trial.sides:
        runs = all_runs(evidence, side, test)
        if len(runs) > 1 and is_failure(runs[0]) and runs[1].status in PASSES:
            return True
    return False


def requests_with_neighbours(evidence: TrialEvidence) -> list[RunRequest]:
    """A test may fail only after its neighbours, so its further runs keep the tests before it."""
    isolation = evidence.question.isolation or evidence.job.host.isolation
    if evidence.question.command or isolation is not Isolation.SHARED:
        return evidence.requests
    return [_with_neighbours(evidence, request) for request in evidence.requests]


def _with_neighbours(evidence: TrialEvidence, request: RunRequest) -> RunRequest:
    if request.tests is None or request.question != evidence.trial.question:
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
    if request.method.unskip:  # a skip that the patch leaves in place may guard the host
        base = evidence.results(Side.BASE)
        kept = [t for t in kept if t in wanted or base.tally(t).status not in _ENDED_EARLY]
    sequence = tuple(dict.fromkeys([*kept, *request.tests]))
    return request._replace(method=request.method._replace(sequence=sequence))
