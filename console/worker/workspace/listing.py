"""What a folder holds, in enough detail to tell later what was written to it."""

from __future__ import annotations

import contextlib
import os
import stat
from pathlib import Path

# A file's size, time in nanoseconds and mode; empty for a folder. A list, as it is stored in JSON.
FileState = list[int]
Listing = dict[str, FileState]


def state_of(found: os.stat_result) -> FileState:
    if stat.S_ISDIR(found.st_mode):
        return []
    return [found.st_size, found.st_mtime_ns, found.st_mode]


def is_file(state: FileState) -> bool:
    return bool(state)


def modified_ns(state: FileState) -> int:
    return state[1]


def scan(root: Path) -> Listing:
    listing: Listing = {}
    folders = [""]
    while folders:
        prefix = folders.pop()
        with contextlib.suppress(OSError), os.scandir(root / prefix) as entries:
            for entry in entries:
                if entry.name in (".git", "__pycache__"):
                    continue
                state = state_of(entry.stat(follow_symlinks=False))
                listing[prefix + entry.name] = state
                if not state:
                    folders.append(f"{prefix}{entry.name}/")
    return listing
