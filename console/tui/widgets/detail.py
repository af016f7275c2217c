"""One test: why it got its verdict, and its failure before and after, side by side."""

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.widgets import Static

from console.evidence.items import ItemResult
from console.evidence.tally import Tally
from console.report import wording
from console.run.table import Row
from console.tui import look
from console.tui.widgets.lines import VI_KEYS


class Detail(VerticalScroll):
    BINDINGS = [
        *VI_KEYS,
        Binding("y", "copy", "Copy command"),
        Binding("right_square_bracket", "screen.step(1)", "Next test"),
        Binding("left_square_bracket", "screen.step(-1)", "Previous test", show=False),
    ]
    commands: list[str] = []

    def compose(self) -> ComposeResult:
        yield Static(id="why")
        with Horizontal(id="sides"):
            yield Static(id="before")
            yield Static(id="after")
        yield Static(id="by-hand")

    def show(self, row: Row, commands: list[str]) -> None:
        result, self.commands = row.result, commands
        where = "".join(f" · {part}" for part in (result.patch, result.host) if part)
        word = f"{row.outcome} {row.reason or ''}".strip()
        lines = [
            look.text(row.test or result.unit.name, "bold"),
            look.text(result.unit.name + where, "dim"),
            Text.assemble(
                look.badge(row.colour, word + "  ") if word else "", look.text(wording.about_row(row).replace("`", ""))
            ),
        ]
        remarks = [result.detail, *(wording.remarks(result)[:8] if isinstance(result, ItemResult) else [])]
        lines += [look.text(remark.replace("`", "")) for remark in remarks if remark]
        self.query_one("#why", Static).update(Text("\n").join(lines))
        self.query_one("#sides").display = bool(row.test)
        for name, side in (("before", row.before), ("after", row.after)):
            panel = self.query_one(f"#{name}", Static)
            is_control = name == "before" and row.judged and row.judged.sides.before_side == "control"
            panel.border_title = Text(
                f"{name.title()}{' (with new tests)' if is_control else ''}: {wording.brief(side)}"
            )
            panel.update(_story(side))
        by_hand = self.query_one("#by-hand", Static)
        by_hand.border_title, by_hand.display = "Run it by hand", bool(commands)
        by_hand.update(look.text("\n".join(commands)))

    def action_copy(self) -> None:
        self.app.copy_to_clipboard("\n".join(self.commands))
        self.notify("Copied the command.")


def _story(side: Tally | None) -> Text:
    if side is None:
        return Text("Not run.", "dim")
    lines = [look.dots(side, 200)]
    if side.passed and wording.ends_as_expected(side):
        lines.append(Text("The error that expect_after names, which counts as a pass:", "green"))
    errors = side.errors or [(result, 1) for result in side.results[:1] if result.message]
    for result, count in errors:
        trace = look.text(result.trace)
        trace.highlight_regex(r"(?m)^E .*$", "red")
        lines += [look.text(f"{count}× " * (len(errors) > 1) + result.message, "bold"), Text(), trace]
    if not errors:
        lines.append(look.text(side.message or ("Every run passed." if side.passed else ""), "dim"))
    return Text("\n").join(lines)
