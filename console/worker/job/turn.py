"""Makes a batch's jobs, or a run's variants, take turns on a host. It needs no controller."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator

from ...base.files import digest, size_of
from ...base.locks import Lock, machine_id, shared_folder
from ...model.job import Host
from ...protocol.entry import GPUS_VARIABLE
from ...protocol.layout import JobFolder, WorkFolder
from ...schedulers.table import queue_of
from ..devices.choice import choose, vendor_of_torch
from ..devices.slots import wait_for_inventory
from .context import JobContext
from .stopping import Waiter

STARTING_SECONDS = 20
SECONDS_FOR_EACH_AHEAD = 0.05  # those far back look seldom, or a long line would load the host


@contextlib.contextmanager
def in_turn(context: JobContext) -> Iterator[None]:
    """Waits until no earlier ticket waits, and a place is free. A lone run does not wait.

    Its variants do, for each other: they run the same tests, which may use one port or file.
    """
    job, waiter = context.job, context.waiter
    # A cluster has its own queue.
    if not (job.ticket or job.host.variant.name) or queue_of(job.host):
        yield
        return
    folder = shared_folder(job.host.machine.lock_dir)
    whose = machine_id(), os.getuid(), job.host.name
    name = f"batch-{digest(*whose)}" if job.ticket else f"variants-{digest(*whose, job.project)}"
    line = Lock(folder / f"{name}.lock")
    places: list[Lock] = []
    next_look = 0.0
    patience = time.monotonic() + STARTING_SECONDS

    def take_a_place() -> bool:
        nonlocal next_look
        if time.monotonic() < next_look:
            return False
        is_starting = time.monotonic() < patience and _is_starting(context.work_folder, job.behind)
        if ahead := sum(ticket < job.ticket for ticket in line.holders()):
            next_look = time.monotonic() + ahead * SECONDS_FOR_EACH_AHEAD
            return False
        if is_starting:
            return False
        if not places:
            count = _jobs_at_once(job.host, waiter)
            places.extend(Lock(folder / f"{name}-{number}.lock") for number in range(count))
        return any(place.take() for place in places)

    try:
        line.take(job.ticket, shared=True)
        waiter.until(take_a_place, why=lambda: "waiting for its turn")
        line.release()
        yield
    finally:
        for lock in (line, *places):
            lock.release()


def _is_starting(work_folder: WorkFolder, run: str) -> bool:
    """Workers that are started in order need not arrive in order. A first event shows arrival."""
    jobs = [JobFolder(path) for path in work_folder.jobs.glob(f"{run}-*")] if run else []
    return bool(jobs) and not any(size_of(job.events) for job in jobs)


def _jobs_at_once(host: Host, waiter: Waiter) -> int:
    """One for each GPU. Jobs that build go one by one, and so find each other's builds."""
    if host.environment.build or host.machine.checkout or host.machine.devices == []:
        return 1
    if GPUS_VARIABLE in os.environ:  # no lease keeps them apart
        return 1
    choice = choose(wait_for_inventory(waiter), host, os.environ, vendor_of_torch())
    return max(1, len(choice.allowed))
