"""Small questions over a screen. Esc answers None."""

from enum import StrEnum

from rich.table import Table
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static, TextArea

from console.tui import look
from console.tui.widgets.lines import VI_KEYS
from console.tui.widgets.lists import Menu


class Reply(StrEnum):
    YES = "Yes"
    NO = "No"


class Dialog(ModalScreen[str | None]):
    """A question, over what `body` adds."""

    BINDINGS = [Binding("escape", "dismiss(None)", "Close")]

    def __init__(self, question: str) -> None:
        super().__init__()
        self.question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(look.text(self.question), classes="question")
            yield from self.body()

    def body(self) -> ComposeResult:
        yield from ()


class Buttons(Dialog):
    """Answers with a member of an enum, whose value is its label and whose first letter is its key.

    The last is the safe one, and has the focus.
    """

    BINDINGS = [
        Binding("left,h", "app.focus_previous", show=False),
        Binding("right,l", "app.focus_next", show=False),
    ]

    def __init__(self, question: str, answers: type[StrEnum]) -> None:
        super().__init__(question)
        self._answers = answers
        for answer in answers:
            self._bindings.bind(answer[0].lower(), f"answer({answer.name!r})", priority=True)

    def body(self) -> ComposeResult:
        with Horizontal(classes="buttons"):
            for answer in self._answers:
                label = Text(f"({answer[0].lower()}) {answer}")
                yield Button(label, name=answer.name, compact=True)

    def action_answer(self, name: str) -> None:
        self.dismiss(self._answers[name])

    def on_mount(self) -> None:
        self.query(Button).last().focus()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.action_answer(str(event.button.name))


class Ask(Dialog):
    """One line of text."""

    def __init__(self, question: str, value: str = "", secret: bool = False) -> None:
        super().__init__(question)
        self._input = Input(value, password=secret)

    def body(self) -> ComposeResult:
        yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Choose(Dialog):
    """Typing narrows the list."""

    BINDINGS = [Binding("down", "step(1)", show=False), Binding("up", "step(-1)", show=False)]

    def __init__(self, question: str, choices: list[str]) -> None:
        super().__init__(question)
        self._choices = self._shown = choices

    def body(self) -> ComposeResult:
        yield Input(placeholder="type to narrow", compact=True)
        yield Menu("", "choices")

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        self._narrow(event.value)

    def _narrow(self, needle: str) -> None:
        self._shown = [choice for choice in self._choices if needle.lower() in choice.lower()]
        self.query_one(Menu).fill([look.line(choice) for choice in self._shown])

    def action_step(self, rows: int) -> None:
        menu = self.query_one(Menu)
        if rows > 0:
            menu.action_cursor_down()
        else:
            menu.action_cursor_up()

    @on(Input.Submitted)
    @on(OptionList.OptionSelected)
    def _choose(self) -> None:
        if (position := self.query_one(Menu).highlighted) is not None:
            self.dismiss(self._shown[position])


class Paste(Dialog):
    """Many lines of text."""

    BINDINGS = [Binding("ctrl+s", "done", "Draft the recipe", priority=True)]

    def body(self) -> ComposeResult:
        yield TextArea()
        with Horizontal(classes="buttons"):
            yield Button("(ctrl+s) Draft the recipe", action="screen.done", compact=True)

    def action_done(self) -> None:
        self.dismiss(self.query_one(TextArea).text)


class _Scroller(VerticalScroll):
    BINDINGS = VI_KEYS


class Help(Dialog):
    BINDINGS = [Binding("question_mark,q", "dismiss(None)", "Close")]

    def __init__(self, keys: dict[str, list[str]]) -> None:
        super().__init__("Keys")
        self._keys = keys

    def body(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        for description, keys in self._keys.items():
            table.add_row(Text(" ".join(keys), "bold"), Text(description))
        legend = f"\nRuns: {look.PASS} passed, {look.FAIL} failed, {look.IDLE} did not run."
        legend += "\nResults: ✓ green, ✗ red, ? undecided."
        with _Scroller():
            yield Static(table)
            yield Static(Text(legend, "dim"))
