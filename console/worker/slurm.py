"""Submits a job's worker to Slurm, and asks after it. Runs on the login host."""

from __future__ import annotations

import subprocess

from .layout import JobFolder
from .stop import SetupFailed

COMMAND_SECONDS = 60
_OVER = (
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


def _call(argv: list[str], script: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(argv, input=script, capture_output=True, text=True, timeout=COMMAND_SECONDS)
    except FileNotFoundError:
        raise SetupFailed(
            f"The host has no {argv[0]}. Point `ssh` at the cluster's login host, or drop `slurm`."
        ) from None
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(argv, 1, "", f"{argv[0]} gave no answer")


def submit(folder: JobFolder, options: list[str], script: str) -> None:
    own = [f"--job-name=console-{folder.path.name}", "--requeue", f"--chdir={folder.path}"]
    logging = [f"--output={folder.worker_log.name}", "--open-mode=append"]
    done = _call(["sbatch", "--parsable", *own, *options, *logging], script)
    if done.returncode:
        raise SetupFailed(f"sbatch refused the job: {done.stderr.strip()}. Check `slurm`.")
    folder.slurm_id.write_text(done.stdout.strip().splitlines()[-1].partition(";")[0])


def _ask_queue(folder: JobFolder) -> str:
    done = _call(["squeue", "--noheader", "--states=all", "--jobs", folder.slurm_id.read_text(), "--format=%T %R"])
    if done.returncode and "Invalid job id" not in done.stderr:
        return "the queue does not answer"
    return done.stdout.strip()


def state(folder: JobFolder) -> str | None:
    """The job's place in the queue, or None once it has left."""
    text = _ask_queue(folder)
    return f"Slurm job {folder.slurm_id.read_text()}: {text}" if text and not text.startswith(_OVER) else None


def was_cancelled(folder: JobFolder) -> bool:
    return _ask_queue(folder).startswith("CANCELLED")


def cancel(folder: JobFolder) -> None:
    _call(["scancel", folder.slurm_id.read_text()])
