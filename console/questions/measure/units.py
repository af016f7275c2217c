"""Units that can be turned into each other. Many benchmarks pick one to suit each number."""

from __future__ import annotations

import re

_SECONDS = {
    **dict.fromkeys(["ns", "nsec"], 1e-9),
    **dict.fromkeys(["us", "\u00b5s", "\u03bcs", "usec"], 1e-6),
    **dict.fromkeys(["ms", "msec"], 1e-3),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
}
_POWERS = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BYTE_POWERS = _POWERS | {f"{prefix}i": 1024.0**n for n, prefix in enumerate("KMGT", 1)}
_COUNTS = ("FLOPS", "FLOP/s", "ops/s", "/s")
_RATE = re.compile(r"/s(ec)?$|per.sec|flops|^t?ops$|^gbps$|throughput|bandwidth|speed.?up", re.I)
_FAMILIES = [
    _SECONDS,
    *({p + unit: size for p, size in _BYTE_POWERS.items()} for unit in ("B", "B/s")),
    *({p + unit: size for p, size in _POWERS.items()} for unit in _COUNTS),
]


def is_known(unit: str) -> bool:
    return any(unit in family for family in _FAMILIES)


def is_rate(name: str) -> bool:
    """Of a unit, or of a column."""
    return bool(_RATE.search(name))


def is_time(unit: str) -> bool:
    return unit in _SECONDS


def convert(value: float, unit: str, to: str) -> float | None:
    """None if the two measure different things, or are not known."""
    if unit == to:
        return value
    for family in _FAMILIES:
        if unit in family and to in family:
            return value * family[unit] / family[to]
    return None
