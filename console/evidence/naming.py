"""The ways to name a test, and which collected tests each one selects."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

_UNITTEST = re.compile(r"(\S+) \(([\w.]+)\)")
_CASE = re.compile(r"[\w-]*,([\w./-]+),(.+)", re.DOTALL)
_DOTTED = re.compile(r"([\w.-]+(?:::[\w.-]+)*)(\[.*)?", re.DOTALL)
_DEVICE_SUFFIX = re.compile(r"CPU|CUDA|XPU|MPS|HPU|NPU|XLA|MTIA|HIP|LAZY|META|OPENREG|PRIVATEUSE1", re.IGNORECASE)


class Entry(NamedTuple):
    """An entry of `tests`, taken apart."""

    text: str
    path: str = ""
    module: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # classes, then the function
    parameters: str = ""


def covers(outer: str, test: str) -> bool:
    return outer in (".", test) or test.startswith((outer + "::", outer + "/"))


def file_of(test: str) -> str:
    return test.partition("::")[0]


def split_names(rest: str) -> tuple[tuple[str, ...], str]:
    """Parameters may hold `::`, so they come off first."""
    names, bracket, parameters = rest.partition("[")
    return tuple(filter(None, names.split("::"))), bracket + parameters


def parse_entry(text: str) -> Entry:
    stripped = text.strip()
    if found := _CASE.fullmatch(stripped):
        return _from_dotted(text, f"{found[1].replace('/', '.')}.{found[2].strip()}")
    if found := _UNITTEST.fullmatch(stripped):
        owner = found[2].removesuffix("." + found[1]).removeprefix("__main__.")
        return _from_dotted(text, f"{owner}.{found[1]}")
    head, _, rest = stripped.partition("::")
    script, space, dotted = head.partition(".py ")
    if space:
        head, rest = script + ".py", dotted.strip().replace(".", "::")
    is_path = head.endswith((".py", ".txt", ".rst", ".md")) or head in (".", "..")
    if is_path or re.search(r"[/\\]", head.partition("[")[0]) or not _DOTTED.fullmatch(stripped):
        return Entry(text, head.replace("\\", "/"), (), *split_names(rest))
    return _from_dotted(text, stripped)


def _from_dotted(text: str, dotted: str) -> Entry:
    head, bracket, parameters = dotted.partition("[")
    *owners, last = re.split(r"\.|::", head)
    names = [last]
    while owners and owners[-1].lstrip("_")[:1].isupper():
        names.insert(0, owners.pop())
    return Entry(text, "", tuple(owners), tuple(names), bracket + parameters)


class Candidate(NamedTuple):
    test: str
    names: tuple[str, ...]
    parameters: str


def select(
    entry: Entry, tests: list[Candidate], functions: Mapping[str, str], written: Callable[[str], set[str]]
) -> tuple[list[str], bool]:
    """Which of the tests in an entry's files it selects, and whether it names their function.

    `functions` has the `__name__` of tests where that differs from the name in the id, and
    `written` gives the names of the functions that a file defines.
    """
    if not entry.names:
        return [c.test for c in tests], False
    size, name = len(entry.names), entry.names[-1]
    if entry.parameters:
        tests = [c for c in tests if c.parameters == entry.parameters]

    def generated(candidate: Candidate) -> bool:
        own = candidate.names[-1]
        if not own.startswith(name + "_"):
            return False
        origin = functions.get(candidate.test, "")
        if origin and own.startswith(origin + "_"):
            return len(origin) <= len(name)
        longer = (w for w in written(file_of(candidate.test)) if len(w) > len(name))
        return not any(own == w or own.startswith(w + "_") for w in longer)

    def same(given: tuple[str, ...], actual: tuple[str, ...]) -> bool:
        return given == actual

    for alike in (same, _same_but_for_device):
        owned = [c for c in tests if c.names and alike(entry.names[:-1], c.names[-size:-1])]
        if exact := [c.test for c in owned if c.names[-1] == name]:
            return exact, True
        if below := [c.test for c in tests if len(c.names) > size and alike(entry.names, c.names[:size])]:
            return below, False
        if variants := [c.test for c in owned if generated(c)]:
            return variants, True
    return [], False


def _same_but_for_device(given: tuple[str, ...], actual: tuple[str, ...]) -> bool:
    return len(given) == len(actual) and all(
        a == g or (a.startswith(g) and bool(_DEVICE_SUFFIX.fullmatch(a[len(g) :]))) for g, a in zip(given, actual)
    )


def nearest(entry: Entry, tests: Iterable[str]) -> list[str]:
    wanted = entry.names[-1] + entry.parameters if entry.names else entry.path
    by_name: dict[str, str] = {}
    for test in tests:
        names, parameters = split_names(test.partition("::")[2])
        name = names[-1] + (parameters if entry.parameters else "") if entry.names and names else file_of(test)
        by_name.setdefault(name, test)
    return [by_name[name] for name in difflib.get_close_matches(wanted, by_name, 3, 0.5)]
