"""Whether a bug that no longer shows was fixed in the past, and by which commit."""

from __future__ import annotations

from typing import NamedTuple

from ...judge.chance import rules_out_chance
from ...judge.tally import Tally
from ...judge.trial_evidence import ExtraSide, TrialEvidence
from ...model.vocabulary import Flag, Outcome, Side
from .bisection import Bug, Commit, commits_at, narrow, side_at
from .verdict import JudgedTest


class Past(NamedTuple):
    """What trying an item's tests on old commits has shown."""

    fixed: list[str] = []  # tests that failed then and pass now
    at_reported: dict[str, Tally] = {}  # each test at the reported revision
    flags: list[Flag] = []
    suspects: list[Commit] = []  # one of them is the fix

    @property
    def fixed_by(self) -> str | None:
        return self.suspects[0].id if len(self.suspects) == 1 else None

    def revise(self, test: JudgedTest) -> JudgedTest:
        if test.id in self.fixed:
            return test._replace(outcome=Outcome.ALREADY_FIXED)
        return test


def look_back(evidence: TrialEvidence, tests: list[JudgedTest]) -> Past:
    history = evidence.trial.history
    if history is None or evidence.question.worked_at:
        return Past()
    # Each test that may once have failed, with the side on which it passes today.
    clean = {t.id: t.sides.before_side for t in tests if t.outcome is Outcome.NOT_REPRODUCED}
    added = {t.id: Side.PATCHED for t in tests if t.outcome is Outcome.TEST_ADDED}
    reported = side_at(evidence, history.commits[0])
    at_reported = {}
    failed_then = set()
    for test, today in (clean | added).items():
        at_reported[test] = evidence.tally(reported, test)
        if _bug_at(evidence, reported, test, today) is Bug.SHOWS:
            failed_then.add(test)
    if evidence.is_waiting:
        return Past(at_reported=at_reported)

    flags = []
    if failed_then.intersection(added):
        flags.append(Flag.CATCHES_BUG)
    elif any(at_reported[test].passed for test in added):
        flags.append(Flag.PASSES_WITHOUT_FIX)
    fixed = {test: today for test, today in clean.items() if test in failed_then}

    def try_at(commit: str) -> set[Bug]:
        side = side_at(evidence, commit)
        return {_bug_at(evidence, side, test, today, reported) for test, today in fixed.items()}

    suspects = []
    if fixed and history.bisect:
        suspects = commits_at(history, narrow(evidence, history, Bug.SHOWS, try_at))
    return Past(fixed=list(fixed), at_reported=at_reported, flags=flags, suspects=suspects)


def _bug_at(
    evidence: TrialEvidence,
    side: ExtraSide,
    test: str,
    today: Side,
    reported: ExtraSide | None = None,
) -> Bug:
    """A failure is held against today's pass, and a pass against the reported failure."""
    if not evidence.require(side, test, evidence.question.runs):
        return Bug.UNCLEAR
    then = evidence.tally(side, test)
    if then.lacks:
        return Bug.UNCLEAR
    if then.failed and (then.shows_expect or not evidence.question.expects_an_error):
        evidence.require_significance(test, side, today)
        now = evidence.tally(today, test)
        if now.passed and rules_out_chance(then, now):
            return Bug.SHOWS
    elif then.passed and reported:
        evidence.require_significance(test, reported, side)
        if rules_out_chance(evidence.tally(reported, test), then):
            return Bug.IS_ABSENT
    return Bug.UNCLEAR
