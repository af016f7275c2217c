"""Notices an import that changes what lies outside its process, such as a shared scratch file.

Such an import must not happen while another process runs tests.
"""

from __future__ import annotations

import os
import sys
from typing import Any

_CHANGES = {
    "open",
    "os.remove",
    "os.rename",
    "shutil.rmtree",
    "sqlite3.connect",
    "socket.bind",
    "tempfile.mkdtemp",
}
HARMLESS = ("__pycache__", ".pytest_cache", ".hypothesis", ":memory:", "/dev/null", "/dev/tty")


class SideEffects:
    """Listens to Python's audit events, from its making until `stop`."""

    def __init__(self) -> None:
        self._first = ""
        self._watching = True
        self._private: list[str] = []
        sys.addaudithook(self._hear)

    def stop(self) -> str:
        """Returns the first file or port that was changed, if any."""
        self._watching = False
        return self._first

    def temporary_left(self) -> str:
        """A temporary file or folder that an import made, and that is still there."""
        return next(filter(os.path.exists, self._private), "")

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._watching or event not in _CHANGES:
            return
        path = _what_changes(event, arguments)
        if path is None:
            return
        caller = sys._getframe(1).f_code.co_filename
        if event == "tempfile.mkdtemp" or caller.endswith("tempfile.py"):
            if not os.path.isdir(path):  # a new name, which no other process has
                self._private.append(path)
        elif not any(part in path for part in (*HARMLESS, *self._private)):
            self._first = path
            self._watching = False


def _what_changes(event: str, arguments: tuple[Any, ...]) -> str | None:
    if event == "socket.bind":
        address = arguments[1]
        is_any_free_port = isinstance(address, tuple) and not address[1]
        return None if is_any_free_port else str(address)
    if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        return None
    if isinstance(arguments[0], (str, bytes, os.PathLike)):
        return os.fsdecode(arguments[0])
    return None
