"""Small file operations that several parts need."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

PROBE_SIZE = 32 * 1024
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT)
REMOVED_SUFFIX = ".console-removed"


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _NO_SPACE


def full_disk_in(text: str) -> int | None:
    """The error's number, where another program's words tell of a full disk."""
    return next((number for number in _NO_SPACE if os.strerror(number) in text), None)


def require_space(folder: Path) -> None:
    """Raises OSError on a full disk. It writes, since no figure of free space shows a quota."""
    probe = folder / f".space-{os.urandom(4).hex()}"
    try:
        probe.write_bytes(bytes(PROBE_SIZE))
    except OSError as error:
        if is_disk_full(error):
            raise OSError(error.errno, error.strerror, str(folder)) from None
    finally:
        remove(probe)


def digest(*parts: Any) -> str:
    """A short hash of any JSON data."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_sha256(path: str | Path) -> str:
    """Empty for a file that cannot be read."""
    sha = hashlib.sha256()
    try:
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                sha.update(block)
    except OSError:
        return ""
    return sha.hexdigest()


def write_whole(path: Path, data: bytes, durable: bool = False) -> None:
    """A reader sees the old content or the new, never a part."""
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}.new")
    try:
        with open(draft, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError:
        remove(draft)
        raise


def write_json(path: Path, value: Any, durable: bool = False) -> None:
    write_whole(path, json.dumps(value).encode(), durable)


def read_json(path: Path) -> Any:
    """None for a file that is absent or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def read_lines(path: Path, offset: int, limit: int) -> bytes:
    """Whole lines from an offset: about `limit` bytes, or one line if that is longer."""
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            data = file.read(limit)
            if len(data) == limit:
                data += file.readline()
    except FileNotFoundError:
        return b""
    return data[: data.rfind(b"\n") + 1]


def last_line(path: Path, limit: int = 4096) -> bytes:
    """With its newline, if it has one. Empty for a file that is absent."""
    try:
        with open(path, "rb") as file:
            file.seek(max(0, size_of(path) - limit))
            return b"".join(file.read().splitlines(keepends=True)[-1:])
    except FileNotFoundError:
        return b""


def drop_torn_line(path: Path) -> None:
    """A writer that was killed may have left half a line."""
    with open(path, "ab+") as file:
        end = size = file.seek(0, os.SEEK_END)
        while end > 0:
            start = file.seek(max(0, end - 65536))
            newline = file.read(end - start).rfind(b"\n")
            end = start + newline + 1
            if newline >= 0:
                break
        if end < size:
            file.truncate(end)


def remove(path: Path) -> None:
    """Removes a file, a link or a whole folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
        if path.exists():  # a test left a read-only folder
            path.chmod(0o700)
            for child in path.iterdir():
                remove(child)
            path.rmdir()
    else:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()


def remove_whole(folder: Path) -> None:
    """Its name goes first, so that what an interrupted removal leaves is never taken for it."""
    with contextlib.suppress(OSError):
        folder = folder.rename(folder.with_name(f".{os.urandom(4).hex()}{REMOVED_SUFFIX}"))
    remove(folder)


def disk_usage(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
