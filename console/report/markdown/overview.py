"""The tables with a line for each item, and what to do next."""

from collections.abc import Iterator

from console.base.text import listed, short_hashes
from console.judge.answer import Answer
from console.judge.wording import MARKS, brief
from console.model.job import Lane
from console.model.vocabulary import Colour, Outcome, Reproduction
from console.questions.item.answer import ItemAnswer
from console.report.causes import has_cause, has_results
from console.report.markdown.cells import (
    LaneColumns,
    issue_link,
    outcome_cell,
    patch_cell,
    question_cell,
    result_of,
)
from console.report.markdown.escape import code, name, prose, table
from console.report.markdown.limits import Limits
from console.report.next_steps import next_step
from console.report.wording import describe_size
from console.run.store.review import item_names
from console.run.store.state import RunState

Grid = dict[tuple[str, ...], dict[str, str]]  # by a row's first cells, then by column


class Overview:
    def __init__(self, state: RunState, limits: Limits) -> None:
        self._state = state
        self._limits = limits
        self._lanes = LaneColumns(state)

    def outcomes(self, answers: list[Answer]) -> Iterator[str]:
        state, lanes = self._state, self._lanes
        items = [answer for answer in answers if isinstance(answer, ItemAnswer)]
        numbers = {item_name: number for number, item_name in enumerate(item_names(state.run), 1)}
        by_urgency = sorted(items, key=lambda item: item.colour is Colour.GREEN)
        shown = set(by_urgency[: self._limits.answers])
        in_full = bool(self._limits.rows)
        rows = []
        for item in items:
            if item not in shown:
                continue
            title = name(item.question.title if in_full else item.question.title[-80:])
            if item.issue and in_full:
                title += f" ({issue_link(state, item.issue)})"
            rows.append(
                [
                    str(numbers[item.question.name]),
                    title,
                    *lanes.cells(item.lane),
                    outcome_cell(item),
                    patch_cell(item.patch),
                    _reason_cell(item, in_full),
                ]
            )
        # Or a table of ticks would stand under a heading that says that something is wrong.
        faults = [
            a
            for a in answers
            if not isinstance(a, ItemAnswer) and a.colour is not Colour.GREEN and not has_cause(a)
        ]
        for answer in faults[: self._limits.rows] if rows else ():
            cells = [
                question_cell(answer.question),
                *lanes.cells(answer.lane),
                outcome_cell(answer),
            ]
            rows.append(["", *cells, patch_cell(answer.patch), ""])
        if rows:
            yield table(["#", "Item", *lanes.head, "Outcome", "Patch", "Reason"], rows)
        if len(shown) < len(items):
            yield f"_And {len(items) - len(shown)} more results._"

    def next_steps(self, answers: list[Answer]) -> Iterator[str]:
        """Questions that need the same step share a line."""
        steps: dict[str, dict[str, None]] = {}
        of_each = [next_step(self._state, answer) for answer in answers]
        for answer, step in zip(answers, of_each, strict=True):
            if step:
                subject = question_cell(answer.question)
                if answer.patch and len(self._state.manifest.patches) > 1:
                    subject += f" with {patch_cell(answer.patch)}"
                steps.setdefault(step, {})[subject] = None
        if len(steps) == 1 and all(of_each):
            yield f"**What to do next:** {prose(next(iter(steps)))}"
        elif steps:
            most = 5 if self._limits.rows else 1
            yield "**What to do next**"
            yield "\n".join(
                f"- {listed(list(names), most)}: {prose(step)}" for step, names in steps.items()
            )

    def parts_that_fix(self) -> str:
        in_a_stack = set()
        for patch in self._state.manifest.patches:
            if patch.on:
                in_a_stack.update([patch.name, patch.on])
        fixes: dict[str, dict[str, None]] = {}
        for item in self._state.judgement.items if self._limits.rows else []:
            if item.patch and item.patch in in_a_stack and item.outcome is Outcome.FIXED:
                fixes.setdefault(item.patch, {})[name(item.question.name)] = None
        return " ".join(
            f"In the stack, {patch_cell(patch)} is the part that fixes {listed(list(names))}."
            for patch, names in fixes.items()
        )

    def comparisons(self) -> Iterator[str]:
        if self._limits.rows and not self._state.manifest.variants:  # their table has the hosts
            yield from _hosts_compared(self._state.judgement.items)

    def patches_compared(self, if_rivals: bool) -> Iterator[str]:
        """Every result of every patch. It leads for rivals, and not for the parts of one stack."""
        patches = self._state.manifest.patches
        has_rivals = sum(not patch.on for patch in patches) > 1
        if len(patches) < 2 or has_rivals != if_rivals or not self._limits.rows:
            return
        grid: Grid = {}
        for answer in (answer for answer in self._state.judgement.answers if answer.patch):
            row = grid.setdefault(
                (question_cell(answer.question), *self._lanes.cells(answer.lane)), {}
            )
            reason = answer.reason if answer.reason and answer.reason not in answer.headline else ""
            cell = f"{MARKS[answer.colour]} {prose(result_of(answer))} {code(reason)}".strip()
            known = row.get(answer.patch or "")  # two questions may have one title
            row[answer.patch or ""] = f"{known}; {cell}" if known else cell
        sizes = {patch.name: describe_size(patch.files) for patch in patches if patch.files}
        grid[("Size", *([""] * len(self._lanes.head)))] = sizes
        names = [patch.name for patch in patches]
        yield "### Patches compared"
        yield table(["", *self._lanes.head, *map(patch_cell, names)], _grid_rows(grid, names))

    def reproduction(self, if_it_leads: bool) -> Iterator[str]:
        """The table leads where some host tries no patch, since that is all that it was asked."""
        items = [i for i in self._state.judgement.items if has_results(i) or not has_cause(i)]
        leads = not any(item.patch for item in items) or any(
            job.job.host.reproduce_only for job in self._state.main_jobs
        )
        has_several = self._state.names_lanes or len({item.question.name for item in items}) > 1
        if items and self._limits.rows and leads == if_it_leads and (leads or has_several):
            yield from _where_the_bug_shows(items, self._lanes)


def _reason_cell(item: ItemAnswer, in_full: bool) -> str:
    pieces = []
    if item.reason:
        pieces.append(code(item.reason))
    if in_full and not has_cause(item):
        pieces.append(prose(item.sentence))
    pieces += map(code, item.flags)
    if item.excuse:
        pieces.append(f"No effect on the verdict: {prose(short_hashes(item.excuse))}.")
    return " ".join(pieces)


def _grid_rows(grid: Grid, columns: list[str]) -> Iterator[list[str]]:
    for first_cells, cells in grid.items():
        yield [*first_cells, *(cells.get(column, "–") for column in columns)]


def _hosts_compared(items: list[ItemAnswer]) -> Iterator[str]:
    hosts = list(dict.fromkeys(item.host for item in items if item.patch))
    if len(hosts) < 2:
        return
    grid: Grid = {}
    for item in items:
        if item.patch:
            first_cells = (name(item.question.name), patch_cell(item.patch))
            grid.setdefault(first_cells, {})[item.host] = outcome_cell(item)
    yield "### Hosts compared"
    yield table(["Item", "Patch", *map(name, hosts)], _grid_rows(grid, hosts))


def _where_the_bug_shows(items: list[ItemAnswer], lanes: LaneColumns) -> Iterator[str]:
    """One row for each item and lane: from a trial that shows the bug, if any does."""
    chosen: dict[tuple[str, Lane], ItemAnswer] = {}
    for item in sorted(items, key=lambda item: item.reproduction is not Reproduction.REPRODUCED):
        chosen.setdefault((item.question.name, item.lane), item)
    rows = []
    for item in items:
        if chosen[item.question.name, item.lane] is item:
            title = name(item.question.title)
            rows.append([title, *lanes.cells(item.lane), item.reproduction, _observed(item)])
    yield "### Where the bug shows"
    yield table(["Item", *lanes.head, "Verdict", "Observed"], rows)


def _observed(item: ItemAnswer) -> str:
    befores = [row.before for row in item.rows() if row.counts and row.before]
    if not befores:
        return code(item.reason or "")
    clearest = min(befores, key=lambda before: (not before.shows_expect, not before.failed))
    return code(clearest.message or "", 200) or brief(clearest)
