"""How a job learns that it must stop, also while it waits."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from pathlib import Path

from ...base.locks import Lock
from ...model.vocabulary import Reason
from ..errors import Halt
from .journal import Journal

POLL_SECONDS = 0.05


class StopSignal:
    """Every loop that may take long calls `check`, so a cancel takes effect within moments."""

    def __init__(self, cancel_file: Path) -> None:
        self.is_ignored = False  # while the host is put back in order
        self._cancel_file = cancel_file
        self._is_set = threading.Event()
        self._next_look = 0.0

    def abort(self) -> None:
        """Stops the job's other threads."""
        self._is_set.set()

    def check(self) -> None:
        if self.is_ignored:
            return
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + POLL_SECONDS
            if self._cancel_file.exists():
                self._is_set.set()
        if self._is_set.is_set():
            raise Halt(Reason.CANCELLED)


class Waiter:
    """Waits for what another run holds. It says what for, and can be cancelled."""

    def __init__(self, journal: Journal, stop: StopSignal, holder: str) -> None:
        self.holder = holder  # how this job is named to those who wait for it
        self._journal = journal
        self._stop = stop

    def until(
        self, attempt: Callable[[], bool], why: Callable[[], str], seconds: float = 0.1
    ) -> None:
        while not attempt():
            self._journal.phase(why())
            self._stop.check()
            time.sleep(seconds)

    def take(self, lock: Lock, what: str, shared: bool = False) -> None:
        self.until(
            lambda: lock.take(self.holder, shared),
            why=lambda: f"waiting for {what}, held by {lock.holder()}",
        )
