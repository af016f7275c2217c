"""Markdown in which users' text stays text: no broken table, no HTML, no mention."""

import re
from collections.abc import Iterable, Sequence

from console.base.text import plain, shorten

MAX_PADDED = 90
_SPECIAL = re.compile(r"[\\`*\[\]~$]|#(?![A-Za-z0-9])|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_SPAN = re.compile(r"`([^`\n]+)`")
_TITLE = re.compile(r"[\w#:,.()' -]+ [\w#:,.()' -]+")
_MENTION = re.compile(r"(\S*@\S+)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def _without_comments(text: str) -> str:
    """Review bots look for their marks in the raw text, even inside code."""
    return text.replace("<!--", "<!\u200b--")


def _one_line(text: str) -> str:
    return re.sub(r"[\n\t\u2028\u2029]", " ", plain(text))


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def code(text: str, limit: int = 400) -> str:
    text = _without_comments(shorten(_one_line(text), limit))
    if not text.strip():
        return ""
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _escaped(text: str) -> str:
    escaped = ""
    for piece in _MENTION.split(text):
        if _MENTION.fullmatch(piece):  # only code keeps GitHub from making one
            escaped += f" {code(piece)} "
        else:
            escaped += _SPECIAL.sub(r"\\\g<0>", piece).translate(_ENTITIES)
    return escaped


def name(text: str) -> str:
    """Plain where it can be. One that would need escapes is code, unless it reads as a title."""
    text = shorten(_one_line(text), 200)
    if _escaped(text) == text:
        return text
    return prose(text) if _TITLE.fullmatch(text) else code(text)


def prose(text: str) -> str:
    """A sentence whose backticks mark code."""
    written = ""
    for number, piece in enumerate(_SPAN.split(shorten(_one_line(text), 2000))):
        is_code = number % 2 == 1
        written += code(piece) if is_code else _escaped(piece)
    return re.sub("  +", " ", written).strip()


def block(text: str, language: str = "") -> str:
    text = _without_comments(plain(text)).rstrip("\n")
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def quoted(markdown: str) -> str:
    """The author's own Markdown. The quote keeps an open fence from swallowing what follows."""
    lines = _without_comments(plain(markdown)).strip().split("\n")
    return "\n".join(f"> {line}".rstrip() for line in lines)


def folded(summary: str, *blocks: str) -> str:
    """Empty if the blocks are. `summary` is HTML, so it holds no text of a user's."""
    if not any(blocks):
        return ""
    start = f"<details><summary>{summary}</summary>"
    return "\n\n".join([start, *filter(None, blocks), "</details>"])


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], is_aligned: bool = False) -> str:
    """Aligned, it also reads as plain text in a terminal."""
    lines = [[cell.replace("|", r"\|") for cell in cells] for cells in (heads, *rows)]
    lines.insert(1, ["---"] * len(heads))
    if is_aligned:
        widths = [min(max(map(len, column)), MAX_PADDED) for column in zip(*lines, strict=True)]
        lines = [list(map(str.ljust, cells, widths)) for cells in lines]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
