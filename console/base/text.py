"""Makes any text safe to show, and short enough."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

_CONTROL = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_PRINTABLE = bytes([*b"\t\n", *range(32, 127)])


def _is_printable_ascii(text: str) -> bool:
    """Much quicker than the pattern, which matters for a flood of output."""
    return text.isascii() and not text.encode().translate(None, _PRINTABLE)


def plain(text: str) -> str:
    """Text with nothing left in it that a terminal would act on."""
    if _is_printable_ascii(text):
        return text
    return _CONTROL.sub("", text)


def only_colours(text: str) -> str:
    """Like `plain`, but colours stay."""
    if _is_printable_ascii(text):
        return text
    return _CONTROL.sub(lambda found: found[0] if _COLOUR.fullmatch(found[0]) else "", text)


def one_line(text: str) -> str:
    return " ".join(text.split())


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return text[: limit - 1] + "…"


def cut_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    head = limit // 3
    tail = limit - head
    return f"{text[:head]}\n… {len(text) - limit} characters cut …\n{text[-tail:]}"


def short_hashes(text: str) -> str:
    """A patch that is given as commits is named after them."""
    return re.sub(r"\b([0-9a-f]{10})(?:[0-9a-f]{30}|[0-9a-f]{54})\b", r"\1", text)


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number} {noun}s"


def listed(names: Sequence[str], limit: int = 20) -> str:
    shown = ", ".join(names[:limit])
    if len(names) > limit:
        return f"{shown} and {len(names) - limit} more"
    return shown


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def utc_date(seconds: float) -> str:
    return utc_time(seconds)[:10]


def utc_time(seconds: float) -> str:
    """For JSON."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
