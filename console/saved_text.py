"""Reads the files that people save, whatever their editor did to them."""

import json
import re
from pathlib import Path
from typing import IO

from console.errors import ConsoleError


def read_bytes(path: Path, what: str, limit: int) -> bytes:
    try:
        with open(path, "rb") as file:
            return read_up_to(file, f"The {what} {path}", limit)
    except OSError as error:
        raise ConsoleError(
            f"Cannot read the {what} {path}: {error.strerror}. Check the path."
        ) from None


def read_up_to(file: IO[bytes], name: str, limit: int) -> bytes:
    data = file.read(limit + 1)
    if len(data) > limit:
        raise ConsoleError(
            f"{name} is over the limit of {limit >> 20} MiB. Check that it is the one, or split it."
        )
    return data


def as_utf8(data: bytes) -> bytes:
    """Drops a BOM and undoes UTF-16 and UTF-32. All other bytes stay, as a patch needs them to."""
    encoding = json.detect_encoding(data)
    if not encoding.startswith("utf-8"):
        data = data.decode(encoding, "replace").encode()
    return re.sub(rb"\A(?:\xef\xbb\xbf)+", b"", data, count=1)


def read_text(path: Path, what: str, limit: int) -> str:
    data = as_utf8(read_bytes(path, what, limit))
    try:
        return data.decode().replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConsoleError(
            f"{path}, line {line}: this is not UTF-8. Save the {what} as UTF-8."
        ) from None
