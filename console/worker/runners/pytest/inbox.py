"""The worker's end of `inside/wire.py` and `inside/capture.py`."""

from __future__ import annotations

import json
import os
from collections import deque
from pathlib import Path

from ...job.memory_file import MemoryFile
from ...job.output import OutputWriter
from .messages import MARK, Message, decode

MAX_READS_AT_THE_END = 1000  # a child of the test may write on
_START_OF_DUMP = b"Fatal Python error"


class Inbox:
    """Gives a message out only after all the output before it has been logged.

    It also reads what pytest has captured and not yet passed on, at an offset that the process
    shares. The state is the output and the messages that have been read, and not yet given out.
    """

    def __init__(self, scratch: Path, output: OutputWriter) -> None:
        self.file, *self._captures = (MemoryFile(scratch) for _ in ("messages", "stdout", "stderr"))
        self.capture_files = [(file.fd, os.open(file.path, os.O_RDONLY)) for file in self._captures]
        self.bytes_read = 0
        self._output = output
        self._lines: deque[bytes] = deque()
        self._pieces: deque[bytes | None] = deque()  # output, with None for each mark
        self._start_of_mark = b""

    def add_output(self, data: bytes) -> None:
        *before_marks, rest = (self._start_of_mark + data).split(MARK)
        self._start_of_mark = b""
        for piece in before_marks:
            self._pieces += [piece, None]
        start = rest.rfind(b"\0", -len(MARK))
        if start >= 0 and MARK.startswith(rest[start:]):  # a read may end inside a mark
            self._start_of_mark = rest[start:]
            rest = rest[:start]
        self._pieces.append(rest)

    def next_marked(self) -> Message | None:
        """Logs the output up to the next mark, and returns that mark's message."""
        while self._pieces:
            piece = self._pieces.popleft()
            if piece:
                before, dump, rest = piece.partition(_START_OF_DUMP)
                self._output.feed(before)
                if dump:  # a test's last words come before it
                    self.log_captured()
                    self._output.feed(dump + rest)
            elif piece is None and (message := self.next_written()):
                return message
        return None

    def read_captured(self) -> bytes:
        return b"".join(os.read(reader, 1 << 20) for _, reader in self.capture_files)

    def log_captured(self) -> None:
        """For a process that has stopped, and so will not pass it on."""
        for _ in range(MAX_READS_AT_THE_END):
            if not (data := self.read_captured()):
                return
            self._output.feed(data)

    def next_written(self) -> Message | None:
        """The next message, marked or not. A process may die between the two."""
        if not self._lines:
            data = self.file.read(self.bytes_read)
            whole_lines = data[: data.rfind(b"\n") + 1]
            self.bytes_read += len(whole_lines)
            self._lines.extend(whole_lines.splitlines())
        return decode(*json.loads(self._lines.popleft())) if self._lines else None

    def close(self) -> None:
        for _, reader in self.capture_files:
            os.close(reader)
        for file in (self.file, *self._captures):
            file.close()
