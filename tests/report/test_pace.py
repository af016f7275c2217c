"""The estimate of the time that a run still needs."""

import pytest

from console.judge.job_evidence import JobEvidence
from console.model import events as ev
from console.model.ties import Tie
from console.model.vocabulary import Status
from console.report.views.pace import Durations, seconds_left
from tests.support.simulation import TEST, job_for, launch

KNOWN = Durations({TEST: 10, "far.py::test": 500}, has_a_whole_run=True)


def test_an_item_takes_its_runs_on_each_side_and_its_starts():
    assert seconds_left(job_for(), JobEvidence(), KNOWN._replace(start=1)) == 2 * 3 * 10 + 8


@pytest.mark.parametrize(("budget", "each_side"), [(0, 510), (60, 60), (1, 10)])
def test_a_sweep_takes_its_budget_or_its_direct_ties(budget, each_side):
    job = job_for(kind="sweep", budget=budget)
    sweep = job.questions[0]._replace(tests=[], ties=[Tie("t.py", is_direct=True), Tie(".")])
    assert seconds_left(job._replace(questions=[sweep]), JobEvidence(), KNOWN) == 2 * each_side


def test_a_first_run_goes_by_its_own_tests_so_far():
    job, evidence = job_for(kind="sweep"), JobEvidence()
    assert seconds_left(job, evidence, Durations()) is None
    process = launch(evidence, "sweep:bug", "base")
    evidence.apply(ev.Collected(process, [TEST, "t.py::next"]))
    evidence.apply(ev.Result(process, TEST, Status.PASSED, ms=4000))
    assert seconds_left(job, evidence, Durations().with_those_of(evidence)) == 3 * 4


def test_a_start_costs_what_neither_tests_nor_waiting_took():
    evidence = JobEvidence()
    evidence.apply(ev.Phase("waiting", at=1, is_waiting=True))
    evidence.apply(ev.Phase("base", at=100))
    evidence.apply(ev.Result(launch(evidence, "item:bug", "base"), TEST, Status.PASSED, ms=2000))
    evidence.apply(ev.JobFinished(at=107))
    assert Durations().with_those_of(evidence).start == 5
