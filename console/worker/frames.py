"""What controller and agent say to each other: a line of JSON, then `size` bytes."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

CHUNK = 256 * 1024
BEAT_SECONDS = 0.5


def pack(header: dict[str, Any], payload: bytes = b"") -> bytes:
    return json.dumps({**header, "size": len(payload)}).encode() + b"\n" + payload


class Reader:
    def __init__(self, receive: Callable[[], bytes]) -> None:
        self._receive = receive
        self._buffer = bytearray()

    def _fill(self) -> None:
        data = self._receive()
        if not data:
            raise EOFError
        self._buffer += data

    def _take(self, size: int) -> bytes:
        while len(self._buffer) < size:
            self._fill()
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data

    def line(self) -> bytes:
        while (end := self._buffer.find(b"\n")) < 0:
            self._fill()
        return self._take(end + 1)

    def frame(self) -> tuple[dict[str, Any], bytes]:
        header = json.loads(self.line())
        return header, self._take(header["size"])
