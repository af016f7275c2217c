"""Makes sure that a failure in a watched run is the test's, and not the watching's."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ....model.vocabulary import PASSES
from ...job.journal import Journal
from ..task import RawResult

TRIALS = 2
# Runs tests in a new process, watched or not, and returns their results unrecorded.
TryTests = Callable[[list[str], bool], list[RawResult]]


class WatchCheck:
    def __init__(self, journal: Journal, try_tests: TryTests) -> None:
        self._journal = journal
        self._try_tests = try_tests
        self._held: list[tuple[RawResult, list[str]]] = []

    def hold_back(self, failure: RawResult, earlier_tests: list[str]) -> None:
        self._held.append((failure, [*earlier_tests, failure.test]))

    def confirm_failures(self) -> Iterator[RawResult]:
        """The result to record for each failure that was held back."""
        held, self._held = self._held, []
        unwatched: dict[str, RawResult] = {}
        for failure, tests in reversed(held):  # the longest list takes in the others
            if failure.test not in unwatched:
                unwatched.update({result.test: result for result in self._try_tests(tests, False)})
        for failure, tests in held:
            plain = unwatched.get(failure.test, failure)
            if plain.status in PASSES and all(self._minds_watching(tests) for _ in range(TRIALS)):
                self._journal.notice(
                    f"{failure.test} fails only while it is watched, so it is not known whether "
                    "it makes the check that failed before."
                )
                yield plain._replace(missed=[])
            else:
                yield failure

    def _minds_watching(self, tests: list[str]) -> bool:
        return not self._passes(tests, watched=True) and self._passes(tests, watched=False)

    def _passes(self, tests: list[str], watched: bool) -> bool:
        results = self._try_tests(tests, watched)
        return len(results) == len(tests) and results[-1].status in PASSES
