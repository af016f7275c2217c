"""The ways in which work on a host ends early."""

from __future__ import annotations


class Halt(Exception):
    """The job cannot go on."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(detail or reason)
        self.reason, self.detail = reason, detail


class SetupFailed(Halt):
    def __init__(self, detail: str) -> None:
        super().__init__("setup_failed", detail)


class UnusableTree(Exception):
    """One tree cannot be tested; the others still can."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason, self.detail = reason, detail


class DeviceLost(Exception):
    def __init__(self, unit: str, detail: str) -> None:
        super().__init__(detail)
        self.unit, self.detail = unit, detail
