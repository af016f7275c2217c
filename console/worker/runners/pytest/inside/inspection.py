"""What a process holds, and what its imports have changed outside it."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import warnings
from typing import Any

from ..messages import Spec, Stopped
from . import probes
from .wire import Real

MAX_WRITTEN = 200
_CHANGES_A_FILE = {
    *("open", "os.remove", "os.rename", "shutil.rmtree", "sqlite3.connect", "tempfile.mkdtemp")
}
_RUNS_A_COMMAND = {"os.system", "subprocess.Popen"}
_HARMLESS = (
    *("__pycache__", ".pytest_cache", ".hypothesis", ":memory:"),
    *("/dev/null", "/dev/tty", "/dev/urandom"),
)
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class Inspection:
    """Follows a process from its start to its stop point.

    What the process holds is looked up in /proc, so native code is seen too. What it changes is
    heard through Python's audit events. The state is the files that were open at the start, the
    last point with no obstacle, and the changes so far.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._own_files = _open_files()
        self._lasting_threads: set[str] = set()
        self._last_point: str | None = None
        self._written: dict[str, str | None] = {}
        self._private: list[str] = []  # temporary names, which no other process has
        self._affects_others = False
        self._has_unknown_effects = spec.may_fork and not os.path.isdir("/proc/self/task")
        self._is_listening = True
        sys.addaudithook(self._hear)

    def pass_point(self, point: str) -> None:
        if not self._has_obstacle():
            self._last_point = point

    def report(self) -> Stopped:
        self._is_listening = False
        return Stopped(self._has_obstacle(), self._last_point, self._written, self._affects_others)

    def _has_obstacle(self) -> bool:
        """A process that only waits may hold what a fork would lack, but no device or file."""
        if self._has_unknown_effects or probes.active_backends(self._spec.torch_backends):
            return True
        if any(not path.startswith(_HARMLESS) for path in _open_files() - self._own_files):
            return True
        if not self._spec.may_fork:
            return False
        with contextlib.suppress(ChildProcessError):
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            return True  # it has a child
        with Real.open("/proc/self/maps", "rb") as maps:
            return b" rw-s " in maps.read() or self._has_threads()  # the first is shared memory

    def _has_threads(self) -> bool:
        """OpenBLAS ends its threads when the process forks, so they are counted after a trial fork.

        Those of OpenMP and of autograd stay, and a child would wait for them in vain.
        """
        if threading.active_count() > 1:
            return True
        threads = set(os.listdir("/proc/self/task"))
        if len(threads) > 1 and threads != self._lasting_threads:
            if (pid := fork()) == 0:
                Real.exit(0)
            Real.waitpid(pid, 0)
            threads = self._lasting_threads = set(os.listdir("/proc/self/task"))
        return len(threads) > 1

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._is_listening:
            return
        if event in _CHANGES_A_FILE:
            self._note_change(event, arguments)
        elif event == "socket.bind":
            is_any_free_port = isinstance(arguments[1], tuple) and not arguments[1][1]
            self._affects_others |= not is_any_free_port
        elif event in _RUNS_A_COMMAND and _is_called_by_test_code():
            self._has_unknown_effects = self._affects_others = True
        if self._affects_others and self._spec.is_early:
            Real.exit(1)  # an event comes before its deed

    def _note_change(self, event: str, arguments: tuple[Any, ...]) -> None:
        is_only_read = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if is_only_read or not isinstance(arguments[0], (str, bytes, os.PathLike)):
            return
        path = Real.abspath(os.fsdecode(arguments[0]))
        if self._spec.file_watch and path == self._spec.file_watch["notes"]:  # the console's own
            return
        is_by_tempfile = sys._getframe(2).f_code.co_filename.endswith("tempfile.py")
        if any(part in path for part in _HARMLESS) or (is_by_tempfile and os.path.isdir(path)):
            return
        if is_by_tempfile:
            self._private.append(path)
        self._affects_others |= not path.startswith(tuple(self._private))
        self._written.setdefault(path, self._last_point)
        self._has_unknown_effects |= len(self._written) > MAX_WRITTEN


def fork() -> int:
    with warnings.catch_warnings():  # from Python 3.12, of threads. A project may make it an error
        warnings.simplefilter("ignore", DeprecationWarning)
        return Real.fork()


def _is_called_by_test_code() -> bool:
    """A library runs a command to look something up. A test file may run one to clear a cache."""
    frame: Any = sys._getframe(2)
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == _STANDARD_LIBRARY:
        frame = frame.f_back
    return "test" in os.path.basename(frame.f_code.co_filename)


def _open_files() -> set[str]:
    found = set()
    with contextlib.suppress(OSError):
        for fd in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                found.add(os.readlink(f"/proc/self/fd/{fd}"))
    return found
