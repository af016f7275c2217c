"""A reviewer's verdicts on a run's items."""

from typing import NamedTuple

from console.base.codec import from_data, stored, to_data
from console.base.files import read_json, write_json
from console.base.text import one_line, plain
from console.errors import ConsoleError, suggest
from console.model.job import question_key, split_question_key
from console.model.vocabulary import ReviewVerdict
from console.questions.item import Item
from console.run.store.index.listing import list_runs
from console.run.store.jobs import reporting_damage
from console.run.store.runs import StoredRun
from console.run.store.state import RunState


@stored("Review", "item number verdict notes")
class Review(NamedTuple):
    item: str
    number: int
    verdict: ReviewVerdict
    notes: str = ""


def item_names(run: StoredRun) -> list[str]:
    """All of the recipe's items, in the order that gives each its number."""
    keys = map(split_question_key, run.manifest.all_questions)
    return [name for kind, name in keys if kind == Item.name]


def reviews_of(run: StoredRun) -> list[Review]:
    path = run.path / "reviews.json"
    with reporting_damage(path):
        return from_data(list[Review], read_json(path) or [])


def reviews_by_question(run: StoredRun) -> dict[str, Review]:
    return {question_key(Item.name, review.item): review for review in reviews_of(run)}


def record_review(run: StoredRun, item: str, verdict: ReviewVerdict, notes: str) -> str:
    """`item` is a name, a number, or empty if there is only one. Returns the comment to post."""
    item = _find_item(run, item)
    # A second comment mark in the notes would make the verdict void.
    notes = one_line(plain(notes).replace("<!--", "&lt;!--"))
    review = Review(item=item, number=item_names(run).index(item) + 1, verdict=verdict, notes=notes)
    others = [earlier for earlier in reviews_of(run) if earlier.item != item]
    write_json(run.path / "reviews.json", to_data([*others, review]))
    words = f"{verdict} item={review.number}"
    if _has_newer_run(run):
        words += f" run={run.id}"
    return f"**{words}** <!-- review: {words} -->\nnotes: {notes}".rstrip() + "\n"


def _find_item(run: StoredRun, item: str) -> str:
    names = item_names(run)
    answered = {answer.question.name for answer in RunState(run).judgement.items}
    ran = [name for name in names if name in answered]
    if not item and len(ran) == 1:
        return ran[0]
    if item not in names and item in map(str, range(1, len(names) + 1)):
        item = names[int(item) - 1]
    if item not in ran:
        raise ConsoleError(
            f"--item: give the name or number of an item of this run. {suggest(item, ran)}"
        )
    return item


def _has_newer_run(run: StoredRun) -> bool:
    own = run.manifest
    others = list_runs().runs
    return any(other.title == own.title and other.order > own.order for other in others)
