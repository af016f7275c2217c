"""Says where a collected test is written, and what tells its case from the function's others."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from .wire import Real

MAX_DEPTH = 6
_ADDRESS = re.compile(r"0x[0-9a-f]+")


def describe(item: Any, from_root: Callable[[Any], str]) -> tuple[str, str]:
    """An inherited test is written in its base class. Either is empty if it cannot be told."""
    try:
        function = inspect.unwrap(item.function)
        path = from_root(function.__code__.co_filename)
        definition = "::".join([path, *function.__qualname__.split(".")])
    except Exception:  # an item of a plugin's need have no function
        definition = ""
    case = getattr(item, "callspec", None)
    if case is None:
        return definition, ""
    text = _text_of([case.params, [mark.name for mark in case.marks]])
    return definition, Real.sha256(text.encode(errors="replace")).hexdigest()[:12]


def _text_of(value: Any, depth: int = 0) -> str:
    """The same in each process, unless it is random."""
    try:
        if isinstance(value, dict):
            value = list(value.items())
        if isinstance(value, (list, tuple, set, frozenset)) and depth < MAX_DEPTH:
            parts = [_text_of(member, depth + 1) for member in value]
            return str(parts if isinstance(value, (list, tuple)) else sorted(parts))
        if inspect.isfunction(value) and value.__name__ == "<lambda>":
            value = value.__code__
        if inspect.iscode(value):
            return _text_of([value.co_code, value.co_names, value.co_consts], depth + 1)
        return _ADDRESS.sub("", repr(value))
    except Exception:
        return type(value).__name__
