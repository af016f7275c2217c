"""The table of sub-items and tests."""

from typing import NamedTuple

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message

from console.base.text import short_hashes
from console.judge.answer import Answer, Layout, Row, TrialKey
from console.judge.estimate import Estimate
from console.judge.tally import Tally
from console.model.job import Lane
from console.model.vocabulary import Colour, Status
from console.questions.table import kind_of
from console.report.views.table import Table, TableLine
from console.tui import look
from console.tui.widgets.lines import Lines

# Widths, in cells.
GAPS = 5
MIN_ID = 30
MIN_SIDE = 11
ROOMY_SIDE = 20
MAX_BAR = 21
OUTCOME = 16
OUTCOME_WITH_REASON = 32
_SHORT_WORDS = {
    Status.PASSED: "pass",
    Status.XPASSED: "xpass",
    Status.FAILED: "fail",
    Status.XFAILED: "xfail",
    Status.CRASHED: "crash",
    Status.UNCOLLECTABLE: "import",
}


class _Widths(NamedTuple):
    test: int
    side: int
    outcome: int


class Results(Lines):
    """Its first row holds the columns' names, and does not scroll."""

    COMPONENT_CLASSES = {"results--cursor"}
    BINDINGS = [
        Binding("down,j", "move(1)", "Down", show=False),
        Binding("up,k", "move(-1)", "Up", show=False),
        Binding("pagedown,ctrl+d", "page(1)", "Page down", show=False),
        Binding("pageup,ctrl+u", "page(-1)", "Page up", show=False),
        Binding("home,g", "move(-1000000000)", "Top", show=False),
        Binding("end,G", "move(1000000000)", "Bottom", show=False),
        Binding("enter,right,l", "open", "Open", key_display="⏎"),
        Binding("f", "next_failure", "Failure", tooltip="Next failure"),
        Binding("space", "fold", "Fold", tooltip="Fold or unfold the item"),
        Binding("z", "fold_all", "Fold or unfold all items", show=False),
    ]

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.table = Table()
        self.cursor = 0
        self.running: set[tuple[Lane, str]] = set()  # with their tests
        self.names_hosts = False
        self._chosen_folds: dict[TrialKey, bool] = {}
        self._folds: dict[TrialKey, bool] = {}

    @property
    def selected(self) -> TableLine | None:
        return self.table.line(self.cursor) if len(self.table) else None

    @property
    def selected_test(self) -> str:
        return self.selected.test if self.selected else ""

    def set_table(self, table: Table) -> None:
        selected = self.selected
        table.fold(self._chosen_folds)
        self.table, self._folds = table, table.folds
        self.virtual_size = Size(0, len(table) + 1)
        self.strips.clear()
        position = (table.find(selected) if selected else None) or 0
        if position != self.cursor:
            self.select(position)
        self.refresh()

    def select(self, number: int) -> None:
        left = self.cursor
        self.cursor = max(0, min(number, len(self.table) - 1))
        lowest_top = self.cursor - self.rows_in_sight + 2  # that still shows the cursor
        self.move_to(min(self.cursor, max(self.scroll_offset.y, lowest_top)))
        for changed in (left, self.cursor):
            self.refresh_line(changed + 1)
        self.post_message(self.Moved())

    def step_off_heading(self) -> None:
        """Onto the first test under it, if it has one."""
        if (line := self.selected) and self._folds[line.answer.key]:
            self.action_fold()
        following = self.cursor + 1
        if (
            not self.selected_test
            and following < len(self.table)
            and self.table.line(following).row
        ):
            self.select(following)

    def action_move(self, rows: int) -> None:
        self.select(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * (self.rows_in_sight - 2))

    def action_fold(self) -> None:
        if line := self.selected:
            self._chosen_folds[line.answer.key] = not self._folds[line.answer.key]
            self.set_table(self.table)

    def action_fold_all(self) -> None:
        self._chosen_folds = dict.fromkeys(self._folds, not all(self._folds.values()))
        self.set_table(self.table)

    def action_open(self) -> None:
        self.post_message(self.Opened())

    def action_next_failure(self) -> None:
        if failures := self.table.failures():
            self.select(next((number for number in failures if number > self.cursor), failures[0]))
        else:
            self.notify("No test has failed.")

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y:
            self.select(self.scroll_offset.y + offset.y - 1)
            if event.chain > 1:
                self.action_open()

    @property
    def _widths(self) -> _Widths:
        """The ids are served first. What they leave goes to the reasons, then to the errors."""
        cells = self.room - GAPS
        spare = cells - max(MIN_ID, self.table.longest_id + 1)
        outcome = OUTCOME_WITH_REASON if spare >= OUTCOME_WITH_REASON + 2 * MIN_SIDE else OUTCOME
        side = max(MIN_SIDE, (spare - outcome) // 2)
        return _Widths(test=max(10, cells - 2 * side - outcome), side=side, outcome=outcome)

    def row_key(self, y: int) -> object:
        number = self.scroll_offset.y + y - 1 if y else -1
        return number, number == self.cursor

    def row(self, y: int) -> Text | None:
        if y == 0:
            test, side, outcome = self._widths
            names = (
                f"  {'Test':<{test}} {'Before':<{side}} {'After':<{side}} {'Outcome':<{outcome}}"
            )
            return Text(names, "bold dim")
        number = self.scroll_offset.y + y - 1
        if number >= len(self.table):
            return None
        answer, row = self.table.line(number)
        cells = self._test(answer, row) if row else self._heading(answer)
        if number != self.cursor:
            return look.fit(Text("  ") + cells, self.room)
        content = look.fit(Text("▶ ") + cells, self.room)
        content.stylize(self.get_component_rich_style("results--cursor"))
        return content

    def _heading(self, answer: Answer) -> Text:
        word = "running" if answer.colour is Colour.PENDING else answer.headline
        # In this layout the headline is a bare outcome, and the rows give the reason.
        if (
            answer.layout is Layout.TESTS
            and answer.reason
            and (self.room >= 100 or not answer.rows())
        ):
            word += f" {answer.reason}"
        if answer.counts:
            verdict = look.badge(answer.colour, word)
        else:
            verdict = look.badge(None, f"{word} (does not count)")
        verdict.stylize("bold")

        name = answer.question.name
        if not kind_of(answer.question).is_about_a_bug:
            name = f"{answer.question.kind} {name}"
        where = f" · {short_hashes(answer.patch)}" if answer.patch else ""
        if self.names_hosts:
            where += f" · {answer.host}"
        # The variant comes first, since a long name is cut at its end.
        variant = look.line(f"{answer.variant}: " if answer.variant else "", "bold cyan")
        fold = Text("▸ " if self._folds.get(answer.key) else "▾ ", "bold")
        title = Text.assemble(fold, variant, look.line(name, "bold"), look.line(where, "not bold"))
        room = self.room - 3 - max(verdict.cell_len, self._widths.outcome)
        return Text.assemble(look.fit(title, room), " ", verdict)

    def _test(self, answer: Answer, row: Row) -> Text:
        widths = self._widths
        if row.estimate:
            return _case(row, row.estimate, widths)
        word = row.verdict
        if widths.outcome == OUTCOME_WITH_REASON:
            word = f"{row.verdict} {row.reason or ''}"
        if (answer.lane, row.test) in self.running:
            verdict = look.badge(Colour.PENDING, "running")
        elif word and not (row.verdict and row.mark is Colour.PENDING):
            verdict = look.badge(row.mark, word)
        else:
            verdict = Text()
        cells = [
            look.fit(look.line(f" {row.test}"), widths.test, keep_end=True),
            side_cell(row.before, widths.side),
            side_cell(row.after, widths.side),
            look.fit(verdict, widths.outcome),
        ]
        return Text(" ").join(cells)


def _case(row: Row, estimate: Estimate, widths: _Widths) -> Text:
    """The bar takes what the name and the two numbers leave."""
    ratio = f" {estimate.ratio_text}" if estimate.ratio is not None else ""
    word = ("" if row.mark is Colour.PENDING else row.verdict) + ratio
    verdict = look.badge(row.mark, word.strip())
    if widths.outcome == OUTCOME_WITH_REASON:
        verdict += look.line(f" {estimate.interval_text}", "dim")
    before, after = (look.line(text) for text in (estimate.before_text, estimate.after_text))
    name = look.line(f" {row.test}")
    if widths.side >= 2 * ROOMY_SIDE - MIN_SIDE:
        bar = look.interval_bar(estimate, row.mark, widths.side - MIN_SIDE - 2)
        after = Text.assemble(look.fit(after, MIN_SIDE + 1), bar)
    else:
        bar = look.interval_bar(estimate, row.mark, min(widths.test // 2, MAX_BAR))
        name = Text.assemble(look.fit(name, widths.test - len(bar) - 1, keep_end=True), " ", bar)
    cells = [
        look.fit(name, widths.test, keep_end=True),
        look.fit(before, widths.side),
        look.fit(after, widths.side),
        look.fit(verdict, widths.outcome),
    ]
    return Text(" ").join(cells)


def side_cell(side: Tally | None, width: int) -> Text:
    if side is None:
        return look.fit(Text("–", "dim"), width)
    if side.status is Status.NOT_RUN and not side.results:
        return look.fit(Text("·", "dim"), width)
    is_narrow = width < ROOMY_SIDE
    word = side.status.value
    if is_narrow and side.status is Status.UNCOLLECTABLE:
        word = "no import"
    room_for_dots = width - len(word) - 1
    if not side.ran:
        cell = Text.assemble((word, "dim"), " ")
    elif is_narrow and len(side.results) > room_for_dots:
        cell = Text(_counts(side, width), _style_of(side))
    else:
        cell = Text.assemble((word, _style_of(side)), " ", look.dots(side, min(12, room_for_dots)))
    if side.message and width > cell.cell_len + 12:
        cell += look.line(f" {side.message}", "dim")
    return look.fit(cell, width)


def _style_of(side: Tally) -> str:
    return "red" if side.failed else "green"


def _counts(side: Tally, width: int) -> str:
    """In place of a dot for each run."""
    counts = f"{side.failures or side.runs}/{side.runs}"
    with_word = f"{_SHORT_WORDS.get(side.status, side.status)} {counts}"
    if len(with_word) <= width:
        return with_word
    return f"{look.FAIL if side.failed else look.PASS} {counts}"
