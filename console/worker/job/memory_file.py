"""Files for evidence that a process writes. They lie in memory, where no full disk reaches."""

from __future__ import annotations

import contextlib
import os
import tempfile
import weakref
from pathlib import Path


class MemoryFile:
    """Any process of the user's can open it by `path`. Where that cannot be, it lies in `scratch`.

    It goes when it is closed, or dropped.
    """

    def __init__(self, scratch: Path) -> None:
        self.fd, self.path = _in_memory() or tempfile.mkstemp(dir=scratch)
        self.close = weakref.finalize(self, _close, self.fd, self.path)

    @property
    def size(self) -> int:
        return os.fstat(self.fd).st_size

    def read(self, offset: int = 0) -> bytes:
        return os.pread(self.fd, self.size - offset, offset)

    def lines(self) -> list[str]:
        """The whole ones."""
        return self.read().decode().split("\n")[:-1]


def _in_memory() -> tuple[int, str] | None:
    with contextlib.suppress(AttributeError, OSError):
        process = os.readlink("/proc/self")  # in a container, it may differ from `getpid`
        fd = os.memfd_create("patch-console")
        path = f"/proc/{process}/fd/{fd}"
        if os.access(path, os.W_OK):
            return fd, path
        os.close(fd)
    return None


def _close(fd: int, path: str) -> None:
    os.close(fd)
    if not path.startswith("/proc/"):
        Path(path).unlink(missing_ok=True)
