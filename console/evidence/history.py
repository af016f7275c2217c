"""Whether a bug that no longer shows was fixed in the past, and by which commit."""

from __future__ import annotations

from typing import NamedTuple

from .chance import rules_out_chance
from .inquiry import Inquiry
from .job import History
from .tally import Tally

BAD, GOOD, UNCLEAR = "bad", "good", "unclear"
PAST = ":"  # joins an old commit, the commit with today's tests, and the base


class Finding(NamedTuple):
    fixed: list[str] = []  # tests that failed then and pass now
    then: dict[str, Tally] = {}  # each test at the reported revision
    flags: list[str] = []
    suspects: list[tuple[str, str]] = []  # commits and subjects; one of them is the fix

    @property
    def fixed_by(self) -> str | None:
        return self.suspects[0][0] if len(self.suspects) == 1 else None


def look_back(inquiry: Inquiry, outcomes: dict[str, tuple[str, str]]) -> Finding:
    """`outcomes` has each test's outcome so far, and the name of its before side."""
    history = inquiry.trial.history
    if history is None:
        return Finding()
    clean = {test: side for test, (outcome, side) in outcomes.items() if outcome == "NOT_REPRODUCED"}
    added = {test: "patched" for test, (outcome, _) in outcomes.items() if outcome == "TEST_ADDED"}
    first = _side_at(inquiry, history, 0)
    states = {test: _state(inquiry, first, test, today) for test, today in {**clean, **added}.items()}
    then = {test: inquiry.tally(first, test) for test in states}
    if inquiry.wants:
        return Finding(then=then)
    flags = []
    if any(states[test] == BAD for test in added):
        flags.append("catches_bug")
    elif any(then[test].passed for test in added):
        flags.append("passes_without_fix")
    fixed = {test: today for test, today in clean.items() if states[test] == BAD}
    suspects = _bisect(inquiry, history, fixed) if fixed and history.bisect else []
    return Finding(list(fixed), then, flags, suspects)


def _side_at(inquiry: Inquiry, history: History, position: int) -> str:
    commit, base = history.commits[position], inquiry.trees["base"]
    side = f"at {commit[:10]}"
    inquiry.trees[side] = PAST.join([commit, inquiry.trees.get("patched", base), base])
    inquiry.labels[side] = side
    return side


def _state(inquiry: Inquiry, side: str, test: str, today: str, reported: str = "") -> str:
    """Whether the bug shows on a side, held against today's pass or against the reported failure."""
    if not inquiry.has(side, test, inquiry.unit.runs):
        return UNCLEAR
    found = inquiry.tally(side, test)
    if found.failed and (found.shows or not inquiry.unit.expects):
        inquiry.settle(test, side, today)
        now = inquiry.tally(today, test)
        return BAD if now.passed and rules_out_chance(found, now) else UNCLEAR
    if found.passed and reported:
        inquiry.settle(test, reported, side)
        return GOOD if rules_out_chance(inquiry.tally(reported, test), found) else UNCLEAR
    return UNCLEAR


def _bisect(inquiry: Inquiry, history: History, tests: dict[str, str]) -> list[tuple[str, str]]:
    reported = _side_at(inquiry, history, 0)
    size = len(history.commits)
    bad, good = 0, size - 1 if history.ends_at_base else size
    unclear: set[int] = set()
    while untried := [n for n in range(bad + 1, good) if n not in unclear]:
        position = untried[len(untried) // 2]
        side = _side_at(inquiry, history, position)
        states = {_state(inquiry, side, test, today, reported) for test, today in tests.items()}
        if inquiry.wants:
            return []
        if BAD in states:
            bad = position
        elif states == {GOOD}:
            good = position
        else:
            unclear.add(position)
    if good == size or good < history.first_suspect:
        return []
    return list(zip(history.commits, history.subjects))[bad + 1 : good + 1]
