"""Finds the test that caused a device fault. The fault often shows only in a later one."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..device_watch import DeviceWatch
from ..recorder import Recorder
from ..task import RawResult
from .referee import Outcome, tests_of

REPLAYS = 2


class _Fault(NamedTuple):
    """A result that shows a fault, and the tests before it in its session."""

    result: RawResult
    earlier_tests: list[str]


class FaultTriage:
    """Charges a fault to an earlier test that brings it about again, or else to its own test.

    A test that shows a fault after others runs again, first in a new session. If the fault is then
    gone, `attempt` replays the earlier tests, and a bisection finds the one that brings it back.
    The state is the faults whose test has yet to run again, and those that then went away.
    """

    def __init__(
        self,
        recorder: Recorder,
        watch: DeviceWatch,
        attempt: Callable[[list[str]], Outcome],
    ) -> None:
        self._recorder = recorder
        self._watch = watch
        self._attempt = attempt
        self._doubted: dict[str, _Fault] = {}  # by test; it is about to run again, first
        self._unexplained: list[_Fault] = []  # they went away in a new process

    def doubt(self, result: RawResult, earlier_tests: list[str]) -> None:
        self._doubted[result.test] = _Fault(result, earlier_tests)

    def faulted_by_itself(self, test: str) -> None:
        self._doubted.pop(test, None)

    def ran_again(self, test: str) -> None:
        if test in self._doubted:
            self._unexplained.append(self._doubted.pop(test))

    def find_culprits(self, due: set[str]) -> None:
        """`due` are the tests whose results are being recorded."""
        while self._unexplained:
            fault = self._unexplained.pop()
            result = fault.result
            if culprit := self._culprit_of(fault):
                error = result.device_error or result.error
                self._recorder.record_wedge(culprit, error, victim=result.test)
            # With no neighbour to blame, the test itself faults now and then.
            elif result.device_error:
                self._recorder.record_wedge(result.test, result.device_error)
            elif result.test in due:
                self._recorder.record(result)

    def _culprit_of(self, fault: _Fault) -> str | None:
        def comes_back_after(tests: list[str]) -> bool:
            outcome = self._attempt([*tests, fault.result.test])
            return any(self._watch.is_fault(outcome[test]) for test in tests_of(outcome))

        earlier = fault.earlier_tests
        if comes_back_after(earlier[-1:]):
            return earlier[-1]
        if not any(comes_back_after(earlier) for _ in range(REPLAYS)):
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
