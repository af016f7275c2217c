"""Small questions over a screen. Esc answers None."""

from collections.abc import Collection, Sequence
from enum import StrEnum

from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from console.report.changes_text import Comparison, place_of, subject_of, was_and_now
from console.report.wording import FAIL, IDLE, PASS
from console.tui import keys, look
from console.tui.background import Recipient
from console.tui.widgets.lines import VI_KEYS

MAX_CHANGES = 300


class Reply(StrEnum):
    YES = "Yes"
    NO = "No"


class Scroller(VerticalScroll):
    BINDINGS = VI_KEYS


class Dialog(Recipient, ModalScreen[str | None]):
    """A question, over what `body` adds."""

    BINDINGS = [Binding("escape", "dismiss(None)", "Close")]

    def __init__(self, question: str) -> None:
        super().__init__()
        self.question = question

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static(look.prose(self.question), classes="question")
            yield from self.body()

    def body(self) -> ComposeResult:
        yield from ()


class Buttons(Dialog):
    """Answers with a member of an enum, whose value is its label and whose first letter is its key.

    Unless there is a `default`, the last has the focus. It is the safe one.
    """

    BINDINGS = [
        Binding("left,h", "app.focus_previous", show=False),
        Binding("right,l", "app.focus_next", show=False),
    ]

    def __init__(
        self, question: str, answers: type[StrEnum], default: StrEnum | None = None
    ) -> None:
        super().__init__(question)
        self._default = list(answers).index(default) if default else -1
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
        self.query(Button)[self._default].focus()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.action_answer(str(event.button.name))


class Approve(Buttons):
    """Shows commands that someone else has written, in full, before they run."""

    def __init__(self, question: str, commands: Sequence[str]) -> None:
        super().__init__(question, Reply)
        self._commands = commands

    def body(self) -> ComposeResult:
        with Scroller(classes="lines"):
            yield Static(look.text("\n".join(self._commands)))
        yield from super().body()

    def on_key(self, event: events.Key) -> None:
        """The focus stays on the safe button."""
        if rows := {"down": 1, "j": 1, "up": -1, "k": -1}.get(event.key):
            self.query_one(Scroller).scroll_relative(y=rows, animate=False)


class Ask(Dialog):
    """One line of text."""

    def __init__(self, question: str, value: str = "", secret: bool = False) -> None:
        super().__init__(question)
        self._input = Input(value, password=secret)

    def body(self) -> ComposeResult:
        yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Changes(Dialog):
    """What `console compare` would say."""

    BINDINGS = [Binding("equals_sign,q", "dismiss(None)", "Close")]

    def __init__(self, comparison: Comparison, was: Text, now: Text) -> None:
        super().__init__("What changed from one run to the other. Escape closes.")
        self._comparison = comparison
        self._runs = [
            Text.assemble(("From  ", "bold"), was),
            Text.assemble(("To    ", "bold"), now),
        ]

    def body(self) -> ComposeResult:
        lines = [*self._runs, Text()]
        if not self._comparison.has_new_results:
            lines.append(Text("No result has changed."))
        for change in self._comparison.changes[:MAX_CHANGES]:
            indent = "  " if change.kind == "test" else ""
            was, now = was_and_now(change)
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
            lines.append(Text(f"And {len(self._comparison.changes) - MAX_CHANGES} more.", "dim"))
        with Scroller(classes="lines"):
            yield Static(Text("\n").join(lines))


class Help(Dialog):
    """All keys, of which those that do nothing just here are dim."""

    BINDINGS = [Binding("question_mark,q", "dismiss(None)", "Close")]

    def __init__(self, active: Collection[str | None]) -> None:
        super().__init__("Keys. The arrows scroll, G goes to the glossary, and escape closes.")
        self._active = active

    def body(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        marks = {
            "✓ ✗ ?": "A result: passed (green), failed (red), undecided",
            f"{PASS} {FAIL} {IDLE}": "One run of a test: passed, failed, did not run",
        }
        sections = {
            title: {name: key.meaning for name, key in group.items()}
            for title, group in keys.GROUPS.items()
        }
        for title, rows in (
            sections | {"Move": keys.MOVING, "Glossary": marks | keys.GLOSSARY}
        ).items():
            table.add_row("", Text(title, "bold underline"))
            for name, meaning in rows.items():
                style = "dim" if name in keys.KEYS and name not in self._active else ""
                table.add_row(Text(name, "bold"), look.prose(meaning), style=style)
            table.add_row()
        with Scroller():
            yield Static(table)
