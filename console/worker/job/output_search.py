"""Looks for a pattern in a process's output, however long that is and however it arrives."""

from __future__ import annotations

import re
from collections.abc import Callable

from ...base.text import plain
from ..errors import SlowPattern
from .patterns import require_quick

BLOCK_SIZE = 1 << 20
OVERLAP = 1 << 16  # the longest match that is surely found


def as_text(output: bytes | bytearray) -> str:
    return plain(output.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))


def _first_lines(text: str) -> str:
    """Whole ones, since half a secret would no longer be found and masked."""
    return text[: text.find("\n", OVERLAP) + 1 or None]


class OutputSearch:
    """`tidy` takes out what is not to be searched. `key` names a pattern that a user wrote."""

    def __init__(self, pattern: str, tidy: Callable[[str], str] = str, key: str = "") -> None:
        self._key = key
        self._too_slow: SlowPattern | None = None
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
        elif not self._is_quick_on(text):
            return
        elif match := self._pattern.search(text):
            self._found = _first_lines(text[text.rfind("\n", 0, match.start()) + 1 :]) or "\n"

    def _is_quick_on(self, text: str) -> bool:
        """The error waits for `finish`, since output is also fed while a process is being ended."""
        if self._key and not self._too_slow:
            try:
                require_quick(self._key, [self._pattern.pattern], text)
            except SlowPattern as error:
                self._too_slow = error
        return self._too_slow is None

    def finish(self) -> str:
        """The output from the line of the first match on. Empty if there was none."""
        self._search(self._unsearched)
        self._unsearched.clear()
        if self._too_slow:
            raise self._too_slow
        return self._found
