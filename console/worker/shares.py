"""Splits a sweep over lanes and shards, the same way on every side."""

from __future__ import annotations

import os
import re
import zlib
from typing import NamedTuple

from ..evidence.naming import covers, file_of, parse_entry
from .gitstore import Git

_TEST_MODULE = re.compile(r"(.*/)?(test_[^/]*|[^/]*_test)\.py")
FILES_FOR_EACH = 4  # with fewer, or with one that dwarfs the rest, whole files cannot be balanced


class Share(NamedTuple):
    """The part of a sweep that one lane of one shard runs."""

    lane: int = 0
    lanes: int = 1
    shard: int = 0
    shards: int = 1
    owners: dict[str, int] = {}  # files that go whole to one share, which spares the others their import

    @property
    def _number(self) -> int:
        return self.lane * self.shards + self.shard

    @property
    def others_files(self) -> list[str]:
        return [path for path, owner in self.owners.items() if owner != self._number]

    def holds(self, test: str) -> bool:
        if self.lanes == self.shards == 1:
            return True
        # Unlike a position, a hash does not shift when the patch adds a test.
        by_hash = zlib.crc32(test.encode(errors="replace")) % (self.lanes * self.shards)
        return self.owners.get(file_of(test), by_hash) == self._number


def deal_files(git: Git, base: str, entries: list[str], lanes: int) -> dict[str, int]:
    """Deals the base's test files out by size. Empty where the sweep must be split test by test."""
    paths = [os.path.normpath(parse_entry(entry).path or entry) for entry in entries] or ["."]
    sizes = {}
    for about, _, path in (line.partition("\t") for line in git.paths("ls-tree", "-r", "-l", "-z", base)):
        if _TEST_MODULE.fullmatch(path) and about.split()[1] == "blob" and any(covers(p, path) for p in paths):
            sizes[path] = int(about.split()[3])
    if not sizes or max(sizes.values()) * lanes * FILES_FOR_EACH > sum(sizes.values()):
        return {}
    loads, owners = [0] * lanes, {}
    for path in sorted(sizes, key=lambda path: -sizes[path]):
        owners[path] = loads.index(min(loads))
        loads[owners[path]] += sizes[path]
    return owners
