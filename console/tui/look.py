"""How states look. Each has a mark or a word as well as a colour."""

from rich.terminal_theme import TerminalTheme
from rich.text import Text

from console.base.text import plain
from console.judge.estimate import Estimate
from console.judge.tally import Tally
from console.judge.wording import MARKS
from console.model.vocabulary import Colour
from console.report.wording import FAIL, IDLE, PASS, mark_of
from console.tui.advice import with_keys

STYLES = {
    Colour.GREEN: "green",
    Colour.RED: "red",
    Colour.UNDECIDED: "yellow",
    Colour.CANCELLED: "yellow",
    Colour.PENDING: "cyan",
}
_MARK_STYLES = {PASS: "not dim green", FAIL: "not dim red", IDLE: "dim"}
# Each has a contrast of 4.5 or more on the light themes. Textual's own amber has half of that.
_ON_LIGHT = [
    (0, 0, 0),
    (176, 24, 36),
    (17, 99, 41),
    (125, 78, 0),
    (5, 80, 174),
    (122, 50, 170),
    (10, 98, 110),
    (70, 70, 70),
]
LIGHT_COLOURS = TerminalTheme((255, 255, 255), (0, 0, 0), _ON_LIGHT)


def text(content: str, style: str = "") -> Text:
    """Styled by a span. Textual reads a base style as CSS, where yellow ignores the theme."""
    return Text.assemble((plain(content).expandtabs(4), style))


def prose(sentence: str, style: str = "") -> Text:
    """The shared sentences put names in backticks, for Markdown, and name shell commands."""
    return text(with_keys(sentence).replace("`", ""), style)


def line(content: str, style: str = "") -> Text:
    flat = plain(content).replace("\n", " ").replace("\t", " ")
    return Text(flat, style, no_wrap=True, overflow="ellipsis")


def badge(colour: Colour | None, word: str) -> Text:
    """Coloured by a span: a base style would pass to whatever is added to it."""
    marked = line(f"{MARKS[colour] if colour else ' '} {word}")
    marked.stylize(STYLES[colour] if colour else "dim")
    return marked


def dots(side: Tally, room: int) -> Text:
    """One mark for each run, the latest last."""
    strip = Text("…" if len(side.results) > room else "", "dim")
    for result in side.results[-(room - len(strip)) :]:
        mark = mark_of(result)
        strip.append(mark, _MARK_STYLES[mark])
    return strip


def interval_bar(estimate: Estimate, colour: Colour | None, width: int) -> Text:
    """`│` stands at no change, and `●` at the ratio. An arrow is an end beyond the axis."""
    width -= 1 - width % 2  # so that there is a middle
    bar = [Text("·", "dim") for _ in range(width)]
    bar[width // 2] = Text("│", "dim")
    if estimate.ratio is not None:
        low, ratio, high = (
            round(estimate.position(ratio) * (width - 1))
            for ratio in (estimate.low, estimate.ratio, estimate.high)
        )
        marks = dict.fromkeys(range(low, high + 1), "━")
        if width // 2 in marks:
            marks[width // 2] = "┿"
        if estimate.low < 1 / estimate.axis:
            marks[0] = "◀"
        if estimate.high > estimate.axis:
            marks[width - 1] = "▶"
        for cell, mark in (marks | {ratio: "●"}).items():
            bar[cell] = Text(mark, STYLES[colour] if colour else "")
    return Text().join(bar)


def fit(content: Text, width: int, keep_end: bool = False) -> Text:
    """A test's id differs from its neighbours' at the end."""
    if keep_end and content.cell_len > width > 1:
        content = Text("…", content.style) + content[-(width - 1) :]
    content = content.copy()
    content.truncate(width, overflow="ellipsis", pad=True)
    return content
