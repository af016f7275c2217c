"""Which of a patch's changed lines the tests execute. They run once more for it, traced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..judge.answer import Answer
from ..judge.job_evidence import JobEvidence
from ..judge.run_request import Method, RunRequest
from ..judge.trial_evidence import TrialEvidence
from ..model.job import ChangedCode, Job, Patch
from ..model.test_ids import file_of
from ..model.vocabulary import PROCESS_DEATHS, Bucket, Reason, Side
from .table import kind_of

_TRACED = Method(bucket=Bucket.TRACED, remark="traced")


class FileReach(NamedTuple):
    """Line numbers in the patched file."""

    path: str
    ran: list[int]
    missed: list[int]
    unmeasured: list[int]


class Reach(NamedTuple):
    """Of one patch on one host."""

    patch: str
    host: str
    code: list[ChangedCode]
    ran: set[tuple[str, int]]  # each a path and a line
    requests: list[RunRequest] = []
    is_finished: bool = True
    reason: Reason | None = None  # why it will not be
    is_disturbed: bool = False  # a test that passes did not when it was traced

    @property
    def is_pending(self) -> bool:
        return not (self.is_finished or self.reason)

    @property
    def is_complete(self) -> bool:
        """Whether every test has had its chance. Only then is a line missed."""
        return self.is_finished and not self.is_disturbed

    @property
    def has_lines(self) -> bool:
        return any(code.statements for code in self.code)

    @property
    def files(self) -> list[FileReach]:
        files = []
        for code in self.code:
            ran = [line for line in code.lines if (code.path, line) in self.ran]
            rest = [line for line in code.lines if (code.path, line) not in self.ran]
            if self.is_complete:
                files.append(FileReach(code.path, ran, rest, code.unmeasured))
            else:
                files.append(FileReach(code.path, ran, [], sorted(rest + code.unmeasured)))
        return files


def judge_reach(job: Job, job_evidence: JobEvidence, answers: Sequence[Answer]) -> list[Reach]:
    """Traced runs come after all others, on which they then have no effect.

    With a build they come while the patched side is in place, which spares building it again.
    """
    if not job.host.reach:
        return []
    must_wait = not job.host.environment.build and any(answer.requests for answer in answers)
    judged = {(answer.question.key, answer.patch) for answer in answers}
    found = []
    for patch in job.patches:
        trials = [
            TrialEvidence(job, trial, job_evidence)
            for trial in job.trials
            if trial.patch == patch.name and (trial.question, trial.patch) in judged
        ]
        trials = [trial for trial in trials if kind_of(trial.question).runs_tests]
        if patch.changed_code and (trials := [trial for trial in trials if not trial.obstacle]):
            found.append(_reach_of(patch, trials, must_wait))
    return found


def _reach_of(patch: Patch, trials: list[TrialEvidence], must_wait: bool) -> Reach:
    """Items come first, and may spare a sweep its run."""
    job_evidence = trials[0].job_evidence
    ran = job_evidence.lines_that_ran.get(patch.commit, set())
    reach = Reach(patch.name, trials[0].job.host.name, patch.changed_code, ran)
    if all((code.path, line) in ran for code in patch.changed_code for line in code.lines):
        return reach
    halt = job_evidence.halt
    unfinished = reach._replace(is_finished=False, reason=halt.reason if halt else None)
    if must_wait:
        return unfinished
    traced: dict[str, set[str]] = {}  # by the settings that they ran with
    for evidence in trials:
        if not evidence.has_all_runs(Side.PATCHED, runs=1):
            return unfinished
        question = evidence.question
        done = traced.setdefault(repr([question.args, question.env, question.unskip]), set())
        tests = [test for test in _traceable(evidence) if test not in done]
        done.update(tests)
        side = Side.UNTRIGGERED if question.trigger else Side.PATCHED  # a trigger moves lines
        # The first file's tests often reach every line, and spare the others their import.
        for part in ([test for test in tests if file_of(test) == file_of(tests[0])], tests):
            for test in part:
                evidence.require(side, test, 1, _TRACED)
            if evidence.is_waiting:
                return unfinished._replace(requests=evidence.requests)
        failed = [test for test in tests if evidence.tally(side, test, Bucket.TRACED).failed]
        if any(evidence.tally(Side.PATCHED, test).passed for test in failed):
            reach = reach._replace(is_disturbed=True)
    return reach


def _traceable(evidence: TrialEvidence) -> list[str]:
    """No test hangs or takes the device down once more only for this."""
    side = evidence.results(Side.PATCHED)
    return [
        test
        for test in side.tests
        if (side.tally(test).ran or test in side.broken) and test not in side.wedges
        if all(result.status not in PROCESS_DEATHS for result in side.results_of(test))
    ]


def join_shards(shards: list[Reach]) -> list[Reach]:
    joined: dict[tuple[str, str], Reach] = {}
    for shard in shards:
        known = joined.setdefault((shard.patch, shard.host), shard)
        joined[shard.patch, shard.host] = known._replace(
            ran=known.ran | shard.ran,
            is_finished=known.is_finished and shard.is_finished,
            reason=known.reason or shard.reason,
            is_disturbed=known.is_disturbed or shard.is_disturbed,
        )
    return list(joined.values())
