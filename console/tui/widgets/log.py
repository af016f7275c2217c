"""The log: follows new output until the reader scrolls away."""

import functools
import re

from rich.text import Text
from textual.binding import Binding
from textual.geometry import Size

from console.evidence.texts import only_colours, plain
from console.run.log_index import LogIndex
from console.tui import look
from console.tui.widgets.lines import Lines

MOST_COLUMNS = 4000


@functools.lru_cache(500)
def _coloured(raw: str) -> Text:
    text = only_colours(raw).expandtabs(4)
    return Text.from_ansi(text, end="") if "\x1b" in text else Text(text, end="")


class Log(Lines):
    BINDINGS = [
        Binding("f", "screen.next_failure", "Failure", tooltip="Next failure"),
        Binding("t", "screen.only_test", "Test", tooltip="Only the chosen test, or all output"),
        Binding("F", "screen.filter_log", "Filter"),
        Binding("w", "wrap", "Wrap"),
        Binding("end,G", "follow", "Follow", show=False),
        Binding("y", "copy", "Copy the lines in sight", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.index = LogIndex()
        self.following = True
        self.wrapping = False
        self.marked: int | None = None
        self.pattern: re.Pattern[str] | None = None
        self._length = self._seen = self._widest = 0
        self._is_moving = False
        self._frame: tuple[object, list[tuple[int, Text]]] = (None, [])

    def set_index(self, index: LogIndex) -> None:
        self.index, self.marked, self.following = index, None, True
        self.catch_up()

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
        top, rows = self._length, 0
        while self.wrapping and top > 0 and (rows := rows + len(self._pieces(top - 1))) <= self.rows_in_sight:
            top -= 1
        return max(0, min(top, self._length - 1) if self.wrapping else self._length - self.rows_in_sight)

    def _describe(self) -> None:
        parts = [self.index.test or "all output", f"filter: {self.index.needle}" * bool(self.index.needle)]
        self.border_title = look.line(" · ".join(filter(None, parts)))
        new = self._length - self._seen
        state = "following" if self.following else f"{new:,} new lines · G follows" if new else "G follows"
        self.border_subtitle = Text(f"{self._length:,} lines · {'wrapped · ' * self.wrapping}{state}")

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
        self.following, self.marked = True, None
        self.catch_up()

    def action_wrap(self) -> None:
        self.wrapping = not self.wrapping
        self.catch_up()

    def action_copy(self) -> None:
        numbers = dict.fromkeys(number for number, _ in self._rows())
        self.app.copy_to_clipboard("".join(plain(self.index.line(number).text) + "\n" for number in numbers))
        self.notify(f"Copied {len(numbers)} lines.")

    def mark(self, number: int) -> None:
        self.marked, self.following = number, False
        self.move_to(number - (0 if self.wrapping else self.rows_in_sight // 3))
        self.catch_up()

    def _pieces(self, number: int) -> list[Text]:
        label, raw = self.index.line(number)
        content = _coloured(raw[:MOST_COLUMNS]).copy()
        if self.pattern:
            content.highlight_regex(self.pattern, "reverse")
        gutter = look.line(
            f"{label:<7}{'▶' if number == self.marked else '│'}", "bold" if number == self.marked else "dim"
        )
        if not self.wrapping:
            self._widest = max(self._widest, gutter.cell_len + content.cell_len)
            return [Text.assemble(gutter, content)]
        first, *rest = content.wrap(self.app.console, max(10, self.room - gutter.cell_len), overflow="fold")
        return [Text.assemble(gutter, first), *(Text.assemble(" " * gutter.cell_len, piece) for piece in rest)]

    def _rows(self) -> list[tuple[int, Text]]:
        top, height = self.scroll_offset.y, self.size.height
        end = min(self._length, top + height)
        key = (self.index, top, end, self.size, self.wrapping, self.marked, self.pattern)
        if self._frame[0] != key:
            self._frame = (key, [(n, piece) for n in range(top, end) for piece in self._pieces(n)][:height])
        return self._frame[1]

    def row_key(self, y: int) -> object:
        top = self.scroll_offset.y
        place = (top, y, self._length) if self.wrapping else top + y if top + y < self._length else None
        return self.index, place, self.marked, self.pattern

    def row(self, y: int) -> Text | None:
        if self.wrapping:
            rows = self._rows()
            return rows[y][1] if y < len(rows) else None
        number = self.scroll_offset.y + y
        return self._pieces(number)[0] if number < self._length else None
