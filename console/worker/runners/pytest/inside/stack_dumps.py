"""Writes down where the threads stand while tests run."""

import _thread
import faulthandler
import os
import signal
import sys
from typing import Any

from ..messages import Spec
from .wire import Real


class StackDumps:
    """A thread that `threading` does not list dumps them twice in each `stacks_after`.

    A signal could end a test's wait, so the worker sends one only before it kills. The timer of
    `faulthandler` reads frames without the GIL, and crashes a busy test. The state is the thread.
    """

    def __init__(self, spec: Spec) -> None:
        self._file = spec.stacks_file
        self._seconds = spec.stacks_after / 2
        self._running: Any = None  # a lock, whose release ends the thread
        os.set_inheritable(self._file, False)
        faulthandler.register(signal.SIGURG, file=self._file)
        if sys.version_info >= (3, 12):  # it warns of a fork beside any thread
            os.register_at_fork(before=self.pytest_sessionfinish)

    def _dump_while(self, running: Any) -> None:
        while not running.acquire(timeout=self._seconds):
            faulthandler.dump_traceback(self._file)
            Real.write(self._file, b"\0")

    def pytest_runtest_logstart(self) -> None:
        if not self._running:
            self._running = _thread.allocate_lock()
            self._running.acquire()
            _thread.start_new_thread(self._dump_while, (self._running,))

    def pytest_sessionfinish(self) -> None:
        if self._running:
            self._running.release()
            self._running = None
            Real.sleep(0.001)  # it needs the GIL to end
