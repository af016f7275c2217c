"""Gives a test one name although its id differs in each process, as with a random parameter."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable

from ....model.test_ids import function_of
from .selection import Selection
from .session import Collection

Names = dict[str, str]  # a test's name in the journal, by its id in one process
_TIME = re.compile(r"\d\d:\d\d:\d\d(\.\d+)?")


class StableIds:
    """For one question. Such a test keeps the id that it had first.

    Ids that differ between two trees may be a patch's doing. So they are taken for one test's only
    when two processes on the same tree have shown that the function's ids vary.
    """

    def __init__(self, recorded: Iterable[tuple[str, Iterable[str]]]) -> None:
        """`recorded` has each tree's tests so far, for a worker that takes over."""
        self._unstable: set[str] = set()  # names
        self._lock = threading.Lock()
        self._varying: set[str] = set()  # functions
        self._first: dict[str, list[str]] = {}  # by function
        self._on_tree: dict[str, dict[str, Names]] = {}  # by tree and function
        self._looks: dict[str, int] = {}  # by tree
        self._last: tuple[str, list[str]] | None = None  # a collection that needed no other name
        for tree, tests in recorded:
            for function, ids in _by_function(tests).items():
                self._first.setdefault(function, ids)
                self._on_tree.setdefault(tree, {})[function] = dict(zip(ids, ids))

    def named(self, found: Collection, selection: Selection, tree: str) -> Collection | None:
        """None if the selection's tests can be told only after another process has collected."""
        names, doubtful = self._learn(tree, found.unshuffled or found.tests)
        if doubtful is not None and selection.needs_second_look(found, doubtful):
            return None
        return found._replace(
            tests=[names.get(test, test) for test in found.tests] if names else found.tests,
            generated_from={names.get(t, t): name for t, name in found.generated_from.items()},
            deselected={names.get(t, t): how for t, how in found.deselected.items()},
            unstable=frozenset(self._unstable),
            names=names,
        )

    def _learn(self, tree: str, tests: list[str]) -> tuple[Names, set[str] | None]:
        """`tests` are one process's ids, in the order of their definition.

        Returns the names that differ from the ids. After a tree's first process, also returns the
        functions about which a second one would tell more.
        """
        with self._lock:
            looks = self._looks[tree] = self._looks.get(tree, 0) + 1
            if self._last == (tree, tests):
                return {}, None
            known = self._on_tree.setdefault(tree, {})
            names: Names = {}
            doubtful = set()
            for function, ids in _by_function(tests).items():
                first = self._first.setdefault(function, ids)
                if function in known:
                    names |= self._named_as_before(function, ids, known, may_rename=looks == 2)
                    continue
                known[function] = dict(zip(ids, ids))
                if _differ_by_the_clock(_paired(ids, first)):
                    self._varying.add(function)
                if function in self._varying:
                    known[function] |= _paired(ids, first)
                    names |= known[function]
                elif _paired(ids, first):
                    doubtful.add(function)
            names = {test: name for test, name in names.items() if test != name}
            self._last = None if names else (tree, tests)
            return names, doubtful if looks == 1 else None

    def _named_as_before(
        self, function: str, ids: list[str], known: dict[str, Names], may_rename: bool
    ) -> Names:
        earlier = known[function]
        pairs = _paired(ids, list(earlier))
        if pairs and function not in self._varying:
            self._varying.add(function)
            if may_rename:
                earlier |= _paired(list(earlier), self._first[function])
        self._unstable.update(earlier[old] for old in pairs.values())
        return {test: earlier.get(pairs.get(test, test), test) for test in ids}


def _by_function(tests: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for test in tests:
        if "[" in test:
            found.setdefault(function_of(test), []).append(test)
    return found


def _differ_by_the_clock(pairs: Names) -> bool:
    """Two processes on one tree may start within the same second, and so show the same time."""
    return bool(pairs) and all(_TIME.sub("", a) == _TIME.sub("", b) for a, b in pairs.items())


def _paired(ids: list[str], others: list[str]) -> Names:
    """Pairs those that only one list has, in order, if both have as many of them."""
    if ids == others:
        return {}
    in_both = set(ids) & set(others)
    own, theirs = [t for t in ids if t not in in_both], [t for t in others if t not in in_both]
    return dict(zip(own, theirs)) if len(own) == len(theirs) else {}
