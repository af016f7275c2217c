"""What `console compare` prints."""

import re
from typing import NamedTuple

from console.base.text import counted, short_hashes
from console.judge.answer import Json
from console.judge.wording import MARKS
from console.report.changes import Change
from console.report.markdown.escape import code, name, table

MAX_ROWS = 200
_DIGEST = re.compile(r"^[0-9a-f]{8}\b")


class Comparison(NamedTuple):
    recipe: str  # for people
    was_run: str | None
    now_run: str | None
    changes: list[Change]

    @property
    def has_new_results(self) -> bool:
        return any(change.is_result for change in self.changes)


def comparison_json(comparison: Comparison) -> list[Json]:
    return [
        {
            "item": change.item,
            "was": change.was,
            "now": change.now,
            "kind": change.kind,
            "is_result": change.is_result,
            "host": change.lane and change.lane.host,
            "variant": (change.lane and change.lane.variant) or None,
            "patch": change.patch,
            "within": change.within,
            "detail": change.detail,
            "recipe": comparison.recipe,
            "was_run": comparison.was_run,
            "now_run": comparison.now_run,
        }
        for change in comparison.changes
    ]


def comparison_markdown(comparison: Comparison) -> str:
    blocks = [f"### {name(comparison.recipe)}"]
    if comparison.now_run:
        earlier = f"run {comparison.was_run}" if comparison.was_run else "no earlier run"
        blocks.append(f"Run {comparison.now_run} against {earlier}.")
    results = [change for change in comparison.changes if change.is_result]
    others = [change for change in comparison.changes if not change.is_result]
    if not results:
        blocks.append("No result has changed.")
    for head, changes in (("Result", results), ("What it ran on", others)):
        if changes:
            # Where room is short, single tests give way to the verdicts.
            kept = set(sorted(changes, key=lambda change: change.kind == "test")[:MAX_ROWS])
            rows = [_cells(change) for change in changes if change in kept]
            blocks.append(table([head, "Was", "Now", "Note"], rows, is_aligned=True))
            if len(changes) > len(rows):
                blocks.append(f"And {counted(len(changes) - len(rows), 'more test')}; see --json.")
    return "\n\n".join(blocks) + "\n"


def subject_of(change: Change) -> str:
    is_bare = change.kind in ("item", "test", "reach") or not change.is_result
    return change.item if is_bare else f"{change.kind} {change.item}"


def place_of(change: Change) -> str:
    patch = f" with {short_hashes(change.patch)}" if change.patch else ""
    return "" if change.kind == "test" else patch + (f" on {change.lane}" if change.lane else "")


def was_and_now(change: Change) -> tuple[str, str]:
    """Without the digests that tell contents apart. A reader would take them for commits."""
    absent = "not listed" if change.kind == "test" else "absent"
    was, now = (short_hashes(value or absent) for value in (change.was, change.now))
    if not change.has_digests:
        return was, now
    was, now = (_DIGEST.sub("", value).strip("() ") for value in (was, now))
    if change.now:
        now = ", ".join(filter(None, ["changed" if change.was else "present", now]))
    return was or "earlier version", now


def _cells(change: Change) -> list[str]:
    was, now = map(name, was_and_now(change))
    if change.colour:
        now = f"{MARKS[change.colour]} {now}"
    subject = f"{name(subject_of(change))} {name(place_of(change).strip())}".strip()
    if change.kind == "test":
        subject = (
            f"↳ {code(change.item)} in {name(change.within or '')} on {name(str(change.lane))}"
        )
    return [subject, was, now, name(change.detail or "")]
