"""The rules for forks and shared sessions, on a fake process. Each item keeps its own verdict."""

import pytest

from console.model.vocabulary import Isolation
from tests.support.fake_pytest import Bench, crash

FAULT = "CUDA error: an illegal memory access was encountered"


@pytest.fixture(params=[False, True], ids=["after collection", "after an import"])
def bench(request, tmp_path):
    return lambda tests, **more: Bench(tmp_path, tests, opens_device=request.param, **more)


def fixed(run):
    assert run.is_patched


def then(*steps):
    return lambda run: [step(run) for step in steps]


def check(condition):
    def step(run):
        if not condition(run):
            raise LookupError("not so")

    return step


def sets(name):
    return lambda run: run.globals.update({name: True})


def dies_at_exit(when=lambda run: True):
    return lambda run: when(run) and run.at_exit.append(crash)


def notices(made):
    return " ".join(made.journal.evidence.notices)


def test_twelve_items_import_once_for_each_run(bench):
    def once(number):
        return check(lambda run: run.count((number, run.interpreter)) == 1)

    made = bench({f"n{number}": then(once(number), fixed) for number in range(12)})
    assert made.run() == dict.fromkeys(made.tests, "FIXED")
    # One that opens the device shows where to stop, and those that started beside it are lost.
    assert made.counts["interpreters"] in ((7, 8, 9) if made.opens_device else (6,))
    for item in made.items.values():
        sides = item.tests[0].sides
        assert (sides.before.runs, sides.before.failures, sides.patched.runs) == (3, 3, 3)
    assert notices(made) == ""


@pytest.mark.parametrize(("seconds", "collections"), [(0.05, 4 * 12 + 2), (5, 2 * 12 + 4)])
def test_further_runs_share_a_session_only_if_collection_is_slow(tmp_path, seconds, collections):
    tests = {f"n{number}": fixed for number in range(12)}
    made = Bench(tmp_path, tests, opens_device=True, collection_seconds=seconds, start_early=False)
    assert made.run() == dict.fromkeys(tests, "FIXED")
    assert made.counts["collections"] == collections


@pytest.mark.parametrize("key", [{"share_imports": False}, {"isolation": Isolation.PROCESS}])
def test_sharing_can_be_turned_off(bench, key):
    is_first = then(check(lambda run: not (run.globals or run.is_fork)), sets("seen"), fixed)
    made = bench({"a": is_first, "b": is_first}, **key)
    assert made.run(runs=2) == {"a": "FIXED", "b": "FIXED"}
    assert made.counts["interpreters"] >= 8 and notices(made) == ""


@pytest.mark.parametrize("collection_seconds", [0, 5])
def test_one_items_damage_is_not_anothers_failure(bench, collection_seconds):
    spoils, minds = then(sets("spoilt"), fixed), then(check(lambda run: not run.globals), fixed)
    made = bench({"a": spoils, "victim": minds, "c": spoils}, collection_seconds=collection_seconds)
    assert made.run() == dict.fromkeys(made.tests, "FIXED")
    assert "victim gives another result beside other items, so it ran alone" in notices(made)


@pytest.mark.parametrize("runs", [1, 3])
@pytest.mark.parametrize("collection_seconds", [0, 5])
def test_a_neighbour_does_not_make_an_item_pass(bench, runs, collection_seconds):
    tests = {f"n{number}": then(sets("ready"), fixed) for number in range(12)}
    tests["n9"] = then(fixed, check(lambda run: run.globals))
    verdicts = bench(tests, collection_seconds=collection_seconds).run(runs=runs)
    assert verdicts == dict.fromkeys(tests, "FIXED") | {"n9": "still_failing"}


def test_a_neighbour_does_not_make_a_bug_show(bench):
    sound = check(lambda run: run.is_patched or not run.globals)
    made = bench({"a": sets("spoilt"), "sound": sound, "c": sets("spoilt")})
    assert made.run() == dict.fromkeys(made.tests, "NOT_REPRODUCED")


def test_a_fork_that_misleads_does_not_let_a_neighbour_help(bench):
    tests = {f"n{number}": then(sets("ready"), fixed) for number in range(11)}
    tests["n2"] = then(check(lambda run: not run.is_fork), sets("ready"), fixed)
    tests["n9"] = then(fixed, check(lambda run: run.globals))
    assert bench(tests).run() == dict.fromkeys(tests, "FIXED") | {"n9": "still_failing"}


@pytest.mark.parametrize("runs", [1, 2, 3])
@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        (then(check(lambda run: not run.is_fork), fixed), "FIXED"),
        (then(fixed, check(lambda run: run.is_fork)), "still_failing"),
        (check(lambda run: run.is_patched or not run.is_fork), "NOT_REPRODUCED"),
    ],
    ids=["fails in a fork", "passes only in a fork", "shows the bug only in a fork"],
)
def test_what_only_a_fork_does_is_no_result(bench, runs, test, verdict):
    made = bench({"a": fixed, "b": fixed, "it": test})
    assert made.run(runs=runs) == {"a": "FIXED", "b": "FIXED", "it": verdict}
    assert "gives another result in a fork than in a new process" in notices(made)


def test_a_single_test_is_not_forked(bench):
    made = bench({"a": check(lambda run: run.is_patched or not run.is_fork)}, isolation="fork")
    assert made.run() == {"a": "NOT_REPRODUCED"}


def test_a_file_in_the_tree_does_not_reach_another_item(bench):
    writes = then(lambda run: (run.root / "left").touch(), fixed)
    tests = {
        "a": writes,
        "needy": then(fixed, check(lambda run: (run.root / "left").exists())),
        "victim": then(check(lambda run: not (run.root / "left").exists()), fixed),
        "d": writes,
    }
    assert bench(tests).run(runs=2) == dict.fromkeys(tests, "FIXED") | {"needy": "still_failing"}


@pytest.mark.parametrize("fails", [{1}, {2}, {3}, {2, 4, 6, 8}, {1, 3, 5, 7}], ids=str)
def test_a_flaky_failure_is_not_put_down_to_a_shortcut(bench, fails):
    flaky = then(fixed, check(lambda run: run.count("passes") not in fails))
    verdicts = bench({"a": fixed, "flaky": flaky, "c": fixed}).run(max_runs=3)
    assert verdicts == {"a": "FIXED", "flaky": "still_failing", "c": "FIXED"}


@pytest.mark.parametrize(("runs", "seconds"), [(3, 0), (4, 5)])
def test_a_race_that_a_neighbour_warms_away_gets_more_than_one_chance(bench, runs, seconds):
    racy = then(fixed, check(lambda run: run.globals or run.count("cold") < runs - 1))
    made = bench({"a": then(sets("warm"), fixed), "racy": racy}, collection_seconds=seconds)
    assert made.run(runs=runs, max_runs=runs) == {"a": "FIXED", "racy": "still_failing"}


def test_a_crash_or_a_hang_is_charged_to_its_own_item(bench):
    tests = {
        "a": fixed,
        "crash": lambda run: run.is_patched or crash(),
        "hang": lambda run: run.is_patched or run.sleep(9999),
        "d": fixed,
    }
    made = bench(tests)
    assert made.run(runs=2) == dict.fromkeys(tests, "FIXED")
    statuses = [item.tests[0].sides.before.status for item in made.items.values()]
    assert statuses == ["failed", "crashed", "timeout", "failed"]


@pytest.mark.parametrize("order", [("hang", "b"), ("b", "hang")])
def test_a_hang_among_items_takes_the_whole_timeout_once(bench, order):
    tests = {"hang": lambda run: run.is_patched or run.sleep(9999), "b": fixed}
    made = bench({name: tests[name] for name in order})
    assert made.run() == dict.fromkeys(order, "FIXED")
    assert made.timeouts[0] == 600 and max(made.timeouts[1:]) < 4


def test_a_slow_test_that_hangs_only_after_a_neighbour_is_not_reproduced(bench):
    def slow(run):
        run.sleep(0 if run.is_patched else 9999 if run.globals else 300)

    made = bench({"a": then(sets("spoilt"), fixed), "b": fixed, "slow": slow})
    assert made.run(max_runs=3) == {"a": "FIXED", "b": "FIXED", "slow": "NOT_REPRODUCED"}
    assert made.timeouts == [150]


def test_a_death_at_exit_is_charged_to_its_own_item(bench):
    made = bench({"a": fixed, "dies": then(fixed, dies_at_exit()), "c": fixed})
    assert made.run(runs=2) == {"a": "FIXED", "dies": "still_failing", "c": "FIXED"}
    assert ["dies_at_exit" in item.flags for item in made.items.values()] == [False, True, False]


@pytest.mark.parametrize(("number", "others"), [(1, "FIXED"), (2, "too_few_runs")])
def test_a_death_at_exit_that_comes_once_is_not_lost(bench, number, others):
    """The second run is shared, so then it is not known whose it was."""
    dies = then(fixed, dies_at_exit(lambda run: run.count("passes") == number))
    verdicts = bench({"a": fixed, "dies": dies, "c": fixed}).run(max_runs=3)
    assert verdicts == {"a": others, "dies": "too_few_runs", "c": others}


def test_a_death_at_exit_that_takes_two_items_is_neithers(bench):
    body = then(fixed, dies_at_exit(lambda run: run.globals), sets("seen"))
    made = bench({"first": fixed, "a": body, "b": body})
    assert made.run() == dict.fromkeys(made.tests, "FIXED")
    assert "a gives another result beside other items, so it ran alone" in notices(made)


@pytest.mark.parametrize(
    ("dies_when_patched", "verdict"), [(True, "still_failing"), (False, "FIXED")]
)
def test_a_later_item_does_not_hide_a_death_at_exit(bench, dies_when_patched, verdict):
    """Without the patch, that death is the bug."""
    leaks = dies_at_exit(lambda run: run.is_patched is dies_when_patched)
    tests = {"a": fixed, "leaks": then(fixed, leaks) if dies_when_patched else leaks}
    tests["closes"] = then(lambda run: run.at_exit.clear(), fixed)
    assert bench(tests).run() == {"a": "FIXED", "leaks": verdict, "closes": "FIXED"}


@pytest.mark.parametrize("runs", [1, 3])
def test_a_death_at_exit_on_both_sides_is_not_the_patchs(bench, runs):
    made = bench({"a": fixed, "b": fixed, "dies": then(dies_at_exit(), fixed)})
    assert made.run(runs=runs) == dict.fromkeys(made.tests, "FIXED")


def test_a_fault_that_comes_once_in_an_items_second_test_is_not_lost(bench):
    def faults(run):
        if run.count("passes") == 2:
            raise RuntimeError(FAULT)

    made = bench({"a": fixed, "b1": fixed, "b2": then(fixed, faults)})
    verdicts = made.run({"a": ["a"], "b": ["b1", "b2"]}, max_runs=3)
    assert verdicts == {"a": "FIXED", "b": "still_failing"}


def test_a_fault_is_charged_to_the_earlier_test_that_causes_it(bench):
    def victim(run):
        if run.globals:
            raise RuntimeError(FAULT)

    tests = {f"n{number}": fixed for number in range(6)} | {"victim": victim}
    tests["n2"] = then(fixed, sets("poisoned"))
    made = bench(tests)
    assert made.run({"all": list(tests)}) == {"all": "still_failing"}
    [wedge] = made.items["all"].wedges
    assert (wedge.culprit, wedge.victim) == ("test_it.py::n2", "test_it.py::victim")


def test_a_check_that_is_left_out_is_seen_among_other_items(bench):
    def empty(run):
        run.has_made_check = bool(run.globals)

    tests = {"a": then(sets("samples"), fixed), "empty": then(fixed, empty)}
    assert bench(tests).run() == {"a": "FIXED", "empty": "check_not_made"}


def test_two_items_that_name_one_test_share_no_run_of_it(bench):
    made = bench({"it": then(check(lambda run: not run.globals), sets("ran"), fixed)})
    assert made.run({"a": ["it"], "b": ["it"]}, runs=2) == {"a": "FIXED", "b": "FIXED"}
    assert notices(made) == ""
