"""Judges an item: gathers its tests, gives each its verdict, and takes the most telling."""

from __future__ import annotations

from ...judge.job_evidence import tests_of
from ...judge.sanitized import on_sanitizer
from ...judge.tally import Tally, failed_by_wedging
from ...judge.trial_evidence import Obstacle, TrialEvidence
from ...model.events import Collected
from ...model.settings import ItemSettings
from ...model.test_ids import covers
from ...model.vocabulary import (
    Bucket,
    Experiment,
    Find,
    Flag,
    Outcome,
    Reason,
    Reproduction,
    Side,
    Status,
)
from ..unbuilt import not_built, unbuilt_sources
from . import confirmation
from .answer import ItemAnswer
from .checks_made import missed_checks
from .evidence import ItemEvidence
from .finding import find_changed, of_first_patch
from .flags import flags_of
from .further_runs import requests_of_item, require_further_runs
from .history import Past, look_back
from .regression import Regression, find_regression, with_good_release
from .verdict import PENDING, Circumstances, JudgedTest, Sides, Verdict, decide, has_moved
from .wording import on_unclear_output

_FIRST_SIDES = (Side.BASE, Side.CONTROL, Side.PATCHED)  # the others run only if a test needs them
_NOT_EVEN_REPRODUCED = (Reason.WRONG_IMPORT, Reason.DEVICE_LOST, Reason.SANITIZER_OFF)
# An item takes the outcome of its test that comes first here.
_PRECEDENCE: list[Outcome | Reason | Flag] = [
    Outcome.NOT_FIXED,
    Outcome.UNVERIFIED,
    Outcome.TEST_CHANGED,
    Outcome.FIXED,
    Outcome.REPRODUCED,
    Outcome.ALREADY_FIXED,
    Flag.ENABLED,
    Outcome.NOT_REPRODUCED,
    Outcome.TEST_ADDED,
    Reason.SKIPPED,
    Outcome.REMOVED,
]


def judge_item(given: TrialEvidence) -> ItemAnswer:
    evidence = ItemEvidence(given.job, given.planned_trial, given.job_evidence)
    if evidence.question.find and not evidence.question.tests:
        return _without_tests(evidence)
    first_sides = [side for side in _FIRST_SIDES if evidence.has_side(side)]
    has_first_runs = confirmation.require_first_runs(evidence, first_sides)
    if has_first_runs:
        evidence.require_in_order()
    tests = _gather_tests(evidence, first_sides)
    befores = [test.sides.before for test in tests if test.counts and test.sides.is_before_clear]
    if evidence.question.expects_an_error:
        bug_shows = any(before.shows_expect for before in befores)
    else:
        bug_shows = any(before.failed for before in befores)

    circumstances = _circumstances(evidence, bug_shows)
    past, regression = Past(), Regression()
    unbuilt = not_built(unbuilt_sources(evidence)) if has_first_runs else None
    if has_first_runs and not (unbuilt or evidence.is_waiting):
        confirmation.require_held_runs(evidence, tests)
        tests = [_judge_test(evidence, test, circumstances) for test in tests]
        if circumstances.tries_old_forms:
            moved = Verdict(Outcome.REMOVED)
            tests = [t.with_verdict(moved) if has_moved(t, tests) else t for t in tests]
        if not evidence.is_waiting:
            if evidence.question.find is Find.NEWLY_PASSING:  # nobody has claimed the others
                tests = [test._replace(counts=test.outcome is Outcome.FIXED) for test in tests]
            past = look_back(evidence, tests)
            tests = [past.revise(test) for test in tests]
            regression = find_regression(evidence, tests)
            tests = [_unless_it_never_imports(evidence, test, regression) for test in tests]

    obstacle = evidence.final_obstacle() or unbuilt or _unseen_kernels(evidence, tests)
    if obstacle:
        outcome = Outcome.NOT_FIXED if obstacle.patch_at_fault else Outcome.UNVERIFIED
        verdict = Verdict(outcome, obstacle.reason)
        tests = [test.with_verdict(verdict) for test in tests]
    elif evidence.is_waiting:
        verdict = PENDING
    else:
        verdict = _most_telling(tests)

    wedges = [wedge for side in first_sides for wedge in evidence.results(side).wedges.values()]
    known_obstacle = obstacle or evidence.obstacle  # a failed build's output is shown at once
    return ItemAnswer(
        question=evidence.question,
        patch=evidence.trial.patch,
        host=evidence.job.host.name,
        requests=requests_of_item(evidence, tests),
        outcome=verdict.outcome,
        reason=verdict.reason,
        detail=known_obstacle.detail
        if known_obstacle
        else on_unclear_output(evidence.question, tests),
        reproduction=_reproduction(befores, bug_shows, obstacle),
        tests=tests,
        flags=flags_of(evidence, tests, verdict, circumstances, bool(wedges)) + past.flags,
        past=past,
        regression=regression,
        wedges=wedges,
        is_rival=evidence.trial.is_rival,
        yardsticks=evidence.yardsticks,
        changed_expectations=evidence.old_forms.changed_expectations,
        on_sanitizer=on_sanitizer(
            evidence.question.sanitizer, [evidence.results(first_sides[-1])] if first_sides else []
        ),
    )


def _unless_it_never_imports(
    evidence: ItemEvidence, test: JudgedTest, regression: Regression
) -> JudgedTest:
    """Among releases, a failed import counts as the bug. It is none if the good one fails too."""
    question, then = evidence.question, regression.at_worked.get(test.id)
    if (
        question.bisected_package
        and not question.expects_an_error
        and test.sides.before.shows_expect
        and then
        and not then.passed
    ):
        return test.with_verdict(Verdict(Outcome.UNVERIFIED, Reason.COLLECTION_ERROR))
    return test


def _without_tests(evidence: ItemEvidence) -> ItemAnswer:
    """It waits for pytest to list them, or something keeps pytest from that."""
    first = of_first_patch(evidence.job, evidence.question, evidence.job_evidence)
    find_changed(first)
    evidence.wait_for(first)
    obstacle = first.final_obstacle()
    outcome = Outcome.PENDING
    if obstacle:
        outcome = Outcome.NOT_FIXED if obstacle.patch_at_fault else Outcome.UNVERIFIED
    return ItemAnswer(
        question=evidence.question,
        patch=evidence.trial.patch,
        host=evidence.job.host.name,
        requests=evidence.requests,
        outcome=outcome,
        reason=obstacle.reason if obstacle else None,
        detail=obstacle.detail if obstacle else "",
    )


def _unseen_kernels(evidence: ItemEvidence, tests: list[JudgedTest]) -> Obstacle | None:
    """A test that has turned to passing shows something by itself. A new one does not."""
    if evidence.is_waiting or _most_telling(tests).outcome is not Outcome.TEST_ADDED:
        return None
    return evidence.unseen_kernels()


def _circumstances(evidence: ItemEvidence, bug_shows: bool) -> Circumstances:
    patch, job = evidence.patch, evidence.job
    return Circumstances(
        changes_code=bool(patch and patch.changes_code),
        changes_tests=bool(patch and patch.changes_tests),
        expect_is_unseen=evidence.question.expects_an_error and not bug_shows,
        is_triggered=bool(evidence.question.trigger),
        confirms=evidence.confirms,
        tries_old_forms=job.has_experiment(Experiment.OLD_FORMS),
    )


def _judge_test(
    evidence: ItemEvidence, test: JudgedTest, circumstances: Circumstances
) -> JudgedTest:
    times_asked = evidence.times_asked
    fix_in_test = evidence.question.settings_as(ItemSettings).fix_in_test
    if test.counts:
        if _needs_its_old_form(evidence, test) and not fix_in_test:
            old_form = evidence.old_forms.broken(test.id)
            test = test._replace(sides=test.sides._replace(broken_old_form=old_form))
        require_further_runs(evidence, test, circumstances)
    if evidence.times_asked > times_asked:
        return test.with_verdict(PENDING)
    verdict = decide(test.sides, circumstances)
    if verdict.outcome is Outcome.TEST_CHANGED and evidence.old_forms.expects_another_value(
        test.id
    ):
        verdict = Verdict(Outcome.REMOVED)  # its new form has a row of its own
    is_edited = verdict.outcome is Outcome.TEST_CHANGED and not test.sides.own_reference
    if is_edited and fix_in_test:
        verdict = Verdict(Outcome.FIXED if test.sides.before.failed else Outcome.REMOVED)
        if test.sides.missed_checks:
            verdict = Verdict(Outcome.UNVERIFIED, Reason.CHECK_NOT_MADE)
    return test.with_verdict(verdict)


def _needs_its_old_form(evidence: ItemEvidence, test: JudgedTest) -> bool:
    """That of a test which failed on the base runs whether or not it is edited."""
    patch, sides = evidence.patch, test.sides
    if patch is None or sides.base.failed:
        return False
    if not sides.after_or_before.passed:
        return False
    if evidence.question.command:  # it may run any test
        return patch.changes_tests and patch.edited_tests != []
    return evidence.old_forms.may_be_edited(test.id)


def _most_telling(tests: list[JudgedTest]) -> Verdict:
    def precedence(test: JudgedTest) -> int:
        if test.reason is Reason.SKIPPED:
            return _PRECEDENCE.index(Reason.SKIPPED)
        if test.is_enabled:
            return _PRECEDENCE.index(Flag.ENABLED)
        return _PRECEDENCE.index(test.outcome)

    first = min((test for test in tests if test.counts), key=precedence, default=None)
    return first.verdict if first else Verdict(Outcome.UNVERIFIED, Reason.NOT_COLLECTED)


def _reproduction(befores: list[Tally], bug_shows: bool, obstacle: Obstacle | None) -> Reproduction:
    if obstacle and obstacle.reason in _NOT_EVEN_REPRODUCED:
        return Reproduction.CANNOT_VERIFY
    if bug_shows:
        return Reproduction.REPRODUCED
    if any(before.ran for before in befores) and not any(before.failed for before in befores):
        return Reproduction.NOT_REPRODUCED
    return Reproduction.CANNOT_VERIFY


def _gather_tests(evidence: ItemEvidence, sides: list[Side]) -> list[JudgedTest]:
    """Each test with its tallies, and each entry that selects nothing. None has a verdict yet."""
    ids = tests_of([*map(evidence.results, sides), *with_good_release(evidence)])
    tests = [JudgedTest(test, _sides_of(evidence, test)) for test in ids]
    tests += _entries_that_select_nothing(evidence, _collections(evidence, sides), ids)
    return _set_aside_old_xfails(tests, _collections(evidence, list(evidence.trial.sides)))


def _collections(evidence: TrialEvidence, sides: list[Side]) -> list[Collected]:
    return [
        collection for side in sides for collection in evidence.results(side).collections.values()
    ]


def _sides_of(evidence: ItemEvidence, test: str) -> Sides:
    def if_planned(side: Side) -> Tally | None:
        return evidence.tally(side, test) if evidence.has_side(side) else None

    def if_run(side: Side, bucket: Bucket = Bucket.MAIN) -> Tally | None:
        if evidence.has_side(side) and (found := evidence.tally(side, test, bucket)).results:
            return found
        return None

    sides = Sides(
        base=evidence.tally(Side.BASE, test),
        control=if_planned(Side.CONTROL),
        patched=if_planned(Side.PATCHED),
        original=if_run(Side.ORIGINAL, Bucket.UNSKIPPED) or if_run(Side.ORIGINAL),
        untriggered=if_run(Side.UNTRIGGERED),
    )
    sides = sides._replace(
        again=confirmation.shown_again(evidence, sides.before_side, test),
        has_vanished=confirmation.has_vanished(evidence, sides.before_side, test),
        missed_checks=tuple(missed_checks(evidence, test)),
        own_reference=evidence.recorded_references.get(test, ""),
    )
    wedge = evidence.results(Side.PATCHED).wedges.get(test)
    if wedge and sides.patched and sides.patched.passed:
        did_so_before = sides.before.passed and test in evidence.results(sides.before_side).wedges
        if not did_so_before:
            sides = sides._replace(patched=failed_by_wedging(sides.patched, wedge))
    return sides


def _entries_that_select_nothing(
    evidence: TrialEvidence, collections: list[Collected], ids: dict[str, None]
) -> list[JudgedTest]:
    if not collections:
        return []
    found = []
    for entry in collections[0].unmatched:
        is_nowhere = all(entry in collection.unmatched for collection in collections)
        # A file that cannot be imported has a row already.
        broken = {found.blocked[entry] for found in collections if entry in found.blocked}
        has_row = any(covers(path, test) for path in broken for test in ids)
        if is_nowhere and not has_row:
            absent = Tally(Status.MISSING, message=collections[-1].unmatched[entry])
            sides = Sides(base=absent, patched=absent if evidence.patch else None)
            found.append(JudgedTest(entry, sides))
    return found


def _set_aside_old_xfails(
    tests: list[JudgedTest], collections: list[Collected]
) -> list[JudgedTest]:
    """A known failure that merely lies in the same file is not this item's bug."""
    named = {test for collection in collections for test in collection.named}

    def is_old_xfail(test: JudgedTest) -> bool:
        before, after = test.sides.before, test.sides.after_or_before
        is_xfailed = before.status is Status.XFAILED and after.status is Status.XFAILED
        return is_xfailed and test.id not in named and not before.shows_expect

    old_xfails = {test.id for test in tests if is_old_xfail(test)}
    if all(test.id in old_xfails for test in tests):
        return tests
    return [test._replace(counts=test.id not in old_xfails) for test in tests]
