"""What is traced, and when reach leaves a run undecided, on the pure judge."""

import pytest

from console.judge.job_evidence import JobEvidence
from console.model import events as ev
from console.model.job import ChangedCode, Statement
from console.model.vocabulary import Bucket, Reason
from console.questions.judgement import judge_job, judge_run
from tests.support.simulation import TEST, job_for, launch, simulate

CODE = ChangedCode("lib.py", [Statement([line], line, line, "f") for line in (4, 7)])


def traced_job(kind="sweep", code=CODE, name="box", build=""):
    job = job_for(kind=kind)
    patch = job.patches[0]._replace(commit="patched", changed_code=[code])
    return job._replace(
        host=job.host._replace(reach=True, name=name).with_environment(build=build), patches=[patch]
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


@pytest.mark.parametrize("status", ["timeout", "crashed", "skipped"])
def test_tests_that_died_or_did_not_run_are_not_traced(status):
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
    assert [(one.host, one.files[0].ran) for one in run.reach] == [("box", [4, 7]), ("cpu", [])]
    assert run.colour == "green"


def test_a_patch_that_does_not_apply_has_no_reach():
    job = traced_job()
    job.trials[0] = job.trials[0]._replace(problem=Reason.PATCH_CONFLICT, sides={})
    assert judge_job(job, JobEvidence()).reach == []
