"""How gcov's counters decide reach, on the pure judge."""

import pytest

from console.judge.job_evidence import JobEvidence
from console.model import events as ev
from console.model.job import ChangedCode, ChangedFunction
from console.model.vocabulary import TRACED, Bucket, Depth
from tests.questions.test_reach import passes, traced_job
from tests.support.simulation import TEST, simulate

F = ChangedFunction("f", [2, 3], first=1, last=9, starts=[2, 3])
G = ChangedFunction("g", [12], first=11, last=19, starts=[12])
MACRO = ChangedFunction("", [20], Depth.IMPORT)


def judged(functions, with_code, ran, draw=passes, loaded=True, in_failures=(), **keys):
    """Gives the colour, and the lines that ran, were missed and were not measured."""
    lines = [line for function in functions for line in function.lines] or [1]
    is_partial, more_code = keys.pop("is_partial", False), keys.pop("more_code", [])

    class Evidence(JobEvidence):
        def apply(self, event):
            super().apply(event)
            if isinstance(event, ev.ProcessLaunched):
                return
            if (bucket := self.launches[event.process].bucket) in TRACED:
                own = ran if bucket is Bucket.TRACED else list(in_failures)
                known = {} if with_code is None else {"a.c": with_code}
                counts = ev.LineCounts(known, {"a.c": own}, is_partial)
                whole = {code.path: code.input_lines for code in changed if loaded}
                super().apply(ev.LinesRan(event.process, whole, counts=counts))

    changed = [ChangedCode("a.c", input_lines=lines, functions=functions), *more_code]
    job = traced_job(build="make", **keys)
    job = job._replace(patches=[job.patches[0]._replace(changed_code=changed)])
    tests = [TEST, "t.py::other"]
    judgement, _ = simulate(job, draw, collect=lambda tree: tests, evidence=Evidence())
    return (judgement.colour, *judgement.reach[0].files[0][1:])


@pytest.mark.parametrize(
    ("functions", "with_code", "ran", "expected"),
    [
        ([F, G], [1, 3, 12], [1, 3], ("green", [3], [12], [2])),
        ([F, G], [1, 3, 12], [1], ("undecided", [], [3, 12], [2])),
        ([F], None, [], ("green", [2, 3], [], [])),  # gcov cannot follow it
        ([MACRO], [], [], ("green", [], [], [20])),
        ([MACRO, G], [12, 20], [20], ("undecided", [20], [12], [])),  # it runs on loading
        ([F], [1, 5, 7], [1, 5], ("green", [], [], [2, 3])),  # by the next line with code
        ([F], [1, 5, 7], [1, 7], ("undecided", [], [], [2, 3])),
        ([F._replace(lines=[])], [1, 2], [1], ("undecided", [], [], [])),  # a deletion
        ([F], [], [], ("undecided", [], [], [2, 3])),  # a template that nobody uses
        ([F._replace(depth=Depth.KERNEL)], [2, 3], [2], ("green", [], [], [2, 3])),  # its stub
        ([F._replace(may_run_unseen=True)], [2, 3], [2], ("green", [2], [], [3])),
    ],
)
def test_lines(functions, with_code, ran, expected):
    assert judged(functions, with_code, ran) == expected


def test_a_change_with_no_code_must_still_be_loaded():
    assert judged([MACRO], [], [], loaded=False)[0] == "undecided"


@pytest.mark.parametrize("reach", [True, None])
def test_a_build_script_does_not_stand_in_for_a_line(reach):
    script = ChangedCode("CMakeLists.txt", input_lines=[1])
    assert judged([G], [12], [], more_code=[script], reach=reach)[0] == "undecided"


def test_lost_counters_miss_no_line():
    assert judged([G], [12], [], is_partial=True) == ("undecided", [], [], [12])


def test_the_counters_of_a_test_that_fails_when_traced_are_void():
    def draw(run):
        return "failed" if run.bucket is Bucket.TRACED else "passed"

    assert judged([G], [12], [12], draw) == ("undecided", [], [], [12])


def test_a_function_that_only_an_excused_failure_runs_is_not_covered_by_another():
    def draw(run):
        return "passed" if run.test == TEST else "failed"

    assert judged([F, G], [3, 12], [3], draw)[0] == "green"
    assert judged([F, G], [3, 12], [3], draw, in_failures=[12])[0] == "undecided"
