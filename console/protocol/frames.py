"""What passes between controller and agent: a line of JSON, then `size` bytes."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from ..base.enums import StrEnum

CHUNK_SIZE = 256 * 1024
BEAT_SECONDS = 0.5


class FrameKind(StrEnum):
    # From the controller.
    CALL = "call"  # the body names one of calls.py, and has its fields
    UPLOAD = "upload"  # follows `Ship`; an empty one is the last
    INTERRUPT = "interrupt"  # during `Follow`: cancel the job
    # From the agent. A reply or an error ends a call.
    REPLY = "reply"
    ERROR = "error"  # the body is a sentence
    BEAT = "beat"  # shows that the link is alive
    OUTPUT = "output"  # whole lines of the log
    EVENTS = "events"  # whole lines of the journal
    WAITING = "waiting"  # the body says why a queued job is not running, or is empty
    FILE = "file"


class Frame(NamedTuple):
    kind: FrameKind
    body: Any = None
    payload: bytes = b""

    def pack(self) -> bytes:
        header = {"kind": self.kind, "body": self.body, "size": len(self.payload)}
        return json.dumps(header).encode() + b"\n" + self.payload


class FrameReader:
    """Gives whole frames, however the bytes arrive. Raises EOFError at the end."""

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

    @property
    def has_more(self) -> bool:
        """Whether a further frame came with the last. `select` cannot see that one."""
        return bool(self._buffer)

    def line(self) -> bytes:
        while (end := self._buffer.find(b"\n")) < 0:
            self._fill()
        return self._take(end + 1)

    def frame(self) -> Frame:
        header = json.loads(self.line())
        return Frame(FrameKind(header["kind"]), header["body"], self._take(header["size"]))
