"""Slurm, through `sbatch`, `squeue` and `scancel` on the login host."""

from __future__ import annotations

import shlex
import subprocess

from ..protocol.calls import Start
from .scheduler import Queue, SchedulerError, Standing

COMMAND_SECONDS = 60
_FINAL_STATES = (
    "COMPLETED",
    "CANCELLED",
    "FAILED",
    "TIMEOUT",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "BOOT_FAIL",
    "DEADLINE",
    "PREEMPTED",
)


class Slurm(Queue):
    title = "Slurm"
    key = "slurm"
    about = "Submit with `sbatch` and these options."
    submit_program = "sbatch"
    submit_variables = ["SLURM", "SBATCH"]
    job_variables = "SLURM"
    job_id_variable = "SLURM_JOB_ID"

    def start(self, how: Start) -> None:
        folder = self.folder
        defaults = [f"--job-name=console-{folder.path.name}", "--requeue", f"--chdir={folder.path}"]
        logging = [f"--output={folder.worker_log.name}", "--open-mode=append"]
        done = _call(["sbatch", "--parsable", *defaults, *how.options, *logging], how.script)
        if done.returncode:
            raise SchedulerError(f"sbatch refused the job: {done.stderr.strip()}. Check `slurm`.")
        job_id, _, _cluster = done.stdout.strip().splitlines()[-1].partition(";")
        self.id_file.write_text(job_id)

    def look(self) -> Standing:
        state = self._ask_queue()
        if state is None:
            state = "the queue does not answer"
        elif not state or state.startswith(_FINAL_STATES):
            return Standing(is_over=True)
        elif state.startswith("RUNNING"):
            return Standing(is_over=False)
        return Standing(is_over=False, waiting=f"Slurm job {self.id_file.read_text()}: {state}")

    def cancel(self) -> None:
        _call(["scancel", self.id_file.read_text()])

    def was_cancelled(self) -> bool:
        return (self._ask_queue() or "").startswith("CANCELLED")

    @staticmethod
    def interactive_command(options: list[str]) -> str:
        return shlex.join(["srun", *options]) + " $([ -t 0 ] && echo --pty)"

    def _ask_queue(self) -> str | None:
        """The job's state and its reason; empty once Slurm has forgotten it; None for no answer."""
        job = ["--jobs", self.id_file.read_text()]
        done = _call(["squeue", "--noheader", "--states=all", *job, "--format=%T %R"])
        if done.returncode and "Invalid job id" not in done.stderr:
            return None
        return done.stdout.strip()


def _call(argv: list[str], script: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            argv, input=script, capture_output=True, text=True, timeout=COMMAND_SECONDS
        )
    except FileNotFoundError:
        raise SchedulerError(
            f"The host has no {argv[0]}. Point `ssh` at the cluster's login host, or drop `slurm`."
        ) from None
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(argv, 1, stdout="", stderr=f"{argv[0]} gave no answer")
