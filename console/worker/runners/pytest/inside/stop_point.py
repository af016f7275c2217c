"""Where a process stops, so that it can wait for its turn or be forked."""

import contextlib
import importlib
import inspect
import os
import signal
import sys
import threading
from typing import Any

from ..messages import AFTER_COLLECTION, AFTER_PYTEST, Forked, ForkEnded, Go, Spec, Stopped
from . import heap
from .inspection import Inspection, fork
from .wire import Real, Wire

SLOW_IMPORT_NS = 100_000_000
_IMPORT_SYSTEM: Any = importlib._bootstrap


class StopPoint:
    """Stops the process once: just after the import that the spec names, or else after collection.

    The real command has run up to there, so a variable that `conftest.py` sets before `import
    torch` counts. On the way, the end of each slow import is inspected. The last at which the
    process held nothing is reported, so that the next process can stop there if this one went
    too far. The state is whether it has stopped, and the inspection.
    """

    def __init__(self, wire: Wire, spec: Spec) -> None:
        self._wire = wire
        self._spec = spec
        self._has_stopped = False
        self._inspection = Inspection(spec) if spec.inspects else None
        self._load = _IMPORT_SYSTEM._find_and_load
        if self._inspection or spec.stop_point != AFTER_COLLECTION:
            self._follow_imports()
        self._pass(AFTER_PYTEST, is_slow=True)

    def _follow_imports(self) -> None:
        """Python has no hook for the end of an import, but every import calls this function."""

        def load(name: str, *rest: Any) -> Any:
            is_new, started = name not in sys.modules, Real.now_ns()
            module = self._load(name, *rest)
            if is_new and threading.current_thread() is threading.main_thread():
                self._pass(name, is_slow=Real.now_ns() - started > SLOW_IMPORT_NS)
            return module

        # Warnings and tracebacks leave out the import system's frames, and so must this one.
        load.__code__ = load.__code__.replace(co_filename=self._load.__code__.co_filename)
        _IMPORT_SYSTEM._find_and_load = load

    def _pass(self, point: str, is_slow: bool) -> None:
        if point == self._spec.stop_point:
            self.stop()
        elif is_slow and self._inspection and not self._has_stopped:
            self._inspection.pass_point(point)

    def stop(self) -> None:
        """Returns in the process that is to go on, which may be a fork."""
        if self._has_stopped:
            return
        self._has_stopped = True
        _IMPORT_SYSTEM._find_and_load = self._load
        self._wire.send(self._inspection.report() if self._inspection else Stopped())
        if self._wire.receive(Go).fork:
            _warm_up()
            heap.freeze(self._spec.root)
            while self._fork_and_wait() and self._wire.receive(Go).fork:
                pass

    def _fork_and_wait(self) -> bool:
        """Returns False in the fork, and True in its parent once the fork has ended."""
        random = sys.modules.get("random")
        seeded = random and random.getstate()
        pid = fork()
        if pid == 0:
            os.setpgid(0, 0)  # as its parent does, it leads a group, which a test may signal
            if random:
                random.setstate(seeded)  # Python seeds a child anew, and an import may set a seed
            self._wire.pid = Real.getpid()
            self._wire.send(Forked(self._wire.pid))
            return False
        code = os.waitstatus_to_exitcode(Real.waitpid(pid, 0)[1])
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        self._wire.send(ForkEnded(code))
        return True


def _warm_up() -> None:
    """PyTorch's harness inspects the stack in each test. The first time takes longer than most."""
    if "torch.testing._internal.common_utils" in sys.modules:
        with contextlib.suppress(Exception):
            inspect.stack()
            inspect.getmodule(None, "an unknown file")  # so it indexes all modules by their files
