"""Which flags an item gets. `history.py` adds those that an old commit shows."""

from __future__ import annotations

from ...judge.chance import ENOUGH_RUNS
from ...judge.tally import Tally
from ...judge.trial_evidence import TrialEvidence
from ...model.error_texts import error_kind
from ...model.settings import ItemSettings
from ...model.vocabulary import PROCESS_DEATHS, Flag, Outcome, Side, Status
from .verdict import Circumstances, JudgedTest, Sides, Verdict, decide


def flags_of(
    evidence: TrialEvidence,
    tests: list[JudgedTest],
    verdict: Verdict,
    circumstances: Circumstances,
    has_wedges: bool,
) -> list[Flag]:
    sides = [test.sides for test in tests]
    skipped = [_is_always_skipped(side) for side in sides]
    new_tests = [
        side.control for side in sides if side.control and side.base.status is Status.MISSING
    ]
    is_caught = any(map(_is_new_and_catches_the_bug, tests))
    is_unconfirmed = not evidence.question.asks_to_confirm(evidence.job.host)
    raised = {
        Flag.PARTLY_SKIPPED: any(skipped) and not all(skipped),
        Flag.FAILURE_CHANGED: any(map(_fails_otherwise, sides)),
        Flag.STALE_XFAIL: any(map(_has_stale_xfail, sides)),
        Flag.PASSES_WITHOUT_FIX: not is_caught and any(on_old.passed for on_old in new_tests),
        Flag.NEEDS_PATCH_TO_IMPORT: any(map(_cannot_be_imported, new_tests)),
        Flag.PATCH_NOT_LOADED: _patch_is_not_loaded(evidence, sides),
        Flag.WEDGES_DEVICE: has_wedges,
        Flag.TRIGGERED: bool(evidence.question.trigger),
        Flag.UNSKIPPED: evidence.question.unskip,
        Flag.FIX_IN_TEST: _rests_on_fix_in_test(evidence, tests),
        Flag.FEW_RUNS: verdict.outcome is not Outcome.PENDING and any(map(_has_few_runs, sides)),
        Flag.ENABLED: circumstances.tries_old_forms and any(test.is_enabled for test in tests),
        Flag.UNEXPECTED_SUCCESS: any(map(_newly_fails_pytest, sides)),
        Flag.DIES_AT_EXIT: any(side.patched and side.patched.fails_only_at_exit for side in sides),
        Flag.SHARED_STATE: _shares_files(evidence),
        Flag.UNCONFIRMED: is_unconfirmed and verdict.outcome is Outcome.FIXED,
    }
    return [flag for flag, is_raised in raised.items() if is_raised]


def _is_always_skipped(sides: Sides) -> bool:
    return sides.before.status is Status.SKIPPED and sides.after_or_before.status is Status.SKIPPED


def _fails_otherwise(sides: Sides) -> bool:
    def error_kinds(side: Tally) -> set[str]:
        return {error_kind(result.message) for result in side.failing}

    before, after = sides.before, sides.after_or_before
    return before.failed and after.failed and error_kinds(before).isdisjoint(error_kinds(after))


def _has_stale_xfail(sides: Sides) -> bool:
    return sides.patched is not None and sides.patched.status is Status.XPASSED


def _newly_fails_pytest(sides: Sides) -> bool:
    """With no patch, that may be the very failure that was reported."""
    if sides.patched is None:
        return sides.base.fails_pytest
    return sides.patched.fails_pytest and not sides.base.fails_pytest


def _is_new_and_catches_the_bug(test: JudgedTest) -> bool:
    return test.outcome is Outcome.FIXED and test.sides.before_side is Side.CONTROL


def _shares_files(evidence: TrialEvidence) -> bool:
    sides = [evidence.results(side) for side in evidence.trial.sides]
    return any(opened.shared for side in sides for opened in side.opened)


def _cannot_be_imported(side: Tally) -> bool:
    return side.status is Status.UNCOLLECTABLE and not side.failed


def _has_few_runs(sides: Sides) -> bool:
    before, after = sides.before, sides.after_or_before
    has_turned = before.ran and after.ran and before.failed != after.failed
    return has_turned and min(before.runs, after.runs) < ENOUGH_RUNS


def _patch_is_not_loaded(evidence: TrialEvidence, sides: list[Sides]) -> bool:
    if evidence.patch is None or evidence.question.command:
        return False
    code = evidence.patch.code_files
    if not (code and all(path.endswith(".py") for path in code)):
        return False
    if not any(side.patched and side.patched.ran for side in sides):
        return False
    if any(side.after_or_before.status in PROCESS_DEATHS for side in sides):
        return False  # a process that died had no chance to say what it had imported
    loaded = {module.source for module in evidence.results(Side.PATCHED).modules.values()}
    return loaded.isdisjoint(code)


def _rests_on_fix_in_test(evidence: TrialEvidence, tests: list[JudgedTest]) -> bool:
    patch = evidence.patch
    if patch is None or not evidence.question.settings_as(ItemSettings).fix_in_test:
        return False
    changes = Circumstances(changes_code=patch.changes_code, changes_tests=patch.changes_tests)
    fixed = [test for test in tests if test.outcome is Outcome.FIXED]
    return any(decide(test.sides, changes).outcome is Outcome.TEST_CHANGED for test in fixed)
