"""Standard output and error that cannot fail, so that a verdict's exit code is always its own."""

import io
import os
import sys
from typing import Any


class _Output(io.FileIO):
    """After its first failure, it drops all that it is given."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        if self.failure is None:
            try:
                return super().write(data)
            except OSError as error:
                self.failure = error
        return len(data)


_outputs: dict[int, _Output] = {}


def guard_streams() -> None:
    # Or the next file opened would take a closed one's number. Writing to these still fails.
    while (fd := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.FileIO(0, closefd=False))
    sys.stdout, sys.stderr = _guarded(1), _guarded(2)


def _guarded(fd: int) -> io.TextIOWrapper:
    _outputs[fd] = _Output(fd, "w", closefd=False)
    buffer = io.BufferedWriter(_outputs[fd])
    return io.TextIOWrapper(buffer, encoding="utf-8", errors="replace", line_buffering=True)


def output_failure() -> OSError | None:
    """Why standard output did not get all that was written to it."""
    sys.stdout.flush()
    return _outputs[1].failure if _outputs else None
