"""Keeps what one item writes into the tree from the next, with no cleaning if none does."""

from __future__ import annotations

from collections.abc import Callable

from ...workspace.listing import Listing, scan
from ..task import Task

_CACHES = {".pytest_cache", ".hypothesis"}


class SharedTree:
    """Compares the tree's listing whenever another user claims it, so native code is seen too.

    A file that came and went does not count. The state is the last user, and the clean listing.
    """

    def __init__(self, task: Task, when_written: Callable[[], None]) -> None:
        self._task = task
        self._when_written = when_written
        self._user: object = None
        self._clean: Listing | None = None

    def claim(self, user: object) -> None:
        if user == self._user:
            return
        self._user = user
        if self._clean is not None:
            if self._listing() == self._clean:
                return
            self._when_written()
        self._task.claim_tree(object())
        self._clean = self._listing()

    def _listing(self) -> Listing:
        listing = scan(self._task.tree.root)
        return {path: s for path, s in listing.items() if _CACHES.isdisjoint(path.split("/"))}
