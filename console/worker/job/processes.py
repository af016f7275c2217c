"""Starts processes, and ends them along with all that they started."""

from __future__ import annotations

import contextlib
import itertools
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...protocol.layout import JobFolder

MARK = "CONSOLE_PROCESS"  # inherited, so it finds a daemon that has left its process group
TERM_SECONDS = 2.0
KILL_SECONDS = 10.0  # a process stuck in a driver may never die
PR_SET_CHILD_SUBREAPER = 36
# As in a shell, a process leads a group and not a session: a session's leader may not call setpgrp.
_OWN_GROUP: dict[str, Any] = (
    {"process_group": 0} if sys.version_info >= (3, 11) else {"preexec_fn": os.setpgrp}
)


def job_mark(folder: JobFolder) -> str:
    """The start of the mark of each of a job's processes."""
    return f"{folder.path}/"


def adopt_orphans() -> None:
    """Makes orphans children of this process, where those that lost their mark are found too."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def stop_ignoring_signals() -> None:
    """`nohup` and `&` ignore some, and tests would inherit that. They inherit no handler."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    restored_by_subprocess = {signal.SIGPIPE, signal.SIGXFSZ}
    for number in signal.valid_signals() - restored_by_subprocess:
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def describe_exit(code: int | None) -> str:
    if code is None or code >= 0:
        return f"exited with code {code}"
    try:
        return f"killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"killed by signal {-code}"


def _read_each(name: str) -> dict[int, bytes]:
    """That file of /proc, for every process."""
    found = {}
    for entry in os.listdir("/proc"):
        if entry.isdigit():
            with contextlib.suppress(OSError), open(f"/proc/{entry}/{name}", "rb", 0) as file:
                found[int(entry)] = file.read()
    return found


def marked(prefix: str) -> list[int]:
    """The processes whose mark starts so."""
    needle = f"{MARK}={prefix}".encode()
    if os.path.isdir("/proc/self"):
        return [pid for pid, environ in _read_each("environ").items() if needle in environ]
    ps = ["ps", "-xEww", "-o", "pid=,command="]  # on macOS
    listing = subprocess.run(ps, capture_output=True).stdout
    return [int(line.split()[0]) for line in listing.splitlines() if needle in line]


def commands_of_others() -> list[bytes]:
    """The command lines of this user's processes that belong to no job. Only for Linux."""
    if not os.path.isdir("/proc/self"):
        return []
    environs, mark = _read_each("environ"), f"{MARK}=".encode()
    commands = _read_each("cmdline").items()
    # One that has just ended shows no environment, and may have been a job's.
    return [line for pid, line in commands if environs.get(pid) and mark not in environs[pid]]


def own_children() -> list[int]:
    if not os.path.isdir("/proc/self"):
        return []
    with contextlib.suppress(OSError):
        tasks = Path("/proc/self/task").iterdir()
        return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]
    children = []  # this kernel does not list them
    for pid, stat in _read_each("stat").items():
        after_name = stat.rpartition(b")")[2].split()  # the state, then the parent
        if len(after_name) > 1 and int(after_name[1]) == os.getpid():
            children.append(pid)
    return children


def kill_all(find: Callable[[], list[int]]) -> None:
    """Killing one process can bring its children to light, so look again until none is left."""
    deadline = time.monotonic() + KILL_SECONDS
    while (pids := find()) and time.monotonic() < deadline:
        for pid in pids:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)
        for pid in pids:
            with contextlib.suppress(OSError):
                os.waitpid(pid, os.WNOHANG)


class Child:
    """A process that leads its own process group, with its two outputs in one pipe."""

    def __init__(self, popen: subprocess.Popen[bytes], mark: str) -> None:
        assert popen.stdout is not None
        self.popen = popen
        self.mark = mark
        self._pipe = popen.stdout
        self._at_end = False

    def read(self, seconds: float) -> bytes | None:
        """Output; nothing if there was none in time; None once the process has ended."""
        if self._at_end:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.popen.wait(seconds)
            return b"" if self.popen.returncode is None else None
        ended = self.popen.poll() is not None
        if ended:  # what it left behind may hold the pipe open, and write on
            self.signal_group(signal.SIGKILL)
        if select.select([self._pipe], [], [], 0 if ended else seconds)[0]:
            data = os.read(self._pipe.fileno(), 1 << 16)
            self._at_end = not data
            return data
        return None if ended else b""

    def signal_group(self, number: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.popen.pid, number)

    def kill(self, gently: bool = True) -> None:
        if gently:
            self._signal_and_wait(signal.SIGTERM, TERM_SECONDS)
        self._signal_and_wait(signal.SIGKILL, KILL_SECONDS)

    def _signal_and_wait(self, number: int, seconds: float) -> None:
        self.signal_group(number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(seconds)

    def close(self) -> None:
        self._pipe.close()


class ProcessTracker:
    """The processes of one job. When one is ended, so is all that it started, daemons too."""

    def __init__(self, job_mark: str) -> None:
        self._job_mark = job_mark
        self._numbers = itertools.count()
        self._living: list[Child] = []
        self._busy: set[str] = set()
        self._lock = threading.RLock()

    def start(
        self, argv: list[str], cwd: Path, env: dict[str, str], pass_fds: tuple[int, ...] = ()
    ) -> Child:
        with self._lock:
            mark = f"{self._job_mark}{next(self._numbers)}/"
            popen = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**env, MARK: mark},
                pass_fds=pass_fds,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                **_OWN_GROUP,
            )
            self._living.append(Child(popen, mark))
            return self._living[-1]

    def set_busy(self, child: Child) -> None:
        """From now on, an orphan with no mark may be this child's."""
        with self._lock:
            self._busy.add(child.mark)

    def end(self, child: Child, gently: bool = True) -> None:
        child.kill(gently)
        child.close()
        with self._lock:
            self._living.remove(child)
            self._busy.discard(child.mark)
            kill_all(lambda: self._strays(child))

    def end_orphans(self, child: Child) -> None:
        """What the child's own children left behind. The child goes on. Only for Linux."""
        with self._lock:
            kill_all(lambda: self._strays(child))

    def _strays(self, ended: Child) -> list[int]:
        if sys.platform != "linux":
            return marked(ended.mark)
        strays = []
        for pid in set(own_children()) - {child.popen.pid for child in self._living}:
            try:
                environ = Path(f"/proc/{pid}/environ").read_bytes()
                is_own_helper = os.getpgid(pid) == os.getpgid(0)  # such as git, in another thread
            except OSError:
                environ = b""
                is_own_helper = False
            has_living_owner = any(child.mark.encode() in environ for child in self._living)
            may_be_needed = self._busy or has_living_owner or is_own_helper
            if ended.mark.encode() in environ or not may_be_needed:
                strays.append(pid)
        return strays
