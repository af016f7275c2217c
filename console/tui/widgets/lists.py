"""Textual's lists, with vi keys."""

from collections.abc import Iterable

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widgets import OptionList, SelectionList

from console.tui import look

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

    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id)
        self.border_title = title
        self._labels: list[Text] = []

    def fill(self, labels: list[Text]) -> None:
        """Keeps the cursor where it is."""
        if labels != self._labels:
            self._labels = labels
            position = self.highlighted or 0
            self.set_options(labels)
            self.highlighted = min(position, len(labels) - 1) if labels else None


class Checklist(SelectionList[str]):
    """A list of names to tick."""

    BINDINGS = _KEYS

    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id)
        self._title = self.border_title = title
        self.names: list[str] = []

    def fill(self, names: Iterable[str], chosen: Iterable[str]) -> None:
        self.names = list(dict.fromkeys(names))
        ticked = set(chosen)
        with self.prevent(self.SelectedChanged):
            self.clear_options()
            self.add_options([(look.line(name), name, name in ticked) for name in self.names])
        self.highlighted = 0 if self.names else None
        self.spell_out()

    def offer(self, names: list[str], ticked_if_new: list[str]) -> None:
        """Like `fill`, but a name that was there already keeps its tick, or its lack of one."""
        self.fill(names, self.chosen + [name for name in ticked_if_new if name not in self.names])

    def spell_out(self) -> None:
        """The box of a SelectionList differs only in colour."""
        for position, name in enumerate(self.names):
            is_ticked = name in self.selected
            label = look.line(name) if is_ticked else look.line(f"{name} (left out)", "dim")
            self.replace_option_prompt_at_index(position, label)
        self.border_title = f"{self._title} {len(self.selected)}/{len(self.names)}"

    @property
    def chosen(self) -> list[str]:
        return [name for name in self.names if name in self.selected]
