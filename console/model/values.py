"""The types of value that a recipe's keys take."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Callable
from typing import Any, NamedTuple

from .requirements import Requirements, WrongLine

MAX_RUNS = 100_000


class WrongValue(Exception):
    """Its text completes a sentence that starts with the key's name."""


class ValueType(NamedTuple):
    read: Callable[[Any], Any]  # from TOML's value; raises WrongValue
    schema: dict[str, Any]  # as JSON Schema


class Key(NamedTuple):
    """A key of a recipe. The checks, the JSON Schema and the manual all come from these."""

    type: ValueType
    about: str


Keys = dict[str, Key]


def _require(holds: bool, what: str, value: Any) -> None:
    if not holds:
        shown = str(value).lower() if isinstance(value, bool) else repr(value)
        raise WrongValue(f"must be {what}, not {shown[:60]}")


def _text(value: Any) -> str:
    _require(isinstance(value, str) and "\0" not in value, "text in quotes", value)
    return str(value)


def _word(value: Any) -> str:
    _require(bool(_text(value).strip()), "text that is not empty", value)
    return str(value)


def _name(value: Any) -> str:
    is_safe = not _word(value).startswith("-") and "\n" not in value
    _require(is_safe, "a name that does not start with -", value)
    return str(value)


def _is_int(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _label(value: Any) -> str:
    return str(value) if _is_int(value) else _word(value)


def _flag(value: Any) -> bool:
    _require(isinstance(value, bool), "true or false", value)
    return bool(value)


def _list_of(read: Callable[[Any], str]) -> Callable[[Any], list[str]]:
    def read_list(value: Any) -> list[str]:
        if not isinstance(value, list):
            value = [value]
        return list(dict.fromkeys(map(read, value)))

    return read_list


def _arguments(value: Any) -> list[str]:
    if isinstance(value, list):
        return [_text(part) for part in value]
    try:
        return shlex.split(_text(value))
    except ValueError as error:
        raise WrongValue(f"cannot be split as a shell would: {error}") from None


def _requirements(value: Any) -> list[str]:
    texts = map(_text, value if isinstance(value, list) else [value])
    lines = [line.strip() for text in texts for line in text.replace("\\\n", "").splitlines()]
    lines = list(dict.fromkeys(line for line in lines if line and not line.startswith("#")))
    try:
        Requirements(lines, read=lambda path: b"")
    except WrongLine as error:
        raise WrongValue(f"has a wrong line. {str(error).rstrip('.')}") from None
    return lines


def _table(value: Any) -> dict[str, str]:
    _require(isinstance(value, dict), 'a table such as { name = "value" }', value)
    return {name: _label(part) if _is_int(part) else _text(part) for name, part in value.items()}


def _variables(value: Any) -> dict[str, str]:
    table = _table(value)
    for name in table:
        is_valid = bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name))
        _require(is_valid, "a table of valid variable names", name)
    return table


def _regex(value: Any) -> str:
    try:
        re.compile(_word(value))
    except (re.error, OverflowError, RecursionError, ValueError) as error:
        raise WrongValue(f"is not a regular expression: {error}") from None
    return str(value)


def _quantity(units: dict[str, int], what: str) -> Callable[[Any], float]:
    term = rf"(\d+(?:\.\d+)?)\s*({'|'.join(sorted(units, key=len, reverse=True))})\s*"
    terms = f"(?:{term}){{1,3}}"  # such as 1h 30m

    def read(value: Any) -> float:
        if isinstance(value, str) and re.fullmatch(terms, value.strip(), re.IGNORECASE):
            value = sum(float(n) * units[unit] for n, unit in re.findall(term, value.lower()))
        is_number = _is_int(value) or isinstance(value, float)
        _require(is_number and 0 < value < math.inf, what, value)
        return float(value)

    return read


def _percentage(value: Any) -> float:
    found = isinstance(value, str) and re.fullmatch(r"\s*(\d{1,2}(?:\.\d+)?)\s*%\s*", value)
    _require(bool(found), 'a percentage below 100, such as "5%"', value)
    return float(value.strip().rstrip("%")) / 100


def number(least: int, most: int) -> ValueType:
    def read(value: Any) -> int:
        is_in_range = _is_int(value) and least <= value <= most
        _require(is_in_range, f"a whole number from {least} to {most}", value)
        return int(value)

    return ValueType(read, {"type": "integer", "minimum": least, "maximum": most})


def choice(*options: str) -> ValueType:
    def read(value: Any) -> str:
        _require(value in options, f"one of {', '.join(options)}", value)
        return str(value)

    return ValueType(read, {"enum": list(options)})


def _size_units() -> dict[str, int]:
    units = {"": 1, "b": 1}
    for power, prefix in enumerate("kmgt", 1):
        units[prefix] = units[f"{prefix}b"] = 1000**power
        units[f"{prefix}ib"] = 1024**power
    return units


_STRING = {"type": "string"}
_LABEL = {"type": ["string", "integer"]}
_STRINGS = {"type": ["string", "array"], "items": _STRING}
_read_size = _quantity(_size_units(), 'a size such as "50GB"')

TEXT = ValueType(_text, _STRING)
WORD = ValueType(_word, _STRING)  # text that is not empty
NAME = ValueType(_name, _STRING)  # such text that git and ssh cannot take for an option
LABEL = ValueType(_label, _LABEL)  # such text, or a number
FLAG = ValueType(_flag, {"type": "boolean"})
WORDS = ValueType(_list_of(_word), _STRINGS)
NAMES = ValueType(_list_of(_name), _STRINGS)
LABELS = ValueType(_list_of(_label), {"type": ["string", "integer", "array"], "items": _LABEL})
ARGUMENTS = ValueType(_arguments, _STRINGS)
REQUIREMENTS = ValueType(_requirements, _STRINGS)  # a list of lines, or one text
TABLE = ValueType(_table, {"type": "object", "additionalProperties": _LABEL})
VARIABLES = ValueType(_variables, TABLE.schema)
REGEX = ValueType(_regex, _STRING)
PERCENTAGE = ValueType(_percentage, _STRING)  # read as a fraction
DURATION = ValueType(
    _quantity(
        {"": 1, "s": 1, "m": 60, "h": 3600},
        'seconds above 0, or a time such as "90s", "10m" or "2h"',
    ),
    {"type": ["number", "string"]},
)
BUDGET = ValueType(lambda value: 0 if value == "none" else DURATION.read(value), DURATION.schema)
SIZE = ValueType(lambda value: int(_read_size(value)), {"type": ["number", "string"]})
