"""Forks a process that has collected, and tells beforehand whether that is sound."""

from __future__ import annotations

import atexit
import contextlib
import gc
import inspect
import os
import sys
import threading
import warnings
from typing import NoReturn

from . import probes
from .unmocked import Real
from .wire import Wire


def warm_up() -> None:
    """PyTorch's harness inspects the stack in each test. The first time takes longer than most."""
    if "torch.testing._internal.common_utils" in sys.modules:
        with contextlib.suppress(Exception):
            inspect.stack()
            # `python -c` has no module. Unless told so, `inspect` searches them all each time.
            inspect.modulesbyfile.setdefault("<string>", "")


def obstacle(holds_gpu: bool, written: str, own_files: set[str]) -> str:
    """Why a fork would lack something, or share something with the other forks.

    It completes the words "collection …". `own_files` were open before the project's code ran.
    """
    if holds_gpu:
        return "opens a GPU"
    if written:
        return f"writes to {written}"
    if not os.path.isdir("/proc/self/task"):
        return "cannot be checked on this system"
    for path in probes.open_files():
        if path not in own_files and not path.startswith("/dev/"):
            return f"leaves {path} open"
    with contextlib.suppress(ChildProcessError):
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return "starts a process"
    with Real.open("/proc/self/maps", errors="replace") as maps:
        if any(" rw-s " in line for line in maps):
            return "maps shared memory"
    return "starts threads" if _has_threads() else ""


def _has_threads() -> bool:
    """OpenBLAS ends its threads when the process forks, so they are counted after a trial fork.

    Those of OpenMP and of autograd stay, and a child would wait for them in vain.
    """
    if threading.active_count() > 1:
        return True
    if len(os.listdir("/proc/self/task")) > 1:
        pid = _fork()
        if pid == 0:
            Real.exit(0)
        Real.waitpid(pid, 0)
    return len(os.listdir("/proc/self/task")) > 1


def _fork() -> int:
    with warnings.catch_warnings():  # from Python 3.12, of threads. A project may make it an error
        warnings.simplefilter("ignore", DeprecationWarning)
        return Real.fork()


def fork_and_wait(wire: Wire) -> int | None:
    """Returns None in the child, and in the parent the child's exit code."""
    sys.stdout.flush()
    gc.freeze()  # a collection in the child would copy every page
    random = sys.modules.get("random")
    seeded = random and random.getstate()
    pid = _fork()
    if pid:
        return os.waitstatus_to_exitcode(Real.waitpid(pid, 0)[1])
    wire.pid = Real.getpid()
    atexit._clear()  # they are the parent's
    if random:
        random.setstate(seeded)  # Python seeds a child anew, and an import may have set a seed
    return None


def wait_for_threads() -> None:
    """As an interpreter does at its exit, where a thread that is left may hang or abort."""
    threading._shutdown()  # type: ignore[attr-defined]


def end_child() -> NoReturn:
    """Tearing the interpreter down would take longer than most tests."""
    try:
        atexit._run_exitfuncs()
        sys.stdout.flush()
    finally:
        Real.exit(0)
