"""Decides the class of each test in a sweep."""

from __future__ import annotations

import fnmatch
import functools
from typing import NamedTuple

from ...judge.job_evidence import SideResults, tests_of
from ...judge.references import recorded_references
from ...judge.run_request import Method
from ...judge.tally import Tally, failed_by_wedging, is_failure, tally
from ...judge.trial_evidence import TrialEvidence
from ...model.error_texts import error_kind, error_shape
from ...model.events import Result
from ...model.job import split_question_key
from ...model.settings import ItemSettings, SweepSettings
from ...model.test_ids import file_of, function_of, name_in_file, without_group
from ...model.vocabulary import PASSES, Bucket, Colour, Experiment, Side, Status, SweepClass
from ..item import Item
from .budget import too_slow, within_budget
from .deaths import last_before_deaths, with_its_death, with_only_its_death
from .novelty import Novelty, find_novelty
from .old_forms import SweptOldForms
from .rechecks import Lens, Rechecks, as_it_is
from .slowdowns import confirm_slowdown, seem_slower

_AGAIN = Method(bucket=Bucket.AGAIN)
_UNDER_A_STRICT_MARK = "passes under a strict mark"


class Change(NamedTuple):
    """A test that fails, or differs between the sides."""

    test: str
    sweep_class: SweepClass
    before: Tally
    after: Tally | None
    colour: Colour = Colour.GREEN
    note: str = ""
    old_form: Tally | None = None  # on the patch's code, where it does not pass
    lacks: str = ""  # as in a Result


class Classifier:
    """Compares the sides of a sweep whose first runs are all in.

    A test gets no class until the further runs that it needs are in too. A test with no class is
    left out, like one that has not changed.
    """

    def __init__(self, evidence: TrialEvidence, old_forms: SweptOldForms) -> None:
        self._evidence = evidence
        self._compares_failures = evidence.job.has_experiment(Experiment.OTHER_FAILURES)
        self._base = evidence.results(Side.BASE)
        self._patched = evidence.results(Side.PATCHED)
        self._unstable_globs = evidence.question.settings_as(SweepSettings).unstable
        self._passes_on_both = _passing(self._base) & _passing(self._patched)
        self._last_before_a_death = last_before_deaths(evidence)
        self._novelties: dict[str, Novelty] = {}
        self._moved: dict[str, Tally] = {}
        self._old_forms = old_forms
        self._tests_of_items: set[str] = set()
        self._judged_by_items: set[str] = set()  # with this patch
        self._wrong_tests: set[str] = set()  # an item says that the bug is in them
        asked = {(trial.question, trial.patch) for trial in evidence.job.trials}
        for key, side in evidence.job_evidence.sides.items():
            kind, _ = split_question_key(key.question)
            if kind == Item.name:
                self._tests_of_items.update(side.tests)
                if (key.question, evidence.trial.patch) not in asked:
                    continue
                self._judged_by_items.update(side.tests)
                if evidence.job.question(key.question).settings_as(ItemSettings).fix_in_test:
                    self._wrong_tests.update(side.tests)

    def changes(self) -> list[Change]:
        # Nearly all tests pass on both sides, and need no tally.
        unchanged = self._passes_on_both - self._patched.wedges.keys() - self._last_before_a_death
        slower = self._slower(unchanged)
        unchanged -= self._edited(
            unchanged - _passing(self._evidence.results(self._old_forms.side))
        )
        passed_over = unchanged | too_slow(self._evidence)
        tests = [test for test in tests_of([self._base, self._patched]) if test not in passed_over]
        tests = within_budget(tests, self._base, self._patched)
        if not self._evidence.has_side(Side.PATCHED):
            found = filter(None, map(self._classify_without_patch, tests))
            return list(map(_in_doubt_if_lacking, found))
        tallies = [(test, self._base.tally(test), self._after(test)) for test in tests]
        tallies = [pair for pair in tallies if not self._is_the_hosts_doing(*pair)]
        self._moved = _moved_failures(tallies) if self._compares_failures else {}
        lenses = {pair[0]: self._lens(*pair) for pair in tallies}
        suspects = {test: lens for test, lens in lenses.items() if lens}
        self._rechecks = Rechecks(self._evidence, suspects, self._last_before_a_death)
        changes = list(filter(None, [self._classify(*pair) for pair in tallies]))
        by_test = {change.test: _in_doubt_if_lacking(change) for change in changes}
        by_test |= {change.test: change for change in self._recording()}
        return [*by_test.values(), *(change for change in slower if change.test not in by_test)]

    def _recording(self) -> list[Change]:
        changes = []
        for test, path in recorded_references(self._base, self._patched).items():
            before, after = self._base.tally(test), self._patched.tally(test)
            if before.ran and after.passed and test not in self._wrong_tests:
                note = f"records its own reference in `{path}`"
                changes.append(
                    Change(test, SweepClass.TEST_CHANGED, before, after, Colour.UNDECIDED, note)
                )
        return changes

    def _slower(self, passing: set[str]) -> list[Change]:
        changes = []
        for test in seem_slower(self._evidence, passing):
            before, after = self._base.tally(test), self._patched.tally(test)
            if self._unstable(test, before, after):
                continue
            if note := confirm_slowdown(self._evidence, test, bool(self._edited({test}))):
                changes.append(
                    Change(test, SweepClass.SLOWER, before, after, Colour.UNDECIDED, note)
                )
        return changes

    def _after(self, test: str) -> Tally:
        after = self._patched.tally(test)
        wedge = self._patched.wedges.get(test)
        if wedge and after.passed and test not in self._base.wedges:
            return failed_by_wedging(after, wedge)
        if test in self._last_before_a_death:
            return tally([with_its_death(self._patched, result) for result in after.results])
        return after

    def _is_the_hosts_doing(self, test: str, before: Tally, after: Tally) -> bool:
        """A reused pass must show again. The test may no longer run on the base either."""
        evidence = self._evidence
        # A failure gets its rechecks anyway.
        if after.passed or _is_reported_failure(after) or not before.passed:
            return False
        if not evidence.job_evidence.launches[before.results[0].process].is_reused:
            return False
        if not evidence.require(Side.BASE, test, 1, _AGAIN):
            return True
        return evidence.tally(Side.BASE, test, Bucket.AGAIN).status is after.status

    def _lens(self, test: str, before: Tally, after: Tally) -> Lens | None:
        """What its rechecks are to look for. None if it needs none."""
        if not _is_reported_failure(after) or self._unstable(test, before, after):
            return None
        if test in self._last_before_a_death:
            return with_only_its_death
        if before.passed:
            return as_it_is
        if not (self._compares_failures and _is_own_failure(before) and _is_own_failure(after)):
            return None
        if test in self._judged_by_items:  # which tell how it fails, and whether that counts
            return None
        patch = self._evidence.patch
        has_same_lines = patch is not None and all(f.path != file_of(test) for f in patch.files)
        novelty = find_novelty(before.failing[0], after.failing[0], has_same_lines)
        if novelty is None:
            return None
        self._novelties[test] = novelty
        return functools.partial(_with_only, novelty)

    def _classify_without_patch(self, test: str) -> Change | None:
        before = self._base.tally(test)
        if not (_is_reported_failure(before) or before.fails_pytest):
            return None
        note = _UNDER_A_STRICT_MARK if before.fails_pytest else ""
        broken = Change(test, SweepClass.BROKEN_BASE, before, None, colour=Colour.RED, note=note)
        return self._unstable(test, before, None) or broken

    def _classify(self, test: str, before: Tally, after: Tally) -> Change | None:
        if test in self._moved and after.status is Status.MISSING:
            return Change(test, SweepClass.REMOVED, before, after, note="moved to another file")
        before = self._moved.get(test, before) if _is_reported_failure(after) else before
        if _is_reported_failure(after):
            unstable = self._unstable(test, before, after)
            return unstable or self._classify_failure(test, before, after)
        if after.fails_pytest and not before.fails_pytest:
            stale = Change(test, SweepClass.UNEXPECTED_SUCCESS, before, after, Colour.UNDECIDED)
            return self._unstable(test, before, after) or stale._replace(note="remove the mark")
        if after.fails_pytest:
            return Change(test, SweepClass.BROKEN_BASE, before, after, note=_UNDER_A_STRICT_MARK)
        if after.status is Status.MISSING and before.status is not Status.MISSING:
            return self._classify_removal(test, before, after)
        if after.passed and self._edited({test}) and (old_form := self._old_forms.broken(test)):
            edited = Change(test, SweepClass.TEST_CHANGED, before, after, Colour.UNDECIDED)
            return self._unstable(test, before, after) or edited._replace(old_form=old_form)
        if after.passed and (before.failed or before.status is Status.UNCOLLECTABLE):
            return Change(test, SweepClass.NEWLY_PASSING, before, after)
        is_skipped = after.status in (Status.SKIPPED, Status.XFAILED, Status.NOT_RUN)
        if before.ran and is_skipped and before.status is not after.status:
            return Change(test, SweepClass.NEWLY_SKIPPED, before, after, colour=Colour.UNDECIDED)
        if before.status is Status.MISSING:
            return Change(test, SweepClass.ADDED, before, after)
        return None

    def _classify_failure(self, test: str, before: Tally, after: Tally) -> Change | None:
        can_be_imported = after.status is not Status.UNCOLLECTABLE
        if after.fails_only_at_exit and before.ran:
            return self._regression_or_flake(test)
        if test in self._novelties:
            return self._classify_other_failure(test, before, after)
        if before.status is Status.UNCOLLECTABLE:
            if error_shape(before.message or "") == error_shape(after.message or ""):
                return Change(test, SweepClass.BROKEN_BASE, before, after)
            return Change(test, SweepClass.FAILS_DIFFERENTLY, before, after, Colour.UNDECIDED)
        # pytest passes a tree with an xfail, and fails it once the mark no longer covers the error.
        if _is_reported_failure(before) and can_be_imported:
            return Change(test, SweepClass.BROKEN_BASE, before, after)
        only_wedges = self._patched.tally(test).passed  # more runs would not show that
        if before.passed and can_be_imported and not only_wedges:
            return self._regression_or_flake(test)
        return Change(test, SweepClass.NEW_FAILURE, before, after, colour=Colour.RED)

    def _regression_or_flake(self, test: str) -> Change | None:
        found = self._rechecks.of(test)
        if found is None:
            return None
        if found.is_regression:
            note = "fails only after the tests before it" if found.needs_neighbours else ""
            if found.has_stand_in:
                note = "not rechecked, as a test with the same error was"
            if note and test in self._last_before_a_death:
                note = "any test of its process may be the cause"
            return Change(test, SweepClass.NEW_FAILURE, found.before, found.after, Colour.RED, note)
        is_in_doubt = found.after.failures > 1 and not found.before.failed
        colour = Colour.UNDECIDED if is_in_doubt else Colour.GREEN
        return Change(test, SweepClass.FLAKY, found.before, found.after, colour)

    def _classify_other_failure(self, test: str, before: Tally, after: Tally) -> Change | None:
        """It fails on both sides, but not alike. The base's failure may vary by itself."""
        found, novelty = self._rechecks.of(test), self._novelties[test]
        if found is None:
            return None
        if found.before.failed or found.after.failures == 1:
            return Change(test, SweepClass.BROKEN_BASE, before, after)
        if found.is_regression and novelty.breaks_more:
            return Change(test, SweepClass.NEW_FAILURE, before, after, Colour.RED, novelty.note)
        return Change(
            test, SweepClass.FAILS_DIFFERENTLY, before, after, Colour.UNDECIDED, novelty.note
        )

    def _classify_removal(self, test: str, before: Tally, after: Tally) -> Change:
        """A test is no loss if it would pass on the patch's code."""
        evidence, removed = self._evidence, Change(test, SweepClass.REMOVED, before, after)
        if before.passed and not evidence.has_side(Side.ORIGINAL):
            function = function_of(test)
            new = evidence.patch.moved_tests.get(function) if evidence.patch else None
            if new and self._patched.tally(new + test.removeprefix(function)).passed:
                return removed._replace(note=f"moved to `{new}`")
            return removed._replace(colour=Colour.UNDECIDED)
        if test in self._wrong_tests:
            return removed
        old_form = self._old_forms.broken(test)
        return removed._replace(colour=Colour.UNDECIDED, old_form=old_form) if old_form else removed

    def _unstable(self, test: str, before: Tally, after: Tally | None) -> Change | None:
        if test in self._tests_of_items or test in self._last_before_a_death:
            return None
        matches = [glob for glob in self._unstable_globs if _glob_matches(test, glob)]
        matches += [result.flaky_rule for result in (after or before).results if result.flaky_rule]
        if not matches:
            return None
        return Change(test, SweepClass.UNSTABLE, before, after, note=f"matches {matches[0]}")

    def _edited(self, tests: set[str]) -> set[str]:
        patch = self._evidence.patch
        if patch is None or patch.edited_tests == []:
            return set()
        return set(filter(self._old_forms.may_be_edited, tests - self._wrong_tests))


def _in_doubt_if_lacking(change: Change) -> Change:
    """Such a failure is neither the patch's fault, nor an excuse."""
    lacks = (change.after or change.before).lacks
    if not lacks or change.sweep_class not in (SweepClass.NEW_FAILURE, SweepClass.BROKEN_BASE):
        return change
    note = f"needs `{lacks}`, which does not reach the host"
    return change._replace(colour=Colour.UNDECIDED, note=note, lacks=lacks)


def _moved_failures(tallies: list[tuple[str, Tally, Tally]]) -> dict[str, Tally]:
    """Tests that fail just as before, in another file. Both ids lead to the results before."""

    def traits(test: str, side: Tally) -> object:
        return name_in_file(test), side.status, error_kind(side.message or "")

    gone = {
        traits(test, before): (test, before)
        for test, before, after in tallies
        if before.failed and after.status is Status.MISSING
    }
    moved = {}
    for test, before, after in tallies:
        if before.status is Status.MISSING and (old := gone.pop(traits(test, after), None)):
            moved.update(dict.fromkeys([old[0], test], old[1]))
    return moved


def _with_only(novelty: Novelty, side: SideResults, result: Result) -> Result:
    if is_failure(result) and not novelty.shows_in(result):
        return result._replace(status=Status.PASSED)
    return result


def _passing(side: SideResults) -> set[str]:
    """Those that pytest itself passes."""
    firsts = ((test, results[0]) for test, results in side.results.items())
    return {test for test, first in firsts if first.status in PASSES and not first.fails_pytest}


def _is_reported_failure(side: Tally) -> bool:
    """Whether a sweep must account for it: an xfail need not be, and a broken file must."""
    return _is_own_failure(side) or side.status is Status.UNCOLLECTABLE


def _is_own_failure(side: Tally) -> bool:
    return side.failed and side.status not in (Status.XFAILED, Status.UNCOLLECTABLE)


def _glob_matches(test: str, glob: str) -> bool:
    """Brackets in an id are parameters, so they stand for themselves."""
    return test == without_group(glob) or fnmatch.fnmatchcase(test, glob.replace("[", "[[]"))
