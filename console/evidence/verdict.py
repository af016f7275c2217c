"""The outcome of one test, from its tallies. docs/verdicts.md has the same rows as a table."""

from __future__ import annotations

from typing import NamedTuple

from .chance import rules_out_chance
from .tally import Tally

IDLE_REASONS = {"skipped": "skipped", "uncollectable": "collection_error"}
GONE_REASONS = {"skipped": "skipped_after", "missing": "missing_after", "xfailed": "xfail_after"}


class Verdict(NamedTuple):
    outcome: str
    reason: str | None = None


class Context(NamedTuple):
    """What is true of the whole item and patch."""

    changes_code: bool = True
    changes_tests: bool = False
    unbuilt: bool = False  # the patch changes compiled sources and nothing builds them
    expect_unseen: bool = False
    triggered: bool = False


class Sides(NamedTuple):
    """One test's tallies. A side that was not run is None."""

    base: Tally
    control: Tally | None = None
    patched: Tally | None = None
    original: Tally | None = None
    untriggered: Tally | None = None
    again: Tally | None = None  # the before side, once more after the patched one

    @property
    def before_side(self) -> str:
        control = self.control
        if control is None:
            return "base"
        if control.ran:
            return "base" if control.passed and self.base.failed else "control"
        return "control" if control.status == "skipped" and self.base.status == "missing" else "base"

    @property
    def before(self) -> Tally:
        return self.control if self.control and self.before_side == "control" else self.base


def decide(sides: Sides, context: Context) -> Verdict:
    before, after = sides.before, sides.patched
    if before.failed and context.expect_unseen:
        return Verdict("UNVERIFIED", "other_error")
    if after is None:
        if before.ran:
            return Verdict("REPRODUCED" if before.failed else "NOT_REPRODUCED")
        return _did_not_run(before)
    if before.passed and after.status == "missing" and _original(sides, context).passed:
        return Verdict("REMOVED")
    if before.ran and after.status in GONE_REASONS:
        return Verdict("NOT_FIXED", GONE_REASONS[after.status])
    if after.failed or (before.ran and after.status == "uncollectable"):
        return _fails_after(before, after, context)
    if not (after.passed and before.ran):
        if after.passed and before.status in ("missing", "skipped") and context.changes_tests:
            return _unless_untriggered_fails(sides, Verdict("TEST_ADDED"))
        return _did_not_run(before if after.passed else after)
    if before.passed:
        return _unless_untriggered_fails(sides, Verdict("NOT_REPRODUCED"))
    return _unless_untriggered_fails(sides, _went_green(sides, after, context))


def _fails_after(before: Tally, after: Tally, context: Context) -> Verdict:
    if context.triggered and after.failed and not after.shows:
        return Verdict("UNVERIFIED", "other_error")
    if before.failed and after.failed and context.unbuilt:
        return Verdict("UNVERIFIED", "not_built")
    if not before.passed:
        return Verdict("NOT_FIXED", "still_failing")
    if after.failed and not rules_out_chance(after, before):
        return Verdict("UNVERIFIED", "too_few_runs")
    return Verdict("NOT_FIXED", "broken_by_patch")


def _went_green(sides: Sides, after: Tally, context: Context) -> Verdict:
    before = sides.before
    if _skips_what_failed(before, after):
        return Verdict("NOT_FIXED", "skipped_after")
    if not rules_out_chance(before, after):
        return Verdict("UNVERIFIED", "too_few_runs")
    if is_starved(before) and not (sides.again and sides.again.failed):
        return Verdict("UNVERIFIED", "environment")
    if context.changes_tests and not context.changes_code:
        return Verdict("TEST_CHANGED", "test_change_only")
    if sides.control and sides.control.passed:
        if not rules_out_chance(before, sides.control):
            return Verdict("UNVERIFIED", "too_few_runs")
        return Verdict("TEST_CHANGED", "test_change_only")
    original = _original(sides, context)
    if sides.base.failed and (not original.passed or _skips_what_failed(sides.base, original)):
        return Verdict("TEST_CHANGED", "original_still_fails")
    return Verdict("FIXED")


def _skips_what_failed(before: Tally, after: Tally) -> bool:
    failed_parts = {part for result in before.failing for part in result.failed_parts}
    return any(failed_parts.intersection(result.skipped_parts) for result in after.results)


def _unless_untriggered_fails(sides: Sides, verdict: Verdict) -> Verdict:
    if sides.untriggered and not sides.untriggered.passed:
        return Verdict("NOT_FIXED", "still_failing")
    return verdict


def _original(sides: Sides, context: Context) -> Tally:
    """The base's tests on the patch's code."""
    if not context.changes_tests and sides.patched:
        return sides.patched
    if not context.changes_code:
        return sides.base
    return sides.original or Tally("not_run")


def _did_not_run(side: Tally) -> Verdict:
    return Verdict("UNVERIFIED", IDLE_REASONS.get(side.status, "not_collected"))


def is_starved(side: Tally) -> bool:
    return any(result.starved for result in side.failing)
