"""The classes of a sweep, on the pure judge."""

import pytest

from console.model import events as ev
from console.model.vocabulary import Bucket, Reason
from console.questions.judgement import Judgement, judge_run
from console.questions.sweep.rechecks import MAX_RECHECKED_ALONE
from tests.support.simulation import TEST, answer_of, job_for, simulate

STEADY = "t.py::steady"


def swept(job=None, **statuses):
    """Each keyword is a tree, or TREE_BUCKET, with TEST's status there or a status for each run."""

    def draw(run):
        if run.test == STEADY:
            return "passed"
        given = statuses.get(f"{run.tree}_{run.bucket}", statuses[run.tree])
        return given[run.number] if isinstance(given, list) else given

    def collect(tree):
        return [STEADY] if statuses[tree] == "missing" else [STEADY, TEST]

    return answer_of(job or job_for(kind="sweep"), draw, collect=collect)


def classes(answer):
    return [(change.sweep_class, change.colour) for change in answer.changes]


@pytest.mark.parametrize(
    ("base", "patched", "sweep_class", "colour"),
    [
        ("passed", "failed", "NEW_FAILURE", "red"),
        ("passed", "crashed", "NEW_FAILURE", "red"),
        ("passed", "uncollectable", "NEW_FAILURE", "red"),
        ("failed", "uncollectable", "NEW_FAILURE", "red"),
        ("missing", "failed", "NEW_FAILURE", "red"),
        ("skipped", "failed", "NEW_FAILURE", "red"),
        ("failed", "failed", "BROKEN_BASE", "green"),
        ("uncollectable", "failed", "BROKEN_BASE", "green"),
        ("uncollectable", "uncollectable", "BROKEN_BASE", "green"),
        ("failed", "passed", "NEWLY_PASSING", "green"),
        ("passed", "skipped", "NEWLY_SKIPPED", "undecided"),
        ("passed", "xfailed", "NEWLY_SKIPPED", "undecided"),
        ("failed", "skipped", "NEWLY_SKIPPED", "undecided"),
        ("passed", "missing", "REMOVED", "undecided"),
        ("failed", "missing", "REMOVED", "undecided"),
        ("skipped", "missing", "REMOVED", "green"),
        ("xfailed", "failed", "NEW_FAILURE", "red"),
        ("missing", "passed", "ADDED", "green"),
    ],
)
def test_the_class_of_a_test(base, patched, sweep_class, colour):
    answer = swept(base=base, patched=patched)
    assert (classes(answer), answer.colour) == ([(sweep_class, colour)], colour)


@pytest.mark.parametrize("status", ["passed", "skipped", "xfailed"])
def test_what_stays_the_same_is_no_change(status):
    answer = swept(base=status, patched=status)
    assert (answer.changes, answer.colour, answer.headline) == ([], "green", "no new failure")


@pytest.mark.parametrize(
    ("rechecks", "sweep_class", "colour", "note"),
    [
        ({"patched_alone": "passed", "patched_order": "passed"}, "FLAKY", "green", ""),
        (
            {"patched_alone": ["passed", "failed", "passed"], "patched_order": "passed"},
            "FLAKY",
            "undecided",
            "",
        ),
        ({"base_alone": ["passed", "failed", "passed"]}, "FLAKY", "green", ""),
        ({"patched_alone": "passed"}, "NEW_FAILURE", "red", "fails only after the tests before it"),
        # It needs its neighbours, so its failing alone on the base excuses nothing.
        ({"base_alone": "failed"}, "NEW_FAILURE", "red", "fails only after the tests before it"),
    ],
)
def test_rechecks_tell_a_regression_from_a_flake(rechecks, sweep_class, colour, note):
    [change] = swept(base="passed", patched="failed", **rechecks).changes
    assert (change.sweep_class, change.colour, change.note) == (sweep_class, colour, note)


def test_only_the_first_new_failures_are_rechecked_alone():
    tests = [f"t.py::test_{number}" for number in range(MAX_RECHECKED_ALONE + 2)]
    judgement, evidence = simulate(
        job_for(kind="sweep"),
        lambda run: "passed" if run.tree == "base" else "failed",
        collect=lambda tree: tests,
    )
    assert list(evidence.side("sweep:bug", "patched", Bucket.ALONE).results) == tests[:-2]
    assert list(evidence.side("sweep:bug", "patched", Bucket.IN_ORDER).results) == tests[-2:]
    assert judgement.answers[0].headline == f"{len(tests)} new failures"


@pytest.mark.parametrize(("original", "colour"), [("passed", "green"), ("failed", "undecided")])
def test_a_removed_test_is_tried_on_the_new_code(original, colour):
    job = job_for(tests=True, kind="sweep")
    answer = swept(job, base="passed", patched="missing", original=original)
    assert classes(answer) == [("REMOVED", colour)]


def test_unstable_tests_are_not_held_against_the_patch():
    by_glob = swept(job_for(kind="sweep", unstable=["*::test"]), base="passed", patched="failed")
    by_rule = swept(base="passed", patched={"status": "failed", "flaky_rule": "the rule r"})
    assert classes(by_glob) == classes(by_rule) == [("UNSTABLE", "green")]
    assert by_rule.changes[0].note == "matches the rule r"


def test_an_items_own_test_is_never_unstable():
    item, sweep = job_for(), job_for(kind="sweep", unstable=["*"])
    job = sweep._replace(
        questions=item.questions + sweep.questions, trials=item.trials + sweep.trials
    )
    judgement, _ = simulate(job, lambda run: "passed" if run.tree == "base" else "failed")
    assert classes(judgement.answers[1]) == [("NEW_FAILURE", "red")]


def test_with_no_patch_a_failure_is_red():
    answer = swept(job_for(kind="sweep", patched=False), base="failed")
    assert (classes(answer), answer.headline) == ([("BROKEN_BASE", "red")], "1 failure")


@pytest.mark.parametrize("hint", ["no file has this test", "No file", ""])
@pytest.mark.parametrize(("without_file", "reason"), [(["x.py"], "not_collected"), ([], None)])
def test_a_mistyped_path_is_noticed_whatever_its_hint_says(hint, without_file, reason):
    collected = {"tests": [TEST], "unmatched": {"x.py": hint}, "without_file": without_file}
    answer = answer_of(job_for(kind="sweep"), lambda run: "passed", collect=lambda tree: collected)
    assert (answer.reason, answer.colour) == (reason, "undecided" if reason else "green")


def test_one_shard_may_have_no_test_but_not_all():
    idle = answer_of(job_for(kind="sweep"), lambda run: "skipped")
    busy = swept(base="passed", patched="failed")

    def merged(*shards):
        [answer] = judge_run([Judgement([one]) for one in shards], ["sweep:bug"], set()).answers
        return answer

    assert (merged(idle, idle).reason, merged(idle, idle).colour) == ("nothing_ran", "undecided")
    assert (merged(idle, busy).reason, merged(idle, busy).colour) == (None, "red")
    assert merged(idle, busy).after == {"skipped": 1, "passed": 1, "failed": 1}


@pytest.mark.parametrize("kind", ["item", "sweep", "check"])
@pytest.mark.parametrize(
    ("unbuildable", "colour"),
    [(["patched"], "red"), (["base", "patched"], "undecided")],
)
def test_every_kind_blames_a_patch_for_a_build_only_if_the_base_builds(kind, unbuildable, colour):
    def collect(tree):
        return ev.TreeFailed(tree, Reason.BUILD_FAILED, "") if tree in unbuildable else [TEST]

    answer = answer_of(job_for(kind=kind), lambda run: "passed", collect=collect)
    assert (answer.reason, answer.colour) == ("build_failed", colour)


@pytest.mark.parametrize("kind", ["item", "sweep", "check"])
def test_no_kind_is_green_in_a_job_that_halted_first(kind):
    halt = ev.JobHalted(Reason.DEVICE_LOST, "gone")
    answer = answer_of(job_for(kind=kind), lambda run: "passed", events=[halt])
    assert (answer.reason, answer.detail, answer.colour) == ("device_lost", "gone", "undecided")


def test_a_failure_counts_although_another_slot_had_no_time_to_import_its_file():
    def collect(tree):
        return {"tests": [STEADY, TEST], "not_imported": ["t.py"]}

    def draw(run):
        return "failed" if (run.tree, run.test) == ("patched", TEST) else "passed"

    answer = answer_of(job_for(kind="sweep", budget=1), draw, collect=collect)
    assert classes(answer) == [("NEW_FAILURE", "red")]


@pytest.mark.parametrize(("first_is_flaky", "rechecked"), [(False, 1), (True, 3)])
def test_under_a_budget_a_regression_stands_for_those_with_its_error(first_is_flaky, rechecked):
    tests = [f"t.py::test[{number}]" for number in range(3)]

    def draw(run):
        is_gone = first_is_flaky and run.test == tests[0] and run.bucket is not Bucket.MAIN
        if run.tree == "base" or is_gone:
            return "passed"
        return {"status": "failed", "message": f"TypeError: case {tests.index(run.test)}"}

    judgement, evidence = simulate(job_for(kind="sweep", budget=60), draw, lambda tree: tests)
    found = [change.sweep_class for change in judgement.answers[0].changes]
    assert found == ["FLAKY" if first_is_flaky else "NEW_FAILURE", "NEW_FAILURE", "NEW_FAILURE"]
    assert len(evidence.side("sweep:bug", "patched", Bucket.ALONE).results) == rechecked
