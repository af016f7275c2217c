"""A measure's answer: how it counts, and its rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from statistics import fmean

from ...base.text import counted, listed
from ...judge.answer import Answer, Json, Layout, Row
from ...judge.estimate import axis_for, times
from ...judge.tally import NOT_RUN, Tally
from ...judge.wording import REASONS, count_each
from ...model.events import Result, Sample
from ...model.settings import MeasureSettings
from ...model.vocabulary import Colour, MeasureOutcome, Side
from . import wording
from .cases import Case, Rule

# A measure takes the outcome of its case that comes first here.
_COLOURS = {
    MeasureOutcome.WORSE: Colour.RED,
    MeasureOutcome.UNVERIFIED: Colour.UNDECIDED,
    MeasureOutcome.UNCLEAR: Colour.UNDECIDED,
    MeasureOutcome.BETTER: Colour.GREEN,
    MeasureOutcome.SAME: Colour.GREEN,
    MeasureOutcome.PENDING: Colour.PENDING,
}


@dataclass(frozen=True, eq=False)
class MeasureAnswer(Answer):
    layout = Layout.CASES

    rule: Rule = field(default_factory=lambda: Rule(0))
    cases: list[Case] = field(default_factory=list)
    patch_at_fault: bool = False
    is_rival: bool = False
    alternates: bool = True
    samples: list[Sample] = field(default_factory=list)
    before: Tally = NOT_RUN  # of the command itself
    after: Tally | None = None
    shared: list[str] = field(default_factory=list)  # files of which both sides have the patch's
    own_scripts: list[str] = field(default_factory=list)  # of which each side has its own
    is_unloaded: bool = False
    results: list[Result] = field(default_factory=list)  # its own, of both sides, that count

    @property
    def _is_running(self) -> bool:
        return bool(self.requests) and not self.reason

    @property
    def outcome(self) -> MeasureOutcome:
        if self._is_running:
            return MeasureOutcome.PENDING
        if self.reason or not self.cases:
            return MeasureOutcome.UNVERIFIED
        return min((case.outcome for case in self.cases), key=list(_COLOURS).index)

    @property
    def misses_its_claim(self) -> bool:
        is_claimed = self.question.settings_as(MeasureSettings).claim == "better"
        return is_claimed and self.outcome is MeasureOutcome.SAME

    @property
    def colour(self) -> Colour:
        if self.patch_at_fault or self.misses_its_claim:
            return Colour.RED
        return _COLOURS[self.outcome]

    @property
    def own_colour(self) -> Colour | None:
        has_own = self.reason or self.misses_its_claim or not self.cases
        return self.colour if has_own else None

    @property
    def proves_a_claim(self) -> bool:
        return self.outcome is MeasureOutcome.BETTER

    def results_to_keep(self) -> dict[Side, list[Result]]:
        """Its samples tell their sides, and belong together."""
        return {Side.PATCHED: self.results}

    @property
    def has_lasting_failure(self) -> bool:
        return self.outcome is MeasureOutcome.WORSE

    @property
    def _directions(self) -> set[str]:
        return {case.better for case in self.cases} - {""}

    @property
    def _ratios(self) -> list[float]:
        """None of times and rates together, whose mean would say nothing."""
        if len(self._directions) > 1:
            return []
        compared = [case for case in self.cases if case.outcome is not MeasureOutcome.UNVERIFIED]
        ratios = [case.estimate.ratio for case in compared]
        return [ratio for ratio in ratios if ratio and 0 < ratio < math.inf]

    @property
    def ratio(self) -> float | None:
        """The geometric mean over the cases."""
        return math.exp(fmean(map(math.log, self._ratios))) if self._ratios else None

    @property
    def headline(self) -> str:
        if self.reason:
            return f"{self.outcome} ({self.reason})"
        return f"{self.outcome}, not better" if self.misses_its_claim else self.outcome

    @property
    def in_brief(self) -> str:
        """How much better or worse it is, and in how many cases."""
        if self.reason or self._is_running or not self.cases:
            return "still running" if self._is_running else "not compared"
        return wording.in_brief(self._worst_first(), self.rule.margin)

    @property
    def fault(self) -> str:
        """Why it is red, for a heading."""
        if self.misses_its_claim or not self.cases:
            return "no improvement"
        worse = [case for case in self.cases if case.outcome is MeasureOutcome.WORSE]
        word = "slower" if all(wording.change_of(case) == "slower" for case in worse) else "worse"
        return word if worse == self.cases else f"{word} in {counted(len(worse), 'case')}"

    @property
    def sentence(self) -> str:
        if self.reason:
            return REASONS[self.reason]
        if self.misses_its_claim:
            return wording.CLAIM_MISSED
        return wording.OF_MEASURE[self.outcome]

    @property
    def totals(self) -> str:
        if len(self._directions) > 1:
            higher = listed([case.name for case in self.cases if case.better == "higher"], 5)
            return f"Higher is better for {higher}, and lower for the rest.{self._counts}"
        if self.ratio is None:
            return ""
        totals = f"Geometric mean of after/before: {times(self.ratio)}"
        if len(self._ratios) < len(self.cases):
            totals += f", over the {len(self._ratios)} of {len(self.cases)} cases that have a ratio"
        direction = "".join(f" {better.capitalize()} is better." for better in self._directions)
        return f"{totals}.{direction}{self._counts}"

    @property
    def _counts(self) -> str:
        if len(self.cases) == 1 or self.requests:
            return ""
        return f" {count_each(case.outcome for case in self._worst_first())}."

    def _worst_first(self) -> list[Case]:
        def rank(case: Case) -> tuple[int, float]:
            ratio = 1 if case.estimate.ratio is None else case.estimate.ratio
            position = list(_COLOURS).index(case.outcome)
            is_green = _COLOURS[case.outcome] is Colour.GREEN
            gain = ratio - 1 if case.better == "higher" else 1 - ratio
            return len(_COLOURS) if is_green else position, gain

        return sorted(self.cases, key=rank)

    def _outcome_of(self, case: Case) -> MeasureOutcome:
        """The intervals hold only at the schedule's looks, and only in a sound experiment."""
        if self._is_running:
            return MeasureOutcome.PENDING
        is_a_change = case.outcome in (MeasureOutcome.BETTER, MeasureOutcome.WORSE)
        if self.requests or (self.reason and is_a_change):
            return MeasureOutcome.UNVERIFIED
        return case.outcome

    def rows(self) -> list[Row]:
        if self.before.failed or (self.after and self.after.failed):
            command = Row(self.question.command, self.before, self.after, reason=self.reason)
            return [command._replace(colour=self.colour, mark=self.colour)]
        axis = axis_for([case.estimate for case in self.cases])
        # While runs arrive, the rows keep their places.
        cases = self.cases if self._is_running else self._worst_first()
        return [self._row(case, axis) for case in cases]

    def _row(self, case: Case, axis: float) -> Row:
        outcome = self._outcome_of(case)
        colour = None if self.reason else _COLOURS[outcome]
        return Row(
            test=case.name,
            before=None,
            after=None,
            verdict=outcome,
            sentence=self.sentence if self.reason else wording.OF_CASE[outcome],
            note=case.note,
            colour=colour,
            mark=None if outcome is MeasureOutcome.SAME else colour,
            estimate=case.estimate._replace(axis=axis),
        )

    def remarks(self) -> list[str]:
        remarks = []
        if self.colour in (Colour.RED, Colour.UNDECIDED) and not self.reason:
            remarks.append(self.sentence)
        if self.excuse:
            remarks.append(f"Does not count: {self.excuse}.")
        if self.cases:
            remarks.append(wording.on_method(self.cases, self.rule, self.alternates))
        if self.cases and self.is_unloaded:
            remarks.append(wording.UNLOADED)
        remarks += wording.on_files(self.shared, self.own_scripts)
        return remarks + wording.on_devices(self.samples)

    def listed_verdicts(self) -> list[str]:
        return [self.outcome] if self.counts else []

    def to_json(self) -> Json:
        return {
            "outcome": self.outcome,
            "counts": self.counts,
            "ratio": self.ratio,
            "better": self.rule.better or max(self._directions, default="lower"),
            "claim": self.question.settings_as(MeasureSettings).claim,
            "margin": self.rule.margin,
            "order": "alternating" if self.alternates else "blocks",
            "benchmark_files": self.shared,
            "cases": [self._case_json(case) for case in self._worst_first()],
            "remarks": self.remarks(),
        }

    def _case_json(self, case: Case) -> Json:
        def finite(number: float | None) -> float | None:
            return number if number is not None and math.isfinite(number) else None

        estimate = case.estimate
        return {
            "case": case.name,
            "unit": estimate.unit or None,
            "better": case.better or None,
            "before": estimate.middles[0],
            "after": estimate.middles[1],
            "ratio": finite(estimate.ratio),
            "low": finite(estimate.low),
            "high": finite(estimate.high),
            "runs": min(len(estimate.before), len(estimate.after)),
            "outcome": self._outcome_of(case),
            "note": case.note or None,
            "values": {"before": estimate.before, "after": estimate.after},
        }
