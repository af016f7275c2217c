"""Whether a test that passes now has made the check at which it failed before.

A loop over no samples passes too, and so does a test that returns early.
"""

from __future__ import annotations

from ...base.text import counted
from ...judge.run_request import Method, RunRequest, Watch
from ...judge.tally import Tally
from ...model.settings import ItemSettings
from ...model.vocabulary import Bucket, Experiment, Side, Status
from .evidence import ItemEvidence

MAX_PLACES = 20
_WATCHED = Method(bucket=Bucket.WATCHED)


def require_watch(evidence: ItemEvidence, test: str) -> None:
    """The side's own last run was watched, unless the failure was not known by then.

    A patched side that came first always runs once more, or an outage that began after it would
    look like the bug.
    """
    for side, before_side in _pairs(evidence):
        before, after = evidence.tally(before_side, test), evidence.tally(side, test)
        if not (after.passed and before.failed):
            continue
        came_first = after.results[-1].process < before.failing[0].process
        if not (_watch(test, before) or (came_first and evidence.job.starts_with_patch)):
            continue
        missed = _missed_in_every_run(evidence, side, test)
        done = len(evidence.results(side, Bucket.WATCHED).results_of(test))
        # Where a failure is rare, the way to its statement may be rare too.
        may_show = missed and before.status is Status.FLAKY and done < after.runs
        if may_show or (missed is None and not done):
            evidence.require(side, test, done + 1, _WATCHED)


def missed_checks(evidence: ItemEvidence, test: str) -> list[str]:
    """For people: each check that failed before, and that the passing test does not make."""
    missed = []
    for side, before_side in _pairs(evidence):
        before, after = evidence.tally(before_side, test), evidence.tally(side, test)
        if not (before.failed and after.passed):
            continue
        missed += _missed_in_every_run(evidence, side, test) or []
        missed += _tests_left_out(before, after)
        watched = evidence.tally(side, test, Bucket.WATCHED)
        if watched.results and not watched.passed:
            missed.append(f"a further run, which was {watched.status}")
        if missed:  # the old form would only repeat it, at other lines
            break
    return list(dict.fromkeys(missed))


def with_watches(evidence: ItemEvidence, request: RunRequest) -> RunRequest:
    for side, before_side in _pairs(evidence):
        if request.tree != evidence.tree(side):
            continue
        bucket = request.method.bucket
        tests = request.tests or tuple(evidence.results(before_side).results)
        if bucket is Bucket.MAIN:
            tests = tuple(t for t in tests if _missed_in_every_run(evidence, side, t) is None)
        elif bucket is not Bucket.WATCHED:
            break
        watches = [_watch(test, evidence.tally(before_side, test)) for test in tests]
        return request._replace(
            method=request.method._replace(watches=tuple(filter(None, watches)))
        )
    return request


def _pairs(evidence: ItemEvidence) -> list[tuple[Side, Side]]:
    """Each side with the patch's code, and the side that has the same tests on the old code."""
    patch = evidence.patch
    # With `expect_after`, a run that counts as a pass ends in an error of its own.
    if patch is None or evidence.question.expect_after:
        return []
    if not evidence.job.has_experiment(Experiment.WATCH):
        return []
    if evidence.has_side(Side.ORIGINAL) and evidence.question.settings_as(ItemSettings).fix_in_test:
        return [(Side.PATCHED, Side.CONTROL)]  # the old test is said to be wrong
    if evidence.has_side(Side.ORIGINAL):
        return [(Side.PATCHED, Side.CONTROL), (Side.ORIGINAL, Side.BASE)]
    return [] if patch.changes_tests else [(Side.PATCHED, Side.BASE)]


def _watch(test: str, before: Tally) -> Watch | None:
    failing = [result for result in before.failing if result.shows_expect] or before.failing
    places = dict.fromkeys(tuple(calls) for result in failing for calls in result.failed_at)
    # A name that differs from run to run, as with a random value in it, cannot be asked for.
    names = [set(result.failed_subtests) for result in failing]
    subtests = sorted(set.intersection(*names)) if names else []
    in_child = tuple(failing[0].failed_in_child) if failing else ()
    if not (places or subtests or in_child):
        return None
    messages = tuple(error.example.message for error in before.errors)
    return Watch(test, tuple(places)[:MAX_PLACES], tuple(subtests), messages, in_child)


def _missed_in_every_run(evidence: ItemEvidence, side: Side, test: str) -> list[str] | None:
    """None if no run was watched."""
    missed = None
    for bucket in (Bucket.MAIN, Bucket.WATCHED):
        for result in evidence.results(side, bucket).results_of(test):
            if result.missed is not None:
                missed = [check for check in result.missed if missed is None or check in missed]
    return missed


def _tests_left_out(before: Tally, after: Tally) -> list[str]:
    """A command says how many tests it ran, but not which."""
    counts_before = [result.tests_run for result in before.failing if result.tests_run is not None]
    counts_after = [result.tests_run or 0 for result in after.results]  # its report may be gone
    if not counts_before or min(counts_after) >= min(counts_before):
        return []
    fewer = min(counts_before) - min(counts_after)
    return [f"{fewer} of the {counted(min(counts_before), 'test')} that the command ran before"]
