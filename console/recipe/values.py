"""The kinds of value that a recipe's keys take."""

import math
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class WrongValue(Exception):
    pass


@dataclass(frozen=True)
class Kind:
    read: Callable[[Any], Any]
    schema: dict[str, Any]


def _need(holds: bool, what: str, value: Any) -> None:
    if not holds:
        shown = str(value).lower() if isinstance(value, bool) else repr(value)
        raise WrongValue(f"must be {what}, not {shown[:60]}")


def _text(value: Any) -> str:
    _need(isinstance(value, str) and "\0" not in value, "text in quotes", value)
    return str(value)


def _word(value: Any) -> str:
    _need(bool(_text(value).strip()), "text that is not empty", value)
    return str(value)


def _name(value: Any) -> str:
    _need(not _word(value).startswith("-") and "\n" not in value, "a name that does not start with -", value)
    return str(value)


def _is_int(value: Any) -> bool:
    return isinstance(value, int) and not isinstance(value, bool)


def _label(value: Any) -> str:
    return str(value) if _is_int(value) else _word(value)


def _flag(value: Any) -> bool:
    _need(isinstance(value, bool), "true or false", value)
    return bool(value)


def _list_of(read: Callable[[Any], str]) -> Callable[[Any], list[str]]:
    return lambda value: list(dict.fromkeys(map(read, value if isinstance(value, list) else [value])))


def _arguments(value: Any) -> list[str]:
    if isinstance(value, list):
        return [_text(part) for part in value]
    try:
        return shlex.split(_text(value))
    except ValueError as error:
        raise WrongValue(f"cannot be split as a shell would: {error}") from None


def _table(value: Any) -> dict[str, str]:
    _need(isinstance(value, dict), 'a table such as { name = "value" }', value)
    return {name: _label(part) if _is_int(part) else _text(part) for name, part in value.items()}


def _variables(value: Any) -> dict[str, str]:
    table = _table(value)
    for name in table:
        _need(bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)), "a table of valid variable names", name)
    return table


def _regex(value: Any) -> str:
    try:
        re.compile(_word(value))
    except re.error as error:
        raise WrongValue(f"is not a regular expression: {error}") from None
    return str(value)


def _quantity(units: dict[str, int], what: str) -> Callable[[Any], float]:
    term = rf"(\d+(?:\.\d+)?)\s*({'|'.join(sorted(units, key=len, reverse=True))})\s*"

    def read(value: Any) -> float:
        if isinstance(value, str) and re.fullmatch(f"(?:{term}){{1,3}}", value.strip(), re.IGNORECASE):
            value = sum(float(n) * units[unit] for n, unit in re.findall(term, value.lower()))
        _need((_is_int(value) or isinstance(value, float)) and 0 < value < math.inf, what, value)
        return float(value)

    return read


def number(least: int, most: int) -> Kind:
    def read(value: Any) -> int:
        _need(_is_int(value) and least <= value <= most, f"a whole number from {least} to {most}", value)
        return int(value)

    return Kind(read, {"type": "integer", "minimum": least, "maximum": most})


def choice(*options: str) -> Kind:
    def read(value: Any) -> str:
        _need(value in options, f"one of {', '.join(options)}", value)
        return str(value)

    return Kind(read, {"enum": list(options)})


_STRING = {"type": "string"}
_LABEL = {"type": ["string", "integer"]}
_STRINGS = {"type": ["string", "array"], "items": _STRING}
_BYTES = {"": 1, "b": 1} | {
    f"{prefix}{suffix}": base ** (power + 1)
    for power, prefix in enumerate("kmgt")
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_read_size = _quantity(_BYTES, 'a size such as "50GB"')

TEXT = Kind(_text, _STRING)
WORD = Kind(_word, _STRING)
NAME = Kind(_name, _STRING)
LABEL = Kind(_label, _LABEL)
FLAG = Kind(_flag, {"type": "boolean"})
WORDS = Kind(_list_of(_word), _STRINGS)
NAMES = Kind(_list_of(_name), _STRINGS)
LABELS = Kind(_list_of(_label), {"type": ["string", "integer", "array"], "items": _LABEL})
ARGUMENTS = Kind(_arguments, _STRINGS)
TABLE = Kind(_table, {"type": "object", "additionalProperties": _LABEL})
VARIABLES = Kind(_variables, TABLE.schema)
REGEX = Kind(_regex, _STRING)
DURATION = Kind(
    _quantity({"": 1, "s": 1, "m": 60, "h": 3600}, 'seconds, or a time such as "90s", "10m" or "2h"'),
    {"type": ["number", "string"]},
)
SIZE = Kind(lambda value: int(_read_size(value)), {"type": ["number", "string"]})
