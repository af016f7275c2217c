"""Puts a finished run's verdicts, and its tests' results, into the index."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from console.base.files import digest
from console.errors import ConsoleError
from console.judge.answer import Answer
from console.judge.earlier_runs import earlier_runs
from console.judge.job_evidence import tests_of
from console.judge.tally import Tally
from console.judge.trial_evidence import TrialEvidence
from console.model.vocabulary import Bucket, Colour, Reason, Side, Status
from console.questions.item.answer import ItemAnswer
from console.run.store.index.database import storable, with_index
from console.run.store.index.listing import Listed, stamped, write_listings
from console.run.store.runs import StoredRun, Unfinished
from console.run.store.state import JobState, RunState

RUNS_AT_ONCE = 50
# These say nothing about a patch.
_NO_VERDICT = (Reason.CANCELLED, Reason.HOST_UNREACHABLE)
_Result = tuple[str | None, str, int, int, str | None]  # test, status, runs, failures, error


class _Side(NamedTuple):
    host: str
    variant: str
    question: str
    patch: str | None
    side: str
    tree: str
    outcome: str | None


class _Judged(NamedTuple):
    run: str
    verdicts: list[tuple[object, ...]]
    sides: list[tuple[_Side, list[_Result]]]


def remember(state: RunState) -> None:
    """For a run that has just ended, so that no later question has to wait for it."""

    def add(db: sqlite3.Connection) -> None:
        write_listings(db, [stamped(state.run)])
        _write(db, [_judged(state)])

    if state.is_over and not state.run.is_bundle:
        with contextlib.suppress(OSError, ConsoleError):  # the next question reads it then
            with_index(add, or_in_memory=False)


def judge_lacking(
    db: sqlite3.Connection, runs: Iterable[Listed], tell: Callable[[int], object] = lambda _: None
) -> list[Listed]:
    """Returns those that have not ended, or are damaged. `tell` hears how many are to be read."""
    unjudged = {run_id for (run_id,) in db.execute("SELECT id FROM runs WHERE NOT is_judged")}
    lacking = [run for run in runs if run.id in unjudged]
    tell(len(lacking))
    left_out, ready = [], []
    for run in lacking:
        judged = None
        with contextlib.suppress(ConsoleError):
            if run.status != Unfinished.DAMAGED and (stored := StoredRun(run.path)).is_over:
                judged = _judged(RunState(stored))
        if judged is None:
            left_out.append(run)
            continue
        ready.append(judged)
        if len(ready) == RUNS_AT_ONCE or sum(len(rows) for _, rows in judged.sides) > 1000:
            _write(db, ready)
            ready = []
    _write(db, ready)
    return left_out


def _judged(state: RunState) -> _Judged:
    verdicts: list[tuple[object, ...]] = []
    stacked = {
        name for patch in state.manifest.patches if patch.on for name in (patch.name, patch.on)
    }
    unreached = state.judgement.unreached
    for answer in state.judgement.answers:
        # Of the excused answers, only a rival's failure tells something about its patch.
        is_telling = answer.counts or (answer.colour is Colour.RED and answer.patch not in stacked)
        if answer.patch and is_telling:
            colour: Colour | None = answer.colour
            if answer.reason in _NO_VERDICT and colour is not Colour.RED:
                colour = None
            elif colour is Colour.GREEN and answer.patch in unreached:
                colour = Colour.UNDECIDED
            names = map(storable, (answer.patch, *answer.lane, answer.question.key))
            facts = answer.proves_a_claim, answer.counts, *_history_of(state, answer)
            verdicts.append((*names, colour, *facts, answer.reason))
    sides = []
    for job in state.main_jobs:
        for side, tallies in _sides_of(job):
            results = [_result(test, tally) for test, tally in sorted(tallies.items())]
            # Errors differ from night to night, and must not make the passes a new set.
            passes = [result for result in results if result[4] is None]
            others = [result for result in results if result[4] is not None]
            sides += [(side, part) for part in (passes, others) if part]
    return _Judged(state.run.path.name, verdicts, sides)


def _history_of(state: RunState, answer: Answer) -> tuple[str, str, bool, str]:
    """What `proofs.py` needs in order to weigh it against the same question's other runs."""
    asked = answer.question.key, answer.patch
    job, trial = next(
        (job, trial)
        for job in state.jobs_on(answer.lane)
        for trial in job.job.trials
        if (trial.question, trial.patch) == asked
    )
    software = job.evidence.described.software if job.evidence.described else ""
    question = answer.question.what_runs(), job.job.host.timeout
    conditions = digest(software, question, trial.sides.get(Side.PATCHED), answer.errors_before)
    earlier = " ".join(run.run for run in earlier_runs(job.job, job.evidence))
    return software, conditions, bool(software) and answer.has_lasting_failure, earlier


def _result(test: str, tally: Tally) -> _Result:
    return storable(test), tally.status.value, tally.runs, tally.failures, storable(tally.message)


def _sides_of(job: JobState) -> Iterator[tuple[_Side, dict[str, Tally]]]:
    """Trials may share a tree. In a stack, it is named for the patch that it is the result of."""
    answers = {(answer.question.key, answer.patch): answer for answer in job.judgement.answers}
    trials = [trial for trial in job.job.trials if (trial.question, trial.patch) in answers]
    seen = set()
    for side in sorted(Side, key=lambda side: side is not Side.PATCHED):
        for trial in trials:
            if side not in trial.sides or (trial.question, trial.sides[side]) in seen:
                continue
            seen.add((trial.question, trial.sides[side]))
            answer = answers[trial.question, trial.patch]
            evidence = TrialEvidence(job.job, trial, job.evidence)
            tallies = _tallies(evidence, side)
            for test in answer.tests if isinstance(answer, ItemAnswer) else ():
                # The judge may have charged it with a death at exit, or with wedging the device.
                tallies[test.id] = getattr(test.sides, side.value) or tallies.get(test.id)
            patch = trial.patch
            outcome: str | None = answer.headline
            if side is Side.BASE and evidence.patch:
                patch, outcome = evidence.patch.on, None
            host, variant, question = (storable(n) or "" for n in (*answer.lane, trial.question))
            yield (
                _Side(
                    host, variant, question, storable(patch), side.value, trial.sides[side], outcome
                ),
                {
                    t: tally
                    for t, tally in tallies.items()
                    if tally and tally.status is not Status.NOT_RUN
                },
            )


def _tallies(evidence: TrialEvidence, side: Side) -> dict[str, Tally | None]:
    bucket = Bucket.MAIN
    if side is Side.BASE and evidence.results(side, Bucket.AS_BASE).results:
        bucket = Bucket.AS_BASE
    tests = tests_of([evidence.results(side, bucket)])
    if side is Side.PATCHED:  # a test that the patch removes has a history too
        tests = tests_of([evidence.results(Side.BASE), evidence.results(side)])
    return {test: evidence.tally(side, test, bucket) for test in tests}


def _write(db: sqlite3.Connection, runs: list[_Judged]) -> None:
    with db:
        for run in runs:
            claim = "UPDATE runs SET is_judged = 1, row_count = ? WHERE id = ? AND NOT is_judged"
            if not db.execute(claim, (len(run.verdicts) + len(run.sides), run.run)).rowcount:
                continue  # another console was quicker
            verdicts = [(run.run, *verdict) for verdict in run.verdicts]
            db.executemany(
                "INSERT INTO verdicts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", verdicts
            )
            sides = [(run.run, _set_of(db, results), *side) for side, results in run.sides]
            db.executemany("INSERT INTO sides VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", sides)


def _set_of(db: sqlite3.Connection, results: list[_Result]) -> int | None:
    key = digest(results)
    if found := db.execute("SELECT id FROM result_sets WHERE digest = ?", (key,)).fetchone():
        return int(found[0])
    size = len({test for test, *_ in results})
    new_set = "INSERT INTO result_sets (digest, size) VALUES (?, ?)"
    number = db.execute(new_set, (key, size)).lastrowid
    db.executemany("INSERT OR IGNORE INTO tests (name) VALUES (?)", [row[:1] for row in results])
    db.executemany(
        "INSERT OR IGNORE INTO results SELECT id, ?, ?, ?, ?, ? FROM tests WHERE name = ?",
        [(number, *rest, test) for test, *rest in results],
    )
    return number
