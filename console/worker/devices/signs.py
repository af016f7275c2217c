"""What errors and the kernel's log say about a device, for all vendors together."""

from __future__ import annotations

import re

from .table import VENDORS
from .tools import ToolFailed, ask

FAULT_TEXTS = [text for vendor in VENDORS.values() for text in vendor.fault_texts]
GONE_TEXTS = [text for vendor in VENDORS.values() for text in vendor.gone_texts]
_OUT_OF_MEMORY_TEXTS = [
    *(text for vendor in VENDORS.values() for text in vendor.out_of_memory_texts),
    "MemoryError",
    "_ALLOC_FAILED",
    "No space left on device",
    "killed by SIGKILL",  # as a test may report of a process of its own
]
KERNEL_LINES = 8


def shows_any(error: str, texts: list[str]) -> bool:
    return any(text in error for text in texts)


def is_out_of_memory(error: str) -> bool:
    return shows_any(error, _OUT_OF_MEMORY_TEXTS)


def kernel_log() -> str:
    """Its last lines about GPUs, where `dmesg` can be read."""
    try:
        log = ask("dmesg").text
    except (OSError, ToolFailed):
        return ""
    patterns = [pattern for vendor in VENDORS.values() for pattern in vendor.kernel_log_patterns]
    about_gpus = filter(re.compile("|".join(patterns)).search, log.splitlines())
    return "\n".join(list(about_gpus)[-KERNEL_LINES:])
