"""Writes down where the threads of a long test stand."""

from __future__ import annotations

import faulthandler
import os
import signal
from collections.abc import Generator
from typing import Any

import pytest

from ..messages import Spec


class StackDumps:
    """A timer dumps them every `stacks_after` while a test runs. The state is whether one does.

    A signal could end a test's wait, so the worker sends one only to a test that it then kills.
    """

    def __init__(self, spec: Spec) -> None:
        self._file = spec["stacks_file"]
        self._seconds = spec["stacks_after"]
        self._is_in_test = False
        os.set_inheritable(self._file, False)
        faulthandler.register(signal.SIGURG, file=self._file)
        # A test's child has no timer thread, and would wait for it at its exit.
        os.register_at_fork(before=self._stop_timer, after_in_parent=self._start_timer)

    def _start_timer(self) -> None:
        if self._is_in_test:
            faulthandler.dump_traceback_later(self._seconds, repeat=True, file=self._file)

    def _stop_timer(self) -> None:
        if self._is_in_test:
            faulthandler.cancel_dump_traceback_later()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self) -> Generator[None, Any, None]:
        self._is_in_test = True
        self._start_timer()
        yield
        self._stop_timer()
        self._is_in_test = False
