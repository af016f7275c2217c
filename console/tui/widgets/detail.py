"""One test: why it got its verdict, its failure before and after, its output and its history."""

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from console.base.text import local_time, short_hashes, shorten
from console.judge.answer import Row
from console.judge.estimate import Estimate
from console.judge.tally import ErrorCount, Tally
from console.judge.wording import brief
from console.model.job import Lane
from console.model.vocabulary import Side
from console.report.history_text import side_of
from console.report.views.side_output import SideOutput
from console.report.views.table import TableLine
from console.run.store.index.history import PastResult
from console.tui import look
from console.tui.keys import bind
from console.tui.widgets.lines import VI_KEYS

MAX_REMARKS = 8
MAX_PAST_RUNS = 10
BAR_WIDTH = 41


class Detail(VerticalScroll):
    """The Test view."""

    BINDINGS = [
        *VI_KEYS,
        bind("y", "copy"),
        bind("]", "screen.step(1)"),
        bind("[", "screen.step(-1)", show=False),
    ]
    commands: list[str] = []

    def compose(self) -> ComposeResult:
        yield Static(id="why")
        with Horizontal(id="sides"):
            yield Static(id="before")
            yield Static(id="after")
        yield Static(id="output")
        yield Static(id="history")
        yield Static(id="by-hand")

    def show(
        self, line: TableLine, next_step: str, commands: list[str], output: list[SideOutput]
    ) -> None:
        self.commands = commands
        self.query_one("#why", Static).update(_why(line, next_step))
        self.query_one("#history").display = line.row is not None and not line.row.estimate
        panel = self.query_one("#output", Static)
        panel.border_title = "Output"
        panel.display = any(side.lines for side in output)
        panel.update(_output(output))
        self.query_one("#sides").display = line.row is not None
        if line.row:
            self._show_sides(line.row)
        by_hand = self.query_one("#by-hand", Static)
        by_hand.border_title = "Run it by hand: ! opens the shell"
        by_hand.display = bool(commands)
        by_hand.update(look.text("\n".join(commands)))

    def show_history(self, results: list[PastResult] | None, this_run: str) -> None:
        """None while it is being looked up."""
        panel = self.query_one("#history", Static)
        panel.border_title = "History"
        panel.update(Text("…", "dim") if results is None else _history(results, this_run))

    def _show_sides(self, row: Row) -> None:
        if row.estimate:
            self._show_numbers(row.estimate)
            return
        before = "Before (with new tests)" if row.before_has_new_tests else "Before"
        for selector, title, side in (
            ("#before", before, row.before),
            ("#after", "After", row.after),
        ):
            panel = self.query_one(selector, Static)
            panel.border_title = Text(f"{title}: {brief(side)}")
            panel.update(_story(side))

    def _show_numbers(self, estimate: Estimate) -> None:
        for selector, title, values in (
            ("#before", f"Before: {estimate.before_text}", estimate.before),
            ("#after", f"After: {estimate.after_text}", estimate.after),
        ):
            panel = self.query_one(selector, Static)
            panel.border_title = look.line(title)
            runs = ", ".join(map(estimate.text_of, values))
            panel.update(look.text(f"Each run: {runs}" if runs else "No number."))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard("\n".join(self.commands))
        self.notify("Copied the command.")


def _output(sides: list[SideOutput]) -> Text:
    lines = []
    for side in sides:
        rest = "  its end; t in the Log view has all" if side.is_cut else ""
        lines.append(Text.assemble(look.text(short_hashes(side.label), "bold"), (rest, "dim")))
        lines += [look.text(f"  {shorten(line, 400)}") for line in side.lines]
    return Text("\n").join(lines)


def _history(results: list[PastResult], this_run: str) -> Text | Table:
    """A row for each run and lane."""
    runs: dict[tuple[str, Lane], list[PastResult]] = {}
    for result in results:
        if (result.run.id, result.lane) in runs or len(runs) < MAX_PAST_RUNS:
            runs.setdefault((result.run.id, result.lane), []).append(result)
    if not runs:
        return Text("No stored run has ended with a result of it.", "dim")
    table = Table.grid(padding=(0, 2))
    for (run_id, lane), own in runs.items():
        sides: dict[tuple[str, str], PastResult] = {}  # an item and a sweep may both have run it
        for past in own:
            side = side_of(past) if past.side == Side.PATCHED else past.side
            sides.setdefault((side, past.status), past)
        cells = [look.line(f"{side} ") + _past_result(past) for (side, _), past in sides.items()]
        run = own[0].run
        date = (
            Text("this run", "bold") if run_id == this_run else Text(local_time(run.created), "dim")
        )
        table.add_row(date, Text(run.base[:7], "dim"), look.line(str(lane)), Text(", ").join(cells))
    return table


def _past_result(result: PastResult) -> Text:
    style = "red" if result.failures else "green"
    return Text.assemble((result.brief, style if result.runs else "dim"))


def _why(line: TableLine, next_step: str) -> Text:
    answer, row = line
    where = " · ".join(
        filter(None, [answer.question.name, short_hashes(answer.patch or ""), str(answer.lane)])
    )
    sentence = look.prose(line.sentence)
    if row and (verdict := f"{row.verdict} {row.reason or ''}".strip()):
        sentence = Text.assemble(look.badge(row.mark, f"{verdict}  "), sentence)
    if row and (estimate := row.estimate) and estimate.ratio is not None:
        bar = look.interval_bar(estimate, row.mark, BAR_WIDTH)
        interval = estimate.interval_text and f" ({estimate.interval_text})"
        sentence = Text.assemble(sentence, "\n", bar, f" {estimate.ratio_text}{interval}")
    remarks = [row.note if row else answer.totals, answer.detail, *answer.remarks()[:MAX_REMARKS]]
    remarks.append(next_step and f"Next: {next_step}")
    lines = [look.text(line.title, "bold"), look.text(where, "dim"), sentence]
    return Text("\n").join(lines + [look.prose(remark) for remark in remarks if remark])


def _story(side: Tally | None) -> Text:
    if side is None:
        return Text("Not run.", "dim")
    lines = [look.dots(side, 200)]
    if side.passed and side.passed_by_expect_after:
        lines.append(Text("The error that expect_after names, which counts as a pass:", "green"))
    errors = side.errors or [
        ErrorCount(first, times=1) for first in side.results[:1] if first.message
    ]
    for result, times in errors:
        message = f"{times}× {result.message}" if len(errors) > 1 else result.message
        trace = look.text(result.trace)
        trace.highlight_regex(r"(?m)^E .*$", "red")
        lines += [look.text(message, "bold"), Text(), trace]
    if not errors:
        lines.append(look.text("Every run passed." if side.passed else side.message or "", "dim"))
    return Text("\n").join(lines)
