"""Whether chance could explain a difference between two sides."""

from __future__ import annotations

import math

from .tally import Tally

ENOUGH_RUNS = 3  # fewer cannot tell a failure from a flake
SIGNIFICANCE = 0.01
CONFIDENCE = 0.95
RISK_OF_MISSING = 0.001


def fisher(failures: int, runs: int, other_failures: int, other_runs: int) -> float:
    """The one-sided exact p-value for the first side failing more often than the other."""
    total = failures + other_failures
    ways = 0
    for on_first_side in range(failures, total + 1):
        ways += math.comb(runs, on_first_side) * math.comb(other_runs, total - on_first_side)
    return ways / math.comb(runs + other_runs, total)


def p_value(first: Tally, second: Tally) -> float | None:
    """For whichever side fails more often. None if there is nothing to compare."""
    if not (first.runs and second.runs and (first.failed or second.failed)):
        return None
    if first.failures * second.runs < second.failures * first.runs:
        first, second = second, first
    return fisher(first.failures, first.runs, second.failures, second.runs)


def rules_out_chance(failing: Tally, clean: Tally) -> bool:
    if failing.failures == failing.runs:
        return True
    return fisher(failing.failures, failing.runs, 0, clean.runs) <= SIGNIFICANCE


def next_runs(done: int, runs: int, max_runs: int, growth: int) -> int:
    """The count of runs at which to look again, or 0 once `max_runs` is reached.

    Each look gives chance another try at passing the test, so the looks are few.
    """
    if done >= max_runs:
        return 0
    while runs <= done:
        runs *= growth
    return min(runs, max_runs)


def highest_rate(clean_runs: int) -> float:
    """The highest failure rate that this many clean runs leave possible."""
    return 1 - math.pow(1 - CONFIDENCE, 1 / clean_runs)


def runs_to_show_again(failing: Tally) -> int:
    """Within this many runs, a failure that has not gone away all but surely shows."""
    rate = failing.failures / (failing.runs + 1)  # so that a few failures are no certainty
    return math.ceil(math.log(RISK_OF_MISSING) / math.log(1 - rate))


def runs_to_rule_out(rate: float) -> int:
    return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - rate))
