"""From the processes of a measure to the outcome of each case."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from ...base.text import counted
from ...judge.estimate import Estimate
from ...model.events import Reading, Sample
from ...model.vocabulary import MeasureOutcome, Quantity
from . import intervals, units
from .intervals import Blocks, joined, middle
from .schedule import Schedule

RISK = 0.01  # that any interval of a measure, at any look, misses the true ratio
_GOOD = (MeasureOutcome.SAME, MeasureOutcome.BETTER)
_BETTER: dict[Quantity | None, str] = {
    Quantity.TIME: "lower",
    Quantity.COST: "lower",
    Quantity.GAIN: "higher",
}
_MAX_EXPONENT = 700  # beyond it, a float overflows


class Rule(NamedTuple):
    margin: float
    better: str = ""  # as the recipe says
    value_column: str = ""


class Case(NamedTuple):
    name: str
    estimate: Estimate
    outcome: MeasureOutcome
    note: str = ""  # why it is not decided
    better: str = ""  # `lower` or `higher`. Empty if nothing tells
    is_time: bool = False


class _Block(NamedTuple):
    is_after: bool
    processes: list[dict[str, Reading]]  # each one's readings, by case


class _Terms(NamedTuple):
    """What all cases are judged by."""

    alternates: bool
    risk: float
    margin: float


class EarlierSamples(NamedTuple):
    """For `rerun`: those of one earlier run that count."""

    samples: list[Sample]
    are_added: bool  # to this run's. Otherwise they only tell whether a case was worse


def judge_cases(
    samples: list[Sample], schedule: Schedule, rule: Rule, earlier: Sequence[EarlierSamples] = ()
) -> list[Case]:
    """`samples` are the schedule's first turns."""
    own = [sample for turn, sample in zip(schedule.turns, samples) if not turn.is_warm_up]
    names = _cases_in(own)
    firsts = {reading.case: reading for sample in own[::-1] for reading in sample.readings}
    quantities = {name: _quantity(firsts[name], rule) for name in names}
    directions = _directions(firsts, quantities, rule)

    def judge(series: list[list[Sample]]) -> list[Case]:
        blocks = [
            _Block(is_after, [{r.case: r for r in sample.readings} for sample in block])
            for one_run in series
            for is_after, block in itertools.groupby(one_run, key=lambda sample: sample.is_after)
        ]
        risk = RISK / len(schedule.looks) / len(series) / max(len(names), 1)
        terms = _Terms(schedule.alternates, risk, rule.margin)
        return [
            _judge_case(name, blocks, terms, directions[name], quantities[name] is Quantity.TIME)
            for name in names
        ]

    # A run with other cases, as when data was lacking, measured something else.
    alike = [run for run in earlier if _cases_in(run.samples).keys() == names.keys()]
    # Enough good runs would outweigh the bad ones, and trimming would then drop those.
    were_worse = {
        case.name
        for run in alike
        for case in judge([run.samples])
        if case.outcome is MeasureOutcome.WORSE
    }
    return [
        case._replace(outcome=MeasureOutcome.UNCLEAR, note="worse in an earlier run")
        if case.outcome in _GOOD and case.name in were_worse
        else case
        for case in judge([*(run.samples for run in alike if run.are_added), own])
    ]


def _cases_in(samples: list[Sample]) -> dict[str, None]:
    return dict.fromkeys(reading.case for sample in samples for reading in sample.readings)


def _quantity(reading: Reading, rule: Rule) -> Quantity | None:
    of_name = reading.quantity or units.quantity_of_name(f"{reading.unit} {rule.value_column}")
    of_unit = units.quantity_of_unit(reading.unit)
    # A bandwidth may well be labelled with `GB` alone.
    return of_name if of_unit is Quantity.COST and of_name else of_unit or of_name


def _directions(
    readings: dict[str, Reading], quantities: dict[str, Quantity | None], rule: Rule
) -> dict[str, str]:
    """The recipe's `better` holds, but one word cannot be meant for both times and rates."""
    own = {name: _BETTER.get(quantity, "") for name, quantity in quantities.items()}
    with_unit = {name for name in own if units.quantity_of_unit(readings[name].unit)}
    is_mixed = len({own[name] for name in with_unit}) > 1
    return {
        name: better if is_mixed and name in with_unit else rule.better or better
        for name, better in own.items()
    }


def _judge_case(name: str, blocks: list[_Block], terms: _Terms, better: str, is_time: bool) -> Case:
    readings = [process[name] for block in blocks for process in block.processes if name in process]
    unit = readings[0].unit
    before: Blocks = []
    after: Blocks = []
    for block in blocks:
        found = [_value(process.get(name), unit) for process in block.processes]
        (after if block.is_after else before).append([v for v in found if v is not None])
    old, new = joined(before), joined(after)
    is_positive = all(value > 0 for value in old + new)
    middles = _middle(old, is_positive), _middle(new, is_positive)
    estimate = Estimate(old, new, unit, middles, margin=terms.margin)
    case = Case(name, estimate, MeasureOutcome.UNVERIFIED, better=better, is_time=is_time)

    if lacking := sum(len(block.processes) for block in blocks) - len(old + new):
        return case._replace(note=_what_is_lacking(readings, old, new, lacking))
    if is_time and not is_positive:
        return case._replace(note="a time of zero or less is no result; it may need more digits")
    if len({reading.units_nearby for reading in readings}) > 1:
        return case._replace(note="its unit may differ between runs; catch it with a group `unit`")
    if note := _unlike_values(name, blocks):
        return case._replace(note=note)
    if not (old and new):  # the other side has yet to run
        return case._replace(outcome=MeasureOutcome.UNCLEAR)
    if is_positive:
        before, after = ([list(map(math.log, block)) for block in side] for side in (before, after))
    if terms.alternates:
        centre, error = intervals.of_pairs(joined(before), joined(after), terms.risk)
    else:
        centre, error = intervals.of_blocks(before, after, terms.risk)
    rounding = _rounding(readings, is_positive)
    error += rounding
    of_all = fmean(joined(after)) - fmean(joined(before))
    low, ratio, high, untrimmed = (
        _as_ratio(difference, None if is_positive else middles[0])
        for difference in (centre - error, centre, centre + error, of_all)
    )
    case = case._replace(estimate=estimate._replace(ratio=ratio, low=low, high=high))
    outcome = _outcome(ratio, low, high, terms.margin, better)
    if outcome is MeasureOutcome.UNVERIFIED:
        return case._replace(note="nothing says whether lower or higher is better; give `better`")
    # Trimming must not hide a patch that makes only some runs far worse.
    loss = {"lower": untrimmed - 1, "higher": 1 - untrimmed}.get(better, abs(untrimmed - 1))
    if loss > terms.margin and outcome in _GOOD:
        return case._replace(outcome=MeasureOutcome.UNCLEAR, note="some runs are far worse")
    is_coarse = rounding and outcome is MeasureOutcome.UNCLEAR
    return case._replace(outcome=outcome, note="print it with more digits" if is_coarse else "")


def _unlike_values(name: str, blocks: list[_Block]) -> str:
    """Where shapes share a name, a median hides all but one of them."""
    sides = [
        [process[name] for block in blocks if block.is_after == side for process in block.processes]
        for side in (False, True)
    ]
    if any(len(side) > 1 and all(reading.is_mixed for reading in side) for side in sides):
        return "its values in one run are of unlike sizes; give each a case of its own"
    old, new = ({reading.values for reading in side} for side in sides)
    if len(old) == len(new) == 1 and old != new and min(map(len, sides)) > 1:
        return f"a run gives {counted(old.pop(), 'value')} before, and {new.pop()} after"
    return ""


def _rounding(readings: list[Reading], is_positive: bool) -> float:
    """What rounding can hide in the difference: half a step on each side."""
    if is_positive:
        return fmean(reading.step / (reading.value or 1) for reading in readings)
    return fmean(
        units.convert(reading.step, reading.unit, readings[0].unit) or 0 for reading in readings
    )


def _value(reading: Reading | None, unit: str) -> float | None:
    if reading is None or reading.value is None:
        return None
    return units.convert(reading.value, reading.unit, unit)


def _middle(values: list[float], is_positive: bool) -> float | None:
    if len(set(values)) < 2:
        return values[0] if values else None
    return math.exp(middle(list(map(math.log, values)))) if is_positive else middle(values)


def _as_ratio(difference: float, mean_before: float | None) -> float:
    """Of logarithms; or, where some value is 0 or below, of the values beside their mean before."""
    if mean_before is None:
        return math.exp(difference) if difference < _MAX_EXPONENT else math.inf
    if mean_before:
        return 1 + difference / abs(mean_before)
    return math.copysign(math.inf, difference) if difference else 1.0


def _outcome(ratio: float, low: float, high: float, margin: float, better: str) -> MeasureOutcome:
    least, most = 1 - margin, 1 + margin
    has_fallen, has_risen = high < 1 and ratio < least, low > 1 and ratio > most
    if (has_fallen or has_risen) and not better:
        return MeasureOutcome.UNVERIFIED
    if has_fallen or has_risen:
        is_better = has_fallen == (better == "lower")
        return MeasureOutcome.BETTER if is_better else MeasureOutcome.WORSE
    return MeasureOutcome.SAME if least <= low and high <= most else MeasureOutcome.UNCLEAR


def _what_is_lacking(
    readings: list[Reading], old: list[float], new: list[float], lacking: int
) -> str:
    if any(reading.value is None for reading in readings):
        return "it failed, or gave no finite number in one unit"
    if others := [r.unit for r in readings if _value(r, readings[0].unit) is None]:
        return f"its units differ: {readings[0].unit or 'none'} and {others[0] or 'none'}"
    if not (old and new):
        return f"only {'without' if old else 'with'} the patch"
    return f"absent from {counted(lacking, 'run')}"
