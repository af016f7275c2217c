"""Decides whether a result is a test's own, or due to how it ran. Plain pytest has the say.

The shortcuts are a fork, a session that several items share, and watching a test's checks.
"""

from __future__ import annotations

from collections.abc import Callable

from ....model.error_texts import error_shape
from ....model.vocabulary import PROCESS_DEATHS
from ..task import RawResult

# What one run gave, by test. Under END is how its process ended, if that was seen in full.
Results = dict[str, RawResult]
END = ""


def due_to_shortcut(
    doubtful: Results, shortcut: Callable[[], Results], plain: Callable[[], Results]
) -> Results:
    """The plain results of those tests whose doubtful result comes only from the shortcut.

    The two functions make one more run each way. Each way must give its own result three times.
    Otherwise the test is flaky, and its doubtful result stands: it could be the bug.
    """
    plainly = plain() if doubtful else {}
    suspects = differing(doubtful, plainly)
    # They do not take turns, since a test may fail every second time.
    checks = [(plain, plainly), (shortcut, doubtful), (shortcut, doubtful), (plain, plainly)]
    for run, expected in checks:
        again = run() if suspects else {}
        suspects = [
            test for test in suspects if test in again and alike(again[test], expected[test])
        ]
    return {test: plainly[test] for test in suspects}


def culprit_of(earlier: list[str], comes_back_after: Callable[[list[str]], bool]) -> str | None:
    """The test that brings a device fault about, which then shows in a later one."""
    if comes_back_after(earlier[-1:]):
        return earlier[-1]
    if not (comes_back_after(earlier) or comes_back_after(earlier)):  # it may be a race
        return None
    # The shortest start of the list that brings the fault back ends at the culprit.
    too_short, enough = 0, len(earlier)
    while enough - too_short > 1:
        middle = (too_short + enough) // 2
        if comes_back_after(earlier[:middle]):
            enough = middle
        else:
            too_short = middle
    return earlier[enough - 1]


def differing(first: Results, second: Results) -> list[str]:
    """Of the tests that both have."""
    return [test for test in first if test in second and not alike(first[test], second[test])]


def alike(first: RawResult, second: RawResult) -> bool:
    """Whether a judge would take them for the same. The values in an error may differ."""
    return _traits(first) == _traits(second)


def _traits(result: RawResult) -> object:
    if result.status in PROCESS_DEATHS:  # they come at any line, with any last words
        return result.status, result.ending
    return (
        result.status,
        error_shape(result.error.partition("\n")[0]),
        result.error_types,
        result.failed_at,
        len(result.failed_subtests),
        len(result.skipped_subtests),
        bool(result.device_error),
        result.fails_pytest,
    )


def tests_of(outcome: Results) -> list[str]:
    return [test for test in outcome if test != END]
