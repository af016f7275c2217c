"""The before side comes last too. Otherwise an outage that ends would look like a fix."""

from __future__ import annotations

from ...judge.chance import runs_to_show_again
from ...judge.run_request import Method
from ...judge.tally import NOT_RUN, Tally, is_failure, tally
from ...model.events import Result
from ...model.vocabulary import Bucket, Experiment, Side, Status
from .evidence import BEFORE_SIDES, ItemEvidence
from .verdict import JudgedTest

CHANCES_FOR_SAME_ERROR = 3
_HELD_BACK = Method(comes_last=True)
_AGAIN = Method(bucket=Bucket.AGAIN, comes_last=True)


def require_first_runs(evidence: ItemEvidence, sides: list[Side]) -> bool:
    """A before side that comes first and shows a failure keeps one of its runs for the end."""
    runs = evidence.question.runs
    if not evidence.confirms or runs == 1 or evidence.job.starts_with_patch:
        return evidence.require_sides(sides)
    if evidence.obstacle:
        if evidence.obstacle.patch_at_fault:  # the patch is to blame only if the base builds
            evidence.require_all(Side.BASE, runs=runs - 1)
        return False
    are_in = []
    for side in sides:
        if side not in BEFORE_SIDES:
            are_in.append(evidence.require_all(side))
        elif evidence.require_all(side, runs=runs - 1):
            are_in.append(evidence.has_failure(side) or evidence.require_all(side))
        else:
            are_in.append(False)
    return all(are_in) and evidence.require_without_sanitizer()


def require_held_runs(evidence: ItemEvidence, tests: list[JudgedTest]) -> None:
    """Where no test has turned to passing, they are not worth a build."""
    has_turned = any(
        test.sides.before.failed and test.sides.after_or_before.passed for test in tests
    )
    if evidence.confirms and (has_turned or not evidence.job.host.environment.build):
        for side in filter(evidence.has_side, BEFORE_SIDES):
            evidence.require_all(side, _HELD_BACK)


def require_before_again(evidence: ItemEvidence, test: JudgedTest) -> None:
    """One run at a time, until the failure shows or has had its chances."""
    before, side = test.sides.before, test.sides.before_side
    again = test.sides.again or NOT_RUN
    tries_for_same_error = evidence.job.has_experiment(Experiment.SAME_ERROR)
    if test.sides.has_shown_again or (again.failed and not tries_for_same_error):
        return
    if evidence.confirms:
        if not evidence.require_all(side, _HELD_BACK):
            return
        chances = runs_to_show_again(before)
    else:
        chances = before.runs if before.status is Status.FLAKY else 1
    if again.failed:  # a bug such as a race has several errors
        chances = max(chances, CHANCES_FOR_SAME_ERROR)
    if len(again.results) < chances:
        done = len(evidence.results(side, Bucket.AGAIN).results_of(test.id))
        evidence.require(side, test.id, done + 1, _AGAIN)


def require_skip_again(evidence: ItemEvidence, test: JudgedTest) -> None:
    """A test that skips itself during an outage looks as if the patch had enabled it."""
    evidence.require(Side.BASE, test.id, 1, _AGAIN)


def shown_again(evidence: ItemEvidence, side: Side, test: str) -> Tally | None:
    """The before side's runs that came after the last run of the patched side."""
    if evidence.confirms:
        patched = evidence.results(Side.PATCHED).results_of(test)
        last = max((result.process for result in patched), default=None)
        results = [r for r in all_runs(evidence, side, test) if last and r.process > last]
    else:
        results = list(evidence.tally(side, test, Bucket.AGAIN).results)
    return tally(results) if results else None


def has_vanished(evidence: ItemEvidence, side: Side, test: str) -> bool:
    """Whether it failed run after run until the patched side began, and never since."""
    patched = evidence.results(Side.PATCHED).results_of(test)
    if not (evidence.confirms and patched):
        return False
    results = all_runs(evidence, side, test)
    earlier = [is_failure(result) for result in results if result.process < patched[0].process]
    later = [is_failure(result) for result in results if result.process > patched[0].process]
    # After a hang, the side's other runs wait for the patched side.
    was_steady = all(earlier) and (len(earlier) > 1 or test in evidence.results(side).hung)
    return bool(earlier and later) and was_steady and not any(later)


def all_runs(evidence: ItemEvidence, side: Side, test: str) -> list[Result]:
    """In the order in which they were made."""
    usual, again = evidence.tally(side, test), evidence.tally(side, test, Bucket.AGAIN)
    return sorted([*usual.results, *again.results], key=lambda result: result.process)
