"""Trying again does not wash out a failure: a rerun's results are added to the earlier ones."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.error_texts import error_kind, error_shape
from ..model.events import Result
from ..model.job import EarlierRun, Job
from ..model.vocabulary import Status
from .job_evidence import JobEvidence
from .tally import is_failure


def on_same_trees(job: Job) -> list[EarlierRun]:
    """The job also carries failures on other trees, for a later run that goes back to one."""
    trees = {(trial.question, tree) for trial in job.trials for tree in trial.sides.values()}
    return [run for run in job.earlier if (run.question, run.tree) in trees]


def earlier_runs(job: Job, job_evidence: JobEvidence) -> list[EarlierRun]:
    """Those that were made on the host as it is now."""
    described = job_evidence.described
    return [run for run in on_same_trees(job) if described and run.software == described.software]


def still_count(
    results: Sequence[Result], before_then: Sequence[Result], failures_now: Sequence[Result]
) -> bool:
    """For one earlier run of one test on one side, with a failure among its `results`.

    They count unless the failure was the host's, which has been mended in a way that no
    fingerprint shows, as with a data file. `before_then` are that run's results without the patch.
    """
    failures = [result for result in results if is_failure(result)]
    if not _kinds(failures).isdisjoint(_kinds(failures_now)):
        return True
    # Where the base fails as it did, or with another number each time, nothing has been mended.
    kinds_before = _kinds(before_then)
    is_base_as_it_was = len(kinds_before) > 1 or not kinds_before.isdisjoint(_kinds(failures_now))
    shows_again = not _shapes(failures).isdisjoint(_shapes(failures_now))
    if is_base_as_it_was and shows_again:
        return True
    if all(result.needs_recheck and result.status is not Status.TIMEOUT for result in failures):
        return False  # it was killed, or had no memory
    failed_before_too = _shapes(failures) <= _shapes(before_then)
    if len(failures) == len(results):  # it failed every time, and now never does
        return len(results) == 1 and not failed_before_too
    has_other_error_now = bool(failures_now) and not shows_again
    return not (failed_before_too and has_other_error_now)


def _kinds(results: Sequence[Result]) -> set[str]:
    return {error_kind(result.message) for result in results if is_failure(result)}


def _shapes(results: Sequence[Result]) -> set[str]:
    """A race gives another wrong number each time."""
    return {error_shape(result.message) for result in results if is_failure(result)}
