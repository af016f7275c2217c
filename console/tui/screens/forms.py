"""Dialogs whose answers can be rejected. The dialog then stays, with its text and the reason."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, NamedTuple, TypeVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Button, Input, Label, Select, Static, TextArea

from console.errors import ConsoleError
from console.tui import look
from console.tui.background import in_background
from console.tui.screens.dialogs import Dialog
from console.tui.widgets.lists import Menu

T = TypeVar("T")
Answers = dict[str, str]  # by field


class Field(NamedTuple):
    name: str
    label: str = ""
    value: str = ""
    hint: str = ""  # shown while the field is empty
    choices: Mapping[str, str] = {}  # their labels, by value. The first is the default
    has_lines: bool = False


class Form(Dialog, Generic[T]):
    """`work` gets the answers, on a thread. If it raises no ConsoleError, `then` gets its value."""

    # With priority, the key would overtake text that is still on its way to a field.
    BINDINGS = [Binding("ctrl+s", "submit", "Done")]
    BUSY = "Working…"

    def __init__(
        self,
        question: str,
        fields: Sequence[Field],
        verb: str,
        work: Callable[[Answers], T],
        then: Callable[[T], object],
        unsent: Answers | None = None,
    ) -> None:
        """`unsent` keeps long texts for the next time, if the form is closed without them."""
        super().__init__(question)
        self.unsent = {} if unsent is None else unsent
        self._fields = fields
        self._verb = verb
        self._work = work
        self._then = then
        self._is_busy = False

    def body(self) -> ComposeResult:
        yield from self.inputs()
        yield Static(id="remark")
        key = "ctrl+s" if any(field.has_lines for field in self._fields) else "enter"
        with Horizontal(classes="buttons"):
            yield Button(Text(f"({key}) {self._verb}"), action="screen.submit", compact=True)
            yield Button(Text("(esc) Close"), action="screen.dismiss(None)", compact=True)

    def inputs(self) -> ComposeResult:
        for field in self._fields:
            if field.has_lines:
                yield TextArea(
                    self.unsent.get(field.name, field.value), id=field.name, placeholder=field.hint
                )
                continue
            with Horizontal(classes="field"):
                yield Label(field.label)
                if field.choices:
                    options = [(look.line(label), value) for value, label in field.choices.items()]
                    yield Select(options, allow_blank=False, id=field.name, compact=True)
                else:
                    yield Input(field.value, field.hint, id=field.name, compact=True)

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        self.unsent[event.text_area.id or ""] = event.text_area.text

    def on_mount(self) -> None:
        if self._fields and all(field.choices for field in self._fields):
            self.query(Button).first().focus()

    def answers(self) -> Answers:
        answers = {area.id or "": area.text for area in self.query(TextArea)}
        answers |= {line.id or "": line.value.strip() for line in self.query(Input)}
        return answers | {select.id or "": str(select.value) for select in self.query(Select)}

    @on(Input.Submitted)
    def action_submit(self) -> None:
        if not self._is_busy:
            self._is_busy = True
            self._remark(Text(self.BUSY, "dim"))
            answers = self.answers()
            in_background(self, lambda: self._work(answers), self._accept, self._reject)

    def _accept(self, value: T) -> None:
        if self.app.screen is self:
            self.unsent.clear()
            self.dismiss(None)
            self.app.call_later(self._then, value)
        else:  # a connection's question has come up over it
            self.set_timer(0.1, lambda: self._accept(value))

    def _reject(self, why: str) -> None:
        self._is_busy = False
        self._remark(look.prose(why, "red"))

    def _remark(self, text: Text) -> None:
        self.query_one("#remark", Static).update(text)


class Choose(Form[T]):
    """Typing narrows the list. With `takes_others`, a text that matches nothing is the answer."""

    BINDINGS = [Binding("down", "step(1)", show=False), Binding("up", "step(-1)", show=False)]

    def __init__(
        self,
        question: str,
        choices: Mapping[str, str],
        verb: str,
        work: Callable[[str], T],
        then: Callable[[T], object],
        takes_others: bool = False,
    ) -> None:
        """`choices` have a note each."""
        super().__init__(question, [], verb, lambda answers: work(self._checked(answers)), then)
        self._choices = choices
        self._shown = list(choices)
        self._takes_others = takes_others

    def inputs(self) -> ComposeResult:
        yield Input(placeholder="type a name, or choose with the arrows", id="typed", compact=True)
        yield Menu("", "choices")

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value.strip())

    def _narrow(self, needle: str) -> None:
        matches = [choice for choice in self._choices if needle.lower() in choice.lower()]
        self._shown = sorted(matches, key=lambda choice: choice != needle)
        width = min(max(map(len, self._choices), default=0), 30)
        menu = self.query_one(Menu)
        menu.fill(
            [
                look.line(choice.ljust(width)) + look.line(f"  {self._choices[choice]}", "dim")
                for choice in self._shown
            ]
        )
        menu.display = bool(self._shown)
        menu.action_first()

    def action_step(self, rows: int) -> None:
        menu = self.query_one(Menu)
        if rows > 0:
            menu.action_cursor_down()
        else:
            menu.action_cursor_up()

    def on_option_list_option_selected(self) -> None:
        self.action_submit()

    def answers(self) -> Answers:
        position = self.query_one(Menu).highlighted
        chosen = "" if position is None else self._shown[position]
        return {"chosen": chosen or (super().answers()["typed"] if self._takes_others else "")}

    def _checked(self, answers: Answers) -> str:
        if not answers["chosen"]:
            raise ConsoleError("Nothing is chosen. Type a name, or choose one from the list.")
        return answers["chosen"]
