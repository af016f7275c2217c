"""How a job learns that it must stop, also while it waits."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ...base.locks import Lock, machine_id, shared_folder
from ...model.vocabulary import Reason
from ..errors import Halt
from .journal import Journal

POLL_SECONDS = 0.05


class StopSignal:
    """Every loop that may take long calls `check`, so a cancel takes effect within moments."""

    def __init__(self, cancel_file: Path) -> None:
        self.is_ignored = False  # while the host is put back in order
        self.watches: list[Callable[[], None]] = []  # each raises if the job must not go on
        self._cancel_file = cancel_file
        self._is_set = threading.Event()
        self._next_look = 0.0
        self._looking = threading.Lock()

    def abort(self) -> None:
        """Stops the job's other threads."""
        self._is_set.set()

    def check(self) -> None:
        if time.monotonic() >= self._next_look and self._looking.acquire(blocking=False):
            try:
                self._next_look = time.monotonic() + POLL_SECONDS
                if self._cancel_file.exists():
                    self._is_set.set()
                for watch in list(self.watches):
                    watch()
            finally:
                self._looking.release()
        if self._is_set.is_set() and not self.is_ignored:
            raise Halt(Reason.CANCELLED)


def waiting_room(lock_dir: str) -> Lock:
    """The jobs that wait share this lock, so that a probe can name them."""
    return Lock(Path(lock_dir).expanduser() / f"waiting-{machine_id()}.lock", public=True)


class Waiter:
    """Waits for what another run holds. It says what for, and can be cancelled."""

    def __init__(self, journal: Journal, stop: StopSignal, holder: str, lock_dir: str) -> None:
        self.holder = holder  # how this job is named to those who wait for it
        self._journal = journal
        self._stop = stop
        self._lock_dir = lock_dir

    def until(
        self, attempt: Callable[[], bool], why: Callable[[], str], seconds: float = 0.1
    ) -> None:
        if attempt():
            return
        room = waiting_room(self._lock_dir)
        with contextlib.suppress(OSError):
            shared_folder(self._lock_dir)
            room.take(self.holder, shared=True)
        try:
            while True:
                self._journal.phase(why(), is_waiting=True)
                self._stop.check()
                time.sleep(seconds)
                if attempt():
                    return
        finally:
            room.release()

    def take(self, lock: Lock, what: str, shared: bool = False) -> None:
        self.until(
            lambda: lock.take(self.holder, shared),
            why=lambda: f"waiting for {what}, held by {lock.holder()}",
        )
