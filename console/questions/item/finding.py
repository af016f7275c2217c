"""Finds the tests of an item with `find`, from what pytest collects and what a sweep has seen."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable

from ...judge.job_evidence import JobEvidence, SideResults
from ...judge.tally import is_failure
from ...judge.trial_evidence import TrialEvidence
from ...model.job import Job, Question, Trial
from ...model.test_ids import covers, file_of, function_of, pytests_id, selected_by
from ...model.vocabulary import PASSES, Bucket, Find, Side

MAX_NEWLY_PASSING = 10  # a few prove the fix as well as hundreds


def with_found_tests(job: Job, job_evidence: JobEvidence) -> Job:
    """Fills in `tests` where they are known. An item that has found none loses its trials.

    One that is left with no tests still needs its listings, which `find_changed` asks for.
    """
    for find in Find:  # in this order, since an item leaves out the tests that another has
        for question in job.questions:
            if question.find is not find or question.tests:
                continue
            evidence = of_first_patch(job, question, job_evidence)
            tests = find_changed(evidence) if find is Find.CHANGED else _newly_passing(evidence)
            if tests:
                filled = question._replace(tests=tests, ties=[], edited_functions=[])
                job = job._replace(
                    questions=[filled if q is question else q for q in job.questions]
                )
            elif tests is not None:
                job = job._replace(trials=[t for t in job.trials if t.question != question.key])
    return job


def of_first_patch(job: Job, question: Question, job_evidence: JobEvidence) -> TrialEvidence:
    """Its rivals are tried on the same tests."""
    trial = next(trial for trial in job.trials if trial.question == question.key)
    return TrialEvidence(job, trial, job_evidence)


def find_changed(evidence: TrialEvidence) -> list[str] | None:
    """The tests that the patch edits, and those that its edits to the test files add.

    Both listings have the patch's code, so they need no further build. None until they are in.
    """
    if evidence.obstacle:
        if evidence.obstacle.patch_at_fault:  # the patch is to blame only if the base builds
            evidence.require_listing(Side.BASE, Bucket.LISTED)
        return None
    if not (evidence.patch and evidence.patch.changes_tests):
        return []
    new = evidence.require_listing(Side.PATCHED, Bucket.LISTED)
    old_side = Side.ORIGINAL if evidence.has_side(Side.ORIGINAL) else Side.BASE
    old = evidence.require_listing(old_side, Bucket.LISTED)
    if new is None or (old is None and evidence.is_waiting):
        return None
    edited = evidence.question.edited_functions
    gained = _gained(new, old) if old else []
    known_functions = set(map(function_of, old.tests if old else ()))
    if old and not known_functions.isdisjoint(map(function_of, gained)):
        again = evidence.require_listing(Side.PATCHED, Bucket.RELISTED)
        if again is None:
            return None
        # Where a parameter is random, only a new id that stays shows a new case.
        varying = known_functions.intersection(map(function_of, _gained(new, again)))
        gained = [
            test
            for test in gained
            if function_of(test) not in varying or (test in again.tests and test not in old.tests)
        ]
    found = _without_those_of_other_items(evidence, {*gained, *_edited(new, edited)})
    # A test whose file does not import must not vanish from the summary.
    blocked = [name for name in edited if any(covers(path, name) for path in new.broken)]
    blocked = [name for name in blocked if name.rpartition("::")[2].startswith("test")]
    return _as_entries(found, new.tests) + list(dict.fromkeys(map(_without_class, blocked)))


def _cases(listing: SideResults) -> dict[str, tuple[str, str]]:
    """By test. A case is known by its values, since an id such as `shape2` moves with its row."""
    return {
        test: (function_of(test), case)
        for found in listing.collections.values()
        for test, case in zip(found.tests, found.cases)
        if test not in found.broken
    }


def _gained(new: SideResults, old: SideResults) -> list[str]:
    """Where values cannot be told apart, as two objects, a further one brings all of them."""
    cases, unknown = _cases(new), [*old.broken, *old.not_imported]
    more = Counter(cases.values()) - Counter(_cases(old).values())
    gained = [test for test, case in cases.items() if case in more]
    return [test for test in gained if not any(covers(path, test) for path in unknown)]


def _edited(listing: SideResults, functions: list[str]) -> list[str]:
    """By where a test is written, or else by its name: a decorator may hide the former."""
    written = set(functions)
    tests = [
        test
        for found in listing.collections.values()
        for test, definition in zip(found.tests, found.definitions)
        if definition in written
    ]
    for function in functions:
        path, name = file_of(function), function.rpartition("::")[2]
        tests += selected_by(function, [t for t in listing.tests if name in t and covers(path, t)])
    return [test for test in tests if test not in listing.broken]


def _without_class(function: str) -> str:
    return f"{file_of(function)}::{function.rpartition('::')[2]}"


def _as_entries(chosen: set[str], tests: Iterable[str]) -> list[str]:
    """A function stands for its cases if all of them are chosen."""
    in_part = {function_of(test) for test in tests if test not in chosen}
    entries = [
        pytests_id(test) if function_of(test) in in_part else function_of(test)
        for test in tests
        if test in chosen
    ]
    return list(dict.fromkeys(entries))


def _newly_passing(evidence: TrialEvidence) -> list[str]:
    """Empty until the patch's sweeps have run, and its other items know their tests."""
    job, trial = evidence.job, evidence.trial
    if evidence.patch is None or any(q.find and not q.tests for q in _other_items(job, trial)):
        return []
    tests: dict[str, None] = {}
    for other in job.trials:
        question = job.question(other.question)
        is_sweep = question.kind == "sweep" and other.patch == trial.patch
        if not (is_sweep and _settings(question) == _settings(evidence.question)):
            continue
        sweep = TrialEvidence(job, other, evidence.job_evidence)
        if sweep.obstacle:
            continue
        if not (sweep.has_all_runs(Side.BASE, 1) and sweep.has_all_runs(Side.PATCHED, 1)):
            return []
        base = sweep.results(Side.BASE)
        for test, results in sweep.results(Side.PATCHED).results.items():
            has_failed = any(is_failure(r) or r.raised_in for r in base.results_of(test)[:1])
            if has_failed and results[0].status in PASSES:
                tests[test] = None
    own = _without_those_of_other_items(evidence, set(tests))
    by_function: dict[str, list[str]] = {}
    for test in filter(own.__contains__, tests):
        by_function.setdefault(function_of(test), []).append(pytests_id(test))
    # One of each in turn, since all cases of the first may pass only by an edit to the test.
    in_turns = itertools.chain.from_iterable(itertools.zip_longest(*by_function.values()))
    return list(filter(None, in_turns))[:MAX_NEWLY_PASSING]


def _settings(question: Question) -> object:
    return question.args, question.env, question.launcher, question.ranks, question.sanitizer


def _other_items(job: Job, trial: Trial) -> list[Question]:
    others = [t for t in job.trials if t.patch == trial.patch and t.question != trial.question]
    questions = [job.question(other.question) for other in others]
    return [q for q in questions if q.kind == "item" and q.find is not Find.NEWLY_PASSING]


def _without_those_of_other_items(evidence: TrialEvidence, tests: set[str]) -> set[str]:
    """Those may have an `expect`, or `fix_in_test`."""
    for item in _other_items(evidence.job, evidence.trial):
        for entry in item.tests:
            tests = tests.difference(selected_by(entry, list(tests)))
    return tests
