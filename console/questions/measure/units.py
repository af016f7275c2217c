"""What a number measures, by its unit or its name, and how units turn into each other."""

from __future__ import annotations

import re

from ...model.vocabulary import Quantity

_SECONDS = {
    **dict.fromkeys(["ns", "nsec", "nanoseconds"], 1e-9),
    **dict.fromkeys(["us", "\u00b5s", "\u03bcs", "usec", "microseconds"], 1e-6),
    **dict.fromkeys(["ms", "msec", "milliseconds"], 1e-3),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["min", "minutes"], 60.0),
}
_POWERS = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BYTE_POWERS = _POWERS | {f"{prefix}i": 1024.0**n for n, prefix in enumerate("KMGT", 1)}
_BYTES = {f"{prefix}B": size for prefix, size in _BYTE_POWERS.items()} | {"bytes": 1.0}
_COUNTS = ("", "FLOP", "op", "ops", "elem", "items")
_FAMILIES = [
    _SECONDS,
    _BYTES,
    *({prefix + name: size for prefix, size in _POWERS.items()} for name in _COUNTS),
]
_SHORT_RATE = re.compile(r"([kKMGTP]?i?B)ps|([kKMGTP]?FLOP)[Ss]")
_RATES = re.compile(r"[fqrt]ps|iops|[kmgtp]?(fl)?ops|[kmgt]i?bps", re.IGNORECASE)
_IN_BRACKETS = re.compile(r"[(\[](?:\w+ in |in )?([^\s()\[\]]+)[)\]]")
_WORDS = {
    Quantity.GAIN: (
        r"throughput|bandwidth|speed.?up|accuracy|per.sec(ond)?|t?flops|[fq]ps|sav(ed|ings?)"
    ),
    Quantity.TIME: r"(run|wall)?times?|latency|duration|elapsed|took",
    Quantity.COST: r"mem(ory)?|err(or)?|cycles|instructions|allocations",
}


def _parts(unit: str) -> tuple[str, str]:
    """Above and below the stroke."""
    if short := _SHORT_RATE.fullmatch(unit):
        return short[1] or short[2], "s"
    above, _, below = ("ops/s" if unit == "OPS" else unit).partition("/")
    return above, below


def quantity_of_unit(unit: str) -> Quantity | None:
    above, below = _parts(unit)
    if above in _SECONDS:
        return Quantity.TIME
    if below.partition("/")[0] in _SECONDS or _RATES.fullmatch(unit):
        return Quantity.GAIN
    return Quantity.COST if above in _BYTES or above == "cycles" else None


def quantity_of_name(name: str) -> Quantity | None:
    """None unless its words agree. In `memory_copy`, only the last part says what is measured."""
    found = {
        quantity
        for quantity, words in _WORDS.items()
        if re.search(rf"(?<![a-z])({words})(_per_\w+)?(?![\w-])", name, re.IGNORECASE)
    }
    if found and re.search(_WORDS[Quantity.GAIN], name, re.IGNORECASE):  # `speedup_in_time`
        found.add(Quantity.GAIN)
    return found.pop() if len(found) == 1 else None


def unit_in(name: str) -> str:
    """Of a column or a label, such as `Triton (GB/s)`, `time_ms` or `us`."""
    last_word = re.split(r"[\s_]", name.strip(" :=|"))[-1]
    candidates = _IN_BRACKETS.findall(name)[::-1]
    is_a_divisor = re.search(rf"per[\s_]{re.escape(last_word)}", name)
    if last_word not in ("min", "B", "ops") and not is_a_divisor:  # a minimum, a batch, operators
        candidates.append(last_word)
    return next(filter(quantity_of_unit, candidates), "")


def is_time(unit: str) -> bool:
    return quantity_of_unit(unit) is Quantity.TIME


def convert(value: float, unit: str, to: str) -> float | None:
    """None if the two measure different things, or are not known."""
    above, below = (_factor(*pair) for pair in zip(_parts(unit), _parts(to)))
    return value * above / below if above and below else None


def _factor(unit: str, to: str) -> float | None:
    if unit == to:
        return 1
    for family in _FAMILIES:
        if unit in family and to in family:
            return family[unit] / family[to]
    return None
