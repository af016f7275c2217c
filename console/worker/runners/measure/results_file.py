"""The file that a benchmark writes. Only what this very process put there may count."""

from __future__ import annotations

import os
from pathlib import Path

from ....base.git import Git
from .readings import Unreadable

MAX_SIZE = 64 << 20


class ResultsFile:
    """Made just before the process starts."""

    def __init__(self, name: str, root: Path, git: Git) -> None:
        self._path = root / os.path.expanduser(name)
        # A tracked file holds old numbers, or the patch's own. The tree's cleaning brings it back.
        # Any other may be the user's, and stays.
        tracked = git.attempt("--literal-pathspecs", "ls-files", "--", str(self._path))
        if tracked and self._path.is_file():
            self._path.unlink()
        self._version = self._stat()
        self._old = self._read() if self._version else b""

    def _stat(self) -> tuple[int, int] | None:
        if not self._path.is_file():
            return None
        found = self._path.stat()
        return found.st_ctime_ns, found.st_size

    def _read(self) -> bytes:
        with self._path.open("rb") as file:
            return file.read(MAX_SIZE + 1)

    def fresh_text(self) -> str:
        if self._stat() in (None, self._version):
            raise Unreadable("the command did not write it. Its path starts at the tree's root.")
        data = self._read()
        if len(data) > MAX_SIZE:
            raise Unreadable(f"it is over the limit of {MAX_SIZE >> 20} MiB.")
        if self._old and data.startswith(self._old) and data != self._old:  # rows were added
            data = self._old.partition(b"\n")[0] + b"\n" + data[len(self._old) :]
        return data.decode("utf-8-sig", errors="replace")
