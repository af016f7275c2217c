"""Writes down where the threads of a long test stand."""

import faulthandler
import os
import signal

import pytest

from ..messages import Spec
from .wire import Real

RESTART_NS = 100_000_000  # starting the timer takes longer than some tests


class StackDumps:
    """A timer dumps them every `stacks_after`. Each test that begins puts it back.

    A signal could end a test's wait, so the worker sends one only to a test that it then kills.
    The state is when the timer was started, if it runs.
    """

    def __init__(self, spec: Spec) -> None:
        self._file = spec.stacks_file
        self._seconds = spec.stacks_after
        self._started_ns = 0
        os.set_inheritable(self._file, False)
        faulthandler.register(signal.SIGURG, file=self._file)
        # A test's child has no timer thread, and would wait for it at its exit.
        os.register_at_fork(before=self._pause, after_in_parent=self._resume)

    def _pause(self) -> None:
        if self._started_ns:
            faulthandler.cancel_dump_traceback_later()

    def _resume(self) -> None:
        if self._started_ns:
            faulthandler.dump_traceback_later(self._seconds, repeat=True, file=self._file)

    def pytest_runtest_logstart(self) -> None:
        if Real.now_ns() - self._started_ns > RESTART_NS:
            self._started_ns = Real.now_ns()
            self._resume()

    @pytest.hookimpl(trylast=True)
    def pytest_exception_interact(self) -> None:  # pytest has just cancelled it
        self._resume()

    def pytest_sessionfinish(self) -> None:
        self._pause()
        self._started_ns = 0
