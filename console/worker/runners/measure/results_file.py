"""The file that a benchmark writes. Only what this very process put there may count."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from ....base.files import remove
from .readings import Unreadable

MAX_SIZE = 64 << 20
_TABLES = (".csv", ".tsv")


@contextlib.contextmanager
def fresh_file(name: str, root: Path) -> Iterator[Callable[[], str]]:
    """Gives a function that reads the file once the process has ended.

    A file that is there already holds old numbers, and may be the user's. It is renamed, which
    needs no space, and put back. Of a table the header stays, for a script that only adds rows.
    """
    path = _place_of(name, root)
    with contextlib.ExitStack() as stack:
        header = b""
        if path.is_file():
            old = stack.enter_context(path.open("rb"))
            with contextlib.suppress(OSError):
                fcntl.flock(old, fcntl.LOCK_SH)  # tells `put_back` that its job is alive
            path.rename(_aside(path))
            stack.callback(_aside(path).replace, path)
            if name.lower().endswith(_TABLES):
                header = old.readline(MAX_SIZE).rstrip(b"\r\n") + b"\n"
                path.write_bytes(header)
        elif not path.exists():
            stack.callback(remove, path)
        yield lambda: _read(path, header)


def put_back(name: str, root: Path, job_folder: Path) -> None:
    """After a worker died in `fresh_file`. What is in its place may be the user's by now."""
    path = _place_of(name, root)
    if not _aside(path).is_file():
        return
    with _aside(path).open("rb") as old:
        try:
            fcntl.flock(old, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        except OSError:  # on NFS, only a writer may take it alone
            pass
        if path.is_file():
            shutil.move(str(path), job_folder / f"displaced-{path.name}")
        _aside(path).rename(path)


def _place_of(name: str, root: Path) -> Path:
    return (root / os.path.expanduser(name)).resolve()


def _aside(path: Path) -> Path:
    return path.with_name(f"{path.name}.kept-by-console")


def _read(path: Path, header: bytes) -> str:
    data = b""
    if path.is_file():
        with path.open("rb") as file:
            data = file.read(MAX_SIZE + 1)
    if data in (b"", header):
        raise Unreadable("the command did not write it. Its path starts at the tree's root.")
    if len(data) > MAX_SIZE:
        raise Unreadable(f"it is over the limit of {MAX_SIZE >> 20} MiB.")
    return data.decode("utf-8-sig", errors="replace")
