"""What a folder holds, in enough detail to tell later what was written to it."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Callable
from pathlib import Path

BYTECODE = "__pycache__"
BLOCK_SIZE = 512
# A file's size, time in nanoseconds and mode; empty for a folder. A list, as it is stored in JSON.
FileState = list[int]
Listing = dict[str, FileState]


def state_of(found: os.stat_result) -> FileState:
    if stat.S_ISDIR(found.st_mode):
        return []
    return [found.st_size, found.st_mtime_ns, found.st_mode]


def state_at(root: Path, path: str) -> FileState | None:
    """None if nothing is there."""
    try:
        return state_of(os.lstat(f"{root}/{path}"))
    except OSError:
        return None


def is_file(state: FileState) -> bool:
    return bool(state)


def modified_ns(state: FileState) -> int:
    return state[1]


def scan(
    root: Path, enter: Callable[[str], None] = lambda _: None, left_out: str = ".git"
) -> Listing:
    """`enter` hears of each folder before it is read, and of those of Python's bytecode."""
    listing: Listing = {}
    folders = [""]
    while folders:
        prefix = folders.pop()
        with contextlib.suppress(OSError):
            enter(prefix.rstrip("/"))
            if f"/{prefix}".endswith(f"/{BYTECODE}/"):
                continue
            with os.scandir(root / prefix) as entries:
                for entry in entries:
                    if entry.name == left_out:
                        continue
                    state = state_of(entry.stat(follow_symlinks=False))
                    if entry.name != BYTECODE:
                        listing[prefix + entry.name] = state
                    if not state:
                        folders.append(f"{prefix}{entry.name}/")
    return listing


def drop_cut_bytecode(folder: Path) -> None:
    """On a full disk, Python keeps a .pyc that ends with the last block, and then fails on it."""
    for entry in os.scandir(folder):
        if entry.name.endswith(".pyc") and entry.stat().st_size % BLOCK_SIZE == 0:
            os.unlink(entry.path)
