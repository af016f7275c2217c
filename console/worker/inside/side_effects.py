"""Notices an import that changes what lies outside its process, such as a shared scratch file.

Such an import must not happen while another interpreter runs tests.
"""

from __future__ import annotations

import os
import sys
from typing import Any

_CHANGES = {"open", "os.remove", "os.rename", "shutil.rmtree", "sqlite3.connect", "socket.bind", "tempfile.mkdtemp"}
_HARMLESS = ("__pycache__", ".pytest_cache", ".hypothesis", ":memory:", "/dev/null", "/dev/tty")


class SideEffects:
    def __init__(self) -> None:
        self.first = ""
        self._watching = True
        self._private: list[str] = []
        sys.addaudithook(self._hear)

    def stop(self) -> str:
        self._watching = False
        return self.first

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._watching or event not in _CHANGES:
            return
        target = arguments[0]
        if event == "socket.bind":
            address = arguments[1]
            target = None if isinstance(address, tuple) and not address[1] else str(address)
        elif event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        if not isinstance(target, (str, bytes, os.PathLike)):
            return
        path = os.fsdecode(target)
        if event == "tempfile.mkdtemp" or sys._getframe(1).f_code.co_filename.endswith("tempfile.py"):
            self._private += [path] if not os.path.isdir(path) else []
        elif not any(part in path for part in (*_HARMLESS, *self._private)):
            self.first, self._watching = path, False
