"""The file that a benchmark writes. Only what this very process put there may count."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from ....base.files import digest
from .readings import Unreadable

MAX_SIZE = 64 << 20
_TABLES = (".csv", ".tsv")


@contextlib.contextmanager
def fresh_file(name: str, root: Path, job_folder: Path) -> Iterator[Callable[[], str]]:
    """Gives a function that reads the file once the process has ended.

    A file that is there already holds old numbers, and may be the user's. It is set aside, and
    put back as it was. Of a table the header stays, for a script that only adds rows.
    """
    path = (root / os.path.expanduser(name)).resolve()
    aside = path.with_name(f"{path.name}.kept-by-console")
    if path.is_relative_to(root.resolve()):  # where cleaning the tree would remove it
        aside = job_folder / f"results-{digest(str(path))}"
    is_kept = aside.is_file()  # by a worker that was killed
    if path.is_file() and not is_kept:
        shutil.move(path, aside)
        is_kept = True
    try:
        header = b""
        if is_kept and name.lower().endswith(_TABLES):
            with aside.open("rb") as file:
                header = file.readline(MAX_SIZE).rstrip(b"\r\n") + b"\n"
            path.write_bytes(header)
        elif is_kept:
            path.unlink(missing_ok=True)
        yield lambda: _read(path, header)
    finally:
        if is_kept:
            shutil.move(aside, path)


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
