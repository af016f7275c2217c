"""Notices a disk that is full for a moment, so that what failed then gets a second try."""

from __future__ import annotations

import contextlib
import math
import os
import re
import time
from pathlib import Path

from ...base.files import require_space
from ..errors import DiskWasFull

LOW_BYTES = 64 << 10
SPARE_SECONDS = 1  # a result is recorded some time after its test has ended
_WORDS = re.compile(r"No space left on device|Disk quota exceeded|disk (is )?full", re.IGNORECASE)


class DiskWatch:
    """`look` samples the free space. A moment can fall between two looks, and a quota does not show
    there, so an error's own words count too.
    """

    def __init__(self, folders: list[Path]) -> None:
        self.second_tries: set[object] = set()
        self._folders = folders
        self._last_low = -math.inf

    def look(self) -> None:
        for folder in self._folders:
            with contextlib.suppress(OSError):
                found = os.statvfs(folder)
                free = found.f_bavail if os.geteuid() else found.f_bfree
                if found.f_blocks and free * found.f_frsize < LOW_BYTES:
                    self._last_low = time.monotonic()

    def may_explain(self, error: str, seconds: float) -> bool:
        """For what has just failed, after running for so long."""
        was_low = time.monotonic() - self._last_low < seconds + SPARE_SECONDS
        return was_low or bool(_WORDS.search(error))

    def try_again(self, what: object) -> None:
        """Raises, unless that has had its second try. A full disk may be a test's very subject."""
        for folder in self._folders:
            require_space(folder)
        if what not in self.second_tries:
            self.second_tries.add(what)
            raise DiskWasFull
