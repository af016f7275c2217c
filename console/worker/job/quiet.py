"""Keeps all of the console's other work off the machine while a measure runs."""

from __future__ import annotations

import time
from pathlib import Path

from ...base.locks import Lock, machine_id, shared_folder
from .stopping import Waiter

# A measure that waits holds other jobs back, or it might never get its turn. It does so only for
# a part of each minute, since it may be waiting for a build that takes hours.
CYCLE_SECONDS = 60
CLOSED_SECONDS = 15


def work_lock(lock_dir: str) -> Lock:
    """Its holders are the jobs that build, test or measure on this machine."""
    return Lock(Path(lock_dir).expanduser() / f"machine-{machine_id()}.lock", public=True)


class QuietHost:
    """Jobs share a lock while they build or test, and a measure holds it alone."""

    def __init__(self, lock_dir: str, waiter: Waiter) -> None:
        self._gate = Lock(
            shared_folder(lock_dir) / f"machine-{machine_id()}-gate.lock", public=True
        )
        self._work = work_lock(lock_dir)
        self._waiter = waiter
        self._is_alone = False

    def share(self) -> None:
        self.release()

        def enter() -> bool:
            return not self._gate.is_held() and self._work.take(self._waiter.holder, shared=True)

        self._waiter.until(enter, why=lambda: f"waiting for a measure of {self._measurer()}")

    def share_from_now(self) -> None:
        if self._is_alone:
            self.share()

    def _measurer(self) -> str:
        return (self._gate if self._gate.is_held() else self._work).holder()

    def take_alone(self) -> None:
        if self._is_alone:
            return
        self.release()
        started = time.monotonic()

        def enter() -> bool:
            if (time.monotonic() - started) % CYCLE_SECONDS >= CLOSED_SECONDS:
                self._gate.release()
            elif not self._gate.is_current():
                self._gate.take(self._waiter.holder)
            return self._work.take(self._waiter.holder)

        self._waiter.until(enter, why=lambda: f"waiting to measure, for {self._work.holder()}")
        self._gate.release()
        self._is_alone = True

    def release(self) -> None:
        self._is_alone = False
        self._gate.release()
        self._work.release()
