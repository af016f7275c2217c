"""Shows where the threads of a process of pytest stand, while a test is silent."""

import time
from pathlib import Path

from ....base.text import one_line, plain
from ....protocol.entry import PACKAGE_ON_HOST
from ...job.journal import Journal
from ...job.memory_file import MemoryFile
from .places import stacks_in

MAX_FRAMES = 15
_NOT_THE_TESTS = ("/_pytest/", "/pluggy/", f"/{PACKAGE_ON_HOST}/")


class Stacks:
    """The worker's end of `inside/stack_dumps.py`.

    Once a test has been silent for long enough, and again each time that the silence has doubled,
    the latest dump goes straight to the log. So it is never taken for the test's own words. The
    state is when the silence began, and how much of the file is older.
    """

    def __init__(
        self, scratch: Path, journal: Journal, label: str, silent_seconds: float, prefix: str
    ) -> None:
        self._prefix = prefix
        self.file = MemoryFile(scratch)
        self._journal = journal
        self._label = one_line(plain(label))
        self._silent_seconds = silent_seconds
        self.hear_output()

    def hear_output(self) -> None:
        self._silent_since = time.monotonic()
        self._due_after = self._silent_seconds
        self._bytes_read = self.file.size

    def take_dumps(self) -> bytes:
        data = self.file.read(self._bytes_read)
        self._bytes_read += len(data)
        return data

    def show_if_silent(self, test: str) -> None:
        if time.monotonic() - self._silent_since < self._due_after:
            return
        dump = self.take_dumps().decode(errors="replace").rstrip("\0").rpartition("\0")[2]
        lines = [f"{self._prefix}The test {test} has been silent for {self._due_after:g} s."]
        threads = _threads_in(dump)
        for number, frames in enumerate(threads, 1):
            lines += [f"Thread {number} of {len(threads)}, innermost call first:", *frames]
        if not threads:
            lines.append("Its threads cannot be seen. It may be stuck in a driver.")
        self._journal.write_lines(self._label, self._journal.secrets.mask(plain("\n".join(lines))))
        self._due_after *= 2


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
