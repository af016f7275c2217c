"""Textual's lists, with vi keys."""

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import OptionList

from console.tui import look
from console.tui.keys import bind

_KEYS: list[BindingType] = [
    Binding("j", "cursor_down", "Down", show=False),
    Binding("k", "cursor_up", "Up", show=False),
    Binding("g", "first", "Top", show=False),
    Binding("G", "last", "Bottom", show=False),
    Binding("l,right", "app.focus_next", "Next pane", show=False),
    Binding("h,left", "app.focus_previous", "Previous pane", show=False),
]


class Menu(OptionList):
    """A list to choose one from."""

    BINDINGS = _KEYS
    OPENS_AT_FIRST_CLICK = False

    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id)
        self.border_title = title
        self._labels: list[Text] = []

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        if (position := event.style.meta.get("option")) is not None:
            self.highlighted = position
            if event.chain == 2 or self.OPENS_AT_FIRST_CLICK:
                self.action_select()

    def fill(self, labels: list[Text]) -> None:
        """Keeps the cursor where it is."""
        if labels != self._labels:
            self._labels = labels
            position = self.highlighted or 0
            self.set_options(labels)
            self.highlighted = min(position, len(labels) - 1) if labels else None


class Checklist(Menu):
    """A list of names to tick. Textual's own shows an X in every box, ticked or not."""

    BINDINGS = [bind("space", "select", label="Tick")]
    OPENS_AT_FIRST_CLICK = True

    class Changed(Message):
        pass

    def __init__(self, title: str, id: str) -> None:
        super().__init__(title, id)
        self._title = title
        self.names: list[str] = []
        self._ticked: set[str] = set()

    def offer(self, names: list[str], ticked_if_new: list[str]) -> None:
        """A name that was there already keeps its tick, or its lack of one."""
        self._ticked |= {name for name in ticked_if_new if name not in self.names}
        self.names = list(dict.fromkeys(names))
        self._draw()

    def tick_only(self, names: list[str]) -> None:
        self._ticked = set(names)
        self.offer([*self.names, *names], [])

    @property
    def chosen(self) -> list[str]:
        return [name for name in self.names if name in self._ticked]

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self._ticked ^= {self.names[event.option_index]}
        self._draw()
        self.post_message(self.Changed())

    def _draw(self) -> None:
        self.fill(
            [
                look.line(f"[✓] {name}")
                if name in self._ticked
                else look.line(f"[ ] {name}", "dim")
                for name in self.names
            ]
        )
        self.border_title = f"{self._title} {len(self.chosen)}/{len(self.names)}"
