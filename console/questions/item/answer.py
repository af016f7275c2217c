"""An item's answer: how it counts, and its rows."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...judge.answer import Answer, Json, Layout, Row, SideNote, TestEdits, tally_json
from ...judge.earlier_runs import still_count
from ...judge.wording import of_tests, on_changed_expectations, on_yardsticks
from ...model.error_texts import error_shape
from ...model.events import DeviceWedged, Result
from ...model.settings import ItemSettings
from ...model.test_ids import file_of
from ...model.vocabulary import Colour, Find, Flag, Outcome, Reason, Reproduction, Side
from . import wording
from .history import Past
from .regression import Regression
from .verdict import JudgedTest, Verdict

# The outcomes whose colour needs no further facts.
_COLOURS = {
    Outcome.NOT_FIXED: Colour.RED,
    Outcome.REPRODUCED: Colour.RED,
    Outcome.UNVERIFIED: Colour.UNDECIDED,
    Outcome.TEST_CHANGED: Colour.UNDECIDED,
    Outcome.FIXED: Colour.GREEN,
    Outcome.PENDING: Colour.PENDING,
}
_ROWS_SHOWN_FIRST = [
    Outcome.NOT_FIXED,
    Outcome.UNVERIFIED,
    Outcome.TEST_CHANGED,
    Outcome.FIXED,
    Outcome.REPRODUCED,
]


@dataclass(frozen=True, eq=False)
class ItemAnswer(Answer):
    layout = Layout.TESTS

    outcome: Outcome = Outcome.PENDING
    reproduction: Reproduction = Reproduction.CANNOT_VERIFY
    tests: list[JudgedTest] = field(default_factory=list)
    flags: list[Flag] = field(default_factory=list)
    past: Past = field(default_factory=Past)
    regression: Regression = field(default_factory=Regression)
    wedges: list[DeviceWedged] = field(default_factory=list)
    is_rival: bool = False
    yardsticks: list[str] = field(default_factory=list)
    changed_expectations: list[str] = field(default_factory=list)  # tests
    on_sanitizer: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.outcome, self.reason)

    @property
    def colour(self) -> Colour:
        colour = self._colour_of_outcome
        if colour is Colour.GREEN and Flag.UNEXPECTED_SUCCESS in self.flags:
            return Colour.UNDECIDED
        return colour

    @property
    def _is_enabled(self) -> bool:
        return self.outcome is Outcome.TEST_ADDED and Flag.ENABLED in self.flags

    @property
    def _colour_of_outcome(self) -> Colour:
        if self.outcome is Outcome.TEST_ADDED:
            is_unproven = self.question.expects_an_error and Flag.CATCHES_BUG not in self.flags
            if is_unproven or Flag.PASSES_WITHOUT_FIX in self.flags:
                return Colour.UNDECIDED
            return Colour.GREEN
        if self.outcome is Outcome.NOT_REPRODUCED:
            return Colour.UNDECIDED if self.patch else Colour.GREEN
        if self.outcome is Outcome.ALREADY_FIXED:
            return Colour.GREEN
        return _COLOURS.get(self.outcome, Colour.UNDECIDED)

    @property
    def own_colour(self) -> Colour | None:
        return None if self.deciding_tests else self.colour

    @property
    def is_moot(self) -> bool:
        """The test was only flaky, or was edited. The sweep has judged it."""
        if self.question.find is not Find.NEWLY_PASSING or self.requests:
            return False
        return self.outcome is not Outcome.FIXED

    @property
    def proves_a_claim(self) -> bool:
        return self.outcome is Outcome.FIXED

    def results_to_keep(self) -> dict[Side, list[Result]]:
        kept: dict[Side, list[Result]] = {}
        for test in self.tests:
            for side in Side:
                found = getattr(test.sides, side.value)
                if found and found.ran:
                    own = [result for result in found.results if result.process]
                    kept.setdefault(side, []).extend(own)
        return kept

    @property
    def has_lasting_failure(self) -> bool:
        for test in self.tests:
            before, after = test.sides.before, test.sides.patched
            if not (test.counts and after and after.failed):
                continue
            if still_count(after.results, before.results, before.failing):
                return True
        return False

    @property
    def errors_before(self) -> list[str]:
        failures = [result for test in self.tests for result in test.sides.before.failing]
        return sorted({error_shape(result.message) for result in failures})

    @property
    def headline(self) -> str:
        return f"{self.outcome} (enabled)" if self._is_enabled else self.outcome

    @property
    def has_other_error_after(self) -> bool:
        """Whether `other_error` is about the patched side, and not about the before side."""
        if self.reason is not Reason.OTHER_ERROR:
            return False
        return all(map(self._differs_after, (t for t in self.tests if t.reason is self.reason)))

    def _differs_after(self, test: JudgedTest) -> bool:
        if test.reason is not Reason.OTHER_ERROR or not self.question.trigger:
            return False
        return not test.sides.before.failed or any(t.sides.before.shows_expect for t in self.tests)

    @property
    def sentence(self) -> str:
        return of_tests(self.finding, len(self.deciding_tests))

    @property
    def deciding_tests(self) -> list[str]:
        """Those that gave the item its outcome."""
        return [test.id for test in self.tests if test.counts and test.verdict == self.verdict]

    @property
    def finding(self) -> str:
        """Its sentence, said of `The test`."""
        if self.has_other_error_after:
            return wording.OTHER_ERROR_AFTER
        sentence = wording.sentence(self.verdict, self._is_enabled)
        if Flag.PASSES_WITHOUT_FIX in self.flags and self.outcome is Outcome.TEST_ADDED:
            sentence = wording.PASSES_ANYWAY
        if self.past.fixed_by:
            sentence += f" {wording.on_suspects('Fixed', self.past.suspects)}"
        if self.regression.broken_by:
            sentence += f" {wording.on_suspects('Broken', self.regression.suspects)}"
        if Flag.UNEXPECTED_SUCCESS in self.flags and self._colour_of_outcome is Colour.GREEN:
            sentence += " Remove the mark that expects a failure, or pytest fails."
        return sentence

    @property
    def issue(self) -> str:
        return str(self.question.settings_as(ItemSettings).issue)

    @property
    def notes(self) -> str:
        return self.question.settings_as(ItemSettings).notes

    def rows(self) -> list[Row]:
        return [self._row(test) for test in self.tests]

    def _row(self, test: JudgedTest) -> Row:
        sentence = wording.sentence(test.verdict, test.is_enabled)
        if self._differs_after(test):
            sentence = wording.OTHER_ERROR_AFTER
        return Row(
            test=test.id,
            before=test.sides.before,
            after=test.sides.patched,
            verdict=test.outcome,
            reason=test.reason,
            sentence=sentence,
            colour=self._colour_in_ci(test),
            mark=self._mark(test),
            rank=[*_ROWS_SHOWN_FIRST, test.outcome].index(test.outcome),
            counts=test.counts,
            before_has_new_tests=test.sides.before_side is Side.CONTROL,
            side_note=_side_note(test),
        )

    def _colour_in_ci(self, test: JudgedTest) -> Colour | None:
        """The item's verdict decides. A test that only stood by must not fail the build."""
        if not test.counts:
            return None
        if test.verdict == self.verdict:
            return self.colour
        if test.reason is Reason.SKIPPED:
            return None
        if test.reason:
            return _COLOURS[test.outcome]
        return Colour.GREEN

    def _mark(self, test: JudgedTest) -> Colour | None:
        if not test.counts:
            return None
        if test.outcome is self.outcome:
            return self.colour
        return _COLOURS.get(test.outcome)

    def remarks(self) -> list[str]:
        remarks = wording.on_flags(self.flags) + self.on_sanitizer
        remarks += on_yardsticks(self.yardsticks)
        remarks += on_changed_expectations(self.changed_expectations)
        remarks += wording.on_missed_checks(self.tests)
        remarks += wording.on_causes(self.tests)
        remarks += wording.on_moves(self.tests)
        remarks += wording.on_wedges(self.wedges)
        remarks += wording.on_trigger(self.question.trigger, self.tests)
        remarks += wording.on_expect_after(self.tests)
        remarks += wording.on_chance(self.tests)
        if self.outcome is Outcome.NOT_REPRODUCED:
            remarks.append(wording.on_clean_runs(self.tests))
            if self.question.bisected_package and not self.question.broken_at:
                remarks.append(
                    "That is with the newest release. If an older one fails, give `--bad`."
                )
        remarks += wording.on_the_past(self.past)
        if not self.requests:
            remarks += wording.on_regression(self.regression, self.question)
        named_fix = self.question.fixed_by
        if self.outcome is Outcome.ALREADY_FIXED and named_fix and not self.past.suspects:
            remarks.append(
                f"The test does not pass at `{named_fix}`, so a later commit is the fix."
            )
        return remarks

    def test_edits(self) -> TestEdits | None:
        turned_green = (Outcome.FIXED, Outcome.TEST_CHANGED)
        files = {file_of(test.id) for test in self.tests if test.outcome in turned_green}
        if not files or self.reason is Reason.OWN_REFERENCE:
            return None
        in_doubt = self.outcome is Outcome.TEST_CHANGED or Flag.FIX_IN_TEST in self.flags
        return TestEdits(files=files, in_doubt=in_doubt, yardsticks=self.yardsticks)

    def listed_verdicts(self) -> list[str]:
        return [self.outcome] if self.counts else []

    def to_json(self) -> Json:
        return {
            "reproduce": self.reproduction,
            "outcome": self.outcome,
            "counts": self.counts,
            "flags": self.flags,
            "fixed_by": self.past.fixed_by,
            "fixed_by_one_of": [commit.id for commit in self.past.suspects],
            "broken_by": self.regression.broken_by,
            "broken_by_one_of": [commit.id for commit in self.regression.suspects],
            "wedged_by": list(dict.fromkeys(wedge.culprit for wedge in self.wedges)),
            "yardsticks": self.yardsticks,
            "tests": [_test_json(test) for test in self.tests],
        }


def _side_note(test: JudgedTest) -> SideNote | None:
    sides = test.sides
    old_form = sides.broken_old_form or sides.original
    if test.reason is Reason.ORIGINAL_STILL_FAILS and old_form:
        return SideNote("in its original form, on the new code", old_form)
    if test.reason is Reason.TEST_CHANGE_ONLY and sides.control:
        return SideNote("with the patch's tests and the base's code", sides.control)
    if test.reason is Reason.ENVIRONMENT and sides.again:
        return SideNote("without the patch, once more", sides.again)
    if test.reason is Reason.STILL_FAILING and sides.untriggered:
        return SideNote("with the patch and no trigger", sides.untriggered)
    return None


def _test_json(test: JudgedTest) -> Json:
    sides = test.sides
    by_name = {
        Side.BASE: sides.base,
        Side.CONTROL: sides.control,
        Side.PATCHED: sides.patched,
        Side.ORIGINAL: sides.broken_old_form or sides.original,
        Side.UNTRIGGERED: sides.untriggered,
        "again": sides.again,
    }
    return {
        "id": test.id,
        "outcome": test.outcome,
        "reason": test.reason,
        "counts": test.counts,
        "before": tally_json(sides.before),
        "after": tally_json(sides.patched),
        "before_side": sides.before_side,
        "sides": {name: tally_json(side) for name, side in by_name.items() if side},
        "p_value": sides.p_value,
        "fails_after": next((r.fails_after for r in sides.before.failing if r.fails_after), None),
        "missed_checks": list(sides.missed_checks),
    }
