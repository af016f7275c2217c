"""The worker's end of `inside/capture.py`: reads what pytest has captured and not yet passed on."""

from __future__ import annotations

import os
from pathlib import Path

from ...job.memory_file import MemoryFile
from .messages import CaptureFile

READ_SIZE = 1 << 20


class CapturedOutput:
    """A file for each of the two outputs. The process shares the place that has been read to."""

    def __init__(self, scratch: Path) -> None:
        self._memory = [MemoryFile(scratch) for _ in ("stdout", "stderr")]
        self.files = [
            CaptureFile(writer=file.fd, reader=os.open(file.path, os.O_RDONLY))
            for file in self._memory
        ]

    @property
    def fds(self) -> list[int]:
        return [fd for file in self.files for fd in (file["writer"], file["reader"])]

    def read(self) -> bytes:
        return b"".join(os.read(file["reader"], READ_SIZE) for file in self.files)

    def close(self) -> None:
        for memory, file in zip(self._memory, self.files):
            os.close(file["reader"])
            memory.close()
