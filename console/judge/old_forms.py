"""Runs a test as it was before the patch on the patch's code, to see what an edit hides."""

from __future__ import annotations

from ..model.error_texts import error_type
from ..model.job import Patch
from ..model.test_ids import file_of, parse_id
from ..model.vocabulary import Bucket, Side, Status
from .run_request import USUAL, Method
from .tally import Tally, tally
from .trial_evidence import TrialEvidence

ENOUGH_RUNS = 3
_UNSKIPPED = Method(bucket=Bucket.UNSKIPPED, unskip=True)
_OF_ANOTHER_INTERFACE = ("AttributeError", "NameError", "TypeError")


def may_be_edited(patch: Patch, test: str) -> bool:
    if not patch.changes_tests:
        return False
    if patch.edited_tests is None:
        return True
    path = file_of(test)
    for entry in patch.edited_tests:
        if file_of(entry) == path:
            function = entry.partition("::")[2]
            names = parse_id(test).names or (function,)
            if names[-1].startswith(function):  # a generated test's name goes on
                return True
    return False


def side_of_old_forms(evidence: TrialEvidence) -> Side:
    """With no change to the code, the base is the original side."""
    return Side.ORIGINAL if evidence.has_side(Side.ORIGINAL) else Side.BASE


def broken_old_form(evidence: TrialEvidence, test: str, recheck: Method = USUAL) -> Tally | None:
    """For a test that passes with the patch or is gone: its old form's results, if they are bad.

    None if the old form passes, if the patch only changes what the test expects, or while runs
    are lacking. `recheck` is how to run it again where it has had few runs.
    """
    base = evidence.tally(Side.BASE, test)
    is_gone = evidence.tally(Side.PATCHED, test).status is Status.MISSING
    is_enabled = base.status is Status.SKIPPED
    if base.status is Status.MISSING or (is_enabled and is_gone):
        return None
    if base.passed and evidence.tally(Side.CONTROL, test).failed:
        return None
    method = _UNSKIPPED if is_enabled else USUAL
    old = _on_new_code(evidence, test, method, method if is_enabled else recheck)
    if old is None or old.passed:
        return None
    if old.status is Status.FLAKY and old.failures == 1 and not base.failed:
        return None  # one failure in several runs is no more than a flake
    if is_gone:
        return None if expects_another_value(evidence, test) else old
    if old.status is Status.MISSING or (old.status is Status.SKIPPED and not is_enabled):
        return None
    return None if _may_expect_otherwise(evidence, test, old, method) else old


def expects_another_value(evidence: TrialEvidence, test: str) -> bool:
    """A changed expectation that has changed the test's id. True also while runs are lacking."""
    new_form = evidence.new_forms.get(test)
    if not (new_form and evidence.tally(Side.BASE, test).passed):
        return False
    if not evidence.tally(Side.PATCHED, new_form).passed:
        return False
    if not evidence.require(Side.CONTROL, new_form, 1):
        return True
    return evidence.tally(Side.CONTROL, new_form).failed


def _on_new_code(
    evidence: TrialEvidence, test: str, method: Method, recheck: Method
) -> Tally | None:
    side, runs = side_of_old_forms(evidence), evidence.question.runs
    if not evidence.require(side, test, runs, method):
        return None
    first = evidence.tally(side, test, method.bucket)
    is_known_to_fail = evidence.tally(Side.BASE, test).failed
    if not first.failed or is_known_to_fail or runs >= ENOUGH_RUNS:
        return first
    if recheck.bucket is method.bucket:
        if evidence.require(side, test, ENOUGH_RUNS, recheck):
            return evidence.tally(side, test, method.bucket)
    elif evidence.require(side, test, ENOUGH_RUNS - runs, recheck):
        return tally([*first.results, *evidence.tally(side, test, recheck.bucket).results])
    return None


def _may_expect_otherwise(evidence: TrialEvidence, test: str, old: Tally, method: Method) -> bool:
    """A changed expectation: on the old code the old form passes, and the new one fails.

    A loosened test passes there too. True also while runs are lacking.
    """
    if not (evidence.has_side(Side.CONTROL) and evidence.has_side(Side.ORIGINAL)):
        return False
    if not evidence.require(
        Side.BASE, test, evidence.question.runs if method.unskip else 1, method
    ):
        return True
    if not evidence.tally(Side.BASE, test, method.bucket).passed:
        return False
    if not evidence.require(Side.CONTROL, test, 1):
        return True
    new = evidence.tally(Side.CONTROL, test)
    # That the new file does not import says nothing of this test, unless the interface has changed.
    return new.failed or (new.status is Status.UNCOLLECTABLE and _misses_the_interface(old))


def _misses_the_interface(old: Tally) -> bool:
    if old.status is Status.UNCOLLECTABLE or old.is_import_error:
        return True
    return error_type(old.message or "") in _OF_ANOTHER_INTERFACE
