"""Notices what one item's turn leaves for the next: files in the tree, and changed globals."""

from __future__ import annotations

import functools
import os
import sys
from collections import deque
from typing import Any

from .side_effects import HARMLESS
from .unmocked import Real

MAX_DEPTH = 4
MAX_MEMBERS = 200  # of one container. Its length stands for the rest
_LISTS = (list, tuple, set, frozenset, deque)
_CHANGED_ARGUMENTS = {  # which arguments of an audit event name the files that it changes
    "os.chmod": slice(0, 1),
    "os.link": slice(1, 2),
    "os.mkdir": slice(0, 1),
    "os.remove": slice(0, 1),
    "os.rename": slice(0, 2),
    "os.rmdir": slice(0, 1),
    "os.symlink": slice(1, 2),
    "os.truncate": slice(0, 1),
    "shutil.rmtree": slice(0, 1),
    "sqlite3.connect": slice(0, 1),
}
_CACHED_FUNCTION: Any = type(functools.cache(len))


class Traces:
    """Counts from its making. It sees only the files that Python itself changes."""

    def __init__(self, root: str, modules: list[str]) -> None:
        self._root = f"{root}/"
        self._modules = modules
        self._globals: dict[str, object] = {}
        self._environment = self._look_at_environment()
        self._touched: dict[str, bool] = {}  # whether each was there before
        self.changed_globals()
        sys.addaudithook(self._hear)

    def wrote_in_tree(self) -> bool:
        """A file that came and went does not count."""
        return any(was_there or _exists(path) for path, was_there in self._touched.items())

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

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            names = arguments[:1] if arguments[2] & (os.O_WRONLY | os.O_RDWR) else ()
        elif event in _CHANGED_ARGUMENTS:
            names = arguments[_CHANGED_ARGUMENTS[event]]
        else:
            return
        if event == "os.mkdir" and _exists(names[0]):
            return
        for name in names:
            try:
                path = Real.abspath(os.fsdecode(name))
            except (TypeError, OSError):  # a descriptor, or a working folder that is gone
                continue
            if path.startswith(self._root) and not any(part in path for part in HARMLESS):
                self._touched.setdefault(path, _exists(path))


def _exists(path: Any) -> bool:
    try:
        Real.lstat(path)
    except (OSError, ValueError):
        return False
    return True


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
