"""Splits a sweep over slots and shards, the same way on every side."""

from __future__ import annotations

import os
import zlib
from typing import NamedTuple

from ...base.git import Git
from ...model.file_kinds import is_test_module
from ...model.test_ids import covers, file_of, parse_entry

MIN_FILES_PER_SLOT = 4  # with fewer, or with one that dwarfs the rest, files cannot be balanced


class Partition(NamedTuple):
    """The tests that one slot of one shard runs. Each test is in exactly one partition."""

    slot: int = 0
    slots: int = 1
    shard: int = 0
    shards: int = 1
    # Files that go whole to one partition, which spares the others their import.
    file_owners: dict[str, int] = {}

    @property
    def _number(self) -> int:
        return self.slot * self.shards + self.shard

    @property
    def files_of_others(self) -> list[str]:
        return [path for path, owner in self.file_owners.items() if owner != self._number]

    def holds(self, test: str) -> bool:
        if self.slots == self.shards == 1:
            return True
        # Unlike a position, a hash does not shift when the patch adds a test.
        by_hash = zlib.crc32(test.encode(errors="replace")) % (self.slots * self.shards)
        return self.file_owners.get(file_of(test), by_hash) == self._number


def deal_files(git: Git, base: str, entries: list[str], slots: int) -> dict[str, int]:
    """Deals the base's test files out by size. Empty where the split must be test by test."""
    swept = [os.path.normpath(parse_entry(entry).path or entry) for entry in entries] or ["."]
    sizes = {}
    for line in git.fields("ls-tree", "-r", "-l", "-z", base):
        about, _, path = line.partition("\t")
        _mode, object_type, _hash, size = about.split()
        if object_type == "blob" and is_test_module(path) and any(covers(s, path) for s in swept):
            sizes[path] = int(size)
    if not sizes or max(sizes.values()) * slots * MIN_FILES_PER_SLOT > sum(sizes.values()):
        return {}
    loads = [0] * slots
    owners = {}
    for path in sorted(sizes, key=lambda path: -sizes[path]):
        lightest = loads.index(min(loads))
        owners[path] = lightest
        loads[lightest] += sizes[path]
    return owners
