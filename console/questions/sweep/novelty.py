"""What is new in a failure with the patch. A failure on the base excuses only the same one."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...base.text import listed
from ...model.error_texts import error_shape, error_type
from ...model.events import Result


class Novelty(NamedTuple):
    note: str
    shows_in: Callable[[Result], bool]  # asked of failures
    breaks_more: bool = False  # something fails that passed, as opposed to failing otherwise


def find_novelty(before: Result, after: Result, has_same_lines: bool) -> Novelty | None:
    """`has_same_lines`: the patch leaves the test's file as it is."""
    if found := [finding for finding in _findings(after) if finding not in _findings(before)]:
        note = f"the sanitizer newly finds `{found[0]}`"
        return Novelty(note, lambda result: found[0] in _findings(result), breaks_more=True)
    if _findings(after):  # all are known, though the first of them may be gone
        after = after._replace(message=before.message)
    known = set(before.failed_subtests)
    if known and (new := sorted(set(after.failed_subtests) - known)):
        return _new_subtests(new, known, count=len(after.failed_subtests))
    types = set(after.error_types) - set(before.error_types)
    if types and before.error_types:
        # The message is the first error's alone.
        note = f"newly raises `{min(types)}`" if len(after.error_types) > 1 else ""
        return Novelty(note, shows_in=lambda result: not types.isdisjoint(result.error_types))
    if after.failed_subtests and set(after.failed_subtests) < known:
        return None  # fewer fail, so the message may be that of another old failure
    if _type_of(after) != _type_of(before):
        return Novelty("", shows_in=lambda result: _type_of(result) == _type_of(after))

    def traits(result: Result) -> object:
        place = [calls[0] for calls in result.failed_at[:1] if has_same_lines]
        return error_shape(result.message), place

    if traits(after) != traits(before):
        return Novelty("", shows_in=lambda result: traits(result) != traits(before))
    return None


def _new_subtests(new: list[str], known: set[str], count: int) -> Novelty:
    # Names with random values are new in every run, on the base too. Only their number tells then.
    least = count if count > len(known) else 0

    def shows_in(result: Result) -> bool:
        return len(result.failed_subtests) >= least and not known.issuperset(result.failed_subtests)

    names = listed([f"`{name}`" for name in new], 3)
    return Novelty(f"newly fails in {names}", shows_in, breaks_more=True)


def _findings(result: Result) -> list[str]:
    return result.sanitized.findings if result.sanitized else []


def _type_of(result: Result) -> object:
    return result.status, error_type(result.message)
