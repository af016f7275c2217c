"""Decides for which patches reach is sought, and when."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...judge.answer import Answer
from ...judge.job_evidence import JobEvidence
from ...judge.trial_evidence import TrialEvidence
from ...model.job import Job, Patch
from ...model.vocabulary import (
    PASSES,
    Colour,
    Experiment,
    MeasureOutcome,
    Outcome,
    Side,
)
from ..table import kind_of
from .findings import Reach
from .needs import unmet_needs
from .search import Search


def judge_reach(job: Job, job_evidence: JobEvidence, answers: Sequence[Answer]) -> list[Reach]:
    """Traced runs come after all others, on which they then have no effect.

    With a build they come while the patched side is in place, which spares building it again.
    """
    if job.host.reach is False:
        return []
    is_busy = any(answer.requests for answer in answers)
    found = []
    for patch in job.patches:
        own = [answer for answer in answers if answer.patch == patch.name]
        decides = _decides(job, patch, own)
        if not patch.changed_code or not (job.host.reach or decides):
            continue
        trials = list(_trials_that_run(job, job_evidence, patch, own))
        if not trials:
            continue
        must_wait = is_busy and not job.host.environment.build
        if not job.host.reach:
            # An item that may turn out fixed needs no tracing.
            has_items = any(kind_of(trial.question).is_about_a_bug for trial in trials)
            if must_wait or (is_busy and has_items):
                continue
            if _is_taken_on_trust(patch, trials):
                reach = Reach(patch.name, job.host.lane, patch.changed_code, set())
                found.append(reach._replace(has_all_lines=False, is_trusted=True))
                continue
        reach = Search(patch, trials, decides=decides and not is_busy).reach(must_wait)
        if job.host.reach or not (is_busy and not reach.requests):
            found.append(reach)
    return found


def _decides(job: Job, patch: Patch, answers: list[Answer]) -> bool:
    """Whether the patch may be green here, with nothing else to show that its change ran."""
    judged = {answer.question.key for answer in answers}
    left_out = [t for t in job.trials if t.patch == patch.name and t.question not in judged]
    standing = {trial.standing.headline for trial in left_out if trial.standing}
    if any(a.proves_a_claim for a in answers) or standing & {Outcome.FIXED, MeasureOutcome.BETTER}:
        return False
    return all(answer.colour in (Colour.GREEN, Colour.PENDING) for answer in answers)


def _trials_that_run(
    job: Job, job_evidence: JobEvidence, patch: Patch, answers: list[Answer]
) -> Iterator[TrialEvidence]:
    judged = {answer.question.key: answer for answer in answers}
    for trial in job.trials:
        if trial.patch != patch.name or trial.question not in judged:
            continue
        kind = kind_of(job.question(trial.question))
        is_a_measure = kind.is_timed and job.has_experiment(Experiment.FULL_REACH)
        if kind.runs_tests or (is_a_measure and not judged[trial.question].reason):
            evidence = TrialEvidence(job, trial, job_evidence)
            if not evidence.obstacle:
                yield evidence


def _is_taken_on_trust(patch: Patch, trials: list[TrialEvidence]) -> bool:
    """Without `reach`, it will do that all tests pass, and import the changed Python."""
    has_shards = trials[0].job.host.machine.shards > 1  # another's tests may not all pass
    if has_shards or any(need.name for need in unmet_needs(patch.changed_code, ())):
        return False
    sides = [trial.results(Side.PATCHED) for trial in trials if kind_of(trial.question).runs_tests]
    loaded = {module.source for side in sides for module in side.modules.values()}
    results = [result for side in sides for result in side.all_results()]
    have_all_run = all(r.status in PASSES and not r.skipped_subtests for r in results)
    return have_all_run and any(code.path in loaded for code in patch.changed_code)
