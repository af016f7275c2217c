"""The table that leads a summary with variants: a row for each question, a column for each."""

from collections.abc import Iterator

from console.base.text import counted
from console.judge.answer import Answer
from console.model.vocabulary import Colour
from console.questions.item.answer import ItemAnswer
from console.report.markdown.cells import issue_link, outcome_cell, patch_cell, question_cell
from console.report.markdown.escape import code, name, table
from console.report.markdown.limits import Limits
from console.run.store.review import item_names
from console.run.store.state import RunState

MAX_COLUMNS = 50


def by_variant(state: RunState, limits: Limits) -> Iterator[str]:
    """A result that does not count is here too, if one beside it does."""
    rows: dict[tuple[str, str | None, str], dict[str, Answer]] = {}
    for answer in state.judgement.answers:
        key = answer.question.key, answer.patch, answer.host
        rows.setdefault(key, {})[answer.variant] = answer
    counting = {key[:2] for key, row in rows.items() if any(a.counts for a in row.values())}
    wanted = [row for key, row in rows.items() if key[:2] in counting or not counting]
    if not wanted:
        return
    variants = list(dict.fromkeys(lane.variant for lane in state.lanes))[:MAX_COLUMNS]
    worst_first = sorted(wanted, key=lambda row: all(map(_is_harmless, row.values())))
    kept = set(map(id, worst_first[: max(1, limits.answers // len(variants))]))
    has_hosts = len(state.host_names) > 1
    has_patches = bool(state.manifest.patches)
    numbers = {item: str(number) for number, item in enumerate(item_names(state.run), 1)}

    def cells(row: dict[str, Answer]) -> Iterator[str]:
        first = next(iter(row.values()))
        title = question_cell(first.question)
        if isinstance(first, ItemAnswer) and first.issue and limits.rows:
            title += f" ({issue_link(state, first.issue)})"
        yield numbers[first.question.name] if isinstance(first, ItemAnswer) else ""
        yield title
        yield from [name(first.host)] * has_hosts + [patch_cell(first.patch)] * has_patches
        yield from (_cell(row[variant]) if variant in row else "–" for variant in variants)

    heads = ["#", "Item", *["Host"] * has_hosts, *["Patch"] * has_patches, *map(name, variants)]
    yield table(heads, [list(cells(row)) for row in wanted if id(row) in kept])
    if len(kept) < len(wanted):
        yield f"_And {counted(len(wanted) - len(kept), 'more row')}._"


def _is_harmless(answer: Answer) -> bool:
    return answer.colour is Colour.GREEN or not answer.counts


def _cell(answer: Answer) -> str:
    marks = [answer.reason] if answer.reason and answer.reason not in answer.headline else []
    if not isinstance(answer, ItemAnswer):
        return " ".join([outcome_cell(answer), *map(code, marks)])
    flags = answer.flags if answer.counts else []  # `passes_without_fix` is what is hoped for there
    words = " ".join([outcome_cell(answer), *map(code, [*marks, *flags])])
    return f"{words}: {course}" if (course := _course(answer)) else words


def _course(item: ItemAnswer) -> str:
    """Such as `failed → passed`, of the tests that gave the item its outcome."""
    rows = [row for row in item.rows() if row.counts and row.before and row.before.results]
    deciding = [row for row in rows if (row.verdict, row.reason) == (item.outcome, item.reason)]
    courses = dict.fromkeys(
        " → ".join(side.status.replace("_", " ") for side in (row.before, row.after) if side)
        for row in deciding
    )
    return ", ".join(courses)
