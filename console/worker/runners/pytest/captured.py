"""The worker's end of `inside/capture.py`: reads what pytest has captured and not yet passed on."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from .messages import CaptureFile

READ_SIZE = 1 << 20


class CapturedOutput:
    """A file for each of the two outputs. The process shares the place that has been read to."""

    def __init__(self, scratch: Path) -> None:
        self.files: list[CaptureFile] = []
        for _ in ("stdout", "stderr"):
            writer, path = tempfile.mkstemp(dir=scratch)
            self.files.append(CaptureFile(writer=writer, reader=os.open(path, os.O_RDONLY)))
            os.unlink(path)

    @property
    def fds(self) -> list[int]:
        return [fd for file in self.files for fd in (file["writer"], file["reader"])]

    def read(self) -> bytes:
        return b"".join(os.read(file["reader"], READ_SIZE) for file in self.files)

    def close(self) -> None:
        for fd in self.fds:
            os.close(fd)
