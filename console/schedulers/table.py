"""Every queue. A host that names none gets a detached process."""

from __future__ import annotations

from ..model.job import Host
from ..protocol.layout import JobFolder
from . import slurm
from .detached import Detached
from .scheduler import Queue, Scheduler, SchedulerError

_ALL: list[type[Queue]] = [
    slurm.Slurm,
]
QUEUES = {queue.key: queue for queue in _ALL}


def queue_of(host: Host) -> type[Queue] | None:
    for key, queue in QUEUES.items():
        if key in host.machine.scheduler_options:
            return queue
    return None


def scheduler_of(folder: JobFolder) -> Scheduler:
    """The one that an earlier agent gave this job to."""
    for queue_type in QUEUES.values():
        queue = queue_type(folder)
        if queue.id_file.exists():
            return queue
    return Detached(folder)


def has_worker(folder: JobFolder) -> bool:
    """Whether one runs or waits to run, on any machine. For a job that is not the caller's own."""
    if folder.done.exists():
        return False
    if Detached(folder).is_alive():
        return True
    try:
        return scheduler_of(folder).is_alive()
    except SchedulerError:  # the queue's commands are not here, as in a container
        return False
