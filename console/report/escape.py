"""Markdown in which users' text stays text: no broken table, no HTML, no mention."""

import re
from collections.abc import Iterable, Sequence

from console.evidence.texts import plain, shorten

_SPECIAL = re.compile(r"[\\`*\[\]#~$]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
_SPAN = re.compile(r"`([^`\n]+)`")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def no_comment(text: str) -> str:
    """Review bots look for their marks in the raw text, even inside code."""
    return text.replace("<!--", "<!\u200b--")


def _one_line(text: str) -> str:
    return re.sub(r"[\n\t\u2028\u2029]", " ", plain(text))


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def code(text: str, limit: int = 400) -> str:
    text = no_comment(shorten(_one_line(text), limit))
    ticks = "`" * (_longest_ticks(text) + 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}" if text.strip() else ""


def _escaped(text: str) -> str:
    pieces = re.split(r"(\S*@\S+)", text)  # only code keeps GitHub from making a mention
    return "".join(
        f" {code(piece)} " if number % 2 else _SPECIAL.sub(r"\\\g<0>", piece).translate(_ENTITIES)
        for number, piece in enumerate(pieces)
    )


def name(text: str) -> str:
    """Plain where it can be, and code where it would need escapes."""
    text = shorten(_one_line(text), 200)
    return text if _escaped(text) == text else code(text)


def prose(text: str) -> str:
    """A sentence whose backticks mark code."""
    pieces = _SPAN.split(shorten(_one_line(text), 2000))
    return re.sub("  +", " ", "".join(code(p) if n % 2 else _escaped(p) for n, p in enumerate(pieces))).strip()


def block(text: str, language: str = "") -> str:
    text = no_comment(plain(text)).rstrip("\n")
    fence = "`" * max(3, _longest_ticks(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def quoted(markdown: str) -> str:
    """The author's own Markdown. The quote keeps an open fence from swallowing what follows."""
    return "\n".join(f"> {line}".rstrip() for line in no_comment(plain(markdown)).strip().split("\n"))


def folded(summary: str, *blocks: str) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"])


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(heads), line(["---"] * len(heads)), *map(line, rows)])
