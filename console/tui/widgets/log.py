"""The log: follows new output until the reader scrolls away."""

import functools
import re

from rich.text import Text
from textual.binding import Binding
from textual.geometry import Size

from console.base.text import only_colours, plain
from console.report.views.log_index import LogIndex
from console.tui import look
from console.tui.keys import bind
from console.tui.widgets.lines import Lines

MAX_COLUMNS = 4000


@functools.lru_cache(500)
def _coloured(raw: str) -> Text:
    text = only_colours(raw).expandtabs(4)
    return Text.from_ansi(text, end="") if "\x1b" in text else Text(text, end="")


class Log(Lines):
    """Its scroll position counts lines of the log, also where a line is wrapped over rows."""

    BINDINGS = [
        bind("f", "screen.next_failure"),
        bind("t", "screen.only_test"),
        bind("F", "screen.filter_log"),
        bind("w", "wrap"),
        bind("y", "copy", show=False),
        Binding("end,G", "follow", "Follow", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.index = LogIndex()
        self.following = True
        self.wrapping = False
        self.marked: int | None = None
        self.pattern: re.Pattern[str] | None = None
        self._length = 0
        self._seen = 0  # the length when it last followed
        self._widest = 0
        self._is_moving = False
        self._frame: tuple[object, list[tuple[int, Text]]] = (None, [])

    def set_index(self, index: LogIndex) -> None:
        self.index = index
        self.action_follow()

    def catch_up(self) -> None:
        self._length = len(self.index)
        self._is_moving = True
        # With wrapping, the last line must be able to reach the top.
        spare = max(0, self.rows_in_sight - 1) if self.wrapping else 0
        self.virtual_size = Size(0 if self.wrapping else self._widest, self._length + spare)
        if self.following:
            self._seen = self._length
            self.scroll_target_y = self.scroll_y = self._last_top()
        self._is_moving = False
        self._describe()
        self.refresh()

    def _last_top(self) -> int:
        """The line at the top when the end is in sight."""
        if not self.wrapping:
            return max(0, self._length - self.rows_in_sight)
        top = self._length
        rows = 0
        while top > 0:
            rows += len(self._pieces(top - 1))
            if rows > self.rows_in_sight:
                break
            top -= 1
        return max(0, min(top, self._length - 1))

    def _describe(self) -> None:
        title = self.index.test or "all output"
        if self.index.needle:
            title += f" · filter: {self.index.needle}"
        self.border_title = look.line(title)
        facts = [f"{self._length:,} lines"]
        if self.wrapping:
            facts.append("wrapped")
        if not self.following and self._length != self._seen:
            facts.append(f"{self._length - self._seen:,} new lines")
        facts.append("following" if self.following else "G follows")
        self.border_subtitle = Text(" · ".join(facts))

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if not self._is_moving:  # the reader scrolled, or a taller view pulled the top line up
            at_end = new_value >= self._last_top() and self.marked is None
            self.following = at_end and (self.following or new_value > old_value)
            self._describe()

    def on_resize(self) -> None:
        self.call_after_refresh(self.catch_up)

    def action_scroll_right(self) -> None:
        self.catch_up()  # the widest line is only known once it has been drawn
        super().action_scroll_right()

    def action_follow(self) -> None:
        self.following = True
        self.marked = None
        self.catch_up()

    def action_wrap(self) -> None:
        self.wrapping = not self.wrapping
        self.catch_up()

    def action_copy(self) -> None:
        numbers = dict.fromkeys(number for number, _ in self._rows())
        self.app.copy_to_clipboard(
            "".join(plain(self.index.line(number).text) + "\n" for number in numbers)
        )
        self.notify(f"Copied {len(numbers)} lines.")

    def mark(self, number: int) -> None:
        self.marked = number
        self.following = False
        self.move_to(number - (0 if self.wrapping else self.rows_in_sight // 3))
        self.catch_up()

    def _pieces(self, number: int) -> list[Text]:
        """The rows that one line takes."""
        label, raw = self.index.line(number)
        content = _coloured(raw[:MAX_COLUMNS]).copy()
        if self.pattern:
            content.highlight_regex(self.pattern, "reverse")
        if number == self.marked:
            gutter = look.line(f"{label:<7}▶", "bold")
        else:
            gutter = look.line(f"{label:<7}│", "dim")
        if not self.wrapping:
            self._widest = max(self._widest, gutter.cell_len + content.cell_len)
            return [Text.assemble(gutter, content)]
        width = max(10, self.room - gutter.cell_len)
        first, *rest = content.wrap(self.app.console, width, overflow="fold")
        indent = " " * gutter.cell_len
        return [Text.assemble(gutter, first), *(Text.assemble(indent, piece) for piece in rest)]

    def _rows(self) -> list[tuple[int, Text]]:
        top, height = self.scroll_offset.y, self.size.height
        end = min(self._length, top + height)
        key = (self.index, top, end, self.size, self.wrapping, self.marked, self.pattern)
        if self._frame[0] != key:
            rows = [(n, piece) for n in range(top, end) for piece in self._pieces(n)]
            self._frame = (key, rows[:height])
        return self._frame[1]

    def row_key(self, y: int) -> object:
        top = self.scroll_offset.y
        place: object = None  # past the end
        if self.wrapping:
            place = (top, y, self._length)
        elif top + y < self._length:
            place = top + y
        return self.index, place, self.marked, self.pattern

    def row(self, y: int) -> Text | None:
        if self.wrapping:
            rows = self._rows()
            return rows[y][1] if y < len(rows) else None
        number = self.scroll_offset.y + y
        return self._pieces(number)[0] if number < self._length else None
