"""Writes a job's two files: its events, and its output with a label on every line."""

from __future__ import annotations

import sys
import threading
import time
from pathlib import Path

from ...base.files import drop_torn_line, is_disk_full
from ...base.secrets import Secrets
from ...base.text import plain
from ...judge.job_evidence import JobEvidence
from ...judge.run_request import RunRequest
from ...model import events as ev
from ...model import journal_format
from ...model.masking import masked
from ...protocol.layout import JobFolder

MAX_LOG_SIZE = 4 * 1024**3
BUFFER_SIZE = 8192
PATIENCE_SECONDS = 2


class LineFile:
    """What a full disk refuses stays in the buffer, so the file never has a gap.

    A disk that has room again within `PATIENCE_SECONDS` stops nothing.
    """

    def __init__(self, path: Path) -> None:
        self._file = path.open("ab", buffering=0)
        self._buffer = bytearray()
        self._full_since: float | None = None

    def add(self, lines: bytes) -> None:
        self._buffer += lines
        if len(self._buffer) >= BUFFER_SIZE:
            self.flush()

    def flush(self) -> None:
        try:
            while self._buffer:
                del self._buffer[: self._file.write(self._buffer)]
            self._full_since = None
        except OSError as error:
            self._full_since = self._full_since or time.monotonic()
            if not is_disk_full(error) or time.monotonic() > self._full_since + PATIENCE_SECONDS:
                raise

    def drain(self) -> None:
        """Returns only once all is written."""
        self.flush()
        while self._buffer:
            time.sleep(0.05)
            self.flush()


class Journal:
    """Both files only grow, by whole lines, from any thread.

    No secret reaches an event, and `evidence` is always what a reader of the file would get.
    """

    def __init__(self, folder: JobFolder, secrets: Secrets, echo: bool = False) -> None:
        drop_torn_line(folder.events)
        drop_torn_line(folder.output)
        self.secrets = secrets
        self.evidence = JobEvidence()
        for event in journal_format.decode_lines(folder.events.read_bytes()):
            self.evidence.apply(event)
        self.log_size = folder.output.stat().st_size
        self._lock = threading.RLock()
        self._echo = echo
        self._events = LineFile(folder.events)
        self._output = LineFile(folder.output)

    def emit(self, event: ev.Event, flush: bool = True) -> None:
        event = masked(event, self.secrets)
        line = journal_format.encode_line(event)
        with self._lock:
            self.evidence.apply(event)
            self._events.add(line)
            if flush:
                self.flush()

    def phase(self, text: str, is_waiting: bool = False) -> None:
        if text != self.evidence.phase:
            self.emit(ev.Phase(text, at=time.time(), is_waiting=is_waiting))
            if self._echo:
                print(plain(text), file=sys.stderr)

    def notice(self, text: str) -> None:
        if text not in self.evidence.notices:
            self.emit(ev.Notice(text))

    def launch(self, request: RunRequest, label: str, slot: int = 0, device: str = "") -> int:
        """Returns the new process's number."""
        with self._lock:
            launched = ev.ProcessLaunched(
                process=max(self.evidence.launches, default=0) + 1,
                question=request.question,
                tree=request.tree,
                bucket=request.method.bucket,
                label=label,
                side_label=request.label,
                slot=slot,
                device=device,
            )
            self.emit(launched)
        return launched.process

    def write_lines(self, label: str, text: str) -> None:
        if self.log_size > MAX_LOG_SIZE:
            limit = f"{MAX_LOG_SIZE >> 30} GiB"
            self.notice(f"The output passed {limit}, and the rest of it was not kept.")
            return
        prefix = label + "\t"
        data = (prefix + text.replace("\n", "\n" + prefix) + "\n").encode(errors="replace")
        with self._lock:
            self.log_size += len(data)
            self._output.add(data)
        if self._echo:
            print(text, file=sys.stderr)

    def flush(self) -> None:
        with self._lock:
            self._output.flush()
            self._events.flush()

    def drain(self) -> None:
        with self._lock:
            self._output.drain()
            self._events.drain()
