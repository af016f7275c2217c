"""Asks a process of pytest where its threads stand: at a timeout, and while a test is silent."""

from __future__ import annotations

import signal
import time
from pathlib import Path

from ....base.text import one_line, plain
from ....protocol.entry import PACKAGE_ON_HOST
from ...job.journal import Journal
from ...job.memory_file import MemoryFile
from ...job.processes import Child
from .disturbances import DISTURBED_SECONDS
from .places import stacks_in

DUMP_SECONDS = 0.1
MAX_FRAMES = 15
_NOT_THE_TESTS = ("/_pytest/", "/pluggy/", f"/{PACKAGE_ON_HOST}/")


class Stacks:
    """What it shows goes straight to the log, so it is never taken for the test's own words."""

    def __init__(self, scratch: Path, journal: Journal, label: str, silent_seconds: float) -> None:
        self._file = MemoryFile(scratch)
        self._bytes_read = 0
        self._journal = journal
        self._label = one_line(plain(label))
        self._silent_seconds = silent_seconds
        self._test = ""
        self._silent_since = 0.0
        self._due_after = silent_seconds
        self._shown_at: float | None = None

    @property
    def fd(self) -> int:
        return self._file.fd

    def close(self) -> None:
        self._file.close()

    def dump(self, child: Child) -> bytes:
        child.signal_group(signal.SIGURG)
        time.sleep(DUMP_SECONDS)
        data = self._file.read(self._bytes_read)
        self._bytes_read += len(data)
        return data

    def begin(self, test: str) -> None:
        self._test = test
        self.hear_output()

    def end(self) -> bool:
        """Whether the test ended just after the signal."""
        shown_at, self._shown_at, self._test = self._shown_at, None, ""
        return shown_at is not None and time.monotonic() - shown_at < DISTURBED_SECONDS

    def hear_output(self) -> None:
        self._silent_since = time.monotonic()
        self._due_after = self._silent_seconds

    def show_if_silent(self, child: Child) -> None:
        """Again each time that the silence has doubled."""
        if not self._test or time.monotonic() - self._silent_since < self._due_after:
            return
        lines = [f"The test {self._test} has been silent for {self._due_after:g} s."]
        threads = _threads_in(self.dump(child).decode(errors="replace"))
        for number, frames in enumerate(threads, 1):
            lines += [f"Thread {number} of {len(threads)}, innermost call first:", *frames]
        if not threads:
            lines.append("Its threads cannot be seen. It may be stuck in a driver.")
        self._journal.write_lines(self._label, self._journal.secrets.mask(plain("\n".join(lines))))
        self._due_after *= 2
        self._shown_at = time.monotonic()


def _threads_in(dump: str) -> list[list[str]]:
    """Each thread's calls, down to where pytest made them."""
    threads = []
    for stack in stacks_in(dump):
        frames = []
        for file, line, function in stack[::-1][:MAX_FRAMES]:
            if any(part in file for part in _NOT_THE_TESTS):
                break
            frames.append(f"  {file}:{line} in {function}")
        if frames:
            threads.append(frames)
    return threads
