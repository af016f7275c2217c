"""Slurm, through `sbatch`, `squeue` and `scancel` on the login host."""

from __future__ import annotations

import os
import re
import shlex
import subprocess

from ..base.files import write_whole
from ..protocol.calls import Start
from .scheduler import Queue, QueueState, SchedulerError

COMMAND_SECONDS = 60
_JOB_ID = re.compile(r"^\d+(?:;\S+)?$", re.MULTILINE)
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
    about = (
        "Submit the job to [Slurm](../how-to/use-slurm-or-a-wrapper.md) with `sbatch` and these "
        "options."
    )
    submit_program = "sbatch"
    submit_variables = ["SLURM", "SBATCH"]
    job_variables = "SLURM"
    job_id_variable = "SLURM_JOB_ID"

    def start(self, how: Start) -> None:
        folder = self.folder
        defaults = [f"--job-name={self._name}", "--requeue", f"--chdir={folder.path}"]
        logging = [f"--output={folder.worker_log.name}", "--open-mode=append"]
        # If this agent dies before it has the id, the next one finds the job by its name.
        write_whole(self.id_file, f";{_clusters_in(how.options)}".encode())
        try:
            done = _call(["sbatch", "--parsable", *defaults, *how.options, *logging], how.script)
        except SchedulerError:  # there is no Slurm to ask after it either
            self.id_file.unlink()
            raise
        found = _JOB_ID.findall(done.stdout)
        if done.returncode or not found:
            raise SchedulerError(f"sbatch refused the job: {done.stderr.strip()}. Check `slurm`.")
        write_whole(self.id_file, found[-1].encode())

    def look(self) -> QueueState:
        state = self._ask_queue()
        job_id, _, cluster = self.id_file.read_text().partition(";")
        job = f"Slurm job {job_id or self._name}" + (f" on {cluster}" if cluster else "")
        if state is None:
            waiting = f"{job}: the queue does not answer"
            return QueueState(is_over=False, waiting=waiting, is_known=False)
        if not state or state.startswith(_FINAL_STATES):
            return QueueState(is_over=True)
        if state.startswith("RUNNING"):
            return QueueState(is_over=False)
        return QueueState(is_over=False, waiting=f"{job}: {state}")

    def cancel(self) -> None:
        job_id, cluster = self._id_and_cluster()
        _call(["scancel", *cluster, job_id or f"--name={self._name}"])

    def was_cancelled(self) -> bool:
        return (self._ask_queue() or "").startswith("CANCELLED")

    @staticmethod
    def interactive_command(options: list[str]) -> str:
        return shlex.join(["srun", *options]) + " $([ -t 0 ] && echo --pty)"

    @property
    def _name(self) -> str:
        return f"console-{self.folder.path.name}"

    def _id_and_cluster(self) -> tuple[str, list[str]]:
        """On another cluster, the same id is someone else's job."""
        job_id, _, cluster = self.id_file.read_text().partition(";")
        return job_id, [f"--clusters={cluster}"] if cluster else []

    def _ask_queue(self) -> str | None:
        """The job's state and its reason; empty once Slurm has forgotten it; None for no answer."""
        job_id, cluster = self._id_and_cluster()
        job = ["--states=all", "--jobs", job_id] if job_id else [f"--name={self._name}"]
        done = _call(["squeue", "--noheader", *cluster, *job, "--format=%T %R"])
        if done.returncode and "Invalid job id" not in done.stderr:
            return None
        return re.sub(r"(?m)^CLUSTER: .*", "", done.stdout).strip()


def _clusters_in(options: list[str]) -> str:
    given = re.findall(r"(?:^| )(?:--clusters?[= ]|-M ?)(\S+)", " ".join(options))
    return str(given[-1]) if given else os.environ.get("SBATCH_CLUSTERS", "")


def _call(argv: list[str], script: str = "") -> subprocess.CompletedProcess[str]:
    # The user's filters for these commands would hide the job.
    env = {k: value for k, value in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.run(
            argv,
            input=script,
            capture_output=True,
            errors="replace",
            env=env,
            timeout=COMMAND_SECONDS,
        )
    except FileNotFoundError:
        raise SchedulerError(
            f"The host has no {argv[0]}. Point `ssh` at the cluster's login host, or drop `slurm`."
        ) from None
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(argv, 1, stdout="", stderr=f"{argv[0]} gave no answer")
