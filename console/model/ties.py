"""How near each test is to a patch. The planner finds the ties, and a sweep runs in their order."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ..base.codec import stored
from .test_ids import covers, file_of, name_in_file

ALL_FILES = "."


@stored("Tie", "path why is_direct keywords")
class Tie(NamedTuple):
    """Why a file's tests bear on a patch. It holds only if pytest collects the file."""

    path: str  # or ALL_FILES
    why: str = ""  # completes a sentence that starts with the path
    is_direct: bool = False  # its tests run whatever the budget
    keywords: list[str] = []  # it is only of the tests that have one of these in their name

    def holds(self, test: str) -> bool:
        """A file that gave no tests stands for all of them."""
        name = name_in_file(test).lower()
        return not (name and self.keywords) or any(word.lower() in name for word in self.keywords)


class Ties:
    """A test has the first tie that holds for it. The direct ones come first."""

    def __init__(self, ties: list[Tie]) -> None:
        self._ties = ties
        self._places: dict[str, list[int]] = {}  # by path
        for place, tie in enumerate(ties):
            self._places.setdefault(tie.path, []).append(place)

    @property
    def files(self) -> list[str]:
        return list(self._places)

    def _place_of(self, test: str) -> int | None:
        path = file_of(test)
        places = self._places.get(path, [])
        if path == test and not places:  # it may be a folder whose `conftest.py` is broken
            places = [place for place, tie in enumerate(self._ties) if covers(path, tie.path)]
        places = [*places, *self._places.get(ALL_FILES, [])]
        return next((place for place in places if self._ties[place].holds(test)), None)

    def of(self, test: str) -> Tie | None:
        place = self._place_of(test)
        return None if place is None else self._ties[place]

    def is_direct(self, test: str) -> bool:
        tie = self.of(test)
        return tie is not None and tie.is_direct

    def nearest_first(self, tests: Iterable[str]) -> list[str]:
        """Without those that have no tie. The direct ones all run, so they keep their order."""
        places = {test: place for test in tests if (place := self._place_of(test)) is not None}
        return sorted(places, key=lambda t: -1 if self._ties[places[t]].is_direct else places[t])
