"""A scrolling view that draws only the rows in sight."""

from collections.abc import Sequence

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

VI_KEYS: list[BindingType] = [
    Binding("j", "scroll_down", "Down", show=False),
    Binding("k", "scroll_up", "Up", show=False),
    Binding("h", "scroll_left", "Left", show=False),
    Binding("l", "scroll_right", "Right", show=False),
    Binding("g", "scroll_home", "Top", show=False),
    Binding("G", "scroll_end", "Bottom", show=False),
]
SIDEWAYS_STEP = 8


class Lines(ScrollView, can_focus=True):
    """Shows a list of lines. A subclass overrides `row` and `row_key` to make them on demand."""

    BINDINGS = VI_KEYS

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: Sequence[Text] = ()
        self.strips: LRUCache[object, Strip] = LRUCache(300)
        self._width = 0

    @property
    def rows_in_sight(self) -> int:
        return self.scrollable_content_region.height

    @property
    def room(self) -> int:
        return self.scrollable_content_region.width

    def show(self, lines: Sequence[Text]) -> None:
        self.lines = lines
        self.strips.clear()
        self.virtual_size = Size(max(map(len, lines), default=0), len(lines))
        self.refresh()

    def row_key(self, y: int) -> object:
        """Equal for rows that look the same."""
        return self.scroll_offset.y + y

    def row(self, y: int) -> Text | None:
        number = self.scroll_offset.y + y
        return self.lines[number] if number < len(self.lines) else None

    def render_line(self, y: int) -> Strip:
        left, width = self.scroll_offset.x, self._width
        key = (self.row_key(y), left, width)
        if key not in self.strips:
            style = self.rich_style
            content = (self.row(y) or Text())[: left + width]
            content.stylize_before(content.style)
            strip = Strip(content.render(self.app.console)).apply_style(style)
            self.strips[key] = strip.crop_extend(left, left + width, style)
        return self.strips[key]

    def render_lines(self, crop: Region) -> list[Strip]:
        self._width = self.size.width  # slow to look up for every line
        return super().render_lines(crop)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self.strips.clear()

    def move_to(self, y: float) -> None:
        self.scroll_to(y=y, animate=False, immediate=True)

    def action_scroll_up(self) -> None:
        self.move_to(self.scroll_y - 1)

    def action_scroll_down(self) -> None:
        self.move_to(self.scroll_y + 1)

    def action_scroll_left(self) -> None:
        self.scroll_to(x=self.scroll_x - SIDEWAYS_STEP, animate=False)

    def action_scroll_right(self) -> None:
        self.scroll_to(x=self.scroll_x + SIDEWAYS_STEP, animate=False)

    def find(self, needle: str, backward: bool = False, skip: int = 1) -> bool:
        count, start = len(self.lines), self.scroll_offset.y
        for step in range(skip, count + skip):
            number = (start + (-step if backward else step)) % count
            if needle.lower() in self.lines[number].plain.lower():
                self.lines[number].highlight_words([needle], "reverse", case_sensitive=False)
                self.strips.clear()
                self.move_to(number)
                self.refresh()
                return True
        return False
