"""Writes a job's two files: its events, and its output with a label on every line."""

from __future__ import annotations

import sys
import threading
import time
from typing import Any

from ...base.files import drop_torn_line
from ...base.secrets import Secrets
from ...base.text import plain
from ...judge.job_evidence import JobEvidence
from ...judge.run_request import RunRequest
from ...model import events as ev
from ...model import journal_format
from ...protocol.layout import JobFolder

MAX_LOG_SIZE = 4 * 1024**3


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
        self._events = folder.events.open("ab")
        self._output = folder.output.open("ab")

    def emit(self, event: ev.Event, flush: bool = True) -> None:
        if self.secrets.by_mask:
            event = self._masked(event)
        line = journal_format.encode_line(event)
        with self._lock:
            self.evidence.apply(event)
            self._events.write(line)
            if flush:
                self.flush()

    def _masked(self, event: ev.Event) -> ev.Event:
        """The question and the tree stay as they are, since trials are matched by them."""
        masked: Any = journal_format.decode(self.secrets.mask(journal_format.encode(event)))
        for field in ("question", "tree"):
            if field in event._fields:
                masked = masked._replace(**{field: getattr(event, field)})
        return masked or event

    def phase(self, text: str) -> None:
        if text != self.evidence.phase:
            self.emit(ev.Phase(text, at=time.time()))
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
            self._output.write(data)
            self.log_size += len(data)
        if self._echo:
            print(text, file=sys.stderr)

    def flush(self) -> None:
        with self._lock:
            self._output.flush()
            self._events.flush()
