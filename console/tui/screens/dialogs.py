"""Small questions over a screen. Esc answers None."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from rich.table import Table
from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static, TextArea

from console.base.text import short_hashes
from console.report.changes_text import Comparison, place_of, subject_of
from console.tui import look
from console.tui.widgets.lines import VI_KEYS
from console.tui.widgets.lists import Menu

MAX_CHANGES = 300


class Reply(StrEnum):
    YES = "Yes"
    NO = "No"


class _Scroller(VerticalScroll):
    BINDINGS = VI_KEYS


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


class Approve(Buttons):
    """Shows commands that someone else has written, in full, before they run."""

    def __init__(self, question: str, commands: Sequence[str]) -> None:
        super().__init__(question, Reply)
        self._commands = commands

    def body(self) -> ComposeResult:
        with _Scroller(classes="lines"):
            yield Static(look.text("\n".join(self._commands)))
        yield from super().body()

    def on_key(self, event: events.Key) -> None:
        """The focus stays on the safe button."""
        if rows := {"down": 1, "j": 1, "up": -1, "k": -1}.get(event.key):
            self.query_one(_Scroller).scroll_relative(y=rows, animate=False)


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

    def __init__(self, question: str, choices: list[str], notes: Mapping[str, str] = {}) -> None:
        super().__init__(question)
        self._notes = notes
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
        width = max(map(len, self._notes), default=0)
        self.query_one(Menu).fill(
            [
                Text.assemble(
                    look.line(choice.ljust(width)),
                    look.line(f"  {self._notes.get(choice, '')}", "dim"),
                )
                for choice in self._shown
            ]
        )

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

    BINDINGS = [Binding("ctrl+s", "done", "Done", priority=True)]

    def __init__(self, question: str, action: str) -> None:
        super().__init__(question)
        self._action = action

    def body(self) -> ComposeResult:
        yield TextArea()
        with Horizontal(classes="buttons"):
            yield Button(f"(ctrl+s) {self._action}", action="screen.done", compact=True)

    def action_done(self) -> None:
        self.dismiss(self.query_one(TextArea).text)


class Changes(Dialog):
    """What `console compare` would say."""

    BINDINGS = [Binding("c,q", "dismiss(None)", "Close")]

    def __init__(self, comparison: Comparison) -> None:
        since = f"since run {comparison.was_run}" if comparison.was_run else "in its first run"
        super().__init__(f"{comparison.recipe}\nWhat changed {since}")
        self._comparison = comparison

    def body(self) -> ComposeResult:
        lines = [] if self._comparison.has_new_results else [Text("No result has changed.")]
        for change in self._comparison.changes[:MAX_CHANGES]:
            indent = "  " if change.kind == "test" else ""
            was, now = (short_hashes(value or "–") for value in (change.was, change.now))
            lines.append(
                Text.assemble(
                    look.text(f"{indent}{subject_of(change)}", "bold" if change.is_result else ""),
                    look.text(f"{place_of(change)}: ", "dim"),
                    look.text(f"{was} → "),
                    look.badge(change.colour, now) if change.colour else look.text(now),
                    look.text(f"  {change.detail or ''}", "dim"),
                )
            )
        if len(self._comparison.changes) > MAX_CHANGES:
            lines.append(Text("`console compare` has the rest.", "dim"))
        with _Scroller(classes="lines"):
            yield Static(Text("\n").join(lines))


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
