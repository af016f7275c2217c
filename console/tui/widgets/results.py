"""The table of items and tests."""

from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message

from console.judge.answer import TrialKey
from console.model.job import Lane
from console.report.views.table import Table, TableLine
from console.tui.keys import bind
from console.tui.result_rows import ResultRows
from console.tui.widgets.lines import Lines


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
        Binding("right,l", "open", "Open", show=False),
        bind("enter", "open"),
        bind("f", "next_failure", show=False),
        bind("space", "fold", show=False),
        bind("z", "fold_all", show=False),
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

    def row_key(self, y: int) -> object:
        number = self.scroll_offset.y + y - 1 if y else -1
        return number, number == self.cursor

    def row(self, y: int) -> Text | None:
        rows = ResultRows(self.table, self.room, self.names_hosts, self.running)
        number = self.scroll_offset.y + y - 1
        if y == 0:
            return rows.heads()
        if number >= len(self.table):
            return None
        if number != self.cursor:
            return rows.row(number)
        content = rows.row(number, start="▶ ")
        content.stylize(self.get_component_rich_style("results--cursor"))
        return content
