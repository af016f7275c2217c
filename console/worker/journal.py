"""Writes a job's two files: its events, and its output with a label on every line."""

from __future__ import annotations

import codecs
import json
import sys
import threading
import time

from ..evidence import events as ev
from ..evidence.ledger import Ledger
from ..evidence.secrets import Secrets
from ..evidence.texts import only_colours, plain
from .files import drop_torn_line
from .layout import JobFolder

LOG_LIMIT = 4 * 1024**3
LINE_LIMIT = 16_000
TAIL_LIMIT = 16_000


class Journal:
    def __init__(self, folder: JobFolder, secrets: Secrets, echo: bool = False) -> None:
        drop_torn_line(folder.events)
        drop_torn_line(folder.output)
        self.secrets = secrets
        self.ledger = Ledger()
        for event in ev.decode_lines(folder.events.read_bytes()):
            self.ledger.apply(event)
        self.lock = threading.RLock()
        self.offset = folder.output.stat().st_size
        self._echo = echo
        self._events = folder.events.open("ab")
        self._output = folder.output.open("ab")

    def emit(self, event: ev.Event, flush: bool = True) -> None:
        record = ev.encode(event)
        if self.secrets.by_mask:  # the worker must fold what the controller will
            keys = {name: getattr(event, name) for name in ("unit", "tree") if hasattr(event, name)}
            record = {**self.secrets.mask(record), **keys} if keys else self.secrets.mask(record)
            event = ev.decode(record) or event
        with self.lock:
            self.ledger.apply(event)
            self._events.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")
            if flush:
                self.flush()

    def phase(self, text: str) -> None:
        if text != self.ledger.phase.text:
            self.emit(ev.Phase(text, time.time()))
            if self._echo:
                print(plain(text), file=sys.stderr)

    def notice(self, text: str) -> None:
        if text not in self.ledger.notices:
            self.emit(ev.Notice(text))

    def launch(self, unit: str, tree: str, label: str, mode: str, device: str) -> int:
        with self.lock:
            process = max(self.ledger.launches, default=0) + 1
            self.emit(ev.Launched(process, unit, tree, label, mode, device))
        return process

    def write_lines(self, label: str, text: str) -> None:
        if self.offset > LOG_LIMIT:
            self.notice(f"The output passed {LOG_LIMIT >> 30} GiB, and the rest of it was not kept.")
            return
        prefix = label + "\t"
        data = (prefix + text.replace("\n", "\n" + prefix) + "\n").encode(errors="replace")
        with self.lock:
            self._output.write(data)
            self.offset += len(data)
        if self._echo:
            print(text, file=sys.stderr)

    def flush(self) -> None:
        with self.lock:
            self._output.flush()
            self._events.flush()


class Channel:
    """Turns one process's bytes into lines of the log."""

    def __init__(self, journal: Journal, label: str) -> None:
        self._journal = journal
        self._label = " ".join(plain(label).split())
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._partial = ""
        self._line_is_out = False
        self._tail = ""

    def feed(self, data: bytes) -> None:
        text = self._partial + self._decoder.decode(data)
        if self._line_is_out and text:
            text, self._line_is_out = text.removeprefix("\r").removeprefix("\n"), False
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines, newline, self._partial = text.rpartition("\n")
        if newline:
            self._write(lines)
        if len(self._partial) > LINE_LIMIT:
            self.end_line(more_may_come=True)

    def end_line(self, more_may_come: bool = False) -> None:
        """Writes an unfinished line, so that the reader sees what a slow test has printed."""
        text = self._journal.secrets.mask(self._partial)
        cut = len(text) - (self._journal.secrets.unfinished_tail(text) if more_may_come else 0)
        self._partial = text[cut:]
        if plain(text[:cut]).strip():
            self._write(text[:cut])
            self._line_is_out = not self._partial

    def _write(self, text: str) -> None:
        text = self._journal.secrets.mask(only_colours(text))
        self._tail = (self._tail + text[-TAIL_LIMIT:] + "\n")[-TAIL_LIMIT:]
        self._journal.write_lines(self._label, text)

    def forget_tail(self) -> None:
        self._tail = ""

    @property
    def tail(self) -> str:
        return plain(self._tail).strip()
