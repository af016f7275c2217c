"""The status of one test on one side, over all of its runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..model.error_texts import error_kind, error_shape
from ..model.events import DeviceWedged, DiedAtExit, Result
from ..model.vocabulary import FAILURES, PASSES, PROCESS_DEATHS, Ending, Status


def is_failure(result: Result) -> bool:
    if result.status in FAILURES:
        return True
    return result.shows_expect and result.status is Status.UNCOLLECTABLE


def is_same_error(first: Result, second: Result) -> bool:
    """The values in it may differ. So may an assertion's whole text, and a crash's last words."""
    if first.status in PROCESS_DEATHS and second.status in PROCESS_DEATHS:
        return True
    are_assertions = all(r.message.startswith("AssertionError") for r in (first, second))
    if are_assertions and first.failed_at == second.failed_at:
        return True
    return error_shape(first.message) == error_shape(second.message)


def needs_run(results: Sequence[Result], runs: int) -> bool:
    """Whether to run a test again. One that was skipped or absent gains nothing from that."""
    if not results:
        return True
    if len(results) >= runs:
        return False
    return any(
        result.status in PASSES or is_failure(result) or result.raised_in for result in results
    )


class ErrorCount(NamedTuple):
    example: Result
    times: int


class Tally(NamedTuple):
    """It has `passed` only if every run passed, and has `failed` if any run failed."""

    status: Status
    runs: int = 0
    failures: int = 0
    message: str | None = None
    results: Sequence[Result] = ()
    is_import_error: bool = False  # said of the error that `message` tells

    @property
    def failed(self) -> bool:
        return self.failures > 0

    @property
    def passed(self) -> bool:
        return self.status in PASSES

    @property
    def passed_its_checks(self) -> bool:
        """Also if a sanitizer has found something, such as an old leak."""
        by_findings = [bool(r.sanitized and r.sanitized.has_passed) for r in self.results]
        return self.passed or (bool(by_findings) and all(by_findings))

    @property
    def ran(self) -> bool:
        return self.failed or self.passed

    @property
    def failing(self) -> list[Result]:
        return [result for result in self.results if is_failure(result)]

    @property
    def shows_expect(self) -> bool:
        return any(result.shows_expect for result in self.failing)

    @property
    def lacks(self) -> str:
        """The submodule or LFS file for want of which it fails, unless that is the bug."""
        found = [r.lacks for r in self.results if r.status not in PASSES and not r.shows_expect]
        return found[0] if found and all(found) else ""

    @property
    def needs_recheck(self) -> bool:
        return any(result.needs_recheck for result in self.failing)

    @property
    def fails_pytest(self) -> bool:
        """Whether it passed under a strict mark that expects a failure."""
        return any(result.fails_pytest for result in self.results)

    @property
    def fails_only_at_exit(self) -> bool:
        return self.failed and all(result.died_later for result in self.failing)

    @property
    def passed_by_expect_after(self) -> bool:
        """Whether a run counts as a pass only because it ended in the trigger's own error."""
        return any(r.status is Status.PASSED and r.shows_expect_after for r in self.results)

    @property
    def errors(self) -> list[ErrorCount]:
        """Each kind of error: the reported one first, then the most frequent."""
        by_kind: dict[str, list[Result]] = {}
        for result in self.failing:
            by_kind.setdefault(error_kind(result.message), []).append(result)
        counts = [ErrorCount(example=alike[0], times=len(alike)) for alike in by_kind.values()]
        return sorted(counts, key=lambda error: (not error.example.shows_expect, -error.times))


MISSING = Tally(Status.MISSING)
NOT_RUN = Tally(Status.NOT_RUN)


def tally(results: Sequence[Result]) -> Tally:
    if not results:
        return NOT_RUN
    failing = [result for result in results if is_failure(result)]
    idle = [result for result in results if result.status not in PASSES]
    if failing:
        shown = min(failing, key=lambda r: (r.status is Status.XFAILED, not r.shows_expect))
        status = shown.status if len(failing) == len(results) else Status.FLAKY
        runs = len(results)
    elif idle:  # passing in some runs and not running in others is no pass
        shown = idle[0]
        status = shown.status
        runs = len(results) - len(idle)
    else:
        return Tally(results[0].status, runs=len(results), results=results)
    return Tally(
        status,
        runs=runs,
        failures=len(failing),
        message=shown.message or None,
        results=results,
        is_import_error=bool(shown.is_import_error),
    )


def charged_with(death: DiedAtExit | None, result: Result) -> Result:
    """A pass as it counts if the test is to blame for the death of its process."""
    if death is None or result.status not in PASSES:
        return result
    return result._replace(
        status=Status.CRASHED if death.ending is Ending.DIED else Status.FAILED,
        message=death.message,
        trace=death.trace,
        shows_expect=death.shows_expect,
        died_later=True,
    )


def failed_by_wedging(passing: Tally, wedge: DeviceWedged) -> Tally:
    """A test that passes but leaves the device unusable has failed."""
    message = f"wedges the device: {wedge.message}"
    return tally([r._replace(status=Status.FAILED, message=message) for r in passing.results])
