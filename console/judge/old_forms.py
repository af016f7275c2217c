"""Runs a test as it was before the patch on the patch's code, to see what an edit hides."""

from __future__ import annotations

from ..model.error_texts import error_type
from ..model.test_ids import file_of, parse_id
from ..model.vocabulary import Bucket, Experiment, Side, Status
from .chance import ENOUGH_RUNS
from .run_request import USUAL, Method
from .tally import Tally, tally
from .trial_evidence import TrialEvidence

UNSKIPPED = Method(bucket=Bucket.UNSKIPPED, unskip=True)
_OF_ANOTHER_INTERFACE = ("AttributeError", "NameError", "TypeError")


class OldForms:
    """Its methods require the runs that they lack, and until then find nothing wrong.

    That is safe, since an answer with a request is pending.
    """

    def __init__(self, evidence: TrialEvidence) -> None:
        self._evidence = evidence
        self.changed_expectations: list[str] = []  # the tests that `broken` has let pass as such
        # With no change to the code, the base is the original side.
        self.side = Side.ORIGINAL if evidence.has_side(Side.ORIGINAL) else Side.BASE
        self._edited: dict[str, list[str]] = {}  # functions by file; "" for all of them
        for entry in (evidence.patch and evidence.patch.edited_tests) or []:
            path, _, function = entry.partition("::")
            self._edited.setdefault(path, []).append(function)

    def may_be_edited(self, test: str) -> bool:
        patch = self._evidence.patch
        if patch is None or patch.edited_tests is None:
            return bool(patch and patch.changes_tests)
        if functions := self._edited.get(file_of(test)):
            names = parse_id(test).names
            return not names or names[-1].startswith(tuple(functions))  # a generated name goes on
        return False

    def broken(self, test: str) -> Tally | None:
        """For a test that passes with the patch or is gone: its old form's results, if bad.

        None if the old form passes, or if the patch only changes what the test expects.
        """
        evidence = self._evidence
        base = evidence.tally(Side.BASE, test)
        is_gone = evidence.tally(Side.PATCHED, test).status is Status.MISSING
        is_enabled = base.status is Status.SKIPPED
        if base.status is Status.MISSING or (is_enabled and is_gone):
            return None
        if not evidence.job.has_experiment(Experiment.OLD_FORMS):
            # An edit goes unjudged. A removal is still in doubt until a run shows it harmless.
            known = evidence.tally(self.side, test)
            return known if is_gone and base.passed and not known.passed else None
        method = UNSKIPPED if is_enabled else USUAL
        old = self._on_new_code(test, method)
        if old is None or old.passed:
            return None
        if old.status is Status.FLAKY and old.failures == 1 and not base.failed:
            return None  # one failure in several runs is no more than a flake
        if is_gone:
            return None if self.expects_another_value(test) else old
        if old.status is Status.MISSING or (old.status is Status.SKIPPED and not is_enabled):
            return None
        return None if self._expects_otherwise(test, old, method) else old

    def expects_another_value(self, test: str) -> bool:
        """A changed expectation that has changed the test's id."""
        evidence = self._evidence
        new_form = evidence.new_forms.get(test)
        if not (new_form and evidence.tally(Side.BASE, test).passed):
            return False
        if not evidence.tally(Side.PATCHED, new_form).passed:
            return False
        new = self._on_old_code(new_form)
        if new and new.failed:
            self.changed_expectations.append(test)
        return new is None or new.failed

    def _recheck(self, test: str) -> Method:
        """How to run an old form again where it has had few runs."""
        return USUAL

    def _on_old_code(self, test: str) -> Tally | None:
        """The new form's results there. None while runs are lacking."""
        if self._evidence.require(Side.CONTROL, test, 1):
            return self._evidence.tally(Side.CONTROL, test)
        return None

    def _on_new_code(self, test: str, method: Method) -> Tally | None:
        evidence, runs = self._evidence, self._evidence.question.runs
        if not evidence.require(self.side, test, runs, method):
            return None
        first = evidence.tally(self.side, test, method.bucket)
        is_known_to_fail = evidence.tally(Side.BASE, test).failed
        if not first.failed or is_known_to_fail or runs >= ENOUGH_RUNS:
            return first
        recheck = method if method.unskip else self._recheck(test)
        if recheck.bucket is method.bucket:
            if evidence.require(self.side, test, ENOUGH_RUNS, recheck):
                return evidence.tally(self.side, test, method.bucket)
        elif evidence.require(self.side, test, ENOUGH_RUNS - runs, recheck):
            return tally([*first.results, *evidence.tally(self.side, test, recheck.bucket).results])
        return None

    def _expects_otherwise(self, test: str, old: Tally, method: Method) -> bool:
        """A changed expectation: on the old code the old form passes, and the new one fails.

        A loosened test passes there too.
        """
        evidence = self._evidence
        if not (evidence.has_side(Side.CONTROL) and evidence.has_side(Side.ORIGINAL)):
            return False
        runs = evidence.question.runs if method.unskip else 1
        if not evidence.require(Side.BASE, test, runs, method):
            return True
        if not evidence.tally(Side.BASE, test, method.bucket).passed:
            return False
        new = self._on_old_code(test)
        if new is None:
            return True
        if new.failed:
            is_changed = not self._holds_on_both_codes(old, new)
        else:  # a file that does not import says nothing of one test, unless the interface changed
            is_changed = new.status is Status.UNCOLLECTABLE and _misses_the_interface(old)
        if is_changed:
            self.changed_expectations.append(test)
        return is_changed

    def _holds_on_both_codes(self, old: Tally, new: Tally) -> bool:
        """Whether on the old code the new form gets past the very check that the patch breaks.

        That check is loosened then, and what fails later is another one.
        """
        broken, failing = _own_statements(old), _own_statements(new)
        ends = self._evidence.patch.statement_ends if self._evidence.patch else {}
        for path, line in (place.rpartition(":")[::2] for place in broken):
            end = ends.get(f"{path}:{line}")
            lines = [
                int(place.rpartition(":")[2]) for place in failing if place.startswith(f"{path}:")
            ]
            if end and lines and min(lines) > end:
                return True
        return False


def _own_statements(side: Tally) -> set[str]:
    return {calls[0] for result in side.failing for calls in result.failed_at}


def _misses_the_interface(old: Tally) -> bool:
    """The same errors from inside the code are the code's own."""
    if old.status is Status.UNCOLLECTABLE:
        return not any(result.raised_in for result in old.results)
    is_of_that_type = old.is_import_error or error_type(old.message or "") in _OF_ANOTHER_INTERFACE
    return is_of_that_type and all(result.raised_by_test for result in old.failing)
