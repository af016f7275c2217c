"""Frees a host's trees, cached builds and finished jobs. Nothing in use is touched."""

from __future__ import annotations

import contextlib
import time
from pathlib import Path

from .files import disk_usage, read_json, remove
from .layout import JobFolder, Layout
from .locks import Lock

TRIM_EVERY_SECONDS = 3600


def _children(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.is_dir()] if folder.is_dir() else []


def _free_unless_used(path: Path, dry_run: bool) -> bool:
    lock = Lock(path.with_name(path.name + ".lock"))
    if not lock.take():
        return False
    if not dry_run:
        remove(path)
    lock.release()
    return True


def trim(layout: Layout, keep: int, built: bool) -> None:
    """Removes the least recently used trees and builds until the rest fits in `keep`."""
    stamp = layout.machine / "trimmed"
    with contextlib.suppress(OSError, ValueError):  # measuring large trees is slow, so it is not done for nothing
        if not built and int(stamp.read_text()) == keep and time.time() - stamp.stat().st_mtime < TRIM_EVERY_SECONDS:
            return
    entries = sorted(_children(layout.places) + _children(layout.builds), key=lambda path: path.stat().st_mtime)
    sizes = {path: disk_usage(path) for path in entries}
    for path in entries:
        if sum(sizes.values()) > keep and _free_unless_used(path, dry_run=False):
            del sizes[path]
    if layout.machine.is_dir() and all(sizes.values()) and len(sizes) == len(entries):
        stamp.write_text(str(keep))


def clean(layout: Layout, jobs: list[str], dry_run: bool) -> list[tuple[str, int]]:
    """`jobs` are those whose results the controller has, or no longer wants."""
    freed = []
    unfinished = [JobFolder(path) for path in _children(layout.jobs) if not JobFolder(path).done.exists()]
    unfinished = [job for job in unfinished if job.path.name not in jobs or Lock(job.lock).is_held()]
    in_use = {(read_json(job.spec) or {}).get("project") for job in unfinished}
    working = any(Lock(job.lock).is_held() for job in unfinished)
    for path in _children(layout.places) + ([] if working else _children(layout.builds)):
        size = disk_usage(path)
        if _free_unless_used(path, dry_run):
            freed.append((str(path), size))
    old_jobs = [layout.job(name) for name in jobs]
    rest = [job.path for job in old_jobs if job.path.is_dir() and not Lock(job.lock).is_held()]
    for path in rest + [path for path in _children(layout.stores) if path.stem not in in_use]:
        freed.append((str(path), disk_usage(path)))
        if not dry_run:
            remove(path)
    return freed
