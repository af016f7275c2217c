"""The table of sub-items and tests."""

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message

from console.evidence.checks import CheckResult
from console.evidence.items import ItemResult
from console.evidence.tally import Tally
from console.report import wording
from console.run.table import Row, Table
from console.tui import look
from console.tui.widgets.lines import Lines

GAPS, NARROWEST_ID, NARROWEST_SIDE, WITHOUT_REASON, WITH_REASON = 5, 30, 11, 16, 32
SHORT_WORDS = {
    "passed": "pass",
    "xpassed": "xpass",
    "failed": "fail",
    "xfailed": "xfail",
    "crashed": "crash",
    "uncollectable": "import",
}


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
        Binding("f", "next_failure", "Next failure"),
    ]

    class Moved(Message):
        pass

    class Opened(Message):
        pass

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.table = Table()
        self.cursor = 0
        self.running: set[tuple[str, str]] = set()  # hosts and tests
        self.names_hosts = False

    @property
    def selected(self) -> Row | None:
        return self.table.row(self.cursor) if len(self.table) else None

    def set_table(self, table: Table) -> None:
        selected, self.table = self.selected, table
        self.virtual_size = Size(0, len(table) + 1)
        self.strips.clear()
        position = (table.find(selected) if selected else None) or 0
        if position != self.cursor:
            self.select(position)
        self.refresh()

    def select(self, number: int) -> None:
        left, self.cursor = self.cursor, max(0, min(number, len(self.table) - 1))
        self.move_to(min(self.cursor, max(self.scroll_offset.y, self.cursor - self.rows_in_sight + 2)))
        for changed in (left, self.cursor):
            self.refresh_line(changed + 1)
        self.post_message(self.Moved())

    def action_move(self, rows: int) -> None:
        self.select(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * (self.rows_in_sight - 2))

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
    def _widths(self) -> tuple[int, int, int]:
        """The ids are served first. What they leave goes to the reasons, then to the errors."""
        cells = self.room - GAPS
        spare = cells - max(NARROWEST_ID, self.table.longest_id + 1)
        outcome = WITH_REASON if spare >= WITH_REASON + 2 * NARROWEST_SIDE else WITHOUT_REASON
        side = max(NARROWEST_SIDE, (spare - outcome) // 2)
        return max(10, cells - 2 * side - outcome), side, outcome

    def row_key(self, y: int) -> object:
        number = self.scroll_offset.y + y - 1 if y else -1
        return number, number == self.cursor

    def row(self, y: int) -> Text | None:
        name, side, outcome = self._widths
        if y == 0:
            return Text(f"  {'Test':<{name}} {'Before':<{side}} {'After':<{side}} {'Outcome':<{outcome}}", "bold dim")
        number = self.scroll_offset.y + y - 1
        if number >= len(self.table):
            return None
        row = self.table.row(number)
        content = Text("▶ " if number == self.cursor else "  ") + (self._test(row) if row.test else self._heading(row))
        content = look.fit(content, self.room)
        if number == self.cursor:
            content.stylize(self.get_component_rich_style("results--cursor"))
        return content

    def _heading(self, row: Row) -> Text:
        result = row.result
        if isinstance(result, ItemResult):
            word = "running" if result.outcome == "PENDING" else result.outcome
            word += f" {result.reason}" if result.reason and (self.room >= 100 or not result.tests) else ""
        else:
            word = wording.check_word(result) if isinstance(result, CheckResult) else wording.sweep_headline(result)
        verdict = look.badge("", f"{word} (does not count)") if result.excuse else look.badge(result.colour, word)
        verdict.stylize("bold")
        kind = "" if result.unit.kind == "item" else f"{result.unit.kind} "
        where = "".join(f" · {part}" for part in (result.patch, self.names_hosts and result.host) if part)
        title = look.line(kind + result.unit.name, "bold") + look.line(where, "not bold")
        return Text.assemble(look.fit(title, self.room - 3 - max(verdict.cell_len, self._widths[2])), " ", verdict)

    def _test(self, row: Row) -> Text:
        name, side, outcome = self._widths
        has_room = outcome == WITH_REASON
        word = "" if row.outcome == "PENDING" else f"{row.outcome} {row.reason or ''}" if has_room else row.outcome
        verdict = look.badge(row.colour, word) if word else Text()
        if (row.result.host, row.test) in self.running:
            verdict = look.badge("pending", "running")
        cells = [
            look.fit(look.line(f" {row.test}"), name, keep_end=True),
            _side(row.before, side),
            _side(row.after, side),
        ]
        return Text(" ").join([*cells, look.fit(verdict, outcome)])


def _side(side: Tally | None, width: int) -> Text:
    if side is None or (side.status == "not_run" and not side.results):
        return look.fit(Text("–" if side is None else "·", "dim"), width)
    style = "red" if side.failed else "green" if side.passed else "dim"
    word = {"uncollectable": "no import"}.get(side.status, side.status) if width < 20 else side.status
    if side.ran and len(side.results) > width - len(word) - 1 and width < 20:
        count = f" {side.failures or side.runs}/{side.runs}"
        word = SHORT_WORDS.get(side.status, side.status)
        cell = Text((word if len(word + count) <= width else look.FAIL if side.failed else look.PASS) + count, style)
    else:
        cell = Text.assemble((word, style), " ", look.dots(side, min(12, width - len(word) - 1)) if side.ran else "")
    if width > cell.cell_len + 12 and side.message:
        cell += look.line(f" {side.message}", "dim")
    return look.fit(cell, width)
