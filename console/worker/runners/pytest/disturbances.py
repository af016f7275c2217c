"""Showing a test's threads takes a signal, and a signal can end a wait such as `poll`."""

from __future__ import annotations

from ....model.vocabulary import FAILURES
from ..task import RawResult

DISTURBED_SECONDS = 0.5


class Disturbances:
    """The tests on one tree that ended just after the signal. They run again without it."""

    def __init__(self) -> None:
        self._tests: set[str] = set()
        self._failures: dict[str, RawResult] = {}  # until their tests have run again

    def __contains__(self, test: str) -> bool:
        return test in self._tests

    def set_aside(self, result: RawResult) -> None:
        self._tests.add(result.test)
        if result.status in FAILURES:
            self._failures[result.test] = result

    def as_it_counts(self, result: RawResult) -> RawResult:
        """If the test now ends before the signal was due, that long wait was a flaky failure."""
        failure = self._failures.pop(result.test, None)
        if failure is None or result.status in FAILURES:
            return result
        return failure if result.ms < failure.ms - DISTURBED_SECONDS * 1000 else result
