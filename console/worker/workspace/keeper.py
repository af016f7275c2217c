"""A process that copies a file just before something writes to it. See `safekeeping.py`.

It holds a Linux file lease on each file. The kernel makes whoever opens the file for writing wait,
in any language, and tells the keeper, which copies the file and then lets the writer go on.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import resource
import select
import shutil
import signal
import sys
from pathlib import Path

from ...base.files import remove
from ..job.processes import kill_all, marked

HEARTBEAT = "alive"  # a file, whose time shows until when the keeper was there
SHARED_SUFFIX = ".shared"
BEAT_SECONDS = 0.2
STOP_FROM_SIZE = 256 << 20  # the kernel holds a writer back for only 45 s
MAX_COPIED_SIZE = 256 << 20  # of the files that are copied in advance, all together
MAX_COPIED_FILES = 2000
_SET_LEASE = getattr(fcntl, "F_SETLEASE", None)
_GET_LEASE = getattr(fcntl, "F_GETLEASE", 0)


def main(store: str, job_mark: str, copied_at_once: str) -> None:
    """Reads pairs of a file and its place in the store. Answers with those that it cannot guard."""
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):  # a test may save as it gets one
        signal.signal(number, signal.SIG_IGN)
    wake_up, woken = os.pipe()
    os.set_blocking(woken, False)
    signal.signal(signal.SIGIO, lambda *_: None)
    signal.set_wakeup_fd(woken, warn_on_full_buffer=False)
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    keeper = Keeper(Path(store), job_mark)
    try:
        print(
            json.dumps(keeper.take(json.loads(sys.stdin.readline()), int(copied_at_once))),
            flush=True,
        )
        while 0 not in (ready := select.select([0, wake_up], [], [], BEAT_SECONDS)[0]):
            if ready:
                os.read(wake_up, 1 << 16)
                keeper.copy_those_asked_for()
            keeper.beat()
    except OSError as error:
        keeper.signal_job(signal.SIGSTOP)  # so that no writer gets to a file that has no copy
        print(json.dumps({"errno": error.errno}), flush=True)
        sys.stdin.read()
    # The worker has died. Its tests must not go on with nobody to guard the files.
    kill_all(lambda: marked(job_mark))
    keeper.beat()


class Keeper:
    def __init__(self, store: Path, job_mark: str) -> None:
        self._store = store
        self._job_mark = job_mark
        self._leases: dict[int, Path] = {}  # each open file's place in the store
        self._size_left = min(MAX_COPIED_SIZE, shutil.disk_usage(store).free // 10)
        self._files_left = MAX_COPIED_FILES

    def take(self, files: list[tuple[str, str]], copied_at_once: int = 0) -> list[str]:
        has_leases = self._has_leases()
        unguarded = []
        for number, (file, kept) in enumerate(files):
            try:
                if not self._take(file, Path(kept), has_leases, number < copied_at_once):
                    unguarded.append(file)
            except (FileNotFoundError, PermissionError):  # it is gone, or another user's
                continue
        self.beat()
        return unguarded

    def _take(self, file: str, kept: Path, has_leases: bool, wants_copy: bool) -> bool:
        if os.path.islink(file):
            kept.symlink_to(os.readlink(file))
            return True
        try:
            os.link(file, kept)  # it costs no space, and outlasts a removal or a replacement
        except OSError:
            self._copy(os.open(file, os.O_RDONLY), kept)
            return True
        fd = os.open(file, os.O_RDONLY)
        try:
            is_leased = has_leases and _lease(fd)
        except BlockingIOError:  # somebody is writing it, as a log. It is theirs to change
            kept.unlink()
            os.close(fd)
            return True
        size = os.fstat(fd).st_size
        if (wants_copy or not is_leased) and size <= self._size_left and self._files_left:
            self._size_left -= size
            self._files_left -= 1
            self._copy(fd, kept, is_urgent=False)
        elif is_leased:
            self._leases[fd] = kept
        else:
            os.close(fd)
            return False
        return True

    def _has_leases(self) -> bool:
        """macOS has none, nor has NFS."""
        probe = self._store / f"probe-{os.getpid()}"
        fd = os.open(probe, os.O_RDONLY | os.O_CREAT)
        try:
            return _lease(fd)
        except BlockingIOError:
            return False
        finally:
            os.close(fd)

    def copy_those_asked_for(self) -> None:
        for fd in [fd for fd in self._leases if fcntl.fcntl(fd, _GET_LEASE) != fcntl.F_RDLCK]:
            is_slow = os.fstat(fd).st_size >= STOP_FROM_SIZE
            if is_slow:
                self.signal_job(signal.SIGSTOP)
            self._copy(fd, self._leases.pop(fd))
            if is_slow:
                self.signal_job(signal.SIGCONT)

    def _copy(self, fd: int, kept: Path, is_urgent: bool = True) -> None:
        """Closes the file, which ends its lease, only once the copy is safe."""
        found, draft = os.fstat(fd), kept.with_suffix(".new")
        try:
            with open(fd, "rb", closefd=False) as original, open(draft, "wb") as copy:
                shutil.copyfileobj(original, copy, 1 << 20)
                copy.flush()
                if is_urgent:
                    os.fsync(copy.fileno())
        except OSError:
            remove(draft)
            raise
        with contextlib.suppress(PermissionError):
            os.chown(draft, found.st_uid, found.st_gid)
        os.chmod(draft, found.st_mode)
        os.utime(draft, ns=(found.st_atime_ns, found.st_mtime_ns))
        if found.st_nlink > 2 and kept.exists():  # it has other names, which a write reaches too
            os.link(kept, kept.with_suffix(SHARED_SUFFIX))
        os.replace(draft, kept)
        os.close(fd)

    def signal_job(self, number: int) -> None:
        for pid in marked(self._job_mark):
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def beat(self) -> None:
        with contextlib.suppress(OSError):
            os.utime(self._store / HEARTBEAT)


def _lease(fd: int) -> bool:
    if _SET_LEASE is None:
        return False
    try:
        fcntl.fcntl(fd, _SET_LEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        raise
    except OSError:
        return False
    return True
