"""The experiments beyond a first run of each side, on the pure judges."""

import random
from collections import Counter

import pytest

from console.model import events as ev
from console.model.job import EditedTree, FileChange, Host, tree_of
from console.model.vocabulary import Bucket
from console.questions.judgement import judge_run
from tests.support.simulation import TEST, answer_of, job_for, simulate

AT_A_CHECK = {"status": "failed", "failed_at": [["t.py:3"]]}


def verdict(answer):
    return answer.reason or answer.outcome


def turns(job, draw, **options):
    """The verdict, and the tree of each run in order."""
    trees = []

    def noting(run):
        trees.append(run.tree)
        return draw(run)

    return verdict(answer_of(job, noting, **options)), trees


def fix(run):
    return "failed" if run.tree == "base" else "passed"


def outage(length):
    runs = iter(range(10_000))
    return lambda run: "failed" if next(runs) < length else "passed"


def with_files(job, *paths):
    return job._replace(patches=[job.patches[0]._replace(files=list(map(FileChange, paths)))])


# The before side comes last too


@pytest.mark.parametrize(
    ("keys", "order"),
    [
        ({}, "base base patched patched patched base"),
        ({"runs": 1}, "base patched base"),
        ({"confirm": False}, "base base base patched patched patched"),
    ],
)
def test_a_plain_fix_holds_one_run_back(keys, order):
    assert turns(job_for(**keys), fix) == ("FIXED", order.split())


@pytest.mark.parametrize("runs", [1, 2, 3, 5])
@pytest.mark.parametrize("length", range(1, 12))
def test_an_outage_is_no_fix_whenever_it_ends(runs, length):
    assert answer_of(job_for(runs=runs), outage(length)).colour != "green"


def test_an_outage_that_ends_between_the_sides_is_named():
    assert verdict(answer_of(job_for(), outage(2))) == "environment"


def test_without_confirming_the_summary_says_so():
    answer = answer_of(job_for(confirm=False), outage(3))
    assert (answer.outcome, answer.flags) == ("FIXED", ["unconfirmed"])


def test_a_flake_gets_the_runs_that_it_needs_to_show_again():
    dice = random.Random(3)

    def draw(run):
        return "failed" if run.tree == "base" and dice.random() < 0.3 else "passed"

    job = job_for(runs=30, max_runs=300)
    assert Counter(verdict(answer_of(job, draw)) for _ in range(100)) == {"FIXED": 100}


def test_a_test_that_still_fails_is_not_worth_another_build():
    job = job_for()._replace(host=Host("box").with_environment(build="make"))
    assert turns(job, lambda run: "failed")[1] == ["base"] * 2 + ["patched"] * 3


def test_a_job_that_lists_no_experiment_makes_none():
    def draw(run):
        return AT_A_CHECK if run.tree == "base" else "passed"

    job = job_for()._replace(experiments=[])
    assert turns(job, draw) == ("FIXED", ["base"] * 3 + ["patched"] * 3)


def test_a_failure_that_needs_a_cold_cache_gets_one():
    def draw(run):
        is_cold = run.method.cold or (run.number == 0 and run.bucket is Bucket.MAIN)
        return "failed" if is_cold and run.tree in broken else "passed"

    broken = ["base"]
    assert verdict(answer_of(job_for(), draw)) == "FIXED"
    broken = ["base", "patched"]
    assert verdict(answer_of(job_for(), draw)) == "still_failing"


# The check that failed is made again


@pytest.mark.parametrize(("missed", "expected"), [([], "FIXED"), (["`x`"], "check_not_made")])
def test_watching_the_check_takes_no_further_run(missed, expected):
    def draw(run):
        if run.tree == "base":
            return AT_A_CHECK
        return {"status": "passed", "missed": missed if run.method.watches else None}

    found, trees = turns(job_for(), draw)
    assert (found, len(trees)) == (expected, 6)


@pytest.mark.parametrize(("after", "expected"), [(2, "check_not_made"), (3, "FIXED"), (4, "FIXED")])
def test_a_command_runs_as_many_tests_as_before(after, expected):
    def draw(run):
        return {"status": fix(run), "tests_run": 3 if run.tree == "base" else after}

    assert verdict(answer_of(job_for(), draw)) == expected


# The evidence in hand


@pytest.mark.parametrize(
    ("base", "patched", "expected", "colour"),
    [
        (("failed", ""), "SIGSEGV", "still_failing", "red"),
        (("passed", ""), "SIGSEGV", "broken_by_patch", "red"),
        (("failed", "SIGSEGV"), "SIGSEGV", "FIXED", "green"),
        (("failed", "SIGABRT"), "SIGSEGV", "still_failing", "red"),
        (("passed", "SIGSEGV"), "", "FIXED", "green"),
    ],
)
def test_a_death_at_exit(base, patched, expected, colour):
    def draw(run):
        status, dies = base if run.tree == "base" else ("passed", patched)
        return {"status": status, "dies": dies}

    answer = answer_of(job_for(), draw)
    assert (verdict(answer), answer.colour) == (expected, colour)


def test_a_strict_mark_leaves_the_item_fixed_and_the_run_undecided():
    def draw(run):
        return "xfailed" if run.tree == "base" else {"status": "xpassed", "fails_pytest": True}

    item, sweep = answer_of(job_for(), draw), answer_of(job_for(kind="sweep"), draw)
    assert (item.outcome, item.colour) == ("FIXED", "undecided")
    assert "unexpected_success" in item.flags
    assert (sweep.changes[0].sweep_class, sweep.colour) == ("UNEXPECTED_SUCCESS", "undecided")


def test_a_strict_mark_that_fails_the_base_too_is_listed():
    stale = {"status": "xpassed", "fails_pytest": True}
    answer = answer_of(job_for(kind="sweep"), lambda run: stale)
    assert (answer.changes[0].sweep_class, answer.colour) == ("BROKEN_BASE", "green")


@pytest.mark.parametrize(("shards", "answers"), [(1, ["item"]), (2, ["item", "sweep"])])
def test_what_was_green_waits_for_the_red_unless_shards_share_it(shards, answers):
    item, sweep = job_for(), job_for(kind="sweep")
    job = item._replace(
        host=Host("box").with_machine(shards=shards),
        questions=item.questions + sweep.questions,
        trials=[*item.trials, sweep.trials[0]._replace(is_deferred=True)],
    )
    judgement, _ = simulate(job, lambda run: "failed")
    assert [answer.question.kind for answer in judgement.answers] == answers


def failure(message="ValueError: bad", *subtests):
    return {"status": "failed", "message": message, "failed_subtests": list(subtests)}


@pytest.mark.parametrize(
    ("base", "patched", "sweep_class"),
    [
        (failure(), failure(), "BROKEN_BASE"),
        (failure("E: at 0x7f00aa11"), failure("E: at 0x7f00bb22"), "BROKEN_BASE"),
        (failure(), failure("KeyError: 1"), "FAILS_DIFFERENTLY"),
        (failure(), {"status": "crashed"}, "FAILS_DIFFERENTLY"),
        (failure("E", "a"), failure("E", "a", "b"), "NEW_FAILURE"),
        (failure("E", "a"), failure("E", "b"), "NEW_FAILURE"),
        (failure("E", "a", "b"), failure("F", "b"), "BROKEN_BASE"),
    ],
)
def test_a_failure_on_the_base_excuses_only_itself(base, patched, sweep_class):
    answer = answer_of(job_for(kind="sweep"), lambda run: base if run.tree == "base" else patched)
    assert [change.sweep_class for change in answer.changes] == [sweep_class]


def test_a_base_whose_error_varies_excuses_each_kind():
    def draw(run):
        is_first = run.tree == "base" and run.bucket is Bucket.MAIN
        return failure() if is_first else failure("KeyError: 1")

    assert answer_of(job_for(kind="sweep"), draw).changes[0].sweep_class == "BROKEN_BASE"


@pytest.mark.parametrize("kind", ["item", "sweep"])
@pytest.mark.parametrize(
    ("compiled", "reason"), [([], "not_built"), (["a.c"], "not_built"), (["a.c", "b.cu"], None)]
)
def test_every_changed_source_must_be_compiled_by_some_test(kind, compiled, reason):
    def draw(run):
        spoiled = isinstance(tree := tree_of(run.tree), EditedTree) and tree
        return "failed" if spoiled and set(spoiled.paths) & set(compiled) else fix(run)

    judgement, _ = simulate(with_files(job_for(kind=kind), "a.c", "b.cu"), draw)
    [answer] = judge_run([judgement], [f"{kind}:bug"], set()).answers
    assert (answer.reason, answer.colour) == (reason, "undecided" if reason else "green")


# Old tests, and yardsticks


@pytest.mark.parametrize(
    ("control", "original", "classes"),
    [("passed", "passed", []), ("passed", "failed", ["TEST_CHANGED"]), ("failed", "failed", [])],
)
def test_a_sweep_runs_the_old_form_of_an_edited_test(control, original, classes):
    statuses = {"base": "passed", "patched": "passed", "control": control, "original": original}
    answer = answer_of(job_for(kind="sweep", tests=True), lambda run: statuses[run.tree])
    assert [change.sweep_class for change in answer.changes] == classes


def test_a_test_that_is_not_edited_has_no_old_form():
    job = job_for(kind="sweep", tests=True)
    job = job._replace(patches=[job.patches[0]._replace(edited_tests=["t.py::test_other"])])
    _, evidence = simulate(job, lambda run: "passed")
    assert {launched.tree for launched in evidence.launches.values()} == {"base", "patched"}


@pytest.mark.parametrize("kind", ["item", "sweep"])
@pytest.mark.parametrize(
    ("old", "new", "control", "colour"),
    [
        (["2-5-7", "2-2-4"], ["2-5--10", "2-2-4"], "failed", "green"),
        (["2-5-7"], ["2-5-any"], "passed", "undecided"),
        (["2-5-7"], ["3-5-15"], "failed", "undecided"),
        (["float16"], ["float64"], "failed", "undecided"),
        (["2-float16", "2-float32"], ["2-float64", "2-float32"], "failed", "undecided"),
    ],
)
def test_an_expected_value_in_the_id(kind, old, new, control, colour):
    def collect(tree):
        return [f"{TEST}[{case}]" for case in (old if tree in ("base", "original") else new)]

    def draw(run):
        if run.test != collect(run.tree)[0]:
            return "passed"
        return {"control": control, "original": "failed"}.get(run.tree, "passed")

    assert answer_of(job_for(kind=kind, tests=True), draw, collect=collect).colour == colour


@pytest.mark.parametrize(
    ("original", "expected"), [("passed", "FIXED"), ("failed", "missing_after")]
)
def test_a_failing_test_that_is_renamed(original, expected):
    def draw(run):
        return {"patched": "passed", "original": original}.get(run.tree, "failed")

    def collect(tree):
        return [TEST] if tree in ("base", "original") else ["t.py::test_new"]

    assert verdict(answer_of(job_for(tests=True), draw, collect=collect)) == expected


@pytest.mark.parametrize(
    ("by_code", "expected"), [([], "test_change_only"), (["lib.txt"], "FIXED")]
)
def test_a_file_that_only_tests_open_is_a_test_file(by_code, expected):
    opened = [
        ev.ProcessLaunched(1, "item:bug", "base", "base", "base", slot=0),
        ev.FilesOpened(1, by_tests=["lib.txt"], by_code=by_code),
    ]
    assert verdict(answer_of(job_for(), fix, events=opened)) == expected
