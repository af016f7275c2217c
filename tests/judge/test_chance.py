import random
from collections import Counter

import pytest

from console.judge import chance
from tests.support.simulation import answer_of, job_for

TRIALS = 2000


class Judged:
    """The judges are pure, so the same draws always lead to the same next run, or outcome."""

    def __init__(self, job):
        self._job = job
        self._next = {}  # by the draws so far: a tree to run on, or else an outcome

    def outcome(self, fails):
        draws = b""
        while (known := self._next.get(draws)) in ("base", "patched"):
            draws += bytes([fails(known)])
        return known or self._judge(draws, fails)

    def _judge(self, first_draws, fails):
        draws = bytearray()

        def draw(run):
            self._next[bytes(draws)] = run.tree
            is_replay = len(draws) < len(first_draws)
            draws.append(first_draws[len(draws)] if is_replay else fails(run.tree))
            return "failed" if draws[-1] else "passed"

        answer = answer_of(self._job, draw)
        return self._next.setdefault(bytes(draws), answer.reason or answer.outcome)


def outcomes(job, rates, trials):
    dice, judged = random.Random(7), Judged(job)
    return Counter(judged.outcome(lambda tree: dice.random() < rates[tree]) for _ in range(trials))


@pytest.mark.parametrize("rate", [0.05, 0.2, 0.35, 0.5, 0.7, 0.9])
def test_a_patch_that_changes_nothing_is_seldom_credited_or_blamed(rate):
    seen = outcomes(job_for(), {"base": rate, "patched": rate}, TRIALS)
    print(
        f"rate {rate}: FIXED {seen['FIXED'] / TRIALS:.2%}, "
        f"broken_by_patch {seen['broken_by_patch'] / TRIALS:.2%}"
    )
    assert seen["FIXED"] <= 0.025 * TRIALS
    assert seen["broken_by_patch"] <= 0.025 * TRIALS


def test_a_true_fix_of_a_rare_flake_is_found():
    seen = outcomes(job_for(runs=100, max_runs=1000), {"base": 0.1, "patched": 0}, 500)
    print(f"FIXED in {seen['FIXED']} of 500")
    assert seen["FIXED"] >= 475


def test_known_values():
    assert chance.fisher(3, 3, 0, 3) == pytest.approx(0.05)
    assert chance.fisher(7, 50, 0, 50) == pytest.approx(0.00624, abs=1e-5)
    assert chance.fisher(3, 4, 1, 4) == pytest.approx(17 / 70)
    assert chance.highest_rate(50) == pytest.approx(0.0582, abs=1e-4)
    assert chance.runs_to_rule_out(0.01) == 299


def test_a_clean_before_runs_on_when_an_error_is_expected():
    result = answer_of(job_for(expect="boom"), lambda run: "passed")
    sides = result.tests[0].sides
    assert (result.outcome, sides.before.runs, sides.patched.runs) == ("NOT_REPRODUCED", 30, 3)
