"""Forks a process that has stopped. A fork then differs as little as it can from its parent."""

from __future__ import annotations

import atexit
import contextlib
import inspect
import os
import signal
import sys
import threading
import warnings
from typing import NoReturn

from ..messages import Forked, ForkEnded
from . import heap
from .unmocked import Real
from .wire import Wire


def fork_on_request(wire: Wire, root: str) -> None:
    """Returns in each fork, and in the parent once that is told to go on by itself."""
    is_prepared = False
    while wire.receive("go")["fork"]:
        if not is_prepared:
            _warm_up()
            heap.freeze(root)
            is_prepared = True
        random = sys.modules.get("random")
        seeded = random and random.getstate()
        pid = _fork()
        if pid == 0:
            os.setpgid(0, 0)  # as its parent does, it leads a group, which a test may signal
            if random:
                random.setstate(seeded)  # Python seeds a child anew, and an import may set a seed
            wire.pid = Real.getpid()
            wire.send(Forked(kind="forked", pid=wire.pid))
            return
        code = os.waitstatus_to_exitcode(Real.waitpid(pid, 0)[1])
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        wire.send(ForkEnded(kind="fork_ended", code=code))


def try_fork() -> None:
    pid = _fork()
    if pid == 0:
        Real.exit(0)
    Real.waitpid(pid, 0)


def exit_quickly(code: int) -> NoReturn:
    """All that an interpreter does at its exit, up to its teardown."""
    try:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        sys.stdout.flush()
    finally:
        Real.exit(code)


def _fork() -> int:
    with warnings.catch_warnings():  # from Python 3.12, of threads. A project may make it an error
        warnings.simplefilter("ignore", DeprecationWarning)
        return Real.fork()


def _warm_up() -> None:
    """PyTorch's harness inspects the stack in each test. The first time takes longer than most."""
    if "torch.testing._internal.common_utils" in sys.modules:
        with contextlib.suppress(Exception):
            inspect.stack()
            # `python -c` has no module. Unless told so, `inspect` searches them all each time.
            inspect.modulesbyfile.setdefault("<string>", "")
