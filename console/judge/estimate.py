"""One case of a measure in numbers, and how every view writes and draws them."""

from __future__ import annotations

import math
from typing import NamedTuple

WIDEST_AXIS = 1000
_SMALLER = [("ms", 1e3), ("us", 1e6), ("ns", 1e9)]


class Estimate(NamedTuple):
    """`ratio` is after/before. It and its ends are infinite where before is 0, or unknown."""

    before: list[float]  # one value for each process
    after: list[float]
    unit: str = ""
    middles: tuple[float | None, float | None] = (None, None)  # of before, and of after
    ratio: float | None = None
    low: float = -math.inf
    high: float = math.inf
    margin: float = 0
    axis: float = 2  # all of a measure's cases are drawn from 1/axis to axis

    @property
    def before_text(self) -> str:
        return self.text_of(self.middles[0])

    @property
    def after_text(self) -> str:
        return self.text_of(self.middles[1])

    def text_of(self, value: float | None) -> str:
        """With its unit. Seconds get one that suits the case, and is the same on both sides."""
        if value is None:
            return "–"
        unit, size = self.unit, abs(self.middles[0] or self.middles[1] or 1)
        if unit == "s" and size < 1:
            unit, factor = next(
                (smaller for smaller in _SMALLER if size * smaller[1] >= 1), _SMALLER[-1]
            )
            value *= factor
        number = f"{value:.0f}" if 10**4 <= abs(value) < 10**9 else f"{value:.4g}"
        return f"{number} {unit}".strip()

    @property
    def ratio_text(self) -> str:
        return "–" if self.ratio is None else times(self.ratio)

    @property
    def interval_text(self) -> str:
        if self.ratio is None or not (math.isfinite(self.low) and math.isfinite(self.high)):
            return ""
        return f"{_factor(self.low)} to {_factor(self.high)}"

    def position(self, ratio: float) -> float:
        """From 0 to 1. The axis is logarithmic, so half and twice lie equally far from 1."""
        within = min(max(ratio, 1 / self.axis), self.axis)
        return (1 + math.log(within, self.axis)) / 2

    @property
    def single_runs(self) -> list[list[float]]:
        """Each side's processes, as ratios to the middle of before. Empty if that is 0."""
        middle = self.middles[0]
        if not middle:
            return []
        return [[1 + (v - middle) / abs(middle) for v in s] for s in (self.before, self.after)]


def axis_for(estimates: list[Estimate]) -> float:
    """Wide enough for every ratio. An early interval can be huge, so its ends may be cut off."""
    reach = 0.1
    for estimate in estimates:
        ratios = [r for r in (estimate.ratio, 1 + 2 * estimate.margin) if r and 0 < r < math.inf]
        reach = max([reach, *(1.3 * abs(math.log(ratio)) for ratio in ratios)])
        ends = [abs(math.log(end)) for end in (estimate.low, estimate.high) if 0 < end < math.inf]
        reach = max([reach, *(min(end, math.log(2)) for end in ends)])
    return math.exp(min(reach, math.log(WIDEST_AXIS)))


def times(ratio: float) -> str:
    return f"{_factor(ratio)}×"


def _factor(ratio: float) -> str:
    if math.isinf(ratio):
        return "∞" if ratio > 0 else "-∞"
    return f"{ratio:.3f}" if 0.1 <= ratio < 10 else f"{ratio:.3g}"
