"""A reviewer's verdicts on a run's sub-items."""

from typing import NamedTuple

from console.errors import ConsoleError
from console.evidence.codec import from_plain, to_plain
from console.evidence.texts import plain
from console.recipe.checker import suggest
from console.run import store
from console.worker.files import read_json, write_json

VERDICTS = ("strong-accepted", "weak-accepted", "weak-rejected", "strong-rejected")


class Review(NamedTuple):
    item: str
    number: int
    verdict: str
    notes: str = ""


def item_names(run: store.StoredRun) -> list[str]:
    keys = run.manifest.numbering or run.manifest.units
    return [key.removeprefix("item:") for key in keys if key.startswith("item:")]


def reviews_of(run: store.StoredRun) -> list[Review]:
    return from_plain(list[Review], read_json(run.path / "reviews.json") or [])


def record_review(run: store.StoredRun, item: str, verdict: str, notes: str) -> str:
    """`item` is a name or a number. Returns the comment to post."""
    names = item_names(run)
    ran = [name for name in names if f"item:{name}" in run.manifest.units]
    if not item and len(ran) == 1:
        item = ran[0]
    if item not in names and item.isdecimal() and 1 <= int(item) <= len(names):
        item = names[int(item) - 1]
    if item not in ran:
        raise ConsoleError(f"--item: give the name or number of a sub-item of this run. {suggest(item, ran)}")
    # A second comment mark in the notes would make the verdict void.
    review = Review(item, names.index(item) + 1, verdict, " ".join(plain(notes).replace("<!--", "&lt;!--").split()))
    write_json(run.path / "reviews.json", to_plain([*(r for r in reviews_of(run) if r.item != item), review]))
    newer = [
        o
        for o in store.all_runs()
        if o.manifest.title == run.manifest.title and o.manifest.created > run.manifest.created
    ]
    words = f"{verdict} item={review.number}" + (f" run={run.id}" if newer else "")
    return f"**{words}** <!-- review: {words} -->\nnotes: {review.notes}".rstrip() + "\n"
