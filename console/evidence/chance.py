"""Whether chance could explain a difference between two sides."""

from __future__ import annotations

import math

from .tally import Tally

SIGNIFICANCE = 0.01
CONFIDENCE = 0.95


def fisher(failures: int, runs: int, other_failures: int, other_runs: int) -> float:
    """The one-sided exact p-value for the first side failing more often than the other."""
    total = failures + other_failures
    ways = sum(math.comb(runs, k) * math.comb(other_runs, total - k) for k in range(failures, total + 1))
    return ways / math.comb(runs + other_runs, total)


def p_value(first: Tally, second: Tally) -> float | None:
    if not (first.runs and second.runs and (first.failed or second.failed)):
        return None
    if first.failures * second.runs < second.failures * first.runs:
        first, second = second, first
    return fisher(first.failures, first.runs, second.failures, second.runs)


def rules_out_chance(failing: Tally, clean: Tally) -> bool:
    return failing.failures == failing.runs or fisher(failing.failures, failing.runs, 0, clean.runs) <= SIGNIFICANCE


def next_runs(done: int, runs: int, max_runs: int, growth: int) -> int:
    """The next rung above `done`, or 0 at the top. Few looks keep chance from passing the test."""
    rung = runs
    while rung <= done:
        rung *= growth
    return min(rung, max_runs) if done < max_runs else 0


def highest_rate(clean_runs: int) -> float:
    """The highest failure rate that this many clean runs leave possible."""
    return 1 - math.pow(1 - CONFIDENCE, 1 / clean_runs)


def runs_to_rule_out(rate: float) -> int:
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - rate))
