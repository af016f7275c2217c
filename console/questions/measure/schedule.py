"""The order in which a measure's processes run. It is fixed before any number is seen."""

from __future__ import annotations

from typing import NamedTuple

from ...judge.chance import next_runs


class Turn(NamedTuple):
    is_after: bool
    is_warm_up: bool = False  # it fills the side's caches, and its numbers are thrown away


_BEFORE, _AFTER = Turn(is_after=False), Turn(is_after=True)
_WARM_BEFORE, _WARM_AFTER = Turn(False, is_warm_up=True), Turn(True, is_warm_up=True)


class Schedule(NamedTuple):
    turns: list[Turn]
    looks: list[int]  # after so many turns the sides are compared, and the measure may end
    alternates: bool


def alternating(runs: int, max_runs: int) -> Schedule:
    """A B B A: the two of a pair meet the same machine, and a steady drift cancels out."""
    turns, looks, pairs = [_WARM_BEFORE, _WARM_AFTER], [], 0
    while total := next_runs(pairs, runs, max_runs, growth=2):
        for pair in range(pairs, total):
            turns += [_AFTER, _BEFORE] if pair % 2 else [_BEFORE, _AFTER]
        pairs = total
        looks.append(len(turns))
    return Schedule(turns, looks, alternates=True)


def in_blocks(runs: int, max_runs: int) -> Schedule:
    """A B A, where each change of side takes a build. So it has two looks at most."""
    turns, looks = [_WARM_BEFORE], []
    for count in filter(None, [runs, max_runs - runs]):
        turns += [_BEFORE] * (count // 2)
        turns += [_WARM_AFTER, *[_AFTER] * count]
        turns += [_WARM_BEFORE, *[_BEFORE] * (count - count // 2)]
        looks.append(len(turns))
    return Schedule(turns, looks, alternates=False)
