"""An example of a scheduler: a queue of one machine, which starts each job at once."""

from __future__ import annotations

import os
import shlex
import subprocess

from ..base.locks import Lock
from ..protocol.calls import Start
from .scheduler import Queue, QueueState


class Spool(Queue):
    title = "the spool"
    key = "spool"
    about = "Start the job with these variables."
    submit_program = "bash"
    submit_variables = []
    job_variables = "SPOOL"
    job_id_variable = "SPOOL_JOB"
    seconds_between_looks = 0.2

    def start(self, how: Start) -> None:
        with open(self.folder.worker_log, "ab") as log:
            job = subprocess.Popen(
                ["env", *how.options, "bash", "-c", how.script],
                cwd=self.folder.path,
                env={**os.environ, self.job_id_variable: self.folder.path.name},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.id_file.write_text(str(job.pid))

    def look(self) -> QueueState:
        if not self.folder.started.exists():
            return QueueState(is_over=False, waiting="in the spool")
        return QueueState(is_over=not Lock(self.folder.lock).is_held())

    def cancel(self) -> None:
        """No job waits for long."""

    def was_cancelled(self) -> bool:
        return False

    @staticmethod
    def interactive_command(options: list[str]) -> str:
        return shlex.join(["env", *options])
