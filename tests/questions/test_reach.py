"""What is traced, and when reach leaves a run undecided, on the pure judge."""

import pytest

from console.judge.job_evidence import JobEvidence
from console.model import events as ev
from console.model.job import ChangedCode, Statement, tree_of
from console.model.ties import Tie
from console.model.vocabulary import Bucket, Depth, Reason
from console.questions.judgement import judge_job, judge_run
from console.questions.reach.needs import unmet_needs
from tests.support.simulation import TEST, job_for, launch, simulate

CODE = ChangedCode("lib.py", [Statement([line], line, line, "f") for line in (4, 7)])


def traced_job(kind="sweep", code=CODE, name="box", build="", reach=True):
    job = job_for(kind=kind)
    patch = job.patches[0]._replace(commit="patched", changed_code=[code])
    return job._replace(
        host=job.host._replace(reach=reach, name=name).with_environment(build=build),
        patches=[patch],
    )


def with_lines(job, evidence, lines):
    process = launch(evidence, job.questions[0].key, "patched", Bucket.TRACED)
    evidence.apply(ev.LinesRan(process, {"lib.py": lines}))
    return judge_job(job, evidence)


def passes(run):
    return "passed"


def fixes(run):
    return "passed" if run.tree == "patched" else "failed"


@pytest.mark.parametrize(("lines", "colour"), [([], "undecided"), ([4], "green")])
def test_a_green_sweep_needs_a_line_that_ran(lines, colour):
    job = traced_job()
    judgement = with_lines(job, simulate(job, passes)[1], lines)
    assert judgement.colour == colour
    assert judgement.reach[0].files == [("lib.py", lines, sorted({4, 7} - set(lines)), [])]


@pytest.mark.parametrize(("lines", "traced"), [([4], 1), ([], 2)])
def test_under_a_budget_far_tests_are_traced_only_for_the_verdict(lines, traced):
    job, evidence = traced_job(), JobEvidence()
    sweep = job.questions[0]._replace(budget=180, ties=[Tie("t.py", is_direct=True), Tie(".")])
    job = job._replace(questions=[sweep])
    with_lines(job, evidence, lines)
    slow = {"status": "passed", "ms": 40_000}
    judgement, _ = simulate(job, lambda run: slow, lambda tree: [TEST, "far.py::t"], (), evidence)
    assert len(evidence.side(sweep.key, "patched", Bucket.TRACED).results) == traced
    (file,) = judgement.reach[0].files
    assert (file.missed, file.unmeasured) == (([], [7]) if lines else ([4, 7], []))


def test_a_fixed_item_and_compiled_code_need_none():
    assert simulate(traced_job("item"), fixes)[0].colour == "green"
    compiled = traced_job(code=ChangedCode("k.cu", unmeasured=[3]))
    judgement, evidence = simulate(compiled, passes)
    assert (judgement.colour, evidence.results_seen) == ("green", 2)


@pytest.mark.parametrize(("build", "position"), [("", 6), ("make", 5)])
def test_one_traced_run_comes_last_or_before_a_build_and_changes_no_result(build, position):
    def draw(run):
        return "crashed" if run.bucket is Bucket.TRACED else fixes(run)

    judgement, evidence = simulate(traced_job("item", build=build), draw)
    buckets = [evidence.launches[result.process].bucket for result in evidence.results]
    assert (buckets.count(Bucket.TRACED), buckets.index(Bucket.TRACED)) == (1, position)
    assert (judgement.items[0].outcome, judgement.items[0].flags) == ("FIXED", [])


@pytest.mark.parametrize("status", ["timeout", "crashed", "skipped", "failed", "xfailed"])
def test_only_tests_that_pass_are_traced(status):
    def draw(run):
        return "passed" if run.test == TEST else status

    job = traced_job()
    _, evidence = simulate(job, draw, collect=lambda tree: [TEST, "t.py::other"])
    assert list(evidence.side(job.questions[0].key, "patched", Bucket.TRACED).results) == [TEST]


def test_a_host_that_is_lost_before_tracing_misses_no_line_and_is_not_green():
    job = traced_job()
    _, evidence = simulate(job._replace(host=job.host._replace(reach=False)), passes)
    assert judge_job(job, evidence).colour == "pending"
    evidence.apply(ev.JobHalted(Reason.HOST_UNREACHABLE))
    judgement = judge_job(job, evidence)
    assert (judgement.colour, judgement.reach[0].files) == (
        "undecided",
        [("lib.py", [], [], [4, 7])],
    )


def test_a_test_that_fails_only_when_traced_misses_no_line():
    judgement, _ = simulate(
        traced_job(), lambda run: "timeout" if run.bucket is Bucket.TRACED else "passed"
    )
    assert judgement.colour == "undecided"
    assert judgement.reach[0].files == [("lib.py", [], [], [4, 7])]


def test_a_line_counts_from_any_shard_or_host():
    def judged(lines, **host):
        job = traced_job(**host)
        return with_lines(job, simulate(job, passes)[1], lines)

    run = judge_run([judged([4]), judged([7]), judged([], name="cpu")], ["sweep:bug"], set())
    assert [(one.lane.host, one.files[0].ran) for one in run.reach] == [
        ("box", [4, 7]),
        ("cpu", []),
    ]
    assert run.colour == "green"


def test_a_patch_that_does_not_apply_has_no_reach():
    job = traced_job()
    job.trials[0] = job.trials[0]._replace(problem=Reason.PATCH_CONFLICT, sides={})
    assert judge_job(job, JobEvidence()).reach == []


def code_of(*depths):
    """Line n is alone in the function `fn`."""
    numbered = enumerate(map(Depth, depths), 1)
    return ChangedCode("lib.py", [Statement([n], n, n, f"f{n}", depth) for n, depth in numbered])


def searched(job, traced=(), met=(), draw=passes, modules=(), in_failures=()):
    """A spoilt run ends at the first spoilt line of those `met`. Returns what was spoilt too."""
    spoilt = []

    class Evidence(JobEvidence):
        def apply(self, event):
            super().apply(event)
            if not isinstance(event, ev.ProcessLaunched):
                return
            super().apply(
                ev.ModulesLoaded(event.process, [ev.Module("", "", "", m) for m in modules])
            )
            if event.bucket is Bucket.TRACED_FAILURES:
                super().apply(ev.LinesRan(event.process, {"lib.py": list(in_failures)}))
            if event.bucket is Bucket.TRACED:
                lines = list(traced)
                if event.tree != "patched":
                    spoilt.append(
                        [int(place.partition(":")[2]) for place in tree_of(event.tree).paths]
                    )
                    lines = [line for line in spoilt[-1] if line in met][:1]
                super().apply(ev.LinesRan(event.process, {"lib.py": lines}))

    tests = [TEST, "t.py::other"]
    judgement, _ = simulate(job, draw, collect=lambda tree: tests, evidence=Evidence())
    return judgement, [list(lines) for lines in dict.fromkeys(map(tuple, spoilt))]


@pytest.mark.parametrize("reach", [True, None])
@pytest.mark.parametrize(
    ("depths", "traced", "met", "colour", "spoilt"),
    [
        (["import"], [1], [], "green", []),
        (["import"], [], [], "undecided", []),
        (["import", "function"], [1], [], "undecided", [[2]]),
        (["function", "function"], [2], [], "green", []),
        (["function"], [], [1], "green", [[1]]),  # only a compiler reads it
        (["function", "kernel"], [1], [], "undecided", [[2]]),
        (["function", "kernel"], [2], [], "green", []),  # in Triton's interpreter
        (["kernel", "kernel"], [], [1, 2], "green", [[1, 2], [2]]),
        (["kernel", "kernel"], [], [1], "undecided", [[1, 2], [2]]),
    ],
)
def test_what_must_run(reach, depths, traced, met, colour, spoilt):
    judgement, found = searched(traced_job(code=code_of(*depths), reach=reach), traced, met)
    assert (judgement.colour, found) == (colour, spoilt)


def test_a_kernel_is_missed_only_once_it_was_spoilt():
    code = code_of("kernel", "kernel")
    assert searched(traced_job(code=code), met=[1])[0].reach[0].files == [("lib.py", [1], [2], [])]
    fixed, spoilt = searched(traced_job("item", code=code), draw=fixes)
    assert (fixed.reach[0].files, spoilt) == ([("lib.py", [], [], [1, 2])], [])


@pytest.mark.parametrize(
    ("depth", "other", "modules", "colour"),
    [
        ("function", "passed", ["lib.py"], "green"),
        ("function", "passed", [], "undecided"),
        ("function", "skipped", ["lib.py"], "undecided"),
        ("function", "failed", ["lib.py"], "undecided"),
        ("kernel", "passed", ["lib.py"], "undecided"),
    ],
)
def test_a_recipe_is_traced_where_there_is_cause(depth, other, modules, colour):
    job = traced_job(code=code_of(depth), reach=None)
    judgement, _ = searched(
        job, draw=lambda run: "passed" if run.test == TEST else other, modules=modules
    )
    assert judgement.colour == colour


def test_a_fixed_item_in_a_recipe_is_not_traced():
    judgement, evidence = simulate(traced_job("item", reach=None), fixes)
    assert (judgement.colour, judgement.reach, evidence.results_seen) == ("green", [], 6)


def test_a_function_that_only_an_excused_failure_runs_is_not_covered_by_another():
    job = traced_job(code=code_of("function", "function"), reach=None)
    judgement, _ = searched(
        job, [1], draw=lambda run: "passed" if run.test == TEST else "failed", in_failures=[2]
    )
    assert (judgement.colour, [need.name for need in judgement.unmet_needs("fix")]) == (
        "undecided",
        ["f2"],
    )


def test_a_host_whose_tests_all_pass_makes_up_for_one_that_skips():
    def on(name, other):
        job = traced_job(code=code_of("function"), reach=None, name=name)
        return searched(
            job, draw=lambda run: "passed" if run.test == TEST else other, modules=["lib.py"]
        )[0]

    assert (
        judge_run([on("gpu", "passed"), on("cpu", "skipped")], ["sweep:bug"], set()).colour
        == "green"
    )


@pytest.mark.parametrize(("failures", "colour"), [(1, "undecided"), (2, "green")])
def test_a_spoilt_template_must_fail_a_test_twice(failures, colour):
    def draw(run):
        return "failed" if run.tree.startswith("[") and run.number < failures else "passed"

    judgement, _ = simulate(traced_job(code=ChangedCode("page.j2", input_lines=[1])), draw)
    assert judgement.colour == colour


@pytest.mark.parametrize(
    ("status", "message", "colour"),
    [
        ("skipped", "needs CUDA", "undecided"),
        ("failed", "RuntimeError: 0 active drivers", "undecided"),
        ("skipped", "too slow", "green"),
    ],
)
def test_each_function_must_run_where_tests_lack_a_gpu(status, message, colour):
    def draw(run):
        return "passed" if run.test == TEST else {"status": status, "message": message}

    job = traced_job(code=code_of("function", "function"), reach=None)
    assert searched(job, [1], draw=draw)[0].colour == colour


def test_a_script_beside_the_product_need_not_run():
    script = code_of("function")._replace(path="scripts/generate.py")
    assert unmet_needs([code_of("import"), script], {("lib.py", 1)}) == []
    assert len(unmet_needs([script], set())) == 1
