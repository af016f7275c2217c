"""Judges a whole job, and then a whole run."""

from __future__ import annotations

from typing import NamedTuple, Union

from .checks import CheckResult, judge_check
from .hunks import HunkResult, judge_hunk
from .inquiry import GREEN, PENDING, RED, UNDECIDED, Inquiry, Want
from .items import ItemResult, judge_item
from .job import Job
from .ledger import Ledger
from .sweeps import SweepResult, judge_sweep, merge_shards

AnyResult = Union[ItemResult, SweepResult, CheckResult]


class Judgement(NamedTuple):
    items: list[ItemResult]
    sweeps: list[SweepResult]
    checks: list[CheckResult]
    hunks: list[HunkResult]

    @property
    def results(self) -> list[AnyResult]:
        return [*self.items, *self.sweeps, *self.checks]

    @property
    def wants(self) -> list[Want]:
        found = [want for result in self.results for want in result.wants]
        return list(dict.fromkeys(found + [want for hunk in self.hunks for want in hunk.wants]))

    @property
    def colour(self) -> str:
        colours = {result.colour for result in self.results if not result.excuse}
        if not colours:  # only reproduce_only hosts took part: either answer will do, but no answer will not
            colours = {result.colour for result in self.results} - {RED}
        return next((colour for colour in (PENDING, RED, UNDECIDED) if colour in colours), GREEN)


def judge_job(job: Job, ledger: Ledger) -> Judgement:
    inquiries = [Inquiry(job, trial, ledger) for trial in job.trials]
    return Judgement(
        [judge_item(inquiry) for inquiry in inquiries if inquiry.unit.kind == "item"],
        [judge_sweep(inquiry) for inquiry in inquiries if inquiry.unit.kind == "sweep"],
        [judge_check(inquiry) for inquiry in inquiries if inquiry.unit.kind == "check"],
        [judge_hunk(job, ledger, ablation) for ablation in job.ablations],
    )


def judge_run(parts: list[Judgement], unit_order: list[str], onlookers: set[str]) -> Judgement:
    """Joins the jobs' results and marks those that do not count. `onlookers` only reproduce."""

    def position(result: AnyResult) -> int:
        return unit_order.index(result.unit.key)

    def excuse(result: AnyResult) -> str:
        return "this host only reproduces" if result.host in onlookers else ""

    shards: dict[tuple[str, str | None, str], list[SweepResult]] = {}
    for sweep in (sweep for part in parts for sweep in part.sweeps):
        shards.setdefault((sweep.unit.name, sweep.patch, sweep.host), []).append(sweep)
    items = [item._replace(excuse=excuse(item)) for part in parts for item in part.items]
    return Judgement(
        sorted(_excuse_rivals(_excuse_other_backends(items)), key=position),
        sorted((merge_shards(group)._replace(excuse=excuse(group[0])) for group in shards.values()), key=position),
        sorted((check._replace(excuse=excuse(check)) for part in parts for check in part.checks), key=position),
        list({(h.patch, h.host, h.path, h.header): h for part in parts for h in part.hunks}.values()),
    )


def _excuse_other_backends(items: list[ItemResult]) -> list[ItemResult]:
    fixed = {(item.unit.name, item.patch): item.host for item in items if item.outcome == "FIXED"}

    def is_elsewhere(item: ItemResult) -> bool:
        """Every test must be harmless: one bad name must not hide a worse result behind it."""
        harmless = all(
            row.outcome in ("NOT_REPRODUCED", "FIXED", "TEST_ADDED", "REMOVED")
            or row.reason in ("skipped", "not_collected")
            for row in item.tests
            if row.counts
        )
        absent = item.outcome == "NOT_REPRODUCED" or item.reason in ("skipped", "not_collected")
        return absent and harmless and (item.unit.name, item.patch) in fixed

    return [
        item._replace(excuse=f"fixed on {fixed[item.unit.name, item.patch]}") if is_elsewhere(item) else item
        for item in items
    ]


def _excuse_rivals(items: list[ItemResult]) -> list[ItemResult]:
    """A patch wins an item only if it holds on every host, so two half fixes are not one."""
    spoiled = {(item.unit.name, item.patch) for item in items if not item.excuse and item.colour != GREEN}
    winners = {
        item.unit.name: item.patch
        for item in items
        if item.outcome == "FIXED" and item.rival and (item.unit.name, item.patch) not in spoiled
    }

    def has_lost(item: ItemResult) -> bool:
        harmful = any(row.reason == "broken_by_patch" for row in item.tests)
        return (
            item.rival and item.unit.name in winners and not (item.excuse or harmful or item.colour in (GREEN, PENDING))
        )

    return [item._replace(excuse=f"fixed by {winners[item.unit.name]}") if has_lost(item) else item for item in items]
