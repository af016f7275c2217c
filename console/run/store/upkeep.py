"""Frees what the console has stored on this machine.

CONSOLE_HOME may be a folder with the user's own files, under the same names as ours. So a folder
goes only if its contents prove that the console made it, and no process holds it.
"""

import contextlib
import re
import time
from pathlib import Path

from console import home
from console.base.files import REMOVED_SUFFIX, disk_usage, read_json, remove, remove_whole
from console.base.locks import Lock, unless_held
from console.errors import ConsoleError
from console.run.store.batches import batches_without_runs
from console.run.store.index.listing import list_runs
from console.run.store.runs import RUN_ID, StoredRun
from console.trees.sources import STORE_MARK, is_store

DRAFT_SECONDS = 3600


def has_ended(run: StoredRun) -> bool:
    """A job whose contact is damaged can never be followed again, and so counts as ended."""
    for job in run.job_folders():
        with contextlib.suppress(ConsoleError):
            if Lock(job.lock).is_held() or (job.spec.exists() and not job.contact().is_over):
                return False
    return True


def free_here(old: list[StoredRun], cutoff: float, dry_run: bool) -> dict[Path, int]:
    """Returns the size of each folder that was freed."""
    freed: dict[Path, int] = {}

    def free(folder: Path) -> None:
        freed[folder] = disk_usage(folder)
        if not dry_run:
            remove_whole(folder)

    data = home.data_dir()
    bundles = [path for path in data.glob("bundles/*") if _is_old_bundle(path, cutoff)]
    drafts = [path for path in data.glob("runs/.*") if _is_abandoned_draft(path)]
    for folder in [*(run.path for run in old if _is_run(run.path, run.id)), *drafts, *bundles]:
        with unless_held(Lock(folder / "run.json")) as is_unused:
            if is_unused:
                free(folder)
    for store in filter(is_store, data.glob("objects/*")):
        with unless_held(Lock(store / STORE_MARK)) as is_unused:
            # Only now, since whoever held it a moment ago may have stored a run.
            if is_unused and store.name not in _projects_of_runs(but=set(freed)):
                free(store)
    if not dry_run:
        for batch in batches_without_runs(cutoff):
            batch.unlink(missing_ok=True)
        if (data / "index").is_dir():
            list_runs(seconds=0)  # drops what the index has of the runs that are gone
        for kind in ("runs", "objects", "bundles"):
            for leftover in data.glob(f"{kind}/.*{REMOVED_SUFFIX}"):
                remove(leftover)
    return freed


def _is_run(folder: Path, run_id: str) -> bool:
    try:
        is_named_so = RUN_ID.fullmatch(run_id) and folder.name.lstrip(".") == run_id
        return bool(is_named_so) and not folder.is_symlink() and StoredRun(folder).id == run_id
    except ConsoleError:
        return False


def _is_abandoned_draft(folder: Path) -> bool:
    try:
        is_stale = time.time() - folder.stat().st_mtime > DRAFT_SECONDS
    except OSError:
        return False
    return is_stale and _is_run(folder, folder.name[1:])


def _is_old_bundle(folder: Path, cutoff: float) -> bool:
    if folder.is_symlink() or not re.fullmatch("[0-9a-f]{16}", folder.name):
        return False
    try:
        return StoredRun(folder).path.stat().st_mtime <= cutoff
    except (ConsoleError, OSError):
        return False


def _projects_of_runs(but: set[Path]) -> set[str]:
    """Also of those that only a newer console can open."""
    projects = set()
    for folder in set(home.run_folders()) - but:
        with contextlib.suppress(KeyError, TypeError):
            projects.add(read_json(folder / "run.json")["source"]["project"])
    return projects
