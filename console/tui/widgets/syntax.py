"""Colours a diff: its code by its language, and its changed lines by their ground."""

import functools
import re

from rich.syntax import Syntax
from rich.text import Text

from console.model.file_kinds import is_compiled
from console.tui import look

MAX_SIZE = 100_000  # of a hunk. Colouring takes about a second for a megabyte
_SIGNS = {"+": "bold green", "-": "bold red"}
_GROUNDS = {
    True: {"+": "on #14301d", "-": "on #3c1a1c"},
    False: {"+": "on #dafbe1", "-": "on #ffe4e2"},
}


def coloured_diff(diff: str, is_dark: bool, room: int) -> list[Text]:
    """Its first `room` lines, with each file's name in place of its header."""
    lines: list[Text] = []
    start = "\n".join(diff.split("\n", 2 * room)[: 2 * room])
    # A plain `diff -u` has no line that starts with `diff`.
    for piece in re.split(r"(?m)^(?=diff )" if "diff --git " in start else r"(?m)^(?=--- )", start):
        header, has_hunk, rest = piece.partition("\n@@")
        if names := re.findall(
            r"(?m)^(?:diff --git .* b/|--- (?:a/)?|\+\+\+ (?:b/)?)(?!/dev/null)([^\t\n]+)", header
        ):
            lines.append(look.line(names[-1], "bold"))
            body = f"@@{rest}".partition("\n-- \n")[0].rstrip("\n").split("\n") if has_hunk else []
            lines += coloured_hunks(names[-1], body, is_dark)
    return lines[:room]


def coloured_hunks(path: str, lines: list[str], is_dark: bool) -> list[Text]:
    starts = [number for number, line in enumerate(lines) if number == 0 or line.startswith("@@")]
    return [
        line
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=False)
        for line in coloured_hunk(path, tuple(lines[start:end]), is_dark)
    ]


@functools.lru_cache(maxsize=2000)
def coloured_hunk(path: str, lines: tuple[str, ...], is_dark: bool) -> list[Text]:
    """Each side is read by itself, or a quote in a removed line would spoil the added ones."""
    old, new = (
        iter(_highlighted(path, [line[1:] for line in lines if line[:1] in (sign, " ")], is_dark))
        for sign in "-+"
    )
    coloured = []
    for line in lines:
        sign = line[:1]
        if sign not in ("+", "-", " "):
            coloured.append(look.text(line, "cyan" if sign == "@" else "dim"))
            continue
        if sign == " ":
            next(old)
        code = Text.assemble((sign, _SIGNS.get(sign, "")), next(old if sign == "-" else new))
        code.stylize(_GROUNDS[is_dark].get(sign, ""))
        coloured.append(code)
    return coloured


def _highlighted(path: str, lines: list[str], is_dark: bool) -> list[Text]:
    plain = [look.text(line) for line in lines]
    code = "\n".join(line.plain for line in plain)
    if len(code) > MAX_SIZE:
        return plain
    syntax = Syntax(code, _language_of(path), theme="ansi_dark" if is_dark else "ansi_light")
    first_line = '"""' if path.endswith(".py") and _starts_in_docstring(code) else "#"
    highlighted = syntax.highlight(f"{first_line}\n{code}")
    coloured = list(highlighted.split("\n", allow_blank=True))[1 : len(plain) + 1]
    # A lexer may drop or add characters, and a diff must show exactly what it holds.
    return (
        coloured if [line.plain for line in coloured] == [line.plain for line in plain] else plain
    )


def _starts_in_docstring(code: str) -> bool:
    """Whether its first triple quote ends a line, and follows nothing that would open a string."""
    before, quote, after = code.partition('"""')
    opens = before.rstrip().removesuffix("r").removesuffix("f").rstrip().endswith(tuple(":=(,"))
    return bool(quote) and not opens and not after.partition("\n")[0].strip()


@functools.cache
def _language_of(path: str) -> str:
    language = Syntax.guess_lexer(path)
    return "cpp" if language == "default" and is_compiled(path) else language
