"""Tells whether turns have written into the tree, by Python, native code or another process."""

from __future__ import annotations

from pathlib import Path

from ....workspace.listing import Listing, scan

_CACHES = {".pytest_cache", ".hypothesis"}


class TreeWatch:
    """Counts from its making. A file that came and went does not count."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._at_first = self._look()

    def has_changed(self) -> bool:
        return self._look() != self._at_first

    def _look(self) -> Listing:
        listing = scan(self._root)
        return {path: one for path, one in listing.items() if _CACHES.isdisjoint(path.split("/"))}
