"""Frees a host's trees, cached builds and finished jobs. Nothing in use is touched."""

from __future__ import annotations

import time
from pathlib import Path

from ..base.files import disk_usage, read_json, remove
from ..base.locks import Lock, lock_beside
from ..protocol.layout import JobFolder, WorkFolder

TRIM_EVERY_SECONDS = 3600


def trim(work_folder: WorkFolder, keep: int, has_built: bool) -> None:
    """Removes the least recently used trees and builds until the rest fits in `keep` bytes."""
    stamp = work_folder.machine / "trimmed"
    if not has_built and _was_trimmed_lately(stamp, keep):  # measuring large trees is slow
        return
    folders = _folders_in(work_folder.trees) + _folders_in(work_folder.builds)
    folders.sort(key=lambda path: path.stat().st_mtime)
    sizes = {path: disk_usage(path) for path in folders}
    for path in folders:
        if sum(sizes.values()) > keep and _free_unless_used(path, dry_run=False):
            del sizes[path]
    if work_folder.machine.is_dir() and all(sizes.values()) and len(sizes) == len(folders):
        stamp.write_text(str(keep))


def _was_trimmed_lately(stamp: Path, keep: int) -> bool:
    try:
        age = time.time() - stamp.stat().st_mtime
        return int(stamp.read_text()) == keep and age < TRIM_EVERY_SECONDS
    except (OSError, ValueError):
        return False


def clean(work_folder: WorkFolder, old_jobs: list[str], dry_run: bool) -> dict[str, int]:
    """Returns the size of each path that was freed."""
    is_at_work = False
    projects_in_use = set()
    for job in map(JobFolder, _folders_in(work_folder.jobs)):
        if job.done.exists():
            continue
        has_worker = Lock(job.lock).is_held()
        is_at_work = is_at_work or has_worker
        if has_worker or job.path.name not in old_jobs:
            projects_in_use.add((read_json(job.spec) or {}).get("project"))

    freed = {}
    lockable = _folders_in(work_folder.trees)
    if not is_at_work:  # a worker uses the cached builds without locking them
        lockable += _folders_in(work_folder.builds)
    for path in lockable:
        size = disk_usage(path)
        if _free_unless_used(path, dry_run):
            freed[str(path)] = size

    unused = []
    for job in map(work_folder.job, old_jobs):
        if job.path.is_dir() and not Lock(job.lock).is_held():
            unused.append(job.path)
    unused += [path for path in _folders_in(work_folder.stores) if path.stem not in projects_in_use]
    for path in unused:
        freed[str(path)] = disk_usage(path)
        if not dry_run:
            remove(path)
    return freed


def _folders_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    return [path for path in folder.iterdir() if path.is_dir()]


def _free_unless_used(path: Path, dry_run: bool) -> bool:
    lock = lock_beside(path)
    if not lock.take():
        return False
    if not dry_run:
        remove(path)
    lock.release()
    return True
