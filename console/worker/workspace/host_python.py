"""Undoes what builds install into the host's Python, once the job's tests have ended."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

from ...base.files import digest, read_json, remove, write_json
from ...base.locks import Lock
from ...base.text import listed
from ..job.context import JobContext
from ..job.processes import job_mark
from . import installed
from .listing import Listing, scan, state_at
from .safekeeping import Changes, Safekeeping

STORES = ".patch-console"  # in each folder of the environment, since a hard link stays on its disk


class HostPython:
    """A build in a checkout installs there. Any other does so only by the interpreter's whole path.

    Each build is watched by itself, so that what a person installs between builds stays. Its store
    is named NODE-JOB-NUMBER, and is dropped at once if the build has changed nothing.
    """

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._node = digest(socket.gethostname())
        self._job = digest(job_mark(context.folder))
        self._locks: list[Lock] = []
        self._builds = 0

    @contextlib.contextmanager
    def watching_a_build(self) -> Iterator[None]:
        self._builds += 1
        name = f"{self._node}-{self._job}-{self._builds:06}"
        keepings: dict[Safekeeping, Lock] = {}
        try:
            for root in installed.writable_folders():
                keeping = Safekeeping(root, root / STORES / name)
                keeping.store.mkdir(parents=True, exist_ok=True)
                keepings[keeping] = Lock(keeping.store / "lock")
                keepings[keeping].take_within(float("inf"))
                keeping.begin(_listing(root), job_mark(self._context.folder), self._context.stop)
            yield
        finally:
            for keeping, lock in keepings.items():
                self._locks.append(lock)
                _note_changes(keeping)

    def restore(self) -> None:
        """Also after the jobs on this node that have died."""
        for lock in self._locks:
            lock.release()
        self._locks = []
        for root in installed.writable_folders():
            for store in sorted(root.glob(f"{STORES}/*-*-*"), reverse=True):  # the last build first
                node, job, _ = store.name.split("-", 2)
                lock = Lock(store / "lock")
                with contextlib.suppress(FileNotFoundError, PermissionError):  # another job's work
                    if (node == self._node or job == self._job) and lock.take():
                        self._undo(Safekeeping(root, store))
                lock.release()
            with contextlib.suppress(OSError):
                (root / STORES).rmdir()

    def _undo(self, keeping: Safekeeping) -> None:
        root, context = keeping.root, self._context
        changes: Changes | None = read_json(keeping.store / "changes.json")
        if changes is None:  # its job died in the build
            changes = keeping.changes(new=_listing(root)) if keeping.has_begun else {}
        now = {path: state_at(root, path) for path in changes}
        names = listed(sorted({path.partition("/")[0] for path in changes}), 5)
        aside = context.work_folder.builds / f"installed-{context.job.run}" / keeping.store.name

        def rescue(path: str) -> None:
            """A person may have installed it while the build ran."""
            if os.path.lexists(root / path):
                with contextlib.suppress(OSError):
                    (aside / path).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(str(root / path), aside / path)
                remove(root / path)

        # Half of an old package must not be mixed into one that its owner has installed since.
        if any(now[path] not in (changes[path], keeping.before.get(path)) for path in changes):
            said = f"A build changed {names} in {root}. That has changed again since, and stays."
        elif lost := keeping.put_back(
            [path for path in changes if now[path] != keeping.before.get(path)], rescue
        ):
            said = f"A build wrote into {listed(lost, 5)} in {root}. Install that again."
        else:
            said = f"A build changed {names} in {root}. That is undone; its files are in {aside}."
        keeping.close()
        if changes:
            with contextlib.suppress(OSError):  # a full work folder must not stop the rest
                context.journal.notice(said)


def _listing(root: Path) -> Listing:
    """The shallowest first: installers write into pointers such as `.pth`, and replace the rest."""
    found = scan(root, left_out=STORES)
    return dict(sorted(found.items(), key=lambda entry: entry[0].count("/")))


def _note_changes(keeping: Safekeeping) -> None:
    keeping.stop()
    changes = keeping.changes(new=_listing(keeping.root)) if keeping.has_begun else {}
    if not changes:
        keeping.close()
        return
    keeping.drop_all_but(changes)
    with contextlib.suppress(OSError):  # without it, the heartbeat tells what the build did
        write_json(keeping.store / "changes.json", changes, durable=True)
