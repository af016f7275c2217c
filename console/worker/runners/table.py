"""Every runner. A question goes to the first that accepts it."""

from __future__ import annotations

from ...model.job import Job, Question
from . import command
from .measure import runner as measure
from .pytest import runner as pytest
from .task import Runner

RUNNERS: list[type[Runner]] = [
    measure.MeasureRunner,
    command.CommandRunner,
    pytest.PytestRunner,
]


def runner_type_for(question: Question) -> type[Runner]:
    return next(runner for runner in RUNNERS if runner.accepts(question))


def check_host(job: Job) -> None:
    if job.has_packages:  # they bring pytest along
        return
    for runner in dict.fromkeys(map(runner_type_for, job.questions)):
        runner.check_host(job.host)
