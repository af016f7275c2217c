"""Keeps a user's regular expression from holding the host. A search cannot be interrupted."""

from __future__ import annotations

import os
import re
import signal

from ..errors import SlowPattern

SECONDS = 5  # of the processor's time
CHARACTERS_A_SECOND = 4 << 20


def require_quick(key: str, patterns: list[str], text: str) -> None:
    """Tries the search in a child, which the kernel ends at the limit. `key` is the recipe's."""
    compiled = [re.compile(pattern, re.MULTILINE) for pattern in patterns if pattern]
    if not (compiled and text.strip()):
        return
    seconds = SECONDS + len(text) // CHARACTERS_A_SECOND
    child = os.fork()
    if child == 0:
        try:
            signal.setitimer(signal.ITIMER_PROF, seconds)
            for pattern in compiled:
                for _ in pattern.finditer(text):
                    pass
        finally:
            os._exit(0)
    if os.waitpid(child, 0)[1]:
        longest = max(map(len, text.split("\n")))
        raise SlowPattern(
            f"`{key}` took more than {seconds} s on a text whose longest line has {longest} "
            "characters. Start it with `^` or with fixed text, and nest no `+` or `*` in another."
        )
