"""Confidence intervals for the difference between two sides, from Student's t."""

from __future__ import annotations

import functools
import math
from statistics import fmean, median
from typing import NamedTuple

TRIMMED = 0.2  # at each end
TRIMMED_FROM = 10  # values
STRAYS = 3
STRAYS_OF_A_LONE_BLOCK = 30
Blocks = list[list[float]]  # one side's values, in stretches that ran with no other between


class Difference(NamedTuple):
    """After less before. The true one lies within `error` of `middle`."""

    middle: float
    error: float


def joined(blocks: Blocks) -> list[float]:
    return [value for block in blocks for value in block]


def middle(values: list[float]) -> float:
    """The trimmed mean."""
    return fmean(_kept(values))


def _kept(values: list[float]) -> list[float]:
    """A few processes that a neighbour disturbed would widen an interval several times over."""
    cut = int(TRIMMED * len(values)) if len(values) >= TRIMMED_FROM else 0
    return sorted(values)[cut : len(values) - cut]


def of_pairs(before: list[float], after: list[float], risk: float) -> Difference:
    """`risk` is the chance that the true difference lies outside."""
    differences = [new - old for old, new in zip(before, after)]
    count = len(_kept(differences))
    error = _error(_variance_of_middle(differences), count - 1, risk)
    return _unless_luck(Difference(middle(differences), error), count, risk)


def of_blocks(before: Blocks, after: Blocks, risk: float) -> Difference:
    """Welch's interval, widened by a multiple of how far any block strays from its own side.

    The processes of a block share its build and whatever the machine was doing, so more of them do
    not average that away. A lone block strays unseen, and so calls for more room.
    """
    old, new = joined(before), joined(after)
    variances = _variance_of_middle(old), _variance_of_middle(new)
    counts = len(_kept(old)), len(_kept(new))
    total, degrees = sum(variances), min(counts) - 1
    if 0 < total < math.inf:
        shares = [(v / total) ** 2 / (count - 1) for v, count in zip(variances, counts)]
        degrees = max(degrees, int(1 / sum(shares)))
    if len(after) == 1:
        room = STRAYS_OF_A_LONE_BLOCK * max(abs(middle(block) - middle(old)) for block in before)
    else:
        room = STRAYS * max(_stray(before), _stray(after))
    difference = Difference(middle(new) - middle(old), _error(total, degrees, risk) + room)
    return _unless_luck(difference, min(counts), risk)


def _stray(blocks: Blocks) -> float:
    """The furthest that a block lies from its side, less what its own few runs explain."""
    of_side = middle(joined(blocks))
    centred = [(middle(block), block) for block in blocks]
    spread = median(abs(value - centre) for centre, block in centred for value in block)
    strays = [abs(centre - of_side) - 2.5 * spread / math.sqrt(len(b)) for centre, b in centred]
    return max(0, *strays)


def _unless_luck(difference: Difference, runs: int, risk: float) -> Difference:
    """A value that is rounded up or down at random can come out steady, and unlike, by chance."""
    is_steady = difference.error <= 1e-9 * abs(difference.middle)
    if is_steady and difference.middle and 2 * 0.25**runs > risk:
        return difference._replace(error=math.inf)
    return difference


def _variance_of_middle(values: list[float]) -> float:
    """Yuen's estimate: each value that was trimmed counts as the nearest that was kept."""
    kept = _kept(values)
    if len(kept) < 2:
        return math.inf
    drawn_in = [min(max(value, kept[0]), kept[-1]) for value in values]
    centre = fmean(drawn_in)
    squares = math.fsum((value - centre) * (value - centre) for value in drawn_in)
    return squares / (len(kept) - 1) / len(kept)


def _error(variance: float, degrees: int, risk: float) -> float:
    return t_limit(degrees, risk) * math.sqrt(variance) if degrees else math.inf


@functools.cache
def t_limit(degrees: int, risk: float) -> float:
    """The value that Student's t exceeds, to either side, with that chance."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        angle = (low + high) / 2
        low, high = (angle, high) if 1 - _within(degrees, angle) > risk else (low, angle)
    return math.sqrt(degrees) * math.tan(high)


def _within(degrees: int, angle: float) -> float:
    """The chance that |t| is below sqrt(degrees) * tan(angle). Abramowitz and Stegun, 26.7.3."""
    cosine, is_odd = math.cos(angle), degrees % 2
    term, series = cosine if is_odd else 1.0, 0.0
    for power in range(is_odd, degrees - 1, 2):
        series += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    series *= math.sin(angle)
    return (angle + series) * 2 / math.pi if is_odd else series
