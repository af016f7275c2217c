"""File locks, which the kernel frees when their holder dies."""

from __future__ import annotations

import contextlib
import fcntl
import getpass
import itertools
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


def machine_id() -> str:
    """The same in all of a machine's containers."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    except OSError:
        return os.uname().nodename


def shared_folder(path: str) -> Path:
    """A folder in which every user of the host may make files."""
    folder = Path(path).expanduser()
    if not folder.parent.exists():  # the user's umask must not shut others out of these either
        shared_folder(str(folder.parent))
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        folder.chmod(0o1777)
    return folder


class Lock:
    """A lock between processes, which can name its holders. Other users can take a `public` one.

    A sole holder's name is in the file. Each of several has a numbered lock of its own beside it,
    since a name in the shared file would outlast the holder.
    """

    def __init__(self, path: Path, public: bool = False) -> None:
        self.path = path
        self._is_public = public
        self._fd: int | None = None
        self._name_tag: Lock | None = None

    def _open(self) -> int:
        # In a sticky folder, O_CREAT is refused on another user's file.
        flags = os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
        mode = 0o666 if self._is_public else 0o600
        try:
            fd = os.open(self.path, flags | os.O_CREAT | os.O_EXCL, mode)
        except FileExistsError:
            return os.open(self.path, flags)
        os.fchmod(fd, mode)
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
        self._fd = fd
        with contextlib.suppress(OSError):  # the lock holds without a name, as on a full disk
            if holder and shared:
                self._name_tag = next(tag for tag in self._name_tags() if tag.take(holder))
            elif holder and os.fstat(fd).st_nlink == 1:  # never write through another's hard link
                os.ftruncate(fd, 0)
                os.pwrite(fd, holder.encode(errors="replace"), 0)
        return True

    def _name_tags(self) -> Iterator[Lock]:
        for number in itertools.count():
            yield Lock(self.path.with_name(f"{self.path.name}.{number}"), self._is_public)

    def take_within(self, seconds: float, shared: bool = False) -> bool:
        deadline = time.monotonic() + seconds
        while not self.take(shared=shared):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def release(self) -> None:
        if self._name_tag:
            self._name_tag.release()
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None

    def fileno(self) -> int:
        """A child that inherits this holds the lock for as long as it keeps it open."""
        assert self._fd is not None
        return self._fd

    def is_current(self) -> bool:
        """False if the file that was locked has since been removed."""
        try:
            return self._fd is not None and os.path.samestat(os.fstat(self._fd), self.path.stat())
        except OSError:
            return False

    def is_held(self) -> bool:
        """By a sole holder."""
        if not self.path.exists():
            return False
        other = Lock(self.path)
        free = other.take(shared=True)
        other.release()
        return not free

    def holder(self) -> str:
        return ", ".join(self.holders()) or "another run"

    def holders(self) -> list[str]:
        """Those who hold it now, and gave a name."""
        names = []
        with contextlib.suppress(OSError):
            tags = itertools.takewhile(lambda tag: tag.path.exists(), self._name_tags())
            for lock in filter(Lock.is_held, [self, *tags]):
                with open(lock._open(), "rb") as file:
                    names.append(plain(file.read(200).decode(errors="replace")).strip())
        return list(filter(None, names))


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


@contextlib.contextmanager
def unless_held(lock: Lock) -> Iterator[bool]:
    """Whether nobody holds the lock. Then nobody can, until the block ends."""
    try:
        is_free = lock.take()
    except OSError:  # on a full disk, a file that is absent may not be made
        is_free = not lock.path.exists() and lock.path.parent.exists()
    try:
        yield is_free
    finally:
        lock.release()
