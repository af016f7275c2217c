"""Undoes what builds install into the host's Python, once the job's tests have ended."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import shutil
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from ...base.files import digest, read_json, remove, write_json
from ...base.locks import Lock
from ...base.text import listed
from ..job.context import JobContext
from ..job.processes import commands_of_others, job_mark
from . import installed
from .listing import Listing, scan, state_at
from .safekeeping import Changes, Safekeeping

STORES = ".patch-console"  # in each folder of the environment, since a hard link stays on its disk
SECONDS_BETWEEN_LOOKS = 0.25
_INSTALLER = re.compile(
    rb"(^|[/\0])(pip[\d.]*|uv|conda|(micro)?mamba|poetry|pdm)\0(.*\0)?"
    rb"((un)?install|sync|add|remove|update)\0"
)


class HostPython:
    """A build in a checkout installs there. Any other does so only by the interpreter's whole path.

    Each build is watched by itself, so that what a person installs between builds stays. Its store
    is named NODE-JOB-NUMBER, and is dropped at once if the build has changed nothing.
    """

    def __init__(self, context: JobContext) -> None:
        self._context = context
        self._node = digest(socket.gethostname())
        self._job = digest(job_mark(context.folder))
        self._locks: dict[Path, Lock] = {}  # by store, for those that this process has made
        self._builds = 0

    @contextlib.contextmanager
    def watching_a_build(self) -> Iterator[None]:
        self._builds += 1
        context, name = self._context, f"{self._node}-{self._job}-{self._builds:06}"
        keepings = []
        others = _OtherInstallers()
        try:
            for root in installed.writable_folders():
                keeping = Safekeeping(root, root / STORES / name)
                with _alone_in(root):
                    keeping.store.mkdir(parents=True, exist_ok=True)
                    self._locks[keeping.store] = Lock(keeping.store / "lock")
                    self._locks[keeping.store].take()
                keepings.append(keeping)
                keeping.begin(_listing(root), job_mark(context.folder), context.stop)
            context.stop.watches.append(others.look)
            yield
        finally:
            with contextlib.suppress(ValueError):
                context.stop.watches.remove(others.look)
            # Beside a layer, a change is far more likely theirs than the build's.
            is_of_build = bool(context.job.host.machine.checkout) or not others.were_seen
            for keeping in keepings:
                _note_changes(keeping, is_of_build)

    def restore(self) -> None:
        """Also after the jobs on this node that have died."""
        for root in installed.writable_folders():
            if (root / STORES).exists():
                with _alone_in(root), contextlib.suppress(PermissionError):  # another user's stores
                    self._restore_in(root)
        for lock in self._locks.values():
            lock.release()
        self._locks = {}

    def _restore_in(self, root: Path) -> None:
        for store in sorted(root.glob(f"{STORES}/[!.]*-*-*"), reverse=True):  # the last build first
            node, job, _ = store.name.split("-", 2)
            if store in self._locks:
                self._undo(Safekeeping(root, store), is_own=True)
            elif (node == self._node or job == self._job) and not Lock(store / "lock").is_held():
                self._undo(Safekeeping(root, store), is_own=False)
        with contextlib.suppress(OSError):
            (root / STORES).rmdir()

    def _undo(self, keeping: Safekeeping, is_own: bool) -> None:
        root, context = keeping.root, self._context
        changes: Changes | None = read_json(keeping.store / "changes.json")
        if changes is None:  # its job died in the build
            changes = keeping.changes(new=_listing(root)) if keeping.has_begun else {}
        now = {path: state_at(root, path) for path in changes}
        _, job, number = keeping.store.name.split("-", 2)
        of_job = context.work_folder.builds / f"installed-{job}"  # one notice serves all its builds
        aside = of_job / number

        def set_aside(file: Path, place: Path) -> None:
            if os.path.lexists(file):
                with contextlib.suppress(OSError):
                    place.parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(str(file), place)
                remove(file)

        # Half of an old package must not be mixed into one that its owner has installed since.
        known = {path: (None, changes[path], keeping.before.get(path)) for path in changes}
        if not is_own and any(now[path] not in known[path] for path in changes):
            said = "That has changed again since, and stays. The files from before are in"
        elif lost := keeping.put_back(
            [path for path in changes if now[path] != keeping.before.get(path)],
            rescue=lambda path: set_aside(root / path, aside / "after" / path),
        ):
            said = f"Install {listed(lost, 5)} again. The rest is undone, and its files are in"
        else:
            said = "That is undone, and its files are in"
        for path, kept in keeping.displaced().items():
            set_aside(kept, aside / "before" / path)
        keeping.close()
        if changes:
            with contextlib.suppress(OSError):  # a full work folder must not stop the rest
                context.journal.notice(f"A build changed {root}. {said} {of_job}.")


class _OtherInstallers:
    """Looks out for a person's own pip, uv or conda."""

    def __init__(self) -> None:
        self.were_seen = False
        self._next_look = 0.0

    def look(self) -> None:
        if not self.were_seen and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + SECONDS_BETWEEN_LOOKS
            self.were_seen = any(map(_INSTALLER.search, commands_of_others()))


@contextlib.contextmanager
def _alone_in(root: Path) -> Iterator[None]:
    """Stores must be undone in order, and so by one job."""
    fd = os.open(root, os.O_RDONLY)
    try:
        with contextlib.suppress(OSError):  # NFS locks no folder
            fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)


def _listing(root: Path) -> Listing:
    """The shallowest first: installers write into pointers such as `.pth`, and replace the rest."""
    found = scan(root, left_out=STORES)
    return dict(sorted(found.items(), key=lambda entry: entry[0].count("/")))


def _note_changes(keeping: Safekeeping, is_of_build: bool) -> None:
    keeping.stop()
    changes = (
        keeping.changes(new=_listing(keeping.root)) if keeping.has_begun and is_of_build else {}
    )
    if not changes:
        keeping.close()
        return
    keeping.drop_all_but(changes)
    with contextlib.suppress(OSError):  # without it, the heartbeat tells what the build did
        write_json(keeping.store / "changes.json", changes, durable=True)
