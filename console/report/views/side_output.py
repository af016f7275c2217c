"""What one test printed on each side, for the app."""

import itertools
from typing import NamedTuple

from console.judge.answer import Answer
from console.judge.tally import is_failure
from console.model.vocabulary import Side
from console.report.views.log import Excerpt, excerpts
from console.run.store.state import RunState

MAX_BYTES = 1 << 15
MAX_LINES = 25


class SideOutput(NamedTuple):
    label: str
    lines: list[str]
    is_cut: bool


def output_of(state: RunState, answer: Answer, test: str) -> list[SideOutput]:
    """The end of one run on each side: its last failure, or else its last run."""
    trees = [
        trial.sides[side]
        for job in state.jobs_on(answer.lane)
        for trial in job.job.trials
        if (trial.question, trial.patch) == (answer.question.key, answer.patch)
        for side in Side
        if side in trial.sides
    ]
    chosen: dict[str, Excerpt] = {}  # by side
    for excerpt in excerpts(state, [test]):
        launch = excerpt.job.evidence.launches[excerpt.result.process]
        is_own = (launch.question, excerpt.job.job.host.lane) == (answer.question.key, answer.lane)
        if is_own and launch.tree in trees:
            known = chosen.get(launch.tree)
            if not known or is_failure(excerpt.result) or not is_failure(known.result):
                chosen[launch.tree] = excerpt
    return [_end_of(chosen[tree]) for tree in dict.fromkeys(trees) if tree in chosen]


def _end_of(excerpt: Excerpt) -> SideOutput:
    result = excerpt.result
    start = max(result.log_from, result.log_to - MAX_BYTES)
    lines = list(excerpt._replace(result=result._replace(log_from=start)).lines())
    lines = list(itertools.dropwhile(lambda line: not line.strip(), lines))
    is_cut = start > result.log_from or len(lines) > MAX_LINES
    return SideOutput(excerpt.label, lines[-MAX_LINES:], is_cut)
