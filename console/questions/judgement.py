"""Judges a whole job, and then a whole run."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from ..judge.answer import Answer
from ..judge.job_evidence import JobEvidence
from ..judge.run_request import RunRequest
from ..judge.trial_evidence import TrialEvidence
from ..model.job import Job, Question, Trial
from ..model.vocabulary import Colour, Reason
from .item.answer import ItemAnswer
from .item.finding import with_found_tests
from .item.hunks import HunkAnswer, join_hosts, judge_hunk
from .reach.findings import Reach, join_shards
from .reach.judge import judge_reach
from .reach.needs import Need, unmet_needs
from .table import KINDS, kind_of
from .uninstalled import why_not_tried


class Judgement(NamedTuple):
    """The answers of a job or of a run."""

    answers: list[Answer]
    hunks: list[HunkAnswer] = []  # from `explain`; they have no say in the colour
    reach: list[Reach] = []
    has_standing: bool = False  # a rerun has left out answers that still hold

    def of_kind(self, name: str) -> list[Answer]:
        return [answer for answer in self.answers if answer.question.kind == name]

    @property
    def items(self) -> list[ItemAnswer]:
        return [answer for answer in self.answers if isinstance(answer, ItemAnswer)]

    @property
    def requests(self) -> list[RunRequest]:
        found: list[RunRequest] = []
        for answer in self.answers:
            found += answer.requests
        for hunk in self.hunks:
            found += hunk.requests
        for reach in self.reach:
            found += reach.requests
        return list(dict.fromkeys(found))

    @property
    def unfinished_questions(self) -> list[str]:
        requests = self._replace(reach=[]).requests
        return list(dict.fromkeys(request.question for request in requests))

    @property
    def unreached(self) -> list[str]:
        """The patches whose change is not known to have run in a test that passed, on any host.

        That does not matter of a patch that is proven, red, or a beaten rival.
        """
        known = {reach.patch for reach in self.reach if reach.is_pending or reach.is_trusted}
        for answer in self.answers:
            if answer.proves_a_claim or (answer.counts and answer.colour is Colour.RED):
                known.add(answer.patch or "")
        for patch in {item.patch for item in self.items if item.patch}:
            if not any(item.counts for item in self.items if item.patch == patch):
                known.add(patch)
        patches = dict.fromkeys(reach.patch for reach in self.reach)
        return [patch for patch in patches if patch not in known and self.unmet_needs(patch)]

    def unmet_needs(self, patch: str) -> list[Need]:
        own = [reach for reach in self.reach if reach.patch == patch]
        ran = {line for reach in own for line in reach.ran}
        in_failures = {line for reach in own for line in reach.in_failures}
        return unmet_needs(own[0].code, ran, in_failures, all(reach.lacks_gpu for reach in own))

    @property
    def colour(self) -> Colour:
        colours = {_earned_colour(answer) for answer in self.answers if answer.counts}
        if not (colours or self.has_standing):
            # Only `reproduce_only` hosts took part. Either answer will do, but no answer will not.
            colours = {_earned_colour(answer) for answer in self.answers} - {Colour.RED}
        if any(reach.is_pending for reach in self.reach):
            colours.add(Colour.PENDING)
        if self.unreached or not (self.answers or self.has_standing):
            colours.add(Colour.UNDECIDED)
        for colour in (Colour.PENDING, Colour.RED, Colour.UNDECIDED):
            if colour in colours:
                return colour
        return Colour.GREEN


def _earned_colour(answer: Answer) -> Colour:
    """Keeps a mistake in one kind's judge from making a run green."""
    colour = answer.colour
    if colour is Colour.GREEN and answer.reason:
        return Colour.UNDECIDED
    if colour is Colour.GREEN and answer.requests:
        return Colour.PENDING
    return colour


def stands(trial: Trial, job_evidence: JobEvidence) -> bool:
    """Whether an earlier answer holds, as far as is known. One on a host that is lost does not."""
    if trial.standing is None:
        return False
    if described := job_evidence.described:
        return described.fingerprint == trial.standing.fingerprint
    return job_evidence.halt is None


def judge_job(job: Job, job_evidence: JobEvidence) -> Judgement:
    job = with_found_tests(job, job_evidence)

    def judge(trial: Trial) -> Answer:
        evidence = TrialEvidence(job, trial, job_evidence)
        answer: Answer = kind_of(evidence.question).judge(evidence)
        if _runs_code(evidence.question) and (detail := why_not_tried(evidence, answer)):
            untried = trial._replace(problem=Reason.NOT_INSTALLED, detail=detail)
            answer = kind_of(evidence.question).judge(TrialEvidence(job, untried, job_evidence))
        if variant := job.host.variant.name:
            answer = replace(answer, variant=variant)
        # The answer that excused it may lie on another host, and stand.
        was = trial.standing
        if was and (was.headline, was.reason) == (answer.headline, answer.reason):
            return replace(answer, excuse=was.excuse)
        return answer

    trials = [trial for trial in job.trials if not stands(trial, job_evidence)]
    answers = [judge(trial) for trial in trials if not trial.is_deferred]
    if not any(_keeps_deferred_trials_waiting(job, answer) for answer in answers):
        answers += [judge(trial) for trial in trials if trial.is_deferred]
    answers = [answer for answer in answers if not answer.is_moot]
    answers.sort(key=lambda answer: list(KINDS).index(answer.question.kind))
    hunks = [judge_hunk(job, job_evidence, ablation) for ablation in job.ablations]
    return Judgement(answers, hunks, judge_reach(job, job_evidence, answers), trials != job.trials)


def _runs_code(question: Question) -> bool:
    """A check may be a linter, on which no package bears."""
    return kind_of(question).runs_tests or kind_of(question).is_timed


def _keeps_deferred_trials_waiting(job: Job, answer: Answer) -> bool:
    """Whether it is red beyond excuse, or may still be. Then the run is, whatever they show."""
    if job.host.machine.shards > 1:  # the others cannot know, and would answer for half a sweep
        return False
    if not answer.reason and any(not request.method.comes_last for request in answer.requests):
        return True
    has_rivals = sum(trial.question == answer.question.key for trial in job.trials) > 1
    return answer.colour is Colour.RED and not (has_rivals or job.host.reproduce_only)


def judge_run(
    jobs: list[Judgement], question_order: list[str], reproduce_only_hosts: Collection[str]
) -> Judgement:
    """Joins the jobs' answers, and excuses those that do not count."""
    by_kind: dict[str, list[Answer]] = {name: [] for name in KINDS}
    latest_hunks = {}
    for job in jobs:
        for answer in job.answers:
            if answer.host in reproduce_only_hosts:
                answer = replace(answer, excuse="this host only reproduces")
            by_kind[answer.question.kind].append(answer)
        for hunk in job.hunks:
            latest_hunks[hunk.patch, hunk.lane, hunk.path, hunk.header] = hunk
    answers: list[Answer] = []
    for name, kind in KINDS.items():
        combined = kind.combine(by_kind[name])
        answers += sorted(combined, key=lambda answer: question_order.index(answer.question.key))
    reach = join_shards([shard for job in jobs for shard in job.reach])
    return Judgement(
        answers,
        join_hosts(list(latest_hunks.values())),
        reach,
        any(job.has_standing for job in jobs),
    )
