"""A check: any command, run with the patch, and without it too if it fails."""

from __future__ import annotations

from typing import NamedTuple

from .inquiry import GREEN, PENDING, RED, UNDECIDED, Inquiry, Want
from .job import Unit
from .tally import Tally


class CheckResult(NamedTuple):
    unit: Unit
    patch: str | None
    host: str
    reason: str | None
    before: Tally | None
    after: Tally | None
    detail: str = ""
    patch_at_fault: bool = False
    wants: list[Want] = []
    excuse: str = ""

    @property
    def colour(self) -> str:
        if self.reason:
            return RED if self.patch_at_fault else UNDECIDED
        if self.wants:
            return PENDING
        last = self.after or self.before
        if last and last.passed:
            return GREEN
        return UNDECIDED if self.after and not (self.before and self.before.passed) else RED


def judge_check(inquiry: Inquiry) -> CheckResult:

    def result_on(side: str, mode: str = "") -> Tally:
        return inquiry.tally(side, next(iter(inquiry.series(side, mode).tests), ""), mode)

    obstacle = inquiry.obstacle()
    if obstacle is None and inquiry.patch:
        inquiry.has_all("patched")
    after = result_on("patched")
    # In a stack one tree is patched for one part and base for the next, with another CONSOLE_BASE.
    wants_base = obstacle.patch_at_fault if obstacle else after.failed or not inquiry.patch
    if wants_base:
        inquiry.has_all("base", "base")
    before = result_on("base", "base")
    obstacle = inquiry.halt() or obstacle
    if obstacle and obstacle.patch_at_fault and inquiry.wants:
        obstacle = None
    return CheckResult(
        inquiry.unit, inquiry.trial.patch, inquiry.job.host.name, obstacle.reason if obstacle else None,
        before if wants_base and before.results else None, after if after.results else None,
        obstacle.detail if obstacle else "", bool(obstacle and obstacle.patch_at_fault), inquiry.wants,
    )  # fmt: skip
