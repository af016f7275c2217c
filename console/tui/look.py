"""How states look. Each has a mark or a word as well as a colour."""

from rich.text import Text

from console.base.text import plain
from console.judge.estimate import Estimate
from console.judge.tally import Tally, is_failure
from console.judge.wording import MARKS
from console.model.vocabulary import PASSES, Colour

STYLES = {
    Colour.GREEN: "green",
    Colour.RED: "red",
    Colour.UNDECIDED: "yellow",
    Colour.CANCELLED: "yellow",
    Colour.PENDING: "cyan",
}
# The marks of single runs.
PASS = "●"
FAIL = "✗"
IDLE = "○"


def text(content: str, style: str = "") -> Text:
    return Text(plain(content).expandtabs(4), style)


def prose(sentence: str) -> Text:
    """The shared sentences put names in backticks, for Markdown."""
    return text(sentence.replace("`", ""))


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
        if result.status in PASSES:
            strip.append(PASS, "not dim green")
        elif is_failure(result):
            strip.append(FAIL, "not dim red")
        else:
            strip.append(IDLE, "dim")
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
