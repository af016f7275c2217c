"""The record of a borrowed checkout, from which any later job can hand it back."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, Optional

from ...base.codec import from_data, stored
from ...base.files import read_json
from ...base.locks import Lock
from ...protocol.layout import JobFolder
from ...schedulers.scheduler import Queue, SchedulerError
from ...schedulers.table import scheduler_of
from ..errors import SetupFailed
from .git import HostGit

LOAN_FILE = "restore.json"


@stored("Position", "head branch")
class Position(NamedTuple):
    head: str
    branch: Optional[str] = None


@stored(
    "Loan",
    "head branch build teardown env visited submodules users_files new_submodules "
    "submodule_settings worker_started",
    process_mark="mark",
    is_left="left_alone",
)
class Loan(NamedTuple):
    """The file `restore.json`."""

    head: str
    branch: Optional[str]
    build: str
    teardown: str
    env: dict[str, str]
    process_mark: str  # finds the borrower's processes; it is the job's folder
    visited: list[str]  # the commits that the console has put there
    is_left: bool = False  # its owner has moved HEAD, so its files are no longer ours to touch
    submodules: dict[str, Position] = {}  # by path
    users_files: list[str] = []  # edited or untracked in a submodule before the loan
    new_submodules: list[str] = []  # those that only a side has made the console fetch
    submodule_settings: list[str] = []  # the keys that the checkout's config had for them
    worker_started: int = 0  # tells the borrowing worker from a later one of its job


def own_folder(checkout: str) -> Path:
    """It lies in the checkout's git folder, where the jobs of every work folder find it."""
    root = Path(checkout).expanduser()
    found = None
    if root.is_dir():
        # Below the top, --show-cdup adds a line.
        git = HostGit(root, is_users=True)
        found = git.attempt("rev-parse", "--show-cdup", "--absolute-git-dir")
    if not found or "\n" in found:
        raise SetupFailed(f"checkout {root} is not the top of a git work tree. Correct `checkout`.")
    return Path(found) / "patch-console"


def read_loan(folder: Path) -> Loan | None:
    data = read_json(folder / LOAN_FILE)
    return from_data(Loan, data) if data else None


def start_of_worker(job: JobFolder) -> int:
    return job.started.stat().st_mtime_ns if job.started.exists() else 0


def living_borrower(folder: Path) -> str:
    """The name of the queued job that has the checkout, if the worker that took it still runs.

    The checkout's lock cannot tell: on some file systems, a lock shows only on its own node.
    """
    loan = read_loan(folder)
    if loan is None:
        return ""
    job = JobFolder(Path(loan.process_mark))
    try:
        scheduler = scheduler_of(job)
        is_queued = isinstance(scheduler, Queue) and not job.done.exists()
        is_same_worker = is_queued and start_of_worker(job) == loan.worker_started
        return job.path.name if is_same_worker and scheduler.is_at_work() else ""
    except (PermissionError, SchedulerError):  # another user's job, or no queue to ask
        return ""


def awaits_restoring(checkout: str) -> bool:
    folder = own_folder(checkout)
    is_in_use = Lock(folder / "lock").is_held() or living_borrower(folder)
    return (folder / LOAN_FILE).exists() and not is_in_use
