"""What the search for a fix and the search for a regression share."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import NamedTuple

from ...judge.trial_evidence import ExtraSide, TrialEvidence
from ...model.job import History, OldTree
from ...model.vocabulary import Side


class Bug(enum.Enum):
    """At one old commit."""

    SHOWS = enum.auto()
    IS_ABSENT = enum.auto()
    UNCLEAR = enum.auto()


class Commit(NamedTuple):
    id: str
    subject: str


def on_host(evidence: TrialEvidence, commit: str) -> str:
    history = evidence.trial.history
    return history.on_host(commit) if history else commit


def side_at(evidence: TrialEvidence, commit: str) -> ExtraSide:
    """That commit's code with today's tests."""
    base = evidence.tree(Side.BASE)
    tree = OldTree(
        code=on_host(evidence, commit), tests=evidence.tree(Side.PATCHED) or base, base=base
    )
    return ExtraSide(tree=tree.key, label=f"at {commit[:10]}")


def narrow(
    evidence: TrialEvidence, history: History, at_first: Bug, try_at: Callable[[str], set[Bug]]
) -> range:
    """The positions of the commits of which one turned the bug on or off.

    Empty while runs are lacking, or if none did. `try_at` gives what each test shows at a commit.
    """
    past_the_end = len(history.commits)
    old, new = 0, past_the_end - 1 if history.ends_at_base else past_the_end
    unclear: set[int] = set()
    while untried := [n for n in range(old + 1, new) if n not in unclear]:
        position = untried[len(untried) // 2]
        found = try_at(history.commits[position])
        if evidence.is_waiting:
            return range(0)
        if Bug.SHOWS not in found and found != {Bug.IS_ABSENT}:
            unclear.add(position)
        elif (Bug.SHOWS in found) == (at_first is Bug.SHOWS):
            old = position
        else:
            new = position
    if new == past_the_end or new < history.first_suspect:
        return range(0)
    return range(old + 1, new + 1)


def commits_at(history: History, positions: range) -> list[Commit]:
    return [Commit(history.commits[n], history.subjects[n]) for n in positions]
