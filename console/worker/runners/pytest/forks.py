"""With `isolation = "fork"`: makes sure that a failure is the test's, and not the fork's."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from ....model.job import Question
from ....model.vocabulary import FAILURES, PASSES
from ...job.journal import Journal
from ..task import RawResult

FORK_TRIALS = 2


class TryTests(Protocol):
    """Runs tests in a new process, unrecorded, and returns the last result."""

    def __call__(
        self, tests: list[str], fork: bool = False, to_follow: int = 0
    ) -> RawResult | None: ...


class ForkCheck:
    """A failure in a fork is recorded only after a try in a new process.

    `unforkable` holds the job's questions that have gone over to a process for each test.
    """

    def __init__(self, question: Question, journal: Journal, unforkable: set[str]) -> None:
        self._question = question
        self._journal = journal
        self._unforkable = unforkable
        self._failures: list[RawResult] = []

    @property
    def are_allowed(self) -> bool:
        return self._question.key not in self._unforkable

    def forbid(self, why: str) -> None:
        self._unforkable.add(self._question.key)
        name = self._question.name
        self._journal.notice(f"{name} ran with a process for each test, not a fork: {why}.")

    def hold_back(self, failure: RawResult) -> None:
        self._failures.append(failure)

    def confirm_failures(self, try_tests: TryTests) -> Iterator[RawResult]:
        """The result to record for each failure that was held back."""
        while self._failures:
            forked = self._failures.pop(0)
            fresh = try_tests([forked.test], to_follow=len(self._failures)) or forked
            if fresh.status not in PASSES or not self.are_allowed:
                yield fresh
            elif all(_fails_only_in_a_fork(forked.test, try_tests) for _ in range(FORK_TRIALS)):
                self.forbid(f"{forked.test} fails in a fork and passes in a new process")
                yield fresh
            else:  # it is flaky either way, so the failure stands
                yield forked


def _fails_only_in_a_fork(test: str, try_tests: TryTests) -> bool:
    forked = try_tests([test], fork=True)
    if forked is None or forked.status not in FAILURES:
        return False
    fresh = try_tests([test])
    return fresh is not None and fresh.status in PASSES
