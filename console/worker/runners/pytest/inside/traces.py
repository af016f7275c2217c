"""Notices that one item's turn has changed globals or variables that the next will find."""

from __future__ import annotations

import functools
import os
import sys
from collections import deque
from typing import Any

MAX_DEPTH = 4
MAX_MEMBERS = 200  # of one container. Its length stands for the rest
_LISTS = (list, tuple, set, frozenset, deque)
_CACHED_FUNCTION: Any = type(functools.cache(len))


class Traces:
    """Counts from its making."""

    def __init__(self, modules: list[str]) -> None:
        self._modules = modules
        self._globals: dict[str, object] = {}
        self._environment = self._look_at_environment()
        self.changed_globals()

    def changed_globals(self) -> bool:
        """A module that a test imports counts from the end of that test's turn."""
        has_changed = self._environment != self._look_at_environment()
        for name in self._modules:
            if name in sys.modules:
                try:
                    now = _state_of(vars(sys.modules[name]), name, MAX_DEPTH)
                except Exception:  # such as a thread that changes it meanwhile
                    return True
                has_changed |= self._globals.setdefault(name, now) != now
        return has_changed

    @staticmethod
    def _look_at_environment() -> object:
        return {name: text for name, text in os.environ.items() if name != "PYTEST_CURRENT_TEST"}


def _state_of(value: Any, module: str, depth: int) -> object:
    """Equal while nothing has changed. Of other objects it reads only the module's own."""
    kind = type(value)
    if kind in (int, str, bytes, bool):
        return value
    if not depth:
        return id(value)
    if issubclass(kind, dict):
        pairs = list(dict.items(value))
        is_globals = depth == MAX_DEPTH
        shown = (
            [pair for pair in pairs if _is_state(pair[0])] if is_globals else pairs[:MAX_MEMBERS]
        )
        size = 0 if is_globals else len(pairs)
        return size, [(id(key), _state_of(member, module, depth - 1)) for key, member in shown]
    if kind in _LISTS:
        return len(value), [_state_of(one, module, depth - 1) for one in list(value)[:MAX_MEMBERS]]
    if kind is _CACHED_FUNCTION:
        return value.cache_info().currsize
    owner = value if issubclass(kind, type) else kind
    # A test's class is set up anew in each turn.
    if owner.__module__ == module and not any(name.startswith("test") for name in vars(owner)):
        return _state_of(dict(getattr(value, "__dict__", {})), module, depth - 1)
    return id(value)


def _is_state(name: str) -> bool:
    """Not `__warningregistry__`, nor the marks that `checks.py` sets."""
    return not name.startswith(("__", "_console_probe_"))
