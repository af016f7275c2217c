"""How long a run still needs, from the durations of earlier runs and from its own so far."""

import contextlib
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from console.errors import ConsoleError
from console.judge.job_evidence import JobEvidence
from console.model.job import Job, Lane, Question
from console.model.test_ids import file_of, selected_by
from console.model.ties import Ties
from console.model.vocabulary import Find, Side
from console.questions.table import kind_of
from console.run.store.index.listing import list_runs
from console.run.store.runs import Manifest, StoredRun
from console.run.store.state import RunState
from console.schedulers.table import queue_of

MAX_EARLIER_RUNS = 3
REFRESH_SECONDS = 2
FURTHER_PROCESSES = 2  # of a trial: to confirm, to try old forms, to trace


def clock(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours}:{minutes:02}:{seconds:02}"
    return f"{minutes}:{seconds:02}"


class Durations(NamedTuple):
    """What things have taken on one host, in seconds."""

    tests: Mapping[str, float] = {}
    start: float = 0  # of one process, with its imports
    build: float = 0
    has_a_whole_run: bool = False

    def with_those_of(self, evidence: JobEvidence) -> "Durations":
        tests = {result.test: result.ms / 1000 for result in evidence.results}
        builds = [build.seconds for build in evidence.builds if not build.cached]
        own = {number for number, launch in evidence.launches.items() if not launch.is_reused}
        in_tests = sum(result.ms for result in evidence.results if result.process in own) / 1000
        rest = evidence.seconds_at_work - in_tests - sum(builds)
        return Durations(
            tests={**self.tests, **tests},
            start=rest / len(own) if evidence.is_finished and own and rest > 0 else self.start,
            build=builds[-1] if builds else self.build,
            has_a_whole_run=self.has_a_whole_run or evidence.is_finished,
        )


def seconds_left(job: Job, evidence: JobEvidence, known: Durations) -> float | None:
    """None while there is too little to go by. Rechecks cannot be foreseen."""
    if not known.tests:
        return None
    usual = sum(known.tests.values()) / len(known.tests)
    built = {build.tree for build in evidence.builds}
    total, seen = 0.0, set()
    for trial in job.trials:
        question = job.question(trial.question)
        if evidence.has_decided(question.key) or question.find is Find.NEWLY_PASSING:
            continue
        is_split = kind_of(question).is_split
        sides = [Side.BASE, Side.PATCHED] + ([] if is_split else [Side.CONTROL])
        trees = [trial.sides[side] for side in sides if side in trial.sides]
        collected = [evidence.side(question.key, tree).tests for tree in trees]
        if is_split and not (any(collected) or known.has_a_whole_run):
            return None
        tests = list(
            min(filter(None, collected), key=len, default=None) or _foreseen(question, known)
        )
        total += known.start * FURTHER_PROCESSES
        for tree in (tree for tree in trees if (question.key, tree) not in seen):
            seen.add((question.key, tree))
            results = evidence.side(question.key, tree).results
            lacking = {
                test: known.tests.get(test, usual) * runs
                for test in tests
                if (runs := question.runs - len(results.get(test, ()))) > 0
            }
            spent = sum(result.ms for runs in results.values() for result in runs) / 1000
            slots = max(len(evidence.side(question.key, tree).collections), 1)
            total += _within_budget(question, lacking, spent, slots)
            total += known.start * question.runs if lacking else 0
            if lacking and job.host.environment.build and tree not in built:
                built.add(tree)
                total += 0 if tree == trial.sides.get(Side.CONTROL) else known.build
    return total


def _foreseen(question: Question, known: Durations) -> list[str]:
    """The tests of earlier runs that it is likely to select."""
    if question.command:
        return [question.name]
    tests, entries = list(known.tests), question.tests or question.edited_functions
    if entries or question.find:
        by_file = [test for test in tests if any(file_of(test) in entry for entry in entries)]
        found = [selected_by(entry, by_file or tests) or [entry] for entry in entries]
        return [test for selected in found for test in selected]
    return Ties(question.ties).nearest_first(tests) if question.ties else tests


def _within_budget(
    question: Question, lacking: dict[str, float], spent: float, slots: int
) -> float:
    seconds = sum(lacking.values()) / slots
    if not question.budget:
        return seconds
    ties = Ties(question.ties)
    direct = sum(lacking[test] for test in filter(ties.is_direct, lacking)) / slots
    return max(direct, min(seconds, question.budget - spent / slots))


def stored_durations(manifest: Manifest, lanes: Iterable[Lane]) -> dict[Lane, Durations]:
    """From the repository's last runs in each."""
    known = {lane: Durations() for lane in lanes}
    runs = [
        run
        for run in list_runs(seconds=0.2).runs
        if run.root == manifest.source.root and run.id != manifest.id
        if run.has_verdict and not known.keys().isdisjoint(run.lanes)
    ]
    for run in reversed(runs[:MAX_EARLIER_RUNS]):
        with contextlib.suppress(ConsoleError):  # it is damaged, or has just been removed
            for job in RunState(StoredRun(run.path)).main_jobs:
                if (lane := job.job.host.lane) in known:
                    known[lane] = known[lane].with_those_of(job.evidence)
    return known


def _until_all_end(each: list[tuple[Job, float | None]]) -> float:
    """A host's variants take turns, unless a queue runs them. Its shards never do."""
    lines: dict[object, float] = {}
    for job, seconds in each:
        line = (job.host.lane if queue_of(job.host) else job.host.name, job.shard)
        lines[line] = lines.get(line, 0) + (seconds or 0)
    return max(lines.values(), default=0)


def first_estimate(jobs: list[Job], stored: dict[Lane, Durations]) -> str:
    """A sentence for before the start. Empty if nothing can be said."""
    each = [(job, seconds_left(job, JobEvidence(), stored[job.host.lane])) for job in jobs]
    if seconds := _until_all_end(each):
        return f"Estimate: about {clock(max(seconds, 1))}, based on earlier runs."
    if budgets := _until_all_end([(job, sum(q.budget for q in job.questions)) for job in jobs]):
        return (
            f"Estimate: up to {clock(2 * budgets)} for the regression tests, unless the "
            "directly related ones take longer. There is no earlier run to go by."
        )
    return ""


class Pace:
    """For one run. It works the estimate out anew every few seconds."""

    def __init__(self) -> None:
        self._stored: dict[Lane, Durations] | None = None
        self._left: float | None = None
        self._as_of = float("-inf")

    def stored(self, state: RunState) -> dict[Lane, Durations]:
        if self._stored is None:
            self._stored = stored_durations(state.manifest, state.lanes)
        return self._stored

    def seconds_left(self, state: RunState) -> float | None:
        if state.is_over:
            return None
        if time.monotonic() > self._as_of + REFRESH_SECONDS:
            each = []
            for job in state.main_jobs:
                known = self.stored(state)[job.job.host.lane].with_those_of(job.evidence)
                if not job.contact.is_over:
                    each.append((job.job, seconds_left(job.job, job.evidence, known)))
            self._left = _until_all_end(each) or None
            self._as_of = time.monotonic()
        return self._left

    def time_left(self, state: RunState) -> str:
        seconds = self.seconds_left(state)
        return f"about {clock(seconds)} left" if seconds and seconds >= 1 else ""
