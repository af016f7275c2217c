"""Finds the unit and the name of a bare number in a benchmark's output."""

from __future__ import annotations

import bisect
import functools
import re

from ....questions.measure import units

MAX_ROWS = 2000  # between a number and the head of its column
_LAST_NUMBER = re.compile(r".*(?<![\w.])\d[\d.,e+-]*(?: ?[^\s\d,;|]+(?=[,;|]))?[\s,;|]")
_CELL = re.compile(r"[^\s|]+(?: [^\s|]+)*")
_FOOTER = re.compile(r"^Times are in \w+ \((\w+)\)", re.MULTILINE)  # torch.utils.benchmark
_TITLE = re.compile(r"\(time in (\w+)\)")  # pytest-benchmark
_WORD_AFTER_NO_NUMBER = re.compile(r"(?<![\d\w/])(?<!\d )[^\W\d][\w/]+")


class Labels:
    """Tools put a unit before the number, above its column, or once for a whole table."""

    def __init__(self, output: str) -> None:
        self._lines = output.split("\n")
        self._starts = [0, *(found.end() for found in re.finditer("\n", output))]
        self._footers = [(found.start(), found[1]) for found in _FOOTER.finditer(output)]
        self._output = output
        self._heads = functools.cache(self._find_heads)

    def of(self, start: int, end: int) -> tuple[str, str]:
        """The unit and the name of the number at that place. Either may be empty."""
        number = bisect.bisect(self._starts, start) - 1
        left, right = start - self._starts[number], end - self._starts[number]
        before = self._lines[number][max(left - 200, 0) : left]
        label = _LAST_NUMBER.sub("", before)
        is_a_row = not label.strip(" |") or label.endswith("  ") or "|" in label
        if not is_a_row or label.rstrip().endswith((":", "=")):
            return units.unit_in(label), label
        for above in range(number - 1, max(number - MAX_ROWS, -1), -1):
            if not self._lines[above].strip():
                break
            for first, last, head in self._heads(above):
                if first < right and left < last:
                    return units.unit_in(head), head
            if title := _TITLE.search(self._lines[above]):
                return title[1], ""
        footer = next((unit for place, unit in self._footers if place > start), "")
        return footer or units.unit_in(label), "" if footer else label

    def _find_heads(self, number: int) -> list[tuple[int, int, str]]:
        """The cells of a line that say what their column measures."""
        cells = list(_CELL.finditer(self._lines[number]))
        if any(cell[0][0].isdigit() for cell in cells):
            return []
        return [
            (*cell.span(), cell[0])
            for cell in cells
            if units.unit_in(cell[0]) or units.quantity_of_name(cell[0])
        ]

    @functools.cached_property
    def units_named(self) -> str:
        """Those that follow no number, and so may be those of the bare ones."""
        words = set(_WORD_AFTER_NO_NUMBER.findall(self._output))
        return " ".join(sorted(filter(units.quantity_of_unit, words - {"min"})))
