"""Which of a tree's libraries and programs a build has failed to renew."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import stat
from pathlib import Path

from ...model.file_kinds import PathTest
from .worktree import Worktree

MAX_SOURCES = 20  # each takes a search through every binary
_LIBRARY = re.compile(r"\.(so(\.[\d.]+)?|dylib|pyd)$")
_STARTS_OF_PROGRAMS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")
_MARKS_OF_ENVIRONMENTS = ("/pyvenv.cfg", "/conda-meta")


class Binaries:
    """For one build, after which `sources` have changed. `written` is what the build wrote."""

    def __init__(self, worktree: Worktree, sources: list[str], is_test: PathTest) -> None:
        self._worktree = worktree
        self._sources = sources
        self._are_tests = all(map(is_test, sources))

    def to_renew(self, written: list[str]) -> list[str]:
        """All, if none was written that could hold the change. Or else those of `left_behind`."""
        binaries = built_binaries(self._worktree)
        renewed = set(binaries).intersection(written)
        programs_will_do = self._are_tests or not any(map(_LIBRARY.search, binaries))
        if any(map(_LIBRARY.search, renewed)) or (programs_will_do and renewed):
            return self._left_behind(binaries, written)
        return binaries

    def left_behind(self, written: list[str]) -> list[str]:
        """Those that were built from a changed source which no written one holds."""
        return self._left_behind(built_binaries(self._worktree), written)

    def _left_behind(self, binaries: list[str], written: list[str]) -> list[str]:
        renewed = [path for path in binaries if path in written]
        if not renewed:
            return binaries
        lacking = [
            source
            for source in self._sources[:MAX_SOURCES]
            if not any(self._holds(path, source) for path in renewed)
        ]
        old = [path for path in binaries if path not in written]
        return [path for path in old if any(self._holds(path, source) for source in lacking)]

    def _holds(self, binary: str, source: str) -> bool:
        return holds(self._worktree.root / binary, source)


def built_binaries(worktree: Worktree) -> list[str]:
    tracked, listing = worktree.tracked(), worktree.listing
    marks = [path for path in listing if path.endswith(_MARKS_OF_ENVIRONMENTS)]
    environments = tuple(f"{os.path.dirname(mark)}/" for mark in marks)
    return [
        path
        for path, state in listing.items()
        if state and path not in tracked and not path.startswith(environments)
        if _LIBRARY.search(path) or _is_program(worktree.root / path, mode=state[2])
    ]


def _is_program(path: Path, mode: int) -> bool:
    if stat.S_ISREG(mode) and mode & stat.S_IXUSR:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return file.read(4) in _STARTS_OF_PROGRAMS
    return False


def holds(binary: Path, source: str) -> bool:
    """Unless it is stripped, a binary's symbols name each file that it was compiled from."""
    name = os.fsencode(Path(source).name)
    try:
        with open(binary, "rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # it is empty, or a link to nothing
        return False
    with content:
        start = content.find(name + b"\0")
        while start > 0 and content[start - 1] not in b"\0/":
            start = content.find(name + b"\0", start + 1)
    return start > 0
