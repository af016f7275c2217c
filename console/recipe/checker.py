"""Parses TOML and checks its tables, gathering every mistake."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from console.base.text import counted
from console.errors import ConsoleError, suggest
from console.model.values import Keys, WrongValue
from console.recipe import keys
from console.saved_text import read_text

MAX_FILE_SIZE = 8 << 20
Table = dict[str, Any]
_PLACES_OF_KEYS = {
    "at the top of the file": keys.TOP,
    "in [run]": keys.RUN,
    "in [host.NAME]": keys.HOST,
    **{
        f"in a host's {name}, as {name}.KEY": key.type.schema["properties"]
        for name, key in keys.HOST.items()
        if "properties" in key.type.schema
    },
    **{f"in [[{name}]]": table for name, table in keys.LISTS.items()},
}


def parse_file(path: Path, what: str = "recipe") -> Table:
    import tomli

    text = read_text(path, what, MAX_FILE_SIZE)
    try:
        data = tomli.loads(text)
        _refuse_huge_numbers(data)
        return data
    except tomli.TOMLDecodeError as error:
        advice = _advice(path, line=text.split("\n")[error.lineno - 1])
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise ConsoleError(f"{place}: {error.msg}. {advice}") from None
    except ValueError:
        found = re.search(r"[=,\[]\s*[-+]?(0[xob])?[\da-fA-F_]{16}", text)
        place = f"{path}, line {text.count(chr(10), 0, found.end()) + 1}" if found else str(path)
        raise ConsoleError(f"{place}: a number is too large for TOML. Correct it.") from None
    except RecursionError:
        raise ConsoleError(f"{path} is nested too deeply to be a {what}.") from None


def _refuse_huge_numbers(value: Any) -> None:
    """TOML has 64 bits. Python reads more, and then fails to print or convert it."""
    if isinstance(value, int) and value.bit_length() > 63:
        raise ValueError
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            _refuse_huge_numbers(member)


def _advice(path: Path, line: str) -> str:
    if any(mark in line for mark in "“”‘’\u00a0"):
        return "Replace its curly quotes or no-break spaces with plain ones."
    if line.startswith("```"):
        return "Remove the Markdown fences around it."
    if "\\" in line:
        return "Text that holds a backslash goes in 'single quotes'."
    if path.suffix == ".toml":
        return "Correct the TOML there."
    return "`console init` drafts a recipe from a report."


class Checker:
    """Collects the mistakes in one file, so that its author hears of them all at once."""

    def __init__(self, source: str, mistakes: list[str] | None = None) -> None:
        """`mistakes` are those of another checker, which then tells of this one's too."""
        self.source = source
        self.mistakes = [] if mistakes is None else mistakes

    def complain(self, where: str, text: str) -> None:
        self.mistakes.append(": ".join(filter(None, [self.source, where, text])))

    def table(self, where: str, data: Any, known: Keys, sections: Iterable[str] = ()) -> Table:
        """The table's valid values. `sections` are keys that something else checks."""
        if not isinstance(data, dict):
            self.complain(where, "must be a table.")
            return {}
        values = {}
        for name, value in data.items():
            if name in known:
                try:
                    values[name] = known[name].type.read(value)
                except WrongValue as wrong:
                    self.complain(where, f"{name} {wrong}.")
            elif name not in sections:
                advice = _where_it_belongs(name) or suggest(name, [*known, *sections])
                self.complain(where, f"unknown key {name!r}. {advice}")
        return values

    def require_file(self, where: str, path: Path) -> None:
        if path.exists():
            return
        advice = "Paths are relative to the recipe."
        if path.parent.is_dir() and (beside := [other.name for other in path.parent.iterdir()]):
            advice = suggest(path.name, beside)
        self.complain(where, f"there is no file {path}. {advice}")

    def finish(self) -> None:
        if len(self.mistakes) == 1:
            raise ConsoleError(self.mistakes[0])
        if self.mistakes:
            heading = f"{counted(len(self.mistakes), 'mistake')}:"
            raise ConsoleError("\n  ".join([heading, *self.mistakes[:200]]))


def _where_it_belongs(key: str) -> str:
    places = [place for place, table in _PLACES_OF_KEYS.items() if key in table]
    return f"It belongs {' or '.join(places)}." if places else ""


@dataclass
class ListedTable:
    """One of a recipe's `[[tables]]`. To a kind of question, it is a `RecipeTable`."""

    checker: Checker
    anchor: Path
    number: int
    where: str
    written: Table
    values: Table
    runs_option: int = 0

    def complain(self, text: str) -> None:
        self.checker.complain(self.where, text)

    def require_file(self, file: str) -> None:
        self.checker.require_file(self.where, self.anchor / os.path.expanduser(file))

    def read_file(self, file: str, what: str) -> tuple[Path, str] | None:
        path = self.anchor / os.path.expanduser(file)
        try:
            return path, read_text(path, what, MAX_FILE_SIZE)
        except ConsoleError as error:
            self.complain(str(error))
            return None


def listed_tables(checker: Checker, anchor: Path, section: str, found: Any) -> list[ListedTable]:
    """`found` is what the recipe has under that section's name."""
    if not (isinstance(found, list) and all(isinstance(table, dict) for table in found)):
        checker.complain("", f"write [[{section}]], with double brackets, above each {section}.")
        found = [found] if isinstance(found, dict) else []
    tables = []
    for number, written in enumerate(found, 1):
        where = f"[[{section}]] {number}"
        values = checker.table(where, written, keys.LISTS[section])
        tables.append(
            ListedTable(checker, anchor, number=number, where=where, written=written, values=values)
        )
    return tables
