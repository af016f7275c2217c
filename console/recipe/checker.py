"""Parses TOML and checks its tables, gathering every mistake."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from console.errors import ConsoleError
from console.evidence.texts import counted
from console.recipe import keys
from console.recipe.text import read_text
from console.recipe.values import WrongValue

SIZE_LIMIT = 8 << 20
_SECTIONS = {"at the top of the file": keys.TOP, "in [run]": keys.RUN, "in [host.NAME]": keys.HOST} | {
    f"in [[{name}]]": table for name, table in keys.LISTS.items()
}


def parse_file(path: Path, what: str = "recipe") -> dict[str, Any]:
    import tomli

    text = read_text(path, what, SIZE_LIMIT)
    try:
        return tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        line = (text.split("\n")[error.lineno - 1 :] or [""])[0]
        advice = (
            "Correct the TOML there." if path.suffix == ".toml" else "`console init` drafts a recipe from a report."
        )
        if any(mark in line for mark in "“”‘’\u00a0"):
            advice = "Replace its curly quotes or no-break spaces with plain ones."
        elif line.startswith("```"):
            advice = "Remove the Markdown fences around it."
        elif "\\" in line:
            advice = "Text that holds a backslash goes in 'single quotes'."
        raise ConsoleError(f"{path}, line {error.lineno}, column {error.colno}: {error.msg}. {advice}") from None
    except RecursionError:
        raise ConsoleError(f"{path} is nested too deeply to be a {what}.") from None


def suggest(word: str, choices: Iterable[str]) -> str:
    names = list(choices)
    if near := difflib.get_close_matches(word, names, 1, 0.5) or [n for n in names if n.lower() == word.lower()]:
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {', '.join(names[:30])}." if names else "There is none."


class Checker:
    def __init__(self, source: str) -> None:
        self.source = source
        self.mistakes: list[str] = []

    def complain(self, where: str, text: str) -> None:
        self.mistakes.append(f"{self.source}: {where}: {text}" if where else f"{self.source}: {text}")

    def table(self, where: str, data: Any, known: keys.Keys, sections: Iterable[str] = ()) -> dict[str, Any]:
        if not isinstance(data, dict):
            self.complain(where, "must be a table.")
            return {}
        values = {}
        for name, value in data.items():
            if name in known:
                try:
                    values[name] = known[name][0].read(value)
                except WrongValue as wrong:
                    self.complain(where, f"{name} {wrong}.")
            elif name not in sections:
                homes = [place for place, table in _SECTIONS.items() if name in table]
                advice = f"It belongs {' or '.join(homes)}." if homes else suggest(name, [*known, *sections])
                self.complain(where, f"unknown key {name!r}. {advice}")
        return values

    def tables(self, data: dict[str, Any], section: str) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
        """Each table of a list: where it is, its valid values, and what was written."""
        listed = data.get(section, [])
        if not isinstance(listed, list) or not all(isinstance(table, dict) for table in listed):
            self.complain("", f"write [[{section}]], with double brackets, above each {section}.")
            listed = [listed] if isinstance(listed, dict) else []
        places = [(f"[[{section}]] {number}", table) for number, table in enumerate(listed, 1)]
        return [(where, self.table(where, table, keys.LISTS[section]), table) for where, table in places]

    def finish(self) -> None:
        if len(self.mistakes) == 1:
            raise ConsoleError(self.mistakes[0])
        if self.mistakes:
            raise ConsoleError("\n  ".join([f"{counted(len(self.mistakes), 'mistake')}:", *self.mistakes[:200]]))
