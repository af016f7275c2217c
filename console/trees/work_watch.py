"""Tells when a saved file, a commit or a checkout has changed the user's work."""

import contextlib
import os
import time
from collections.abc import Iterator

from console.errors import ConsoleError
from console.trees.checked_out import CheckedOut, checked_out
from console.trees.refs import Refs
from console.trees.repository import Repository
from console.trees.settings import PROJECT_FILE
from console.trees.work import start_of_work, work_in_progress

PAUSE_SECONDS = 0.15
SAVE_SECONDS = 0.05  # an editor may save in several steps
TIMES_A_LOOK = 4  # in a large repository, the pause grows with the time that git takes


class WorkWatch:
    """Counts from its making. It asks git, so ignored files and network disks need no care."""

    def __init__(self, git: Repository) -> None:
        self._git = git
        self._last_look = self._look()
        self._work = self._read_work()
        self._next_look = 0.0
        self._has_changed = False

    def has_changed(self) -> bool:
        """May be asked often. A file that is no part of the patch, such as a log, is no change."""
        started = time.monotonic()
        if self._has_changed or started < self._next_look:
            return self._has_changed
        look = self._look()
        if look != self._last_look:
            time.sleep(SAVE_SECONDS)
            self._last_look = look
            self._has_changed = self._read_work() != self._work
        took = time.monotonic() - started
        self._next_look = started + took + max(PAUSE_SECONDS, TIMES_A_LOOK * took)
        return self._has_changed

    def _look(self) -> set[object]:
        options = ["--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty"]
        entries = self._git.execute("--no-optional-locks", "status", *options).output.split(b"\0")
        paths = [os.fsdecode(entry[3:]) for entry in entries if entry]
        look = {self._git.attempt("rev-parse", "HEAD"), *map(self._stamp, [PROJECT_FILE, *paths])}
        with contextlib.suppress(ConsoleError):  # as while one is being removed
            look.update(self._look_inside(checked_out(self._git)))
        return look

    def _look_inside(self, submodules: list[CheckedOut]) -> Iterator[object]:
        for one in submodules:
            yield one.git.root, one.head
            yield from (self._stamp(str(one.git.root / path)) for path in one.changed)
            yield from self._look_inside(one.inner)

    def _stamp(self, path: str) -> object:
        with contextlib.suppress(OSError):
            found = os.lstat(self._git.root / path)
            return path, found.st_size, found.st_ctime_ns
        return path

    def _read_work(self) -> object:
        try:
            refs = Refs(self._git)
            work = work_in_progress(self._git, start_of_work(refs) or "HEAD")
            return refs.resolve("HEAD", "base"), work.tree, self._stamp(PROJECT_FILE)
        except (ConsoleError, OSError) as error:  # as in a merge, or as a file is replaced
            return str(error)
