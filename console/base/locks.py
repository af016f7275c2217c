"""File locks, which the kernel frees when their holder dies."""

from __future__ import annotations

import contextlib
import fcntl
import getpass
import os
import time
from collections.abc import Iterator
from pathlib import Path

from .text import plain


def user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


def shared_folder(path: str) -> Path:
    """A folder in which every user of the host may make files."""
    folder = Path(path).expanduser()
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    return folder


class Lock:
    """A lock between processes. Its file names the holder. Other users can take a `public` one."""

    def __init__(self, path: Path, public: bool = False) -> None:
        self.path = path
        self._mode = 0o666 if public else 0o600
        self._fd: int | None = None

    def _open(self) -> int:
        # In a sticky folder, O_CREAT is refused on another user's file.
        flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            fd = os.open(self.path, flags | os.O_CREAT | os.O_EXCL, self._mode)
        except FileExistsError:
            return os.open(self.path, flags)
        os.fchmod(fd, self._mode)
        return fd

    def take(self, holder: str = "", shared: bool = False) -> bool:
        """Does not wait. Returns whether it got the lock."""
        fd = self._open()
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(fd, mode | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            os.close(fd)
            return False
        if holder and os.fstat(fd).st_nlink == 1:  # never write through another's hard link
            os.ftruncate(fd, 0)
            os.pwrite(fd, holder.encode(), 0)
        self._fd = fd
        return True

    def take_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.take():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def release(self) -> None:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def is_held(self) -> bool:
        if not self.path.exists():
            return False
        other = Lock(self.path)
        free = other.take(shared=True)
        other.release()
        return not free

    def holder(self) -> str:
        try:
            with open(self._open(), "rb") as file:
                return plain(file.read(200).decode(errors="replace")).strip() or "another run"
        except OSError:
            return "another run"


def lock_beside(folder: Path) -> Lock:
    """A lock on a folder, which outlasts the folder's removal."""
    return Lock(folder.with_name(folder.name + ".lock"))


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    lock = Lock(path)
    lock.take_within(float("inf"))
    try:
        yield
    finally:
        lock.release()
