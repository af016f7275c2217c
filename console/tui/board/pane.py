"""A table in aligned columns, whose rows can be marked."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widgets import Static

from console.tui import look
from console.tui.widgets.lists import Menu

MARK = "◆"
GAP = 2
MIN_LAST = 10
ROOMY = 100  # from this width, every column is shown


class PaneRow(NamedTuple):
    key: Hashable  # the cursor and the marks follow it
    cells: Sequence[Text]
    is_detail: bool = False  # of the row above. It gives way where room is short


def column_widths(natural: list[int], room: int, needs_last: bool) -> list[int]:
    """The widest columns give way first. A last one that is not needed gets only what is left."""
    widths = natural[:] if needs_last else natural[:-1]
    while sum(widths) + GAP * (len(widths) - 1) > room and max(widths) > 1:
        widths[widths.index(max(widths))] -= 1
    if needs_last:
        return widths
    left = room - sum(widths) - GAP * len(widths)
    return [*widths, left if left >= MIN_LAST else 0]


def share_rows(needs: list[int], room: int, focused: int | None) -> list[int]:
    """Each pane gets a row, the focused one all that it needs, and the others the rest in turn."""
    heights = [min(1, room // len(needs))] * len(needs)
    if focused is not None:
        heights[focused] += max(0, min(needs[focused] - heights[focused], room - sum(heights)))
    while sum(heights) < room:
        lacking = [number for number, need in enumerate(needs) if heights[number] < need]
        if not lacking:
            break
        heights[min(lacking, key=heights.__getitem__)] += 1
    return heights


class Pane(Vertical):
    """Its first line names it and its columns."""

    def __init__(self, id: str, number: int, columns: list[str], needs_last: bool) -> None:
        super().__init__(id=f"{id}-pane")
        self.menu = Menu("", id)
        self.marked: set[Hashable] = set()
        self.rows: list[PaneRow] = []  # those that pass the filter
        self.total = 0  # where `rows` are only the first of them
        self._title = f"{number} {id.capitalize()}"
        self._columns = columns
        self._needs_last = needs_last
        self._head = Static(classes="head")
        self._shown: list[PaneRow] = []
        self._heading = Text()

    def compose(self) -> ComposeResult:
        yield self._head
        yield self.menu

    @property
    def selected(self) -> Hashable | None:
        position = self.menu.highlighted
        return self._shown[position].key if position is not None and self._shown else None

    def select(self, key: Hashable) -> None:
        keys = [row.key for row in self._shown]
        if key in keys:
            self.menu.highlighted = keys.index(key)

    def on_click(self) -> None:
        self.menu.focus()

    def draw(self, width: int, height: int, has_focus: bool, if_empty: str) -> None:
        selected = self.selected
        self._head.set_class(has_focus, "-current")
        stays_on_top = not (has_focus or self.menu.highlighted)  # where new runs appear
        rows = self.rows
        if (
            not has_focus
            and rows
            and self._shown
            and rows[0].key not in {row.key for row in self._shown}
        ):
            self.menu.highlighted, stays_on_top = 0, True
        if len(rows) > height and not has_focus:
            rows = [row for row in rows if not row.is_detail]
        count = self.total or sum(not row.is_detail for row in rows)
        heads = [Text(f"{self._title} ({count})"), *map(Text, self._columns)]
        natural = [
            max(cell.cell_len for cell in column)
            for column in zip(heads, *(r.cells for r in rows), strict=True)
        ]
        room = width - 3  # less a mark, a space, and the scroll bar
        widths = column_widths(natural, room, self._needs_last or width >= ROOMY)

        def joined(start: str, cells: Sequence[Text]) -> Text:
            fitted = [
                look.fit(cell, size) for cell, size in zip(cells, widths, strict=True) if size
            ]
            return Text.assemble((start, "bold cyan"), Text(" " * GAP).join(fitted), no_wrap=True)

        heading = joined("▸ " if has_focus else "  ", heads)
        if not rows:
            heading = Text.assemble(
                heading[:2], self._title, look.line(f"  {if_empty}", "not bold")
            )
        if heading != self._heading:
            self._heading = heading
            self._head.update(heading, layout=False)
        self._shown = rows
        self.menu.styles.height = height if rows else 0
        marks = [
            f"{MARK} " if row.key in self.marked and not row.is_detail else "  " for row in rows
        ]
        self.menu.fill([joined(mark, row.cells) for mark, row in zip(marks, rows, strict=True)])
        if not stays_on_top:
            self.select(selected)
