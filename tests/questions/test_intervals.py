"""A measure's statistics, on seeded numbers. `-rP` prints the rates."""

import math
import random
from itertools import groupby

import pytest

from console.model.events import Reading, Sample
from console.questions.measure import schedule
from console.questions.measure.cases import Rule, judge_cases
from console.questions.measure.intervals import t_limit

SCHEDULES = {"alternating": schedule.alternating(6, 30), "blocks": schedule.in_blocks(6, 30)}
orders = pytest.mark.parametrize("order", SCHEDULES)


def judged(value, cases=1, order="alternating", lower_is_better=True):
    """The cases at the first look that leaves none unclear. `value(is_after, step)` draws one."""
    plan, samples = SCHEDULES[order], []
    for step, turn in enumerate(plan.turns):
        readings = [Reading(str(n), value(turn.is_after, step)) for n in range(cases)]
        samples.append(Sample("fix", turn.is_after, readings))
        if step + 1 in plan.looks:
            found = judge_cases(samples, plan, Rule(0.05, "lower" if lower_is_better else "higher"))
            if all(case.outcome != "UNCLEAR" for case in found):
                break
    return found


def rate(outcomes, trials, noise, change=1.0, drift=0.0, holds=any, **options):
    luck = random.Random(1)

    def value(is_after, step):
        return 100 * luck.gauss(1, noise) * (1 + drift * step) * (change if is_after else 1)

    results = [judged(value, **options) for _ in range(trials)]
    share = sum(holds(case.outcome in outcomes for case in cases) for cases in results) / trials
    print(f"{share:.2%} of {trials}")
    return share


@pytest.mark.parametrize(
    ("degrees", "risk", "limit"),
    [(1, 0.05, 12.706), (2, 0.01, 9.925), (5, 0.01, 4.032), (10, 0.001, 4.587), (29, 0.01, 2.756)],
)
def test_students_t_is_as_in_the_tables(degrees, risk, limit):
    assert t_limit(degrees, risk) == pytest.approx(limit, abs=0.001)


@orders
@pytest.mark.parametrize(
    ("noise", "drift", "cases", "trials"),
    [(0.1, 0, 1, 1000), (0.05, 0.002, 1, 1000), (0.01, 0.02, 1, 300), (0.1, 0.002, 100, 100)],
)
def test_no_change_seldom_reads_as_one(order, noise, drift, cases, trials):
    assert rate({"BETTER", "WORSE"}, trials, noise, drift=drift, cases=cases, order=order) <= 0.02


@orders
@pytest.mark.parametrize(("change", "outcome"), [(0.9, "BETTER"), (1.1, "WORSE")])
def test_a_tenth_is_found_under_some_noise(order, change, outcome):
    assert rate({outcome}, 500, noise=0.02, change=change, order=order) >= 0.95


@orders
@pytest.mark.parametrize(("cases", "trials"), [(1, 500), (100, 20)])
def test_no_change_reads_the_same_on_a_quiet_machine(order, cases, trials):
    assert rate({"SAME"}, trials, noise=0.01, cases=cases, holds=all, order=order) >= 0.95


def test_a_neighbour_that_disturbs_some_runs_leaves_it_the_same():
    luck = random.Random(1)

    def value(is_after, step):
        return luck.gauss(100, 1) * (1.5 if step % 11 == 3 else 1)

    assert judged(value)[0].outcome == "SAME"


def test_trimming_does_not_hide_a_patch_that_makes_some_runs_far_worse():
    [case] = judged(lambda is_after, step: 300 if is_after and step % 12 == 3 else 100)
    assert (case.outcome, case.note) == ("UNCLEAR", "some runs are far worse")


def test_a_machine_that_gets_quicker_for_good_is_no_gain_in_blocks():
    [case] = judged(lambda is_after, step: (200 if step < 4 else 100) + step % 2, order="blocks")
    assert case.outcome == "UNCLEAR"


def test_blocks_allow_for_the_luck_of_each_build():
    luck, false_alarms = random.Random(1), 0
    sides = [turn.is_after for turn in SCHEDULES["blocks"].turns]
    for _ in range(500):
        offsets = [luck.gauss(1, 0.05) for _ in range(5)]
        of_step = [o for o, (_, block) in zip(offsets, groupby(sides), strict=True) for _ in block]
        values = [offset * luck.gauss(1, 0.01) for offset in of_step]
        [case] = judged(lambda _, step, values=values: values[step], order="blocks")
        false_alarms += case.outcome in ("BETTER", "WORSE")
    print(f"{false_alarms / 500:.2%} of 500")
    assert false_alarms <= 20


def test_rounding_at_random_is_no_change():
    luck = random.Random(1)
    results = [judged(lambda *_: luck.choice([1, 2]), cases=50) for _ in range(20)]
    assert {case.outcome for cases in results for case in cases} <= {"UNCLEAR", "SAME"}


@pytest.mark.parametrize(
    ("before", "after", "lower_is_better", "outcome", "ratio"),
    [
        (0, 0, True, "SAME", 1),
        (1e-3, 0, True, "BETTER", 0),
        (0, 1e-7, True, "WORSE", math.inf),
        (-10, -5, False, "BETTER", 1.5),
        (100, 130, False, "BETTER", 1.3),
        (100, 104, True, "SAME", 1.04),
        (100, 106, True, "WORSE", 1.06),
    ],
)
def test_steady_values(before, after, lower_is_better, outcome, ratio):
    [case] = judged(lambda new, _: after if new else before, lower_is_better=lower_is_better)
    assert (case.outcome, case.estimate.ratio) == (outcome, pytest.approx(ratio))
    assert len(case.estimate.after) == 6


def test_the_orders():
    def letters(plan):
        return "".join(["AB", "ab"][turn.is_warm_up][turn.is_after] for turn in plan.turns)

    assert letters(schedule.alternating(2, 4)) == "abABBAABBA"
    assert letters(schedule.in_blocks(4, 6)) == "aAAbBBBBaAAAbBBaA"
