"""Puts a folder's files back as they were, although there may be too many to copy."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import select
import shutil
import stat
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from ...base.files import read_json, remove, remove_whole, write_json
from ...protocol import entry
from ..errors import SetupFailed
from ..job.stopping import StopSignal
from .keeper import HEARTBEAT, SHARED_SUFFIX
from .listing import FileState, Listing, is_file, state_at

SPARE_DESCRIPTORS = 50
MAX_FILES_OF_A_KEEPER = 200_000
LATE_NS = 10**9  # how long a change of the job's may follow the last heartbeat
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH

Rescue = Callable[[str], None]  # moves what is at a path out of the way
Changes = dict[str, "FileState | None"]  # what is now at each path. None: nothing


class Safekeeping:
    """`begin`, let the job's processes run, `stop`, and `put_back` what `changes` shows.

    Each file gets a hard link in the store, which takes no space and survives its removal. Only a
    write in place would reach through the link, so a keeper copies the file just before that.
    Where the system has no leases the keeper copies a few files at once, and the rest can be made
    read-only. All state is in the store, so a later job can finish the work of one that died.
    """

    def __init__(self, root: Path, store: Path) -> None:
        self.root = root
        self.store = store
        self.before: Listing = read_json(store / "before.json") or {}
        self._keepers: list[subprocess.Popen[bytes]] = []
        self._stop: StopSignal | None = None
        self._unguarded: set[str] = set()  # open to a write in place
        self.read_only: set[str] = set()
        self._is_own = False  # this process has watched over it from the start

    @property
    def has_begun(self) -> bool:
        return (self.store / "before.json").exists()

    def begin(self, listing: Listing, job_mark: str, stop: StopSignal, copied: int = 0) -> None:
        """So many of the first files are `copied` at once, as far as that is cheap."""
        self.store.mkdir(parents=True, exist_ok=True)
        (self.store / HEARTBEAT).touch()
        write_json(self.store / "before.json", listing, durable=True)
        self.before, self._is_own, self._stop = listing, True, stop
        files = [
            (str(self.root / path), str(kept))
            for path, kept in self._places().items()
            if is_file(listing[path]) and _has_content(listing[path])
        ]
        unguarded = []
        step = _files_of_a_keeper()
        for start in range(0, len(files), step):
            unguarded += self._start_keeper(
                files[start : start + step], job_mark, 0 if start else copied
            )
        stop.watches.append(self._check_keepers)
        self._unguarded = {os.path.relpath(file, self.root) for file in unguarded}

    def _places(self) -> dict[str, Path]:
        return {path: self.store / str(number) for number, path in enumerate(self.before)}

    def _start_keeper(self, files: list[tuple[str, str]], job_mark: str, copied: int) -> list[str]:
        argv = entry.command(
            sys.executable, entry.Program.KEEPER, str(self.store), job_mark, str(copied)
        )
        keeper = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._keepers.append(keeper)
        assert keeper.stdin is not None
        keeper.stdin.write(json.dumps(files).encode() + b"\n")
        keeper.stdin.flush()
        return self._reply_of(keeper)

    def _reply_of(self, keeper: subprocess.Popen[bytes]) -> list[str]:
        assert keeper.stdout is not None
        reply = json.loads(keeper.stdout.readline() or "null")
        if isinstance(reply, dict):
            raise OSError(reply["errno"], os.strerror(reply["errno"]), str(self.store))
        if reply is None:
            raise SetupFailed(f"The process that guards the files in {self.root} died. Run again.")
        return list(reply)

    def _check_keepers(self) -> None:
        """After its first reply, a keeper speaks only of a failure."""
        for keeper in list(self._keepers):
            if keeper.stdout and select.select([keeper.stdout], [], [], 0)[0]:
                self._reply_of(keeper)

    def make_read_only(self) -> None:
        """The files that no keeper could guard."""
        self.read_only = self._unguarded
        for path in self.read_only:
            with contextlib.suppress(OSError):
                (self.root / path).chmod(stat.S_IMODE(self.before[path][2]) & ~_WRITABLE)

    def stop(self) -> None:
        """Ends the watch, and undoes `make_read_only`."""
        if self._stop and self._check_keepers in self._stop.watches:
            self._stop.watches.remove(self._check_keepers)
        for keeper in self._keepers:
            keeper.kill()
            keeper.communicate()
        self._keepers = []
        for path, old in self.before.items():
            if is_file(old) and self._was_made_read_only(path, old):
                with contextlib.suppress(OSError):
                    (self.root / path).chmod(stat.S_IMODE(old[2]))

    def _was_made_read_only(self, path: str, old: FileState) -> bool:
        size, time, mode = old
        if self._is_own and path not in self.read_only:
            return False
        return state_at(self.root, path) == [size, time, mode & ~_WRITABLE] != old

    def changes(self, new: Iterable[str] = ()) -> Changes:
        """`new` are paths that did not exist. What changed after a job's death is its owner's."""
        now = {path: state_at(self.root, path) for path in (*self.before, *new)}
        return {
            path: state
            for path, state in now.items()
            if state != self.before.get(path) and not self._is_later(path)
        }

    def _is_later(self, path: str) -> bool:
        if self._is_own:
            return False
        place = self.root / path
        while not os.path.lexists(place):  # a removal shows in the folder's time
            place = place.parent
        return place.lstat().st_ctime_ns > (self.store / HEARTBEAT).stat().st_mtime_ns + LATE_NS

    def put_back(self, paths: Iterable[str], rescue: Rescue) -> list[str]:
        """Returns the files of which there is no copy."""
        places = self._places()
        lost = []
        for path in sorted(paths):  # a folder comes before what is in it
            target, old = self.root / path, self.before.get(path)
            if old is None or not is_file(old):
                if state_at(self.root, path) != old:
                    rescue(path)
                if old is not None:
                    target.mkdir(parents=True, exist_ok=True)
            elif not os.path.lexists(places[path]):
                lost.append(path)
            elif self._is_same_file(path, places[path]):
                is_unwritten = self._is_own and path not in self._unguarded  # or it were a copy
                _set_state(target, old, with_time=is_unwritten)
                if state_at(self.root, path) != old:
                    lost.append(path)
            else:
                kept = self._for_all_its_names(path, places[path])
                rescue(path)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(str(kept), target)
                _set_state(target, old, with_time=True)
        return lost

    def _for_all_its_names(self, path: str, kept: Path) -> Path:
        """A file with further hard links gets its old content back in place."""
        shared, draft = kept.with_suffix(SHARED_SUFFIX), kept.with_suffix(".new")
        if not shared.exists():
            return kept
        if self._is_same_file(path, shared):  # what is about to be rescued must keep its content
            shutil.copy2(shared, draft)
            os.replace(draft, self.root / path)
        with contextlib.suppress(PermissionError):
            shutil.copyfile(kept, shared)
            os.replace(shared, kept)
        return kept

    def displaced(self) -> dict[str, Path]:
        """The stored files that are the last of their content, by their old paths."""
        return {
            path: kept
            for path, kept in self._places().items()
            if state_at(self.root, path) != self.before[path]
            if os.path.lexists(kept) and not self._is_same_file(path, kept)
        }

    def _is_same_file(self, path: str, kept: Path) -> bool:
        try:
            return os.path.samestat((self.root / path).lstat(), kept.lstat())
        except OSError:
            return False

    def drop_all_but(self, paths: Iterable[str]) -> None:
        wanted = set(paths)
        for path, kept in self._places().items():
            if path not in wanted:
                remove(kept)

    def close(self) -> None:
        if self.store.exists():
            remove_whole(self.store)


def _has_content(state: FileState) -> bool:
    """Unlike a socket or a pipe."""
    return stat.S_ISREG(state[2]) or stat.S_ISLNK(state[2])


def _files_of_a_keeper() -> int:
    """It holds each of them open."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    is_bounded = 0 < limit < MAX_FILES_OF_A_KEEPER
    return max(limit - SPARE_DESCRIPTORS, 1) if is_bounded else MAX_FILES_OF_A_KEEPER


def _set_state(file: Path, old: FileState, with_time: bool) -> None:
    if not file.is_symlink():
        file.chmod(stat.S_IMODE(old[2]))
    if with_time:
        os.utime(file, ns=(old[1], old[1]), follow_symlinks=False)
