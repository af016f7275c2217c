"""A measure's judge, with no processes."""

import pytest

from console.judge.job_evidence import JobEvidence
from console.model import events as ev
from console.model.job import BenchmarkFile, EarlierRun, FileChange
from console.model.vocabulary import Quantity, Reason, Side, Status
from console.questions.judgement import judge_job, judge_run
from tests.support.simulation import job_for, launch


def job_of(files=("lib.txt",), benchmark=(), **keys):
    job = job_for(kind="measure", **{"command": "bench", "runs": 6, "max_runs": 30} | keys)
    patch = job.patches[0]._replace(files=[FileChange(path) for path in files])
    return job._replace(patches=[patch], trials=[job.trials[0]._replace(benchmark=list(benchmark))])


def reading_of(case, *fields):
    reading = ev.Reading(case, *fields)
    return reading._replace(quantity=reading.quantity and Quantity(reading.quantity))


def play(job, draw, can_swap=True, events=(), stop_after=None):
    """`draw(tree, number)` gives a process's values by case, or None if it fails."""
    evidence, order = JobEvidence(), []
    for event in events:
        evidence.apply(event)
    while (judgement := judge_job(job, evidence)).requests and not evidence.halt:
        request = judgement.requests[0]
        step, values = request.method.step, draw(request.tree, len(order))
        order.append("ab"[step.is_after] if step.is_warm_up else "AB"[step.is_after])
        readings = [
            reading_of(case, *(value if isinstance(value, tuple) else [value, "us"]))
            for case, value in (values or {}).items()
        ]
        sample = ev.Sample(step.patch, step.is_after, readings, "none", can_swap)
        status = Status.FAILED if values is None else Status.PASSED
        process = launch(evidence, request.question, request.tree)
        evidence.apply(ev.Result(process, "bug", status, sample=sample))
        if len(order) == stop_after:
            evidence.apply(ev.JobHalted(Reason.CANCELLED))
    return judge_run([judgement], [job.questions[0].key], []).answers, "".join(order)


def sides(before, after):
    return lambda tree, number: before if tree == "base" else after


@pytest.mark.parametrize(
    ("after", "claim", "outcome", "colour", "first"),
    [
        ({"x": 10, "y": 5}, "better", "BETTER", "green", "x"),
        ({"x": 2, "y": 12}, "no_worse", "WORSE", "red", "y"),
        ({"x": 10, "y": 10}, "no_worse", "SAME", "green", "x"),
        ({"x": 10, "y": 10}, "better", "SAME", "red", "x"),
        ({"x": 5}, "better", "UNVERIFIED", "undecided", "y"),
        ({"x": 5, "y": 5, "z": 5}, "better", "UNVERIFIED", "undecided", "z"),
        ({"x": 5, "y": None}, "better", "UNVERIFIED", "undecided", "y"),
        ({"x": 20}, "no_worse", "WORSE", "red", "x"),
    ],
)
def test_outcomes(after, claim, outcome, colour, first):
    [answer], order = play(job_of(claim=claim), sides({"x": 10, "y": 10}, after))
    assert (answer.outcome, answer.colour, answer.rows()[0].test) == (outcome, colour, first)
    assert order == "ab" + "ABBA" * 3


@pytest.mark.parametrize(
    ("after", "outcome"), [((1.2, "ms"), "WORSE"), ((950, "us"), "SAME"), ((1, "GB"), "UNVERIFIED")]
)
def test_units_are_compared_as_what_they_mean(after, outcome):
    [answer], _ = play(job_of(), sides({"x": (950, "us")}, {"x": after}))
    assert answer.outcome == outcome


def test_warm_ups_do_not_count():
    [answer], _ = play(job_of(), lambda tree, number: {"x": 1000 if number == 0 else 10})
    assert answer.to_json()["cases"][0]["values"] == {"before": [10] * 6, "after": [10] * 6}


def test_it_runs_on_while_a_case_is_unclear():
    [answer], order = play(job_of(max_runs=9), lambda tree, number: {"x": 10 + number % 3 * 5})
    assert (answer.outcome, answer.colour, order.count("B")) == ("UNCLEAR", "undecided", 9)


def test_a_build_that_cannot_be_swapped_takes_blocks_and_says_so():
    [answer], order = play(job_of(), sides({"x": 10}, {"x": 5}), can_swap=False)
    assert (answer.outcome, order) == ("BETTER", "aAAAbBBBBBBaAAA")
    assert "in blocks A B A" in answer.remarks()[0]


@pytest.mark.parametrize(
    ("fails", "colour", "order", "words"),
    [
        (lambda tree, n: tree == "patched", "red", "abba", "only with the patch"),
        (lambda tree, n: tree == "base", "undecided", "ab", "fails without the patch."),
        (lambda tree, n: True, "undecided", "ab", "without the patch too"),
        (lambda tree, n: n == 3, "undecided", "abABb", "failed once"),
        (lambda tree, n: n >= 3, "undecided", "abABba", "without the patch too"),
    ],
)
def test_a_command_that_fails(fails, colour, order, words):
    [answer], ran = play(job_of(), lambda tree, n: None if fails(tree, n) else {"x": 1})
    assert (answer.outcome, answer.reason) == ("UNVERIFIED", "command_failed")
    assert (answer.colour, ran) == (colour, order) and words in answer.detail


def test_no_number_ends_it_at_once():
    [answer], order = play(job_of(), sides({}, {}))
    assert (answer.reason, answer.colour, order) == ("no_number", "undecided", "a")


@pytest.mark.parametrize(("tree", "colour"), [("patched", "red"), ("base", "undecided")])
def test_a_build_that_fails(tree, colour):
    failed = ev.TreeFailed(tree, Reason.BUILD_FAILED, "no")
    [answer], _ = play(job_of(), sides({"x": 1}, {"x": 1}), events=[failed])
    assert (answer.reason, answer.colour) == ("build_failed", colour)


def test_a_measure_that_is_cut_short_decides_no_case():
    [answer], _ = play(job_of(), sides({"x": 10}, {"x": 5}), stop_after=12)
    assert (answer.reason, answer.rows()[0].verdict) == ("cancelled", "UNVERIFIED")


@pytest.mark.parametrize(
    ("shared", "other", "reason"),
    [
        (BenchmarkFile("run.py"), "README.md", "benchmark_changed"),
        (BenchmarkFile("run.py"), "pyproject.toml", "benchmark_changed"),
        (BenchmarkFile("run.py"), "lib.py", None),
        (BenchmarkFile("run.py", is_new=True), "README.md", None),
        (BenchmarkFile("ops.py", is_a_guess=True), "lib.py", "benchmark_changed"),
    ],
)
def test_a_change_that_may_lie_in_what_both_sides_share(shared, other, reason):
    job = job_of([shared.path, other], [shared])
    assert play(job, sides({"x": 1}, {"x": 1}))[0][0].reason == reason


@pytest.mark.parametrize(
    ("before", "after", "outcome", "note"),
    [
        ((100, "us", 3), (55, "us", 2), "UNVERIFIED", "3 values before, and 2 after"),
        ((100, "us", 3, True), (80, "us", 3, True), "UNVERIFIED", "unlike sizes"),
        ((0.01, "ms", 1, False, 0.01), (0.01, "ms", 1, False, 0.01), "UNCLEAR", "more digits"),
        ((0.02, "ms", 1, False, 0.01), (0.01, "ms", 1, False, 0.01), "UNCLEAR", "more digits"),
        ((0, "ms", 1, False, 0.01), (0, "ms", 1, False, 0.01), "UNVERIFIED", "more digits"),
        ((85, "ms"), (0, "ms"), "UNVERIFIED", "zero or less"),
        ((85, "MB"), (0, "MB"), "BETTER", ""),
        ((800, "GB/s"), (0, "GB/s"), "WORSE", ""),
        ((800, ""), (400, ""), "UNVERIFIED", "give `better`"),
        ((800, ""), (800, ""), "SAME", ""),
        ((800, "", 1, False, 0, "gain"), (400, "", 1, False, 0, "gain"), "WORSE", ""),
        (
            (9, "", 1, False, 0, "time", "us"),
            (2, "", 1, False, 0, "time", "ms"),
            "UNVERIFIED",
            "unit",
        ),
        ((2, "s/it"), (900, "ms/it"), "BETTER", ""),
        ((9, "ms", 1, False, 1), (3, "ms", 1, False, 1), "BETTER", ""),
        ((1.9, "M/s"), (950, "k/s"), "WORSE", ""),  # a rate should rise
    ],
)
def test_numbers_that_could_mislead(before, after, outcome, note):
    [answer], _ = play(job_of(), sides({"x": before}, {"x": after}))
    assert answer.outcome == outcome and note in answer.rows()[0].note


@pytest.mark.parametrize(("spoiled", "reason"), [({"x": 1}, "not_built"), (None, None)])
def test_with_no_build_the_benchmark_must_compile_a_changed_source(spoiled, reason):
    def draw(tree, number):
        return {"x": 1} if tree in ("base", "patched") else spoiled

    assert play(job_of(["kernel.cu"]), draw)[0][0].reason == reason


@pytest.mark.parametrize(
    ("is_rival", "other", "counts"), [(True, 10, False), (False, 10, True), (True, 20, True)]
)
def test_a_better_patch_excuses_a_rival_that_does_no_harm(is_rival, other, counts):
    job = job_of(claim="better")
    second = job.trials[0]._replace(patch="other", is_rival=is_rival)
    second = second._replace(sides=second.sides | {Side.PATCHED: "other"})
    patches = [*job.patches, job.patches[0]._replace(name="other")]
    job = job._replace(patches=patches, trials=[*job.trials, second])
    values = {"base": 10, "patched": 5, "other": other}
    answers, order = play(job, lambda tree, number: {"x": values[tree]})
    assert [(one.colour, one.counts) for one in answers] == [("green", True), ("red", counts)]
    assert order == ("ab" + "ABBA" * 3) * 2  # the base runs again beside each


def test_a_rerun_adds_its_samples_to_the_earlier_ones():
    def again(first, software, now=10, is_before_edit=False):
        [answer], _ = play(job_of(), first)
        earlier = EarlierRun("first", "measure:bug", "patched", "a", answer.results, is_before_edit)
        described = ev.HostDescribed("box", "3", "python", software=software)
        job = job_of()._replace(earlier=[earlier])
        [answer], _ = play(job, sides({"x": 10}, {"x": now}), events=[described])
        return answer.outcome, len(answer.cases[0].estimate.after)

    slower = sides({"x": 10}, {"x": 20})
    assert again(slower, software="a") == ("UNCLEAR", 36)
    assert again(sides({"x": 10}, {"x": 15}), "a", now=5) == ("UNCLEAR", 36)
    assert again(slower, "a", is_before_edit=True) == ("UNCLEAR", 30)
    assert again(sides({"x": 10}, {"x": 5}), "a", is_before_edit=True) == ("SAME", 6)
    assert again(slower, software="upgraded") == ("SAME", 6)
    assert again(lambda _, number: None if number == 3 else {"x": 10}, "a")[0] == "UNVERIFIED"


@pytest.mark.parametrize("better", [{}, {"better": "lower"}, {"better": "higher"}])
def test_times_and_rates_each_keep_their_direction(better):
    before = {"encode": (8, "ms/op"), "decode": (50, "ops/ms")}
    after = {"encode": (6, "ms/op"), "decode": (30, "ops/ms")}
    [answer], _ = play(job_of(**better), sides(before, after))
    cases = [(case["case"], case["better"], case["outcome"]) for case in answer.to_json()["cases"]]
    assert cases == [("decode", "higher", "WORSE"), ("encode", "lower", "BETTER")]
    assert answer.ratio is None


def test_better_holds_over_a_unit_that_all_cases_share():
    [answer], _ = play(
        job_of(better="lower"), sides({"x": (9, "errors/s")}, {"x": (3, "errors/s")})
    )
    assert answer.outcome == "BETTER"
