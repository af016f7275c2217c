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
from textual.binding import Binding

from console.report import diffs, wording
from console.report.markdown import render_markdown
from console.run.state import RunState
from console.tui import look
from console.tui.widgets.lines import Lines

MOST_DIFF_LINES = 50_000
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_HUNK_COLOURS = {
    "needed": "green",
    "not_needed": "undecided",
    "not_separable": "cancelled",
    "unknown": "undecided",
    "pending": "pending",
}
_THEME = Theme({"markdown.code": "cyan", "markdown.h2": "bold underline", "markdown.h3": "bold"})


def patch_lines(state: RunState) -> list[Text]:
    lines: list[Text] = []
    for patch in state.manifest.patches:
        on = f", on {patch.on}" if patch.on else ""
        lines += [
            Text.assemble(
                look.line(patch.name, "bold underline"), look.line(f"  {patch.source}{on} {patch.detail}", "dim")
            )
        ]
        hunks = {(hunk.path, hunk.header): hunk for hunk in state.judgement.hunks if hunk.patch == patch.name}
        for path, is_test, diff in diffs.by_file(state, patch.name):
            lines += [Text(), Text.assemble(look.line(path, "bold"), ("  [test file]" * is_test, "yellow"))]
            body = diff[diff.find("\n@@") + 1 :] if "\n@@" in diff else "@@ whole file @@\n" + diff.partition("\n")[2]
            for raw in body.rstrip("\n").split("\n")[: max(0, MOST_DIFF_LINES - len(lines))]:
                lines.append(look.text(raw, _DIFF_STYLES.get(raw[:1], "")))
                if hunk := hunks.get((path, raw)):
                    by = f" by {', '.join(hunk.tests)}" if hunk.tests else ""
                    lines.append(look.badge(_HUNK_COLOURS[hunk.verdict], wording.HUNKS[hunk.verdict] + by))
        lines.append(Text())
    if len(lines) >= MOST_DIFF_LINES:
        lines.append(
            Text(f"Only the first {MOST_DIFF_LINES:,} lines are shown. The HTML export has them all.", "yellow")
        )
    return lines or [Text("This run has no patch.", "dim")]


class _FoldingTable(TableElement):
    """Rich cuts a long word short, and a test's id is one long word."""

    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _PlainHeading(Heading):
    def __rich_console__(self, console: Any, options: Any) -> Iterator[Any]:
        self.text.justify = "left"
        yield self.text


class _Summary(Markdown):
    elements = {**Markdown.elements, "table_open": _FoldingTable, "heading_open": _PlainHeading}


def summary_lines(state: RunState, width: int, unfolded: bool) -> list[Text]:
    folds = r"(?m)^<details><summary>(.*)</summary>$" + ("" if unfolded else r"(?s:.*?)^</details>$")
    markdown = re.sub(folds, r"▾ \1" if unfolded else r"▸ \1", render_markdown(state))
    console = Console(width=max(width, 20), file=io.StringIO(), theme=_THEME)
    rendered = console.render_lines(_Summary(markdown, hyperlinks=False, code_theme="ansi_dark"), pad=False)
    return [Text.assemble(*((segment.text, segment.style or "") for segment in line)) for line in rendered]


class SummaryView(Lines):
    BINDINGS = [
        Binding("y", "screen.copy_summary", "Copy"),
        Binding("s", "screen.save_summary", "Save"),
        Binding("z", "screen.unfold", "Unfold"),
    ]
