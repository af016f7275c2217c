"""Which answers about an item are shown but do not count, given its answers elsewhere."""

from __future__ import annotations

from dataclasses import replace

from ...base.text import listed
from ...model.vocabulary import Colour, Flag, Outcome, Reason
from .answer import ItemAnswer

_HARMLESS = (Outcome.NOT_REPRODUCED, Outcome.FIXED, Outcome.TEST_ADDED, Outcome.REMOVED)
_ABSENT = (Reason.SKIPPED, Reason.NOT_COLLECTED)


def excuse_other_backends(items: list[ItemAnswer]) -> list[ItemAnswer]:
    """A bug that a patch fixes on one host, or in one variant, need not show in the others."""
    fixed_on = {}
    for item in items:
        if item.outcome is Outcome.FIXED:
            fixed_on[item.question.name, item.patch] = item.lane
    weighed = []
    for item in items:
        lane = fixed_on.get((item.question.name, item.patch))
        if lane is not None and _bug_is_absent(item):
            item = replace(item, excuse=f"fixed on {lane}")
        weighed.append(item)
    return weighed


def _bug_is_absent(item: ItemAnswer) -> bool:
    if Flag.UNEXPECTED_SUCCESS in item.flags:
        return False
    if not (item.outcome is Outcome.NOT_REPRODUCED or item.reason in _ABSENT):
        return False
    # Every test must be harmless: one bad name must not hide a worse result behind it.
    return all(t.outcome in _HARMLESS or t.reason in _ABSENT for t in item.tests if t.counts)


def excuse_rivals(items: list[ItemAnswer]) -> list[ItemAnswer]:
    """A patch wins an item only if it holds in every lane, so two half fixes are not one."""
    fell_short = set()
    for item in items:
        if item.counts and item.colour is not Colour.GREEN:
            fell_short.add((item.question.name, item.patch))
    # All are named: the one that fixes an item may break another test.
    winners: dict[str, set[str]] = {}
    for item in items:
        holds_everywhere = (item.question.name, item.patch) not in fell_short
        if item.is_rival and item.outcome is Outcome.FIXED and holds_everywhere:
            winners.setdefault(item.question.name, set()).add(item.patch or "")
    weighed = []
    for item in items:
        if item.question.name in winners and _loses_harmlessly(item):
            item = replace(item, excuse=f"fixed by {listed(sorted(winners[item.question.name]))}")
        weighed.append(item)
    return weighed


def _loses_harmlessly(item: ItemAnswer) -> bool:
    if not (item.is_rival and item.counts) or item.colour in (Colour.GREEN, Colour.PENDING):
        return False
    return not any(test.reason is Reason.BROKEN_BY_PATCH for test in item.tests)
