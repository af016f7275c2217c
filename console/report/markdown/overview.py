"""The tables at the top of the summary, with a line for each item."""

from collections.abc import Iterator

from console.judge.wording import MARKS, brief
from console.model.vocabulary import Colour, Outcome, Reproduction
from console.questions.item.answer import ItemAnswer
from console.report.markdown.cells import HostColumn, issue_link, patch_cell
from console.report.markdown.escape import code, name, prose, table
from console.report.markdown.limits import Limits
from console.run.store.review import item_names
from console.run.store.state import RunState

Grid = dict[tuple[str, ...], dict[str, str]]  # by a row's first cells, then by column


def overview_blocks(state: RunState, limits: Limits) -> Iterator[str]:
    items = state.judgement.items
    if not items:
        return
    hosts = HostColumn(state)
    yield from _outcomes(state, hosts, limits)
    if not limits.rows:
        return
    yield from _patches_compared(items, hosts)
    yield _parts_that_fix(state)
    yield from _hosts_compared(items)
    has_several = hosts.is_shown or len({item.question.name for item in items}) > 1
    if has_several or not state.manifest.patches:
        yield from _where_the_bug_shows(items, hosts)


def _outcome_cell(item: ItemAnswer) -> str:
    if not item.counts:
        return item.headline
    return f"{MARKS[item.colour]} **{item.headline}**"


def _outcomes(state: RunState, hosts: HostColumn, limits: Limits) -> Iterator[str]:
    items = state.judgement.items
    numbers = {item_name: number for number, item_name in enumerate(item_names(state.run), 1)}
    by_urgency = sorted(items, key=lambda item: item.colour is Colour.GREEN or not item.counts)
    shown = set(by_urgency[: limits.answers])
    in_full = bool(limits.rows)
    rows = []
    for item in items:
        if item not in shown:
            continue
        title = name(item.question.name if in_full else item.question.name[-80:])
        if item.issue and in_full:
            title += f" ({issue_link(state, item.issue)})"
        rows.append(
            [
                str(numbers[item.question.name]),
                title,
                *hosts.cell(item.host),
                _outcome_cell(item),
                patch_cell(item.patch),
                _reason_cell(item, in_full),
            ]
        )
    yield table(["#", "Sub-item", *hosts.head, "Outcome", "Patch", "Reason"], rows)
    if len(shown) < len(items):
        yield f"_And {len(items) - len(shown)} more results._"


def _reason_cell(item: ItemAnswer, in_full: bool) -> str:
    pieces = []
    if item.reason:
        pieces.append(code(item.reason))
    if in_full:
        pieces.append(prose(item.sentence))
    pieces += map(code, item.flags)
    if item.excuse:
        pieces.append(f"Does not count: {prose(item.excuse)}.")
    return " ".join(pieces)


def _grid_rows(grid: Grid, columns: list[str]) -> Iterator[list[str]]:
    for first_cells, cells in grid.items():
        yield [*first_cells, *(cells.get(column, "–") for column in columns)]


def _patches_compared(items: list[ItemAnswer], hosts: HostColumn) -> Iterator[str]:
    grid: Grid = {}
    for item in items:
        if item.patch:
            first_cells = (name(item.question.name), *hosts.cell(item.host))
            grid.setdefault(first_cells, {})[item.patch] = _outcome_cell(item)
    if any(len(cells) > 1 for cells in grid.values()):
        patches = list(dict.fromkeys(item.patch for item in items if item.patch))
        yield "### Patches compared"
        yield table(["Sub-item", *hosts.head, *map(code, patches)], _grid_rows(grid, patches))


def _parts_that_fix(state: RunState) -> str:
    in_a_stack = set()
    for patch in state.manifest.patches:
        if patch.on:
            in_a_stack.update([patch.name, patch.on])
    fixes = []
    for item in state.judgement.items:
        if item.patch and item.patch in in_a_stack and item.outcome is Outcome.FIXED:
            fixes.append((item.patch, item.question.name))
    return "\n".join(
        f"- In the stack, {code(patch)} is the part that fixes {name(item_name)}."
        for patch, item_name in dict.fromkeys(fixes)
    )


def _hosts_compared(items: list[ItemAnswer]) -> Iterator[str]:
    hosts = list(dict.fromkeys(item.host for item in items if item.patch))
    if len(hosts) < 2:
        return
    grid: Grid = {}
    for item in items:
        if item.patch:
            first_cells = (name(item.question.name), code(item.patch))
            grid.setdefault(first_cells, {})[item.host] = _outcome_cell(item)
    yield "### Hosts compared"
    yield table(["Sub-item", "Patch", *map(name, hosts)], _grid_rows(grid, hosts))


def _where_the_bug_shows(items: list[ItemAnswer], hosts: HostColumn) -> Iterator[str]:
    """One row for each item and host: from a trial that shows the bug, if any does."""
    chosen: dict[tuple[str, str], ItemAnswer] = {}
    for item in sorted(items, key=lambda item: item.reproduction is not Reproduction.REPRODUCED):
        chosen.setdefault((item.question.name, item.host), item)
    rows = []
    for item in items:
        if chosen[item.question.name, item.host] is item:
            title = name(item.question.name)
            rows.append([title, *hosts.cell(item.host), item.reproduction, _observed(item)])
    yield "### Where the bug shows"
    yield table(["Sub-item", *hosts.head, "Verdict", "Observed"], rows)


def _observed(item: ItemAnswer) -> str:
    befores = [row.before for row in item.rows() if row.counts and row.before]
    if not befores:
        return code(item.reason or "")
    clearest = min(befores, key=lambda before: (not before.shows_expect, not before.failed))
    return code(clearest.message or "", 200) or brief(clearest)
