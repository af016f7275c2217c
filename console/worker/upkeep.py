"""Frees a host's trees, cached builds and finished jobs. Nothing in use is touched."""

from __future__ import annotations

import time
from collections.abc import Container
from pathlib import Path

from ..base.files import REMOVED_SUFFIX, disk_usage, read_json, remove, remove_whole
from ..base.locks import lock_beside, unless_held
from ..protocol.layout import JobFolder, WorkFolder
from ..schedulers.table import has_worker
from .workspace.snapshots import SnapshotStore

TRIM_EVERY_SECONDS = 3600


def ask_for_trim(work_folder: WorkFolder) -> None:
    """After something large has been kept."""
    remove(work_folder.machine / "trimmed")


def trim(work_folder: WorkFolder, keep: int, has_built: bool) -> None:
    """Removes the least recently used trees and builds until the rest fits in `keep` bytes."""
    stamp = work_folder.machine / "trimmed"
    if not has_built and _was_trimmed_lately(stamp, keep):  # measuring large trees is slow
        return
    folders = _trees_and_builds(work_folder)
    folders.sort(key=lambda path: path.stat().st_mtime)
    sizes = {path: disk_usage(path) for path in folders}
    for path in folders:
        if sum(sizes.values()) <= keep:
            break
        with unless_held(lock_beside(path)) as is_unused:
            if is_unused:
                remove_whole(path)
                del sizes[path]
    if work_folder.machine.is_dir() and all(sizes.values()) and len(sizes) == len(folders):
        stamp.write_text(str(keep))


def _was_trimmed_lately(stamp: Path, keep: int) -> bool:
    try:
        age = time.time() - stamp.stat().st_mtime
        return int(stamp.read_text()) == keep and 0 <= age < TRIM_EVERY_SECONDS
    except (OSError, ValueError):
        return False


def clean(work_folder: WorkFolder, old_jobs: list[str], dry_run: bool) -> dict[str, int]:
    """Returns the size of each path that was freed."""
    freed = {}

    def free(path: Path) -> None:
        freed[str(path)] = disk_usage(path)
        if not dry_run:
            remove_whole(path)

    for path in _trees_and_builds(work_folder):
        with unless_held(lock_beside(path)) as is_unused:
            if is_unused:
                free(path)
    for path in _folders_in(work_folder.jobs):
        if path.name in old_jobs and not has_worker(JobFolder(path)):
            free(path)
    for path in _folders_in(work_folder.stores):
        with unless_held(SnapshotStore(path).in_use()) as is_unused:
            # Only now, since whoever held it a moment ago may have submitted a job.
            if is_unused and path.stem not in _projects_of_open_jobs(work_folder, but=freed):
                free(path)
    for folder in (*work_folder.all_caches(), work_folder.jobs, work_folder.stores):
        for leftover in [] if dry_run else folder.glob(f".*{REMOVED_SUFFIX}"):
            remove(leftover)
    return freed


def _projects_of_open_jobs(work_folder: WorkFolder, but: Container[str]) -> set[str]:
    jobs = [JobFolder(path) for path in _folders_in(work_folder.jobs) if str(path) not in but]
    specs = [read_json(job.spec) for job in jobs if not job.done.exists()]
    return {spec.get("project", "") for spec in specs if isinstance(spec, dict)}


def _trees_and_builds(work_folder: WorkFolder) -> list[Path]:
    return [path for folder in work_folder.all_caches() for path in _folders_in(folder)]


def _folders_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return []
    return [path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")]
