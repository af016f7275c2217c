"""Where things lie in a host's work folder."""

from __future__ import annotations

import os
import socket
from pathlib import Path

from ..base.files import digest
from .entry import IMAGE_VARIABLE, LIBRARY, NODE_VARIABLE

ROOT_NAME = "console-v1"  # the work folder may hold the user's files too; this one is ours alone
PIP_FOLDER = "pip"  # among the wheels; it holds the package of that name


def host_name() -> str:
    """Each pod has a new name, so its node's counts."""
    return os.environ.get(NODE_VARIABLE) or socket.gethostname()


class JobFolder:
    """A job's files. The controller's copy of a job has the same shape."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.spec = path / "job.json"
        self.events = path / "events.jsonl"
        self.output = path / "output.log"
        self.lock = path / "lock"  # held by whoever works on the job
        self.cancel = path / "cancel"  # this and the next four are empty marks
        self.started = path / "started"
        self.done = path / "done"
        self.full = path / "full"  # the worker stopped for lack of space
        self.was_full = path / "was-full"  # the same mark, handed on to the next worker
        self.moved = path / "moved"  # says what became of the job's last machine
        self.start_over = path / "start-over"  # an empty mark: the job may have brought that down
        self.worker_log = path / "worker.log"
        self.scratch = path / "scratch"


class WorkFolder:
    """The folder `console-v1` of the host on which this code runs."""

    def __init__(self) -> None:
        self.root = Path(LIBRARY).parents[1]  # the code lies in lib/HASH
        self.wheels = Path(f"{LIBRARY}-wheels")  # from the controller, for `packages`
        self.jobs = self.root / "jobs"
        self.stores = self.root / "stores"
        # Several hosts may share a home, and their builds must stay apart. So must two images'.
        self._of_host = self.root / "hosts" / host_name()
        image = os.environ.get(IMAGE_VARIABLE)
        self.machine = self._of_host / "images" / digest(image) if image else self._of_host
        self.trees = self.machine / "trees"
        self.builds = self.machine / "builds"

    def all_caches(self) -> list[Path]:
        """This host's folders of trees and of builds, with those of each image."""
        machines = [self._of_host, *self._of_host.glob("images/*")]
        return [machine / name for machine in machines for name in ("trees", "builds")]

    def job(self, name: str) -> JobFolder:
        return JobFolder(self.jobs / name)

    def store(self, project: str) -> Path:
        return self.stores / f"{project}.git"
