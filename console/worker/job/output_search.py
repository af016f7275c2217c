"""Looks for a pattern in a process's output, however long that is and however it arrives."""

from __future__ import annotations

import re
from collections.abc import Callable

from ...base.text import plain

BLOCK_SIZE = 1 << 20
OVERLAP = 1 << 16  # the longest match that is surely found


def as_text(output: bytes | bytearray) -> str:
    return plain(output.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))


def _first_lines(text: str) -> str:
    """Whole ones, since half a secret would no longer be found and masked."""
    return text[: text.find("\n", OVERLAP) + 1 or None]


class OutputSearch:
    """`tidy` takes out what is not to be searched."""

    def __init__(self, pattern: str, tidy: Callable[[str], str] = str) -> None:
        self._pattern = re.compile(pattern, re.MULTILINE)
        self._tidy = tidy
        self._unsearched = bytearray()
        self._found = ""

    def feed(self, data: bytes) -> None:
        if len(self._found) >= OVERLAP:
            return
        self._unsearched += data
        if len(self._unsearched) > BLOCK_SIZE:
            end = self._unsearched.rfind(b"\n", -OVERLAP) + 1 or len(self._unsearched)
            self._search(self._unsearched[:end])
            start = self._unsearched.find(b"\n", end - OVERLAP, end) + 1 or end - OVERLAP
            del self._unsearched[: end if self._found else start]

    def _search(self, block: bytearray) -> None:
        text = self._tidy(as_text(block))
        if self._found:
            self._found += _first_lines(text)
        elif match := self._pattern.search(text):
            self._found = _first_lines(text[text.rfind("\n", 0, match.start()) + 1 :]) or "\n"

    def finish(self) -> str:
        """The output from the line of the first match on. Empty if there was none."""
        self._search(self._unsearched)
        self._unsearched.clear()
        return self._found
