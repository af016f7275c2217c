"""Sets a Python process up as the variables say: its overlay, and notes on the files that it reads.

pytest's process imports it. Each Python process of a `command` or a test runs it as it starts, so
it stands alone, and imports only the standard library.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import stat
import sys
from importlib.machinery import PathFinder
from typing import Any

VARIABLE = "CONSOLE_FILE_WATCH"
MODULES_VARIABLE = "CONSOLE_MODULE_WATCH"
OVERLAY_VARIABLE = "CONSOLE_OVERLAY"  # the package's folder


class _OverlayFinder:
    """pytest and `python` put the tree first on sys.path, where the unbuilt package would win."""

    def __init__(self, package: str) -> None:
        self._folder, self._name = os.path.split(package)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        return PathFinder.find_spec(name, [self._folder]) if name == self._name else None


def watch(orders: dict[str, Any]) -> None:
    data = {os.path.basename(path) for path in orders["data"]}
    ignored, windows, root = tuple(orders["ignored"]), orders["windows"], orders["root"]
    noted: set[str] = set()
    # Tests may mock any of these.
    stat_of, frame_at, as_json, decode = os.stat, sys._getframe, json.dumps, os.fsdecode
    open_fd, write, close, cwd = os.open, os.write, os.close, os.getcwd
    normal, real = os.path.normpath, os.path.realpath

    def note(path: str, callers: list[str] | None) -> None:
        line = as_json([path, callers]) + "\n"
        if line not in noted:
            noted.add(line)
            fd = open_fd(orders["notes"], os.O_WRONLY | os.O_APPEND)
            write(fd, line.encode())
            close(fd)

    def callers() -> list[str]:
        """From the innermost to the first that lies in the tree."""
        files: list[str] = []
        frame: Any = frame_at(3)
        while frame and not (files and files[-1].startswith(root)):
            name = frame.f_code.co_filename
            files.append(name if name.startswith("<") else real(name))
            frame = frame.f_back
        return list(dict.fromkeys(files))

    def look_at(name: Any) -> None:
        path = decode(name)
        if path.rpartition("/")[2] in data and real(path) in orders["data"]:
            files = callers()
            if files[-1].startswith(root) or not orders["only_from_tree"]:
                note(real(path), files)
        elif windows and "__pycache__" not in path:
            path = normal(path if path.startswith("/") else f"{cwd()}/{path}")
            if not path.startswith(ignored):
                found = stat_of(path)
                # During a build the console links installed files, which changes their ctime.
                written = found.st_mtime_ns if "-packages/" in path else found.st_ctime_ns
                is_theirs = any(start <= written <= end for start, end in windows)
                if is_theirs and stat.S_ISREG(found.st_mode) and found.st_size:
                    note(real(path), None)

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & (os.O_WRONLY | os.O_TRUNC):
                return
        elif event not in ("ctypes.dlopen", "sqlite3.connect", "import"):
            return
        name = arguments[1] if event == "import" else arguments[0]  # only an extension has a path
        if name is not None and not isinstance(name, int):
            with contextlib.suppress(Exception):  # an error here would be the test's
                look_at(name)

    sys.addaudithook(hear)


def _note_modules(orders: dict[str, Any], frameworks: Any) -> None:
    """Which copies of the patch's modules this process has loaded, and which frameworks."""
    with contextlib.suppress(Exception), open(orders["notes"], "a", buffering=1) as notes:
        for name in sys.modules.keys() & orders["names"]:
            if path := vars(sys.modules[name]).get("__file__"):
                notes.write(json.dumps([name, os.path.abspath(path), ""]) + "\n")
        for name in frameworks.NAMES:
            if version := frameworks.version_of(name):
                notes.write(json.dumps([name, "", version]) + "\n")


def _start_with_python() -> None:
    """Python runs only the first module of this name, so the host's own is run from here."""
    here = os.path.dirname(__file__)
    if orders := os.environ.get("CONSOLE_LINE_WATCH"):
        __import__("console_line_watch").watch(orders)
    if orders := os.environ.get(MODULES_VARIABLE):
        atexit.register(_note_modules, json.loads(orders), __import__("console_frameworks"))
    if package := os.environ.get(OVERLAY_VARIABLE):
        sys.meta_path.insert(0, _OverlayFinder(package))
    sys.path[:] = [path for path in sys.path if path != here]
    if VARIABLE in os.environ:
        watch(json.loads(os.environ[VARIABLE]))
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = own


if __name__ == "sitecustomize":
    _start_with_python()
