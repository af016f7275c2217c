"""With no queue, the worker is a process in a session of its own, known by the lock it holds."""

from __future__ import annotations

import os
import subprocess
import sys
import time

from ..base.files import size_of
from ..base.locks import Lock
from ..protocol import entry
from ..protocol.calls import Start
from ..protocol.layout import JobFolder
from .scheduler import QueueState, Scheduler

START_SECONDS = 300.0


class Detached(Scheduler):
    title = "a detached process"
    seconds_between_looks = 0.2

    def __init__(self, folder: JobFolder) -> None:
        super().__init__(folder)
        self._process: subprocess.Popen[bytes] | None = None  # if this agent started it
        self._deadline = time.monotonic() + START_SECONDS

    def start(self, how: Start) -> None:
        with open(self.folder.worker_log, "ab") as log:
            self._process = subprocess.Popen(
                entry.command(sys.executable, entry.Program.WORKER, str(self.folder.path)),
                cwd=self.folder.path,
                env={**os.environ, entry.SECRETS_VARIABLE: how.secrets},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def is_alive(self) -> bool:
        return Lock(self.folder.lock).is_held()

    def is_at_work(self) -> bool:
        return self.is_alive()

    def look(self) -> QueueState:
        if self.folder.started.exists():
            return QueueState(is_over=not self.is_alive())
        if self._process:
            failed_to_start = self._process.poll() is not None
        else:
            failed_to_start = size_of(self.folder.worker_log) > 0
        return QueueState(is_over=failed_to_start or time.monotonic() > self._deadline)

    def cancel(self) -> None:
        """Nothing waits in a queue."""

    def was_cancelled(self) -> bool:
        return False
