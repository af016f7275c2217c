"""The outcome of one test, from its tallies. docs/concepts/proof.md has the rules in words."""

from __future__ import annotations

from typing import NamedTuple

from ...judge.chance import p_value, rules_out_chance
from ...judge.tally import NOT_RUN, Tally, is_same_error, tally
from ...model.error_texts import lacks_package_or_device
from ...model.vocabulary import Outcome, Reason, Side, Status

_WHY_IT_DID_NOT_RUN = {
    Status.SKIPPED: Reason.SKIPPED,
    Status.UNCOLLECTABLE: Reason.COLLECTION_ERROR,
}
_WAYS_TO_HIDE_A_TEST = {
    Status.SKIPPED: Reason.SKIPPED_AFTER,
    Status.MISSING: Reason.MISSING_AFTER,
    Status.XFAILED: Reason.XFAIL_AFTER,
}


class Verdict(NamedTuple):
    outcome: Outcome
    reason: Reason | None = None


PENDING = Verdict(Outcome.PENDING)


class Circumstances(NamedTuple):
    """What is true of the whole item and patch."""

    changes_code: bool = True
    changes_tests: bool = False
    expect_is_unseen: bool = False  # the item has `expect`, and none of its tests showed it
    is_triggered: bool = False
    confirms: bool = False  # a failure must show again after the patched side
    tries_old_forms: bool = True  # without that, a test that is enabled or moved shows nothing


class Sides(NamedTuple):
    """One test's tallies. A side that was not run is None."""

    base: Tally
    control: Tally | None = None
    patched: Tally | None = None
    original: Tally | None = None
    untriggered: Tally | None = None
    again: Tally | None = None  # the before side, once more after the patched one
    has_vanished: bool = False  # before failed at first, and never since the patched side began
    broken_old_form: Tally | None = None  # of an edited test that did not fail on the base
    missed_checks: tuple[str, ...] = ()  # they failed before, and are not made after
    own_reference: str = ""  # a file that it records with the patch, and compares with

    @property
    def before_side(self) -> Side:
        """The control side if the test ran there, unless it passed there and failed on base."""
        control = self.control
        if control is None or (control.passed and self.base.failed):
            return Side.BASE
        is_new_and_skipped = control.status is Status.SKIPPED and self.base.status is Status.MISSING
        if control.ran or is_new_and_skipped:
            return Side.CONTROL
        return Side.BASE

    @property
    def before(self) -> Tally:
        if self.control and self.before_side is Side.CONTROL:
            return self.control
        return self.base

    @property
    def after_or_before(self) -> Tally:
        """With no patch, nothing has changed."""
        return self.patched or self.before

    @property
    def is_before_in_doubt(self) -> bool:
        """Whether its failure may be the host's, or has shown only in an earlier run."""
        before = self.before
        return before.needs_recheck or not any(result.process for result in before.failing)

    @property
    def is_before_clear(self) -> bool:
        """Whether its result can tell if the bug shows."""
        is_unclear = self.before.passed and any(result.printed for result in self.before.results)
        return not (is_unclear or _fails_for_a_lack(self.before, self.patched))

    @property
    def has_shown_again(self) -> bool:
        """Whether the before side has failed once more, and as it did at first."""
        again = self.again.failing if self.again else []
        first = [result for result in self.before.failing if result not in again] or again
        if any(result.shows_expect for result in first):
            return any(result.shows_expect for result in again)
        return any(is_same_error(earlier, later) for later in again for earlier in first)

    @property
    def is_enabled(self) -> bool:
        """Whether it passes, where on the base a skip or a stale mark kept it from counting."""
        if not (self.patched and self.patched.status is Status.PASSED) or self.before.failed:
            return False
        return self.base.fails_pytest or (self.base.status is Status.SKIPPED and not self.base.runs)

    @property
    def is_enabled_by_code(self) -> bool:
        return self.is_enabled and self.before.status is Status.SKIPPED

    @property
    def fails_only_sometimes_again(self) -> bool:
        """Whether its first runs all failed, and those after the patch leave room for chance."""
        if not (self.again and self.patched) or self.before.status is Status.FLAKY:
            return False
        if self.again.status is not Status.FLAKY:
            return False
        together = tally([*self.before.results, *self.again.results])
        return not rules_out_chance(together, self.patched)

    @property
    def unclear_output(self) -> str | None:
        """What a script printed that is neither known to be right nor to be wrong.

        Where it ended in an error before, its ending well is evidence enough.
        """
        last = self.after_or_before
        printed = [result.printed.start for result in last.results if result.printed]
        has_raised = self.before.failed and not self.before.shows_expect
        return printed[0] if printed and last.passed and not has_raised else None

    @property
    def p_value(self) -> float | None:
        if self.patched is None:
            return None
        return p_value(self.before, self.patched)


class JudgedTest(NamedTuple):
    id: str
    sides: Sides
    outcome: Outcome = Outcome.PENDING
    reason: Reason | None = None
    counts: bool = True  # False: it has no say in the item's outcome

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.outcome, self.reason)

    @property
    def is_enabled(self) -> bool:
        return self.outcome is Outcome.TEST_ADDED and self.sides.is_enabled

    def with_verdict(self, verdict: Verdict) -> JudgedTest:
        return self._replace(outcome=verdict.outcome, reason=verdict.reason)


def decide(sides: Sides, circumstances: Circumstances) -> Verdict:
    """Expects all the runs that `further_runs.py` asks for to be in."""
    before, after = sides.before, sides.patched
    if _fails_for_a_lack(before, after):
        return Verdict(Outcome.UNVERIFIED, Reason.HOST_LACKS)
    if before.failed and circumstances.expect_is_unseen:
        return Verdict(Outcome.UNVERIFIED, Reason.OTHER_ERROR)
    if sides.unclear_output is not None:
        return Verdict(Outcome.UNVERIFIED, Reason.OUTPUT_UNCLEAR)
    if after is None:
        return _without_patch(before)
    is_removed = before.passed and after.status is Status.MISSING
    old_form = _old_test_on_new_code(sides, circumstances)
    if is_removed and old_form.passed:
        return Verdict(Outcome.REMOVED)
    if is_removed and old_form.failed:
        return Verdict(Outcome.TEST_CHANGED, Reason.ORIGINAL_STILL_FAILS)
    if before.ran and after.status in _WAYS_TO_HIDE_A_TEST:
        return Verdict(Outcome.NOT_FIXED, _WAYS_TO_HIDE_A_TEST[after.status])
    if after.failed or (before.ran and after.status is Status.UNCOLLECTABLE):
        return _fails_after(before, after, circumstances)
    if not after.passed:
        return _did_not_run(after)

    is_new = before.status in (Status.MISSING, Status.SKIPPED) and circumstances.changes_tests
    is_enabled = sides.is_enabled and circumstances.tries_old_forms
    if not (before.ran or is_new or is_enabled):
        return _did_not_run(before)
    if sides.untriggered and not sides.untriggered.passed:
        return Verdict(Outcome.NOT_FIXED, Reason.STILL_FAILING)
    if sides.broken_old_form and not before.failed:
        return Verdict(Outcome.TEST_CHANGED, Reason.ORIGINAL_STILL_FAILS)
    if is_enabled and sides.is_enabled_by_code and sides.again and sides.again.passed:
        return Verdict(Outcome.UNVERIFIED, Reason.ENVIRONMENT)
    if is_new or is_enabled:
        return Verdict(Outcome.TEST_ADDED)
    if before.passed:
        return Verdict(Outcome.NOT_REPRODUCED)
    return _fails_before_and_passes_after(sides, after, circumstances)


def _fails_for_a_lack(before: Tally, after: Tally | None) -> bool:
    """A patch may add or take away the need for a package or a device. That is its own doing."""
    if before.lacks or (after and after.lacks):
        return True
    return all(
        side.failed and not side.shows_expect and lacks_package_or_device(side.message or "")
        for side in (before, after or before)
    )


def _without_patch(before: Tally) -> Verdict:
    if before.failed:
        return Verdict(Outcome.REPRODUCED)
    if before.passed:
        return Verdict(Outcome.NOT_REPRODUCED)
    return _did_not_run(before)


def _did_not_run(side: Tally) -> Verdict:
    return Verdict(Outcome.UNVERIFIED, _WHY_IT_DID_NOT_RUN.get(side.status, Reason.NOT_COLLECTED))


def _fails_after(before: Tally, after: Tally, circumstances: Circumstances) -> Verdict:
    if circumstances.is_triggered and after.failed and not after.shows_expect:
        return Verdict(Outcome.UNVERIFIED, Reason.OTHER_ERROR)
    if after.fails_only_at_exit and not rules_out_chance(after, before):
        return Verdict(Outcome.UNVERIFIED, Reason.TOO_FEW_RUNS)
    if not before.passed:
        return Verdict(Outcome.NOT_FIXED, Reason.STILL_FAILING)
    if after.failed and not rules_out_chance(after, before):
        return Verdict(Outcome.UNVERIFIED, Reason.TOO_FEW_RUNS)
    return Verdict(Outcome.NOT_FIXED, Reason.BROKEN_BY_PATCH)


def _fails_before_and_passes_after(
    sides: Sides, after: Tally, circumstances: Circumstances
) -> Verdict:
    """FIXED, once every other explanation is ruled out."""
    before = sides.before
    if _skips_what_failed(before, after):
        return Verdict(Outcome.NOT_FIXED, Reason.SKIPPED_AFTER)
    if sides.has_vanished:
        return Verdict(Outcome.UNVERIFIED, Reason.ENVIRONMENT)
    is_flaky_after_all = circumstances.confirms and sides.fails_only_sometimes_again
    if is_flaky_after_all or not rules_out_chance(before, after):
        return Verdict(Outcome.UNVERIFIED, Reason.TOO_FEW_RUNS)
    must_show_again = circumstances.confirms or sides.is_before_in_doubt
    if must_show_again and not sides.has_shown_again:
        return Verdict(Outcome.UNVERIFIED, Reason.ENVIRONMENT)
    if circumstances.changes_tests and not circumstances.changes_code:
        return Verdict(Outcome.TEST_CHANGED, Reason.TEST_CHANGE_ONLY)
    if sides.control and sides.control.passed:
        if not rules_out_chance(before, sides.control):
            return Verdict(Outcome.UNVERIFIED, Reason.TOO_FEW_RUNS)
        return Verdict(Outcome.TEST_CHANGED, Reason.TEST_CHANGE_ONLY)
    original = _old_test_on_new_code(sides, circumstances)
    if sides.base.failed and (not original.passed or _skips_what_failed(sides.base, original)):
        return Verdict(Outcome.TEST_CHANGED, Reason.ORIGINAL_STILL_FAILS)
    if sides.broken_old_form:
        return Verdict(Outcome.TEST_CHANGED, Reason.ORIGINAL_STILL_FAILS)
    if sides.own_reference:
        return Verdict(Outcome.TEST_CHANGED, Reason.OWN_REFERENCE)
    if sides.missed_checks:
        return Verdict(Outcome.UNVERIFIED, Reason.CHECK_NOT_MADE)
    return Verdict(Outcome.FIXED)


def has_moved(test: JudgedTest, others: list[JudgedTest]) -> bool:
    """Whether a failing test is gone, passes as it was, and has a successor that is fixed."""
    sides = test.sides
    if test.reason is not Reason.MISSING_AFTER or not (sides.original and sides.original.passed):
        return False
    if sides.missed_checks or _skips_what_failed(sides.base, sides.original):
        return False
    new = [other for other in others if other.sides.base.status is Status.MISSING]
    return any(other.outcome is Outcome.FIXED for other in new)


def _skips_what_failed(before: Tally, after: Tally) -> bool:
    failed = {subtest for result in before.failing for subtest in result.failed_subtests}
    return any(failed.intersection(result.skipped_subtests) for result in after.results)


def _old_test_on_new_code(sides: Sides, circumstances: Circumstances) -> Tally:
    """The original side. It is a tree of its own only if the patch changes code and tests."""
    if not circumstances.changes_tests and sides.patched:
        return sides.patched
    if not circumstances.changes_code:
        return sides.base
    return sides.original or NOT_RUN
