"""The patch and the summary, as lines of text."""

import io
import re
from collections.abc import Iterator
from typing import Any

from rich.console import Console
from rich.markdown import Heading, Markdown, TableElement
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from console.base.text import short_hashes
from console.model.vocabulary import Colour, HunkVerdict
from console.questions.item.hunks import HunkAnswer
from console.questions.reach.findings import Reach
from console.report import diffs
from console.report.markdown.summary import render_markdown
from console.run.store.state import RunState
from console.trees.hunks import WHOLE_FILE
from console.tui import look
from console.tui.keys import bind
from console.tui.widgets.lines import Lines
from console.tui.widgets.syntax import coloured_hunks

MAX_DIFF_LINES = 50_000
_HUNK_COLOURS = {
    HunkVerdict.NEEDED: Colour.GREEN,
    HunkVerdict.NOT_NEEDED: Colour.UNDECIDED,
    HunkVerdict.NOT_SEPARABLE: Colour.CANCELLED,
    HunkVerdict.UNKNOWN: Colour.UNDECIDED,
    HunkVerdict.PENDING: Colour.PENDING,
}
_HUNK_HEADER = re.compile(r"@@ -\S+ \+(\d+)")
_MARKS = {
    "ran": Text("✓", "green"),
    "never ran": Text("✗", "bold yellow"),
    "not measured": Text("·", "dim"),
}
Marks = dict[tuple[str, int], Text]  # by path and line
_FOLD_START = re.compile(r"<details><summary>(.*)</summary>")
_THEME = Theme({"markdown.code": "cyan", "markdown.h2": "bold underline", "markdown.h3": "bold"})


def patch_lines(state: RunState, is_dark: bool) -> list[Text]:
    lines: list[Text] = []
    for patch in state.manifest.patches:
        on = f", on {patch.on}" if patch.on else ""
        about = look.line(short_hashes(f"  {patch.source}{on} {patch.detail}"), "dim")
        lines.append(Text.assemble(look.line(short_hashes(patch.name), "bold underline"), about))
        hunks = [hunk for hunk in state.judgement.hunks if hunk.patch == patch.name]
        marks = _reach_marks(
            [reach for reach in state.judgement.reach if reach.patch == patch.name]
        )
        if marks:
            lines.append(Text("  ").join(mark + Text(f" {says}") for says, mark in _MARKS.items()))
        for file in diffs.by_file(state, patch.name):
            lines += _file_lines(file, hunks, marks, is_dark, room=MAX_DIFF_LINES - len(lines))
        lines.append(Text())
    if len(lines) >= MAX_DIFF_LINES:
        note = f"Only the first {MAX_DIFF_LINES:,} lines are shown. The HTML export has them all."
        lines.append(Text(note, "yellow"))
    return lines or [Text("This run has no patch.", "dim")]


def _reach_marks(on_hosts: list[Reach]) -> Marks:
    """A line that ran on any host has run."""
    files = [file for reach in on_hosts for file in reach.files]
    marks = {(f.path, line): _MARKS["not measured"] for f in files for line in f.unmeasured}
    marks |= {(f.path, line): _MARKS["never ran"] for f in files for line in f.missed}
    return marks | {(f.path, line): _MARKS["ran"] for f in files for line in f.ran}


def _file_lines(
    file: diffs.FileDiff, hunks: list[HunkAnswer], marks: Marks, is_dark: bool, room: int
) -> list[Text]:
    """Each hunk's answer from `explain` stands under its header, and reach in the margin."""
    kind = "  [test file]" if file.is_test else ""
    lines = [Text(), Text.assemble(look.line(file.path, "bold"), (kind, "yellow"))]
    _, first_hunk, rest = file.text.partition("\n@@")
    if first_hunk:
        body = "@@" + rest
    else:
        body = WHOLE_FILE + "\n" + file.text.partition("\n")[2]
    answers = {hunk.header: hunk for hunk in hunks if hunk.path == file.path}
    number = 0  # of the next line in the patched file
    raws = body.rstrip("\n").split("\n")[: max(0, room - len(lines))]
    for raw, line in zip(raws, coloured_hunks(file.path, raws, is_dark), strict=True):
        mark = Text(" ")
        if header := _HUNK_HEADER.match(raw):
            number = int(header[1])
        elif raw.startswith(("+", " ")):
            mark = marks.get((file.path, number), mark)
            number += 1
        lines.append(Text.assemble(mark, " ", line) if marks else line.copy())
        if hunk := answers.get(raw):
            by = f" by {', '.join(hunk.needed_by)}" if hunk.needed_by else ""
            lines.append(look.badge(_HUNK_COLOURS[hunk.verdict], hunk.headline + by))
    return lines


class _FoldingTable(TableElement):
    """Rich cuts a long word short, and a test's id is one long word."""

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                for column in table.columns:
                    column.overflow = "fold"
            yield table


class _PlainHeading(Heading):
    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        self.text.justify = "left"
        yield self.text


class _Summary(Markdown):
    elements = {**Markdown.elements, "table_open": _FoldingTable, "heading_open": _PlainHeading}


def with_plain_folds(markdown: str, unfolded: bool) -> str:
    """Folds lie in one another, and a traceback may hold a line that looks like one."""
    lines = []
    depth = 0
    fence = ""
    for line in markdown.split("\n"):
        is_shown = unfolded or not depth
        if fence:
            fence = "" if line == fence else fence
        elif line.startswith("```"):
            fence = line[: len(line) - len(line.lstrip("`"))]
        elif start := _FOLD_START.fullmatch(line):
            line = f"{'▾' if unfolded else '▸'} {start[1]}"
            depth += 1
        elif line == "</details>":
            line = ""
            depth -= 1
        if is_shown:
            lines.append(line)
    return "\n".join(lines)


def summary_lines(state: RunState, width: int, unfolded: bool) -> list[Text]:
    markdown = with_plain_folds(render_markdown(state), unfolded)
    console = Console(width=max(width, 20), file=io.StringIO(), theme=_THEME)
    summary = _Summary(markdown, hyperlinks=False, code_theme="ansi_dark")
    lines = []
    for segments in console.render_lines(summary, pad=False):
        lines.append(Text.assemble(*((segment.text, segment.style or "") for segment in segments)))
    return lines


class SummaryView(Lines):
    BINDINGS = [bind("y", "screen.copy_summary"), bind("z", "screen.unfold")]
