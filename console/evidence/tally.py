"""The status of one test on one side, over all of its runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .events import Result
from .texts import error_kind

PASSES = frozenset({"passed", "xpassed"})
FAILURES = frozenset({"failed", "xfailed", "error", "crashed", "timeout"})


def is_failure(result: Result) -> bool:
    return result.status in FAILURES or (result.status == "uncollectable" and result.shows)


def needs_run(results: Sequence[Result], runs: int) -> bool:
    """A test that did not run gains nothing from another try."""
    if not results:
        return True
    return len(results) < runs and any(r.status in PASSES or is_failure(r) for r in results)


class Tally(NamedTuple):
    status: str
    runs: int = 0
    failures: int = 0
    message: str | None = None
    results: Sequence[Result] = ()

    @property
    def failed(self) -> bool:
        return self.failures > 0

    @property
    def passed(self) -> bool:
        return self.status in PASSES

    @property
    def ran(self) -> bool:
        return self.failed or self.passed

    @property
    def failing(self) -> list[Result]:
        return [result for result in self.results if is_failure(result)]

    @property
    def shows(self) -> bool:
        return any(result.shows for result in self.failing)

    @property
    def errors(self) -> list[tuple[Result, int]]:
        """One example of each kind of error and its count, the reported error first."""
        kinds: dict[str, list[Result]] = {}
        for result in self.failing:
            kinds.setdefault(error_kind(result.message), []).append(result)
        groups = sorted(kinds.values(), key=lambda group: (not group[0].shows, -len(group)))
        return [(group[0], len(group)) for group in groups]


MISSING = Tally("missing")
NOT_RUN = Tally("not_run")


def tally(results: Sequence[Result]) -> Tally:
    if not results:
        return NOT_RUN
    failing = [result for result in results if is_failure(result)]
    if failing:
        shown = min(failing, key=lambda result: (result.status == "xfailed", not result.shows))
        status = shown.status if len(failing) == len(results) else "flaky"
        return Tally(status, len(results), len(failing), shown.message or None, results)
    idle = [result for result in results if result.status not in PASSES]
    if idle:  # passing in some runs and not running in others is no pass
        return Tally(idle[0].status, len(results) - len(idle), 0, idle[0].message or None, results)
    return Tally(results[0].status, len(results), 0, None, results)
