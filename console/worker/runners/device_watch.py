"""Tells from a test's result whether its device is in doubt, and then checks the device."""

from __future__ import annotations

from ...base.text import plain
from ...model.error_texts import headline, shows_expect
from ...model.job import Host
from ...model.vocabulary import FAILURES, PASSES, PROCESS_DEATHS, Status
from ..devices import signs
from ..errors import DeviceLost
from ..job.commands import Commands
from .task import RawResult, Task


class DeviceWatch:
    """No result is recorded from a device that has failed its health check."""

    def __init__(self, task: Task, host: Host, commands: Commands) -> None:
        self._task = task
        self._commands = commands
        self._fault_texts = signs.FAULT_TEXTS + host.machine.fault_texts
        # After a failure with one of these, a process must run no further test.
        self.alarming_texts = list(self._fault_texts)
        if task.slot.can_be_checked:
            self.alarming_texts += signs.GONE_TEXTS

    def is_fault(self, result: RawResult) -> bool:
        """Whether the process can no longer use its device. An earlier test may be the cause."""
        return bool(result.device_error) or _fails_with(result, self._fault_texts)

    def is_alarming(self, result: RawResult) -> bool:
        if result.device_error or result.status in PROCESS_DEATHS:
            return True
        return _fails_with(result, self.alarming_texts)

    def as_it_counts(self, result: RawResult) -> RawResult:
        """A test that passes has failed if the probe after it finds the reported error."""
        error = result.device_error
        if error and result.status in PASSES and shows_expect(self._task.question, error):
            return result._replace(status=Status.FAILED, error=error)
        return result

    def check_health(self, after: RawResult) -> None:
        """Raises DeviceLost."""
        task = self._task
        problem = task.slot.health_problem(self._commands, task.tree)
        if not problem:
            return
        device = f"GPU {task.slot.name}" if task.slot.devices else "The device"
        error = headline(plain(after.device_error or after.error), task.question)
        detail = f"{device} was lost while {after.test} ran on {task.request.label} ({error})"
        raise DeviceLost(f"{detail}: {problem}\n{signs.kernel_log()}".strip(), task.question.key)


def _fails_with(result: RawResult, texts: list[str]) -> bool:
    return result.status in FAILURES and signs.shows_any(result.error, texts)
