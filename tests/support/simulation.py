"""Runs the real judges against outcomes drawn from a function, with no processes."""

from typing import NamedTuple

from console.base.codec import from_data
from console.judge.job_evidence import JobEvidence
from console.judge.run_request import Method
from console.judge.tally import needs_run
from console.model import events as ev
from console.model.job import FileChange, Host, Job, Patch, Question, Trial
from console.model.vocabulary import Bucket, Experiment, Side, Status
from console.questions.judgement import judge_job

TEST = "t.py::test"


class Run(NamedTuple):
    """One run of one test, about to be given its result. A side's tree is named as the side is."""

    tree: str
    test: str
    bucket: Bucket
    number: int  # from 0, on that tree and in that bucket
    method: Method


def job_for(code=True, tests=False, kind="item", patched=True, **keys):
    """A job with one question, `bug`, and a patch, `fix`, that changes code, tests or both."""
    runs = {"runs": 3, "max_runs": 30} if kind == "item" else {}
    question = from_data(Question, {"kind": kind, "name": "bug", "tests": [TEST], **runs, **keys})
    files = [FileChange("lib.txt")] * code + [FileChange("t.py", is_test=True)] * tests
    sides = [Side.BASE, Side.PATCHED] if patched else [Side.BASE]
    if code and tests:
        sides += [Side.ORIGINAL] if kind == "check" else [Side.CONTROL, Side.ORIGINAL]
    trial = Trial(question.key, "fix" if patched else None, {side: side.value for side in sides})
    return Job(
        run="run",
        project="project",
        host=Host("box"),
        origin="base",
        questions=[question],
        patches=[Patch("fix", "", files=files)] if patched else [],
        trials=[trial],
        experiments=list(Experiment),
    )


def launch(evidence, question, tree, bucket=Bucket.MAIN):
    process = len(evidence.launches) + 1
    evidence.apply(ev.ProcessLaunched(process, question, tree, tree, tree, slot=0, bucket=bucket))
    return process


def simulate(job, draw, collect=lambda tree: [TEST], events=(), evidence=None):
    """Plays the worker's part. Returns the last judgement, and the evidence.

    `draw(run)` gives a status, or the fields of a Result, and `dies` for a death at exit.
    `collect(tree)` gives the tests, the fields of a Collected, or a TreeFailed.
    """
    evidence = evidence or JobEvidence()
    for event in events:
        evidence.apply(event)
    tree = "base"
    while (judgement := judge_job(job, evidence)).requests and not evidence.halt:
        request = min(judgement.requests, key=lambda r: (r.method.comes_last, r.tree != tree))
        tree = request.tree
        found = collect(request.tree)
        if isinstance(found, ev.TreeFailed):
            evidence.apply(found)
            continue
        fields = found if isinstance(found, dict) else {"tests": found}
        bucket = request.method.bucket
        process = launch(evidence, request.question, request.tree, bucket)
        side = evidence.side(request.question, request.tree, bucket)
        if request.tests is None and not side.is_collected:
            evidence.apply(ev.Collected(process, **fields))
        for test in request.tests or fields["tests"]:
            while needs_run(side.results_of(test), request.runs):
                number = len(side.results_of(test))
                drawn = draw(Run(request.tree, test, bucket, number, request.method))
                result = {"status": drawn} if isinstance(drawn, str) else drawn
                result = result | {"status": Status(result["status"])}
                process = launch(evidence, request.question, request.tree, bucket)
                if how := result.pop("dies", ""):
                    evidence.apply(ev.DiedAtExit(process, how, message=how))
                evidence.apply(ev.Result(process, test, **result))
                if result["status"] is Status.TIMEOUT and test not in dict(request.method.limits):
                    break  # the judge may now give it a shorter limit
    return judgement, evidence


def answer_of(job, draw, **options):
    return simulate(job, draw, **options)[0].answers[0]
