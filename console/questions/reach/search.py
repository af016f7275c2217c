"""Runs the tests once more, traced. No tracer sees a compiled kernel, so those are then spoilt."""

from __future__ import annotations

import re
from collections.abc import Callable

from ...judge.run_request import Method, RunRequest
from ...judge.trial_evidence import ExtraSide, TrialEvidence
from ...model.error_texts import NO_GPU
from ...model.job import ChangedCode, EditedTree, Patch
from ...model.spoiling import is_a_line
from ...model.test_ids import file_of
from ...model.ties import Ties
from ...model.vocabulary import (
    PASSES,
    Bucket,
    Experiment,
    Side,
    Status,
)
from ..table import kind_of
from .counted import counted_in, line_by_line
from .findings import Reach
from .needs import LOADED, Line, Need, code_to_reach, unmet_needs

_TRACED = Method(bucket=Bucket.TRACED, remark="traced")
_FAILURES = Method(bucket=Bucket.TRACED_FAILURES, remark="traced")
_SPOILT = Method(bucket=Bucket.TRACED)
MAX_TESTS_TRIED_AGAIN = 10
SHARE_FOR_TRACING = 1 / 6  # of a sweep's budget, by the times that its tests took untraced
MIN_TRACING_SECONDS = 30
_SPEAKS_OF_GPUS = re.compile(r"cuda|gpu|xpu|rocm|accelerator", re.IGNORECASE)


class Search:
    """Asks for runs until it has the lines it wants. Items come first, and may spare a sweep."""

    def __init__(self, patch: Patch, trials: list[TrialEvidence], decides: bool) -> None:
        """Only where reach `decides` are failures traced, and lines spoilt."""
        self._patch = patch
        self._trials = trials
        self._job, self._job_evidence = trials[0].job, trials[0].job_evidence
        self._decides = decides and self._job.has_experiment(Experiment.FULL_REACH)
        self._lacks_gpu = self._decides and any(map(_lacks_gpu, trials))
        traced, failures = (
            [trial.results(_traced_side(trial), bucket) for trial in trials]
            for bucket in (Bucket.TRACED, Bucket.TRACED_FAILURES)
        )
        self._counted = counted = counted_in(traced, failures)
        in_failures = self._job_evidence.lines_in_failures.get(patch.commit, ())
        self._in_failures = frozenset(
            counted.in_failures.union(n for n in in_failures if n[0] not in counted.with_code)
        )
        self._ran = set(self._job_evidence.lines_that_ran.get(patch.commit, ()))
        read = {path for side in traced for o in side.opened for path in (*o.by_code, *o.by_tests)}
        self._code = [self._as_followed(code, read) for code in code_to_reach(self._job, patch)]

    def _as_followed(self, code: ChangedCode, read: set[str]) -> ChangedCode:
        """As far as the host can follow it. What has run of it is noted in those terms."""
        whole = {(code.path, line) for line in code.input_lines}
        if code.path in read:
            self._ran |= whole
        if code.path in self._counted.with_code:
            ran = {line for line in self._counted.ran if line[0] == code.path}
            if ran or whole <= self._ran:
                ran.add((code.path, LOADED))
            self._ran = (self._ran - whole) | ran
            return line_by_line(code, self._counted)
        if code.path in self._job_evidence.unmeasured_files:
            return code._replace(input_lines=[], unmeasured=code.input_lines)
        return code

    def reach(self, must_wait: bool) -> Reach:
        reach = Reach(self._patch.name, self._job.host.lane, self._code, self._ran)
        lines = {(code.path, line) for code in self._code for line in code.lines}
        if lines <= self._ran and not self._unmet:
            return reach
        reach = reach._replace(in_failures=self._in_failures, lacks_gpu=self._lacks_gpu)
        reach = reach._replace(lacks_counters=self._counted.is_partial)
        halt = self._job_evidence.halt
        unfinished = reach._replace(is_finished=False, reason=halt.reason if halt else None)
        if must_wait or any(_passing_tests(evidence) is None for evidence in self._trials):
            return unfinished
        if self._decides and (requests := self._require(_failing_tests, _FAILURES)):
            return unfinished._replace(requests=requests)
        if not (self._job.host.reach or self._unmet):
            return reach._replace(has_all_lines=False)
        with_budget = [trial for trial in self._trials if trial.question.budget]
        is_cut = any(_nearest_tests(trial) != _passing_tests(trial) for trial in with_budget)
        if self._job.host.reach and is_cut:
            if requests := self._require(_nearest_tests, _TRACED):
                return unfinished._replace(requests=requests)
            if not (self._decides and self._unmet):
                return reach._replace(has_all_lines=False, is_of_nearest_tests=True)
        wants_all = self._job.host.reach and not is_cut
        enough = () if wants_all else tuple(need.lines for need in self._unmet)
        if requests := self._require(_passing_tests, _TRACED._replace(enough_lines=enough)):
            return unfinished._replace(requests=requests)
        reach = reach._replace(is_disturbed=any(map(_is_disturbed, self._trials)))
        while self._decides and (needs := self._needs_to_spoil()):
            met, requests = self._spoil(needs)
            if requests:
                return unfinished._replace(requests=requests)
            if not met:  # the patch is not green, whatever the other needs show
                return reach._replace(never_met=frozenset().union(*(need.lines for need in needs)))
            self._ran |= met
        return reach

    @property
    def _unmet(self) -> list[Need]:
        return unmet_needs(self._code, self._ran, self._in_failures, self._lacks_gpu)

    def _needs_to_spoil(self) -> list[Need]:
        """All lines at once, since each has its mark, and then one file at a time."""
        needs = [need for need in self._unmet if need.places]
        files = [] if self._job.host.environment.build else needs[:1]
        return [need for need in needs if is_a_line(need.places[0])] or files

    def _spoil(self, needs: list[Need]) -> tuple[set[Line], list[RunRequest]]:
        """The lines that this shows to run, or else the runs that are lacking."""
        places = [place for need in needs for place in need.places]
        spoilt = ExtraSide(EditedTree(self._patch.commit, places).key, "spoilt")
        if met := self._job_evidence.lines_that_ran.get(spoilt.tree, set()) - self._ran:
            return met, []
        # A spoilt file leaves no mark in the error. So a flaky test must not vouch for it.
        for evidence in self._trials if not is_a_line(places[0]) else ():
            side = evidence.results(spoilt, Bucket.TRACED)
            failed = [test for test, runs in side.results.items() if runs[0].status not in PASSES]
            for test in failed[:MAX_TESTS_TRIED_AGAIN]:
                is_in = evidence.require(spoilt, test, 2, _SPOILT)
                if is_in and not any(run.status in PASSES for run in side.results[test]):
                    return set(needs[0].lines), []
            if evidence.is_waiting:
                return set(), evidence.requests
        return set(), self._require(_passing_tests, _SPOILT, spoilt)

    def _require(
        self,
        tests_of: Callable[[TrialEvidence], list[str] | None],
        method: Method,
        spoilt: ExtraSide | None = None,
    ) -> list[RunRequest]:
        """The next runs. None are left once each of those tests has had one."""
        done: dict[str, set[str]] = {}  # by the settings that they ran with
        for evidence in self._trials:
            question = evidence.question
            alike = done.setdefault(repr([question.args, question.env, question.unskip]), set())
            tests = [test for test in tests_of(evidence) or () if test not in alike]
            alike.update(tests)
            # The first file's tests are often enough, and spare the others their import.
            for part in ([test for test in tests if file_of(test) == file_of(tests[0])], tests):
                for test in part:
                    evidence.require(spoilt or _traced_side(evidence), test, 1, method)
                if evidence.is_waiting:
                    return evidence.requests
        return []


def _lacks_gpu(evidence: TrialEvidence) -> bool:
    """On a host that has one, a test may well be skipped for another kind."""
    described = evidence.job_evidence.described
    results = evidence.results(Side.PATCHED).all_results()
    skips = {result.message for result in results if result.status is Status.SKIPPED}
    errors = {result.message for result in results} - skips
    is_skipped = not (described and described.devices) and any(map(_SPEAKS_OF_GPUS.search, skips))
    return is_skipped or any(re.search(NO_GPU, error) for error in errors)


def _failing_tests(evidence: TrialEvidence) -> list[str]:
    """None hangs or takes the device down once more only for this. An xfail is known to fail."""
    side = evidence.results(Side.PATCHED)
    return [
        test
        for test, results in side.results.items()
        if all(result.status in (Status.FAILED, Status.ERROR) for result in results)
        if test not in side.wedges and not side.tally(test).passed_its_checks
    ]


def _traced_side(evidence: TrialEvidence) -> Side:
    """A trigger moves lines."""
    return Side.UNTRIGGERED if evidence.question.trigger else Side.PATCHED


def _passing_tests(evidence: TrialEvidence) -> list[str] | None:
    side = evidence.results(Side.PATCHED)
    if kind_of(evidence.question).is_timed:
        tests = list(side.results)
        return [test for test in tests if side.tally(test).passed] if tests else None
    if not evidence.has_all_runs(Side.PATCHED, runs=1):
        return None
    return [
        test
        for test in side.tests
        if side.tally(test).passed_its_checks and test not in side.wedges
    ]


def _nearest_tests(evidence: TrialEvidence) -> list[str] | None:
    """Those that pass, and are worth tracing only in order to report more lines."""
    tests, question = _passing_tests(evidence), evidence.question
    if not (tests and question.budget):
        return tests
    ties, results = Ties(question.ties), evidence.results(Side.PATCHED).results
    ms_left = max(question.budget * SHARE_FOR_TRACING, MIN_TRACING_SECONDS) * 1000
    nearest = []
    for test in tests:
        if ms_left > 0 or ties.is_direct(test):
            nearest.append(test)
            ms_left -= results[test][0].ms
    return nearest


def _is_disturbed(evidence: TrialEvidence) -> bool:
    traced = evidence.results(_traced_side(evidence), Bucket.TRACED)
    tallies = map(traced.tally, _passing_tests(evidence) or ())
    return any(found.failed and not found.passed_its_checks for found in tallies)
