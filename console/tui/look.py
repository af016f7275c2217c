"""How states look. Each has a mark or a word as well as a colour."""

from rich.text import Text

from console.evidence.tally import PASSES, Tally, is_failure
from console.evidence.texts import plain
from console.report.wording import MARKS

COLOURS = {"green": "green", "red": "red", "undecided": "yellow", "cancelled": "yellow", "pending": "cyan"}
PASS, FAIL, IDLE = "●", "✗", "○"


def text(content: str, style: str = "") -> Text:
    return Text(plain(content).expandtabs(4), style)


def line(content: str, style: str = "") -> Text:
    return Text(" ".join(plain(content).split("\n")).replace("\t", " "), style, no_wrap=True, overflow="ellipsis")


def badge(colour: str, word: str) -> Text:
    """Coloured by a span: a base style would pass to whatever is added to it."""
    marked = line(f"{MARKS.get(colour, ' ')} {word}")
    marked.stylize(COLOURS.get(colour, "dim"))
    return marked


def dots(side: Tally, most: int) -> Text:
    """One mark for each run, the latest last."""
    strip = Text("…" if len(side.results) > most else "", "dim")
    for result in side.results[-(most - len(strip)) :]:
        mark, style = (
            (PASS, "green") if result.status in PASSES else (FAIL, "red") if is_failure(result) else (IDLE, "dim")
        )
        strip.append(mark, f"not dim {style}")
    return strip


def fit(content: Text, width: int, keep_end: bool = False) -> Text:
    """A test's id differs from its neighbours' at the end."""
    if keep_end and content.cell_len > width > 1:
        content = Text("…", content.style) + content[-(width - 1) :]
    content = content.copy()
    content.truncate(width, overflow="ellipsis", pad=True)
    return content
