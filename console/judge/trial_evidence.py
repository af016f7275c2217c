"""A judge's view of one trial: it reads the evidence, and asks for what is lacking."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import NamedTuple, Union

from ..base.text import short_hashes
from ..model.events import Result
from ..model.job import Job, Trial
from ..model.test_ids import with_other_last_parameter
from ..model.vocabulary import FAILURES, Bucket, Experiment, Reason, Sanitizer, Side, Status
from .chance import next_runs, rules_out_chance
from .hangs import with_limits
from .job_evidence import JobEvidence, SideResults
from .run_request import USUAL, Method, RunRequest, Step
from .sanitized import (
    failing_with_no_finding,
    on_tools_failure,
    on_unseen_kernels,
    unless_unchecked,
    why_off,
)
from .tally import Tally, needs_run, tally
from .yardsticks import find_yardsticks, with_yardsticks

_UNSANITIZED = Method(bucket=Bucket.UNSANITIZED, remark="with no sanitizer")
_DOES_NOT_BUILD = Tally(Status.UNCOLLECTABLE, message="these tests do not build with this code")


class ExtraSide(NamedTuple):
    """A tree that a judge picks by itself, such as an old commit in a bisection."""

    tree: str
    label: str


AnySide = Union[Side, ExtraSide]


class Obstacle(NamedTuple):
    """Why there is no experiment."""

    reason: Reason
    detail: str
    patch_at_fault: bool = False


class TrialEvidence:
    """Made anew each time that a trial is judged. It never changes the job's evidence.

    The methods named `require…` add a request for the runs that are lacking. The worker fulfils
    it, and judges again. They never ask for runs that cannot be had, so the requests come to an
    end. So having no request does not mean having results: only a tally's `passed` shows a pass.
    """

    def __init__(self, job: Job, trial: Trial, job_evidence: JobEvidence) -> None:
        self.job = job
        self.job_evidence = job_evidence
        self.question = job.question(trial.question)
        self.planned_trial = trial
        self.yardsticks = find_yardsticks(job, trial, job_evidence)
        self.trial, self.patch = with_yardsticks(trial, job.patch(trial.patch), self.yardsticks)
        self.times_asked = 0  # a judge compares it, to see whether some step has asked for runs
        self._requests: dict[RunRequest, dict[str, None]] = {}  # each with its tests
        self._are_in: dict[tuple[AnySide, int, Bucket], bool] = {}

    # Reading

    def has_side(self, side: Side) -> bool:
        return side in self.trial.sides

    def tree(self, side: AnySide) -> str:
        """Empty for a side that the trial lacks."""
        if isinstance(side, ExtraSide):
            return side.tree
        return self.trial.sides.get(side, "")

    def unseen_kernels(self) -> Obstacle | None:
        """If the patch changes kernels that the question's sanitizer cannot check."""
        detail = on_unseen_kernels(self.job_evidence, self.question, self.patch)
        return Obstacle(Reason.SANITIZER_OFF, detail) if detail else None

    def label(self, side: AnySide) -> str:
        if isinstance(side, ExtraSide):
            return side.label
        if self.patch and side is Side.BASE and self.patch.on:
            return f"{Side.PATCHED} {short_hashes(self.patch.on)}"
        if self.patch and side is not Side.BASE and len(self.job.patches) > 1:
            return f"{side} {short_hashes(self.patch.name)}"
        return side.value

    def results(self, side: AnySide, bucket: Bucket = Bucket.MAIN) -> SideResults:
        return self.job_evidence.side(self.trial.question, self.tree(side), bucket)

    def tally(self, side: AnySide, test: str, bucket: Bucket = Bucket.MAIN) -> Tally:
        if self._tests_do_not_build(side):
            return _DOES_NOT_BUILD
        found = self.results(side, bucket).tally(test)
        if found.failed and self.question.trigger and side is not Side.UNTRIGGERED:
            return tally([_allowing_for_trigger(result) for result in found.results])
        if self.question.sanitizer and isinstance(side, ExtraSide):
            return unless_unchecked(
                found, [self.results(known_side) for known_side in self.trial.sides]
            )
        return found

    @functools.cached_property
    def new_forms(self) -> dict[str, str]:
        """By old id. The last parameter is as a rule the expected value, and is part of the id."""
        if not (self.has_side(Side.CONTROL) and self.job.has_experiment(Experiment.OLD_FORMS)):
            return {}
        old, new = self.results(Side.BASE).tests, self.results(Side.PATCHED).tests
        return with_other_last_parameter(old, new)

    # Asking

    @property
    def is_waiting(self) -> bool:
        return bool(self._requests)

    @property
    def requests(self) -> list[RunRequest]:
        return [
            with_limits(self.job_evidence, request._replace(tests=tuple(tests) or None))
            for request, tests in self._requests.items()
        ]

    def require(self, side: AnySide, test: str, runs: int, method: Method = USUAL) -> bool:
        """Requires this many runs of one test, or as many as can be had.

        Returns whether there is nothing to wait for, as is also so on a tree that did not build.
        """
        found = self.results(side, method.bucket)
        results = found.results_of(test)
        if self._has_failed(side) or not needs_run(results, runs):
            return True
        if found.is_collected and test not in found.tests:
            if not results:
                return True
            test = results[0].test  # a broken file is repeated as a whole
        self._ask(side, runs, method, [test])
        return False

    def require_all(self, side: AnySide, method: Method = USUAL, runs: int = 0) -> bool:
        """Requires runs of every test that the question selects; by default, its own `runs`.

        Returns whether they are all in.
        """
        runs = runs or self.question.runs
        if self.has_all_runs(side, runs, method.bucket):
            return True
        if not self._has_failed(side):
            self._ask(side, runs, method, [])
        return False

    def require_listing(self, side: Side, bucket: Bucket) -> SideResults | None:
        """What pytest collects there, with no test run. None until that is known."""
        if (found := self.results(side, bucket)).is_collected:
            return found
        if not self._has_failed(side):
            self._ask(side, 0, Method(bucket=bucket, remark="collecting"), [])
        return None

    def require_step(self, side: AnySide, step: Step, to_come: int) -> None:
        """Requires one process of a measure. The side expects `to_come`, with this one."""
        done = len(self.results(side).all_results())
        if not self._has_failed(side):
            method = Method(
                needs_quiet=True, step=step, remark="warm-up" if step.is_warm_up else ""
            )
            self._ask(side, done + to_come, method, [self.question.name])

    def has_all_runs(self, side: AnySide, runs: int, bucket: Bucket = Bucket.MAIN) -> bool:
        key = side, runs, bucket
        if key not in self._are_in:  # it may be asked for each of many tests
            are_in = _has_all_runs(self.results(side, bucket), runs)
            self._are_in[key] = are_in or self._tests_do_not_build(side)
        return self._are_in[key]

    def wait_for(self, other: TrialEvidence) -> None:
        """Takes over the requests that were made through another trial's evidence."""
        for request, tests in other._requests.items():
            self._requests.setdefault(request, {}).update(tests)
            self.times_asked += 1

    def require_sides(self, sides: Iterable[Side]) -> bool:
        """The usual first step: `require_all` of each side, unless there is an obstacle.

        It passes over a side that the trial lacks.
        """
        if self.obstacle is None:
            are_in = [self.require_all(side) for side in sides if self.has_side(side)]
            return all(are_in) and self.require_without_sanitizer()
        if self.obstacle.patch_at_fault:
            self.require_all(Side.BASE)  # the patch is to blame only if the base builds
        return False

    def require_without_sanitizer(self) -> bool:
        """A test that fails with no finding may do so only because of the tool."""
        are_in = [self.require(side, test, 1, _UNSANITIZED) for side, test in self._without_finding]
        return all(are_in)

    @property
    def _without_finding(self) -> list[tuple[Side, str]]:
        """A library that has ASan's checks cannot be loaded without it."""
        if self.question.sanitizer not in (Sanitizer.COMPUTE_SANITIZER, Sanitizer.VALGRIND):
            return []
        if not self.job.has_experiment(Experiment.UNSANITIZED):
            return []
        return [
            (side, test)
            for side in self.trial.sides
            for test in failing_with_no_finding(self.results(side))
        ]

    def require_more_runs(self, test: str, *sides: AnySide) -> None:
        """Takes the sides to the next count of runs, if `max_runs` allows."""
        done = min(len(self.results(side).results_of(test)) for side in sides)
        growth = 4 if self.job.host.environment.build else 2  # each step can cost a build
        if runs := next_runs(done, self.question.runs, self.question.max_runs, growth):
            for side in sides:
                self.require(side, test, runs)

    def require_significance(self, test: str, first: AnySide, second: AnySide) -> None:
        """Requires more runs if one side is mixed, the other clean, and chance could explain it."""
        tallies = self.tally(first, test), self.tally(second, test)
        evens_runs = self.job.has_experiment(Experiment.EVEN_RUNS)
        for failing, clean in (tallies, tallies[::-1]):
            if not (failing.failed and clean.passed):
                continue
            # Stopping with one side ahead would be one more look, and one more try for chance.
            is_midway = failing.status is Status.FLAKY and failing.runs < clean.runs
            if not rules_out_chance(failing, clean) or (is_midway and evens_runs):
                self.require_more_runs(test, first, second)

    def _has_failed(self, side: AnySide) -> bool:
        return self.tree(side) in self.job_evidence.failed_trees

    def _tests_do_not_build(self, side: AnySide) -> bool:
        """Compiled tests may need the other side's code, as a Python test may need it to import."""
        if not (self.job_evidence.failed_trees and self.job.has_experiment(Experiment.OLD_FORMS)):
            return False
        failed = self.job_evidence.failed_trees.get(self.tree(side))
        is_a_blend = side in (Side.CONTROL, Side.ORIGINAL)
        return is_a_blend and failed is not None and failed.reason is Reason.BUILD_FAILED

    def _ask(self, side: AnySide, runs: int, method: Method, tests: list[str]) -> None:
        request = RunRequest(
            question=self.trial.question,
            tree=self.tree(side),
            label=self.label(side),
            base=self.tree(Side.BASE) or self.job.origin,
            runs=runs,
            method=method,
            is_before=side in (Side.BASE, Side.CONTROL) and self.has_side(Side.PATCHED),
        )
        self._requests.setdefault(request, {}).update(dict.fromkeys(tests))
        self.times_asked += 1

    # Obstacles

    @functools.cached_property
    def obstacle(self) -> Obstacle | None:
        """What rules the experiment out, whatever else may still be run."""
        if self.trial.problem:
            return Obstacle(self.trial.problem, self.trial.detail)
        if blocked := self.job_evidence.blocked.get(self.trial.question):
            return Obstacle(blocked.reason, blocked.detail)
        for side, tree in self.trial.sides.items():
            failed = self.job_evidence.failed_trees.get(tree)
            if failed and not self._tests_do_not_build(side):
                is_patched = side in (Side.PATCHED, Side.UNTRIGGERED)
                at_fault = is_patched and failed.reason is Reason.BUILD_FAILED
                return Obstacle(failed.reason, failed.detail, patch_at_fault=at_fault)
        for side in self.trial.sides:
            if wrong_import := self.wrong_import(side):
                return wrong_import
        return self._sanitizer_off()

    def _sanitizer_off(self) -> Obstacle | None:
        if not self.question.sanitizer:
            return None
        for side, test in self._without_finding:
            if self.results(side, Bucket.UNSANITIZED).tally(test).passed:
                failure = self.results(side).results[test][0]
                return Obstacle(Reason.SANITIZER_OFF, on_tools_failure(self.question, failure))
        sides = {self.label(side): self.results(side) for side in self.trial.sides}
        before = [self.results(Side.BASE), self.results(Side.CONTROL)]
        changes_compiled = bool(self.patch and self.patch.changes_compiled)
        detail = why_off(sides, before, self.results(Side.PATCHED), changes_compiled)
        return Obstacle(Reason.SANITIZER_OFF, detail) if detail else None

    def wrong_import(self, side: AnySide) -> Obstacle | None:
        if self.patch is None:
            return None
        for module in self.results(side).modules.values():
            if module.is_wrong_copy and any(f.path == module.source for f in self.patch.files):
                return Obstacle(
                    Reason.WRONG_IMPORT,
                    f"On the {side} side the tests loaded {module.name} from {module.path}, "
                    f"which differs from {module.expected}. Put the tree's copy first with "
                    "`pythonpath`, install it with `build`, or use `overlay`.",
                )
        return None

    def final_obstacle(self) -> Obstacle | None:
        """The obstacle that decides the answer. A judge calls this last, after all its requests."""
        halt = self.job_evidence.halt
        if self.is_waiting and halt:
            return Obstacle(halt.reason, halt.detail)
        if self.is_waiting and self.obstacle and self.obstacle.patch_at_fault:
            return None  # it is not yet known whether the base builds
        return self.obstacle


def _has_all_runs(side: SideResults, runs: int) -> bool:
    if not (side.is_collected and side.tests.keys() <= side.results.keys()):
        return False
    if runs == 1:  # spares a large sweep the loop
        return True
    return not any(needs_run(side.results[test], runs) for test in side.tests)


def _allowing_for_trigger(result: Result) -> Result:
    """The error that the trigger alone causes shows that the bug is gone, so it is a pass."""
    if result.status in FAILURES and result.shows_expect_after and not result.shows_expect:
        return result._replace(status=Status.PASSED)
    return result
