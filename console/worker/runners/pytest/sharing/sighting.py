"""A result from a shared process, and what it takes to trust one. Nothing here runs anything."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .....base.enums import StrEnum
from .....model.error_texts import error_shape
from .....model.events import Result
from .....model.vocabulary import FAILURES, PROCESS_DEATHS


class Way(StrEnum):
    """How an item's turn was run, and so what could have bent its results."""

    FIRST = "first"  # in a new interpreter, before any other item: as alone
    FORK = "fork"  # untouched by other items, but a fork is not quite its parent
    LATER = "later"  # in the interpreter itself, after other items


class Sighting(NamedTuple):
    result: Result
    way: Way
    earlier: tuple[str, ...] = ()  # the questions that had their turns before it, in order
    device_error: str = ""
    follows_change: bool = False  # an earlier turn had changed the globals that are watched
    is_suspect: bool = False  # it may be the doing of watching or of another test, or lack its exit

    @property
    def likeness(self) -> object:
        return likeness(self.result, bool(self.device_error))


def likeness(result: Result, wedges: bool) -> object:
    """Equal for results that a judge would take alike. Values in an error may differ."""
    shows = result.shows_expect, result.shows_expect_after
    if result.status in PROCESS_DEATHS:  # they come at any line, with any last words
        return result.status, shows
    return (
        result.status,
        shows,
        wedges,
        error_shape(result.message),
        result.error_types,
        result.failed_at,
        len(result.failed_subtests),
        len(result.skipped_subtests),
        result.missed or [],
        result.fails_pytest,
    )


def are_alike(sightings: Sequence[Sighting]) -> bool:
    return all(one.likeness == sightings[0].likeness for one in sightings)


def stand_for_alone(sightings: Sequence[Sighting]) -> bool:
    """For one test's. A fork rules out other items as the cause, and a later turn the fork."""
    ways = {one.way for one in sightings if not one.is_suspect}
    return are_alike(sightings) and (Way.FIRST in ways or ways >= {Way.FORK, Way.LATER})


def hold_in_any_order(sightings: Sequence[Sighting]) -> bool:
    """Whether a test did not fail, and no one other item can be why.

    That is less than `stand_for_alone`: each of two others might do the same for it.
    """
    later = [one for one in sightings if one.way is Way.LATER and not one.is_suspect]
    if not later or not are_alike(sightings) or later[0].result.status in FAILURES:
        return False
    always_earlier = set.intersection(*(set(one.earlier) for one in later))
    return not always_earlier and not all(one.follows_change for one in later)
