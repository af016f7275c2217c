"""Finds the changed files that are tests although their paths do not say so.

A file of expected results is one: a patch that edits it moves the yardstick, and fixes nothing.
"""

from __future__ import annotations

import itertools

from ..model.file_kinds import is_test_module
from ..model.job import EditedTree, Job, Patch, Trial
from ..model.test_ids import file_of
from ..model.vocabulary import Bucket, Experiment, Side
from .job_evidence import JobEvidence, SideKey


def find_yardsticks(job: Job, trial: Trial, job_evidence: JobEvidence) -> list[str]:
    """Data files that only test code opens, and test modules that `test_files` leaves out."""
    patch = job.patch(trial.patch)
    if patch is None or not (trial.sides and job.has_experiment(Experiment.YARDSTICK)):
        return []
    if not job_evidence.side(trial.question, trial.sides[Side.PATCHED]).is_collected:
        return []
    modules = set(filter(is_test_module, patch.code_files))
    by_tests: set[str] = set()
    for tree, bucket in itertools.product(trial.sides.values(), Bucket):
        side = job_evidence.sides.get(SideKey(trial.question, tree, bucket))
        if side is None:
            continue
        by_tests.update(path for opened in side.opened for path in opened.by_tests)
        if modules:
            by_tests.update(modules.intersection(map(file_of, side.tests)))
    if not by_tests:  # as a rule, and then the other questions need no look
        return []
    by_code: set[str] = set()
    for key, side in job_evidence.sides.items():
        if key.tree in trial.sides.values():
            by_code.update(path for opened in side.opened for path in opened.by_code)
    return [path for path in patch.code_files if path in by_tests - by_code]


def with_yardsticks(
    trial: Trial, patch: Patch | None, yardsticks: list[str]
) -> tuple[Trial, Patch | None]:
    """The trial and its patch as they would have been planned, had that been known."""
    if patch is None or not yardsticks:
        return trial, patch
    files = [file._replace(is_test=file.is_test or file.path in yardsticks) for file in patch.files]
    patch = patch._replace(files=files, edited_tests=None)
    sides = dict(trial.sides)
    base, patched = sides[Side.BASE], sides[Side.PATCHED]
    control, original = sides.pop(Side.CONTROL, base), sides.pop(Side.ORIGINAL, patched)
    if patch.changes_code:
        sides[Side.CONTROL] = EditedTree(control, yardsticks, taken_from=patched).key
        sides[Side.ORIGINAL] = EditedTree(original, yardsticks, taken_from=base).key
    return trial._replace(sides=sides), patch
