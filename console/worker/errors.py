"""The ways in which work on a host ends early."""

from __future__ import annotations

import os
from pathlib import Path

from ..base.files import full_disk_in, require_space
from ..model.vocabulary import Reason


def raise_if_disk_was_full(output: str, folder: Path) -> None:
    """A program that fails often removes what it wrote, so its own words count too."""
    require_space(folder)
    if number := full_disk_in(output):
        raise OSError(number, os.strerror(number), str(folder))


class Halt(Exception):
    """The job cannot go on."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(detail or reason.value)
        self.reason = reason
        self.detail = detail


class SetupFailed(Halt):
    def __init__(self, detail: str) -> None:
        super().__init__(Reason.SETUP_FAILED, detail)


class UnusableTree(Exception):
    """One tree cannot be tested. The others still can."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class DiskWasFull(Exception):
    """It has room again, and the result that it may have spoilt is not recorded."""


class SlowPattern(Exception):
    """A question's regular expression would take minutes. The other questions go on."""


class DeviceLost(Exception):
    """A slot's device failed its health check. Another device may take over."""

    def __init__(self, detail: str, question: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.question = question  # the one that was running


class LaunchFailed(Exception):
    """A launcher gave no ranks that can run the tests together. Its text says why."""
