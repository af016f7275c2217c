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

# The kinds of note. For files in the tree, the detail is the name of the running test.
READ, LOADED, WROTE, LISTED = "read", "loaded", "wrote", "listed"
DATA = "data"  # a changed data file, with its readers
# These two lie outside the tree. The detail is their readers, or None for a binary.
THEIRS = "theirs"  # written while another side ran
OLDER = "older"  # written before the job, and perhaps into a cache
_KINDS = {
    **dict.fromkeys(["open", "sqlite3.connect"], READ),
    **dict.fromkeys(["ctypes.dlopen", "import"], LOADED),  # only an extension has a path
    **dict.fromkeys(["subprocess.Popen", "os.exec", "os.posix_spawn"], LOADED),
    **dict.fromkeys(["os.listdir", "os.scandir"], LISTED),
    "os.rename": WROTE,
}
_WITH_SECOND_PATH = ("import", "os.rename")


class _OverlayFinder:
    """pytest and `python` put the tree first on sys.path, where the unbuilt package would win."""

    def __init__(self, package: str) -> None:
        self._folder, self._name = os.path.split(package)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        return PathFinder.find_spec(name, [self._folder]) if name == self._name else None


def watch(orders: dict[str, Any]) -> None:
    """Each note is a line of JSON: one of the kinds above, a path, and a detail."""
    data = {os.path.basename(path) for path in orders["data"]}
    ignored = tuple(orders["ignored"])
    windows, root, by_test = orders["windows"], orders["root"], orders["by_test"]
    installed = (f"{sys.prefix}/", f"{sys.base_prefix}/")
    noted: set[str] = set()
    # Tests may mock any of these.
    stat_of, frame_at, as_json, decode = os.stat, sys._getframe, json.dumps, os.fsdecode
    open_fd, write, close, cwd = os.open, os.write, os.close, os.getcwd
    normal, real, variable = os.path.normpath, os.path.realpath, os.environ.get

    def note(kind: str, path: str, detail: object) -> None:
        line = as_json([kind, path, detail]) + "\n"
        if line not in noted:
            noted.add(line)
            fd = open_fd(orders["notes"], os.O_WRONLY | os.O_APPEND)
            write(fd, line.encode())
            close(fd)

    def callers() -> list[str]:
        """From the innermost to the first that lies in the tree."""
        files: list[str] = []
        frame: Any = frame_at(1)
        while frame and not (files and files[-1].startswith(root)):
            name = frame.f_code.co_filename
            if frame.f_globals is not globals():
                files.append(name if name.startswith("<") else real(name))
            frame = frame.f_back
        return list(dict.fromkeys(files))

    def look_in_tree(kind: str, path: str) -> None:
        if not path.endswith(".py") or by_test:
            test = variable("PYTEST_CURRENT_TEST", "") if by_test or kind == WROTE else ""
            note(kind, path[len(root) :], test.partition("::")[2].rpartition(" ")[0])

    def look_outside(kind: str, path: str) -> None:
        is_installed = path.startswith(installed) or "-packages/" in path
        if is_installed and not windows:  # nearly all that a large import opens
            return
        found = stat_of(path)
        # During a build the console links installed files, which changes their ctime.
        written = found.st_mtime_ns if "-packages/" in path else found.st_ctime_ns
        if not (stat.S_ISREG(found.st_mode) and found.st_size):
            return
        if any(start <= written <= end for start, end in windows):
            note(THEIRS, path, None if kind == LOADED else callers())
        elif written > orders["since"] or is_installed:
            return
        elif kind == LOADED or "cache" in path.lower():
            note(OLDER, path, None if kind == LOADED else callers())

    def look_at(kind: str, name: Any) -> None:
        path = decode(name)
        if "__pycache__" in path or (kind == LOADED and "/" not in path):
            return
        if kind == READ and path.rpartition("/")[2] in data and real(path) in orders["data"]:
            files = callers()
            if files[-1].startswith(root) or not orders["only_from_tree"]:
                note(DATA, real(path), files)
        path = normal(path if path.startswith("/") else f"{cwd()}/{path}")
        for view, folder in orders["views"].items():
            if path.startswith(view):
                if real(path).startswith(real(view)):  # the side's own
                    return
                path = folder + path[len(view) :]
        if path.startswith(orders["tree"]):
            path = root + path[len(orders["tree"]) :]
        if path.startswith(root):
            look_in_tree(kind, path)
        elif kind in (READ, LOADED) and orders["since"] and not path.startswith(ignored):
            look_outside(kind, path)

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if (kind := _KINDS.get(event)) is None or (kind == LISTED and not by_test):
            return
        name = arguments[1] if event in _WITH_SECOND_PATH else arguments[0]
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_TRUNC):
            kind = WROTE
        if name is not None and not isinstance(name, int):
            with contextlib.suppress(Exception):  # an error here would be the test's
                look_at(kind, name)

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
    if folder := os.environ.get("CONSOLE_COUNTERS"):
        __import__("console_counters").watch(folder)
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
