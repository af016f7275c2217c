"""Searches the sections of an ELF binary. A host need not have binutils."""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import re
import struct
from pathlib import Path

from ...base.files import file_sha256

_MAGIC = b"\x7fELF\x02\x01"  # of 64 bits, little-endian
_HEADER = struct.Struct("<40xQ10xHHH")  # where the sections are listed, and which has their names
_SECTION = struct.Struct("<I20xQQ")  # its name, offset and size


def find(path: Path, sections: tuple[bytes, ...], pattern: bytes) -> bytes:
    """The first match. Empty also for a file that is gone, or of another format."""
    with contextlib.suppress(OSError, ValueError, IndexError, struct.error):
        return _find(path, _version(path), sections, pattern)
    return b""


def has(path: Path, sections: tuple[bytes, ...], pattern: bytes) -> bool:
    return bool(find(path, sections, pattern))


def run_paths(path: Path) -> list[Path]:
    """The folders in which it looks for libraries. Its other strings are names, and no paths."""
    text = os.fsdecode(find(path, (b".dynstr",), rb"(?<=\0)[/$][^\0]*"))
    folders = re.sub(r"\$\{?ORIGIN\}?", lambda _: str(path.parent), text).split(":")
    return [Path(folder) for folder in folders if folder]


def is_static(path: Path) -> bool:
    return has(path, (b".text",), rb".") and not has(path, (b".interp",), rb".")


def sha256(path: Path) -> str:
    with contextlib.suppress(OSError):
        return _sha256(path, _version(path))
    return ""


def _version(path: Path) -> object:
    """Each test's process loads the same files, and some are large."""
    found = path.stat()
    return found.st_ino, found.st_ctime_ns, found.st_size


@functools.lru_cache(maxsize=4096)
def _sha256(path: Path, version: object) -> str:
    return file_sha256(path)[:16]


@functools.lru_cache(maxsize=4096)
def _find(path: Path, version: object, sections: tuple[bytes, ...], pattern: bytes) -> bytes:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        if data[: len(_MAGIC)] != _MAGIC:
            return b""
        table, entry_size, count, names_at = _HEADER.unpack_from(data)
        entries = [_SECTION.unpack_from(data, table + n * entry_size) for n in range(count)]
        for name_at, offset, size in entries:
            start = entries[names_at][1] + name_at
            is_wanted = data[start : data.find(b"\0", start)] in sections
            if is_wanted and (found := re.compile(pattern).search(data, offset, offset + size)):
                return found[0]
    return b""
