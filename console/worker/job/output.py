"""Turns one process's bytes into lines of the log."""

from __future__ import annotations

import codecs
from collections.abc import Callable

from ...base.text import one_line, only_colours, plain
from .journal import Journal

MAX_LINE_LENGTH = 16_000
TAIL_LENGTH = 16_000
Listener = Callable[[str], None]  # hears the lines as they are logged
Tap = Callable[[bytes], None]  # hears the output as it is, where the log may break a line


class OutputWriter:
    """What it logs holds no secret, even one that came in pieces, and no escape but colours."""

    def __init__(
        self,
        journal: Journal,
        label: str,
        listener: Listener | None = None,
        tap: Tap | None = None,
        prefix: str = "",
    ) -> None:
        """`prefix` starts each line, but only in the log."""
        self._prefix = prefix
        self._tap = tap
        self._listener = listener
        self._journal = journal
        self._label = one_line(plain(label))
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._ended_line_early = False
        self._tail = ""

    def feed(self, data: bytes) -> None:
        if self._tap:
            self._tap(data)
        text = self._unfinished + self._decoder.decode(data)
        if self._ended_line_early and text:  # its own ending must not make an empty line
            text = text.removeprefix("\r").removeprefix("\n")
            self._ended_line_early = False
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines, newline, self._unfinished = text.rpartition("\n")
        if newline:
            self._write(lines)
        if len(self._unfinished) > MAX_LINE_LENGTH:
            self.end_line(more_may_come=True)

    def end_line(self, more_may_come: bool = False) -> None:
        """Writes an unfinished line, so that the reader sees what a slow test has printed."""
        secrets = self._journal.secrets
        text = secrets.mask(self._unfinished)
        cut = len(text)
        if more_may_come:
            cut -= secrets.unfinished_tail(text)
        self._unfinished = text[cut:]
        if plain(text[:cut]).strip():
            self._write(text[:cut])
            self._ended_line_early = not self._unfinished

    def _write(self, text: str) -> None:
        text = self._journal.secrets.mask(only_colours(text))
        self._tail = (self._tail + text[-TAIL_LENGTH:] + "\n")[-TAIL_LENGTH:]
        self._journal.write_lines(
            self._label, self._prefix + text.replace("\n", f"\n{self._prefix}")
        )
        if self._listener:
            self._listener(text)

    def forget_tail(self) -> None:
        self._tail = ""

    @property
    def tail(self) -> str:
        """The last output, for telling why a process failed."""
        return plain(self._tail).strip()
