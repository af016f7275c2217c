"""Whether a bug that no longer shows was fixed in the past, and by which commit."""

from __future__ import annotations

import enum
from typing import NamedTuple

from ...judge.chance import rules_out_chance
from ...judge.tally import Tally
from ...judge.trial_evidence import ExtraSide, TrialEvidence
from ...model.job import History, OldTree
from ...model.vocabulary import Flag, Outcome, Side
from .verdict import JudgedTest


class _Bug(enum.Enum):
    """At one old commit."""

    SHOWS = enum.auto()
    IS_GONE = enum.auto()
    UNCLEAR = enum.auto()


class Commit(NamedTuple):
    id: str
    subject: str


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
    if history is None:
        return Past()
    # Each test that may once have failed, with the side on which it passes today.
    clean = {t.id: t.sides.before_side for t in tests if t.outcome is Outcome.NOT_REPRODUCED}
    added = {t.id: Side.PATCHED for t in tests if t.outcome is Outcome.TEST_ADDED}
    reported = _side_at(evidence, history, 0)
    at_reported = {}
    failed_then = set()
    for test, today in (clean | added).items():
        at_reported[test] = evidence.tally(reported, test)
        if _bug_at(evidence, reported, test, today) is _Bug.SHOWS:
            failed_then.add(test)
    if evidence.is_waiting:
        return Past(at_reported=at_reported)

    flags = []
    if failed_then.intersection(added):
        flags.append(Flag.CATCHES_BUG)
    elif any(at_reported[test].passed for test in added):
        flags.append(Flag.PASSES_WITHOUT_FIX)
    fixed = {test: today for test, today in clean.items() if test in failed_then}
    suspects = []
    if fixed and history.bisect:
        suspects = _bisect(evidence, history, fixed)
    return Past(fixed=list(fixed), at_reported=at_reported, flags=flags, suspects=suspects)


def _side_at(evidence: TrialEvidence, history: History, position: int) -> ExtraSide:
    commit = history.commits[position]
    base = evidence.tree(Side.BASE)
    tree = OldTree(code=commit, tests=evidence.tree(Side.PATCHED) or base, base=base)
    return ExtraSide(tree=tree.key, label=f"at {commit[:10]}")


def _bug_at(
    evidence: TrialEvidence,
    side: ExtraSide,
    test: str,
    today: Side,
    reported: ExtraSide | None = None,
) -> _Bug:
    """A failure is held against today's pass, and a pass against the reported failure."""
    if not evidence.require(side, test, evidence.question.runs):
        return _Bug.UNCLEAR
    then = evidence.tally(side, test)
    if then.failed and (then.shows_expect or not evidence.question.expects_an_error):
        evidence.require_significance(test, side, today)
        now = evidence.tally(today, test)
        if now.passed and rules_out_chance(then, now):
            return _Bug.SHOWS
    elif then.passed and reported:
        evidence.require_significance(test, reported, side)
        if rules_out_chance(evidence.tally(reported, test), then):
            return _Bug.IS_GONE
    return _Bug.UNCLEAR


def _bisect(evidence: TrialEvidence, history: History, tests: dict[str, Side]) -> list[Commit]:
    """The commits of which one is the fix. Empty while runs are lacking, or if none is."""
    reported = _side_at(evidence, history, 0)
    past_the_end = len(history.commits)
    bad = 0
    good = past_the_end - 1 if history.ends_at_base else past_the_end
    unclear: set[int] = set()
    while untried := [n for n in range(bad + 1, good) if n not in unclear]:
        position = untried[len(untried) // 2]
        side = _side_at(evidence, history, position)
        found = {_bug_at(evidence, side, test, today, reported) for test, today in tests.items()}
        if evidence.is_waiting:
            return []
        if _Bug.SHOWS in found:
            bad = position
        elif found == {_Bug.IS_GONE}:
            good = position
        else:
            unclear.add(position)
    if good == past_the_end or good < history.first_suspect:
        return []
    return [Commit(history.commits[n], history.subjects[n]) for n in range(bad + 1, good + 1)]
