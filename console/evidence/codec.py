"""NamedTuples to JSON values and back. Defaults are left out, so a new field needs no migration."""

from __future__ import annotations

import functools
import typing
from typing import Any, TypeVar

T = TypeVar("T")
_REQUIRED = object()


def to_plain(value: Any) -> Any:
    if isinstance(value, (str, int, float)):
        return value
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        return {
            name: to_plain(field) for name, field in zip(value._fields, value) if field != defaults.get(name, _REQUIRED)
        }
    if isinstance(value, dict):
        return {key: to_plain(field) for key, field in value.items()}
    if isinstance(value, (list, tuple)):
        return [to_plain(field) for field in value]
    return value


def from_plain(kind: type[T], value: Any) -> T:
    return typing.cast(T, _convert(kind, value))


@functools.cache
def _hints(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _convert(kind: Any, value: Any) -> Any:
    if not isinstance(value, (dict, list)):
        return value
    if hasattr(kind, "_fields") and isinstance(value, dict):
        hints = _hints(kind)
        return kind(**{name: _convert(hints[name], v) for name, v in value.items() if name in hints})
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is list and arguments[0] is not str:
        return [_convert(arguments[0], v) for v in value]
    if origin is dict and isinstance(value, dict):
        return {key: _convert(arguments[1], v) for key, v in value.items()}
    if type(None) in arguments:
        return _convert(arguments[0], value)
    return value
