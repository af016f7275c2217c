"""A run's answers as one long table: a heading for each, and under it its rows."""

import bisect
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from console.judge.answer import Answer, Layout, Row, TrialKey
from console.model.vocabulary import Colour


class TableLine(NamedTuple):
    answer: Answer
    row: Row | None = None  # None: it is the answer's heading

    @property
    def test(self) -> str:
        return self.row.test if self.row else ""

    @property
    def title(self) -> str:
        return self.test or self.answer.question.name

    @property
    def sentence(self) -> str:
        """Why it reads as it does."""
        if self.row:
            return self.answer.sentence_for(self.row)
        return self.answer.sentence


class _Fold:
    """One answer's lines. A sweep has many tests with no change, whose rows are made on demand."""

    def __init__(self, answer: Answer, needle: str) -> None:
        self.answer = answer
        rows = answer.rows()
        if answer.layout is Layout.CHANGES:
            rows.sort(key=lambda row: row.colour is Colour.GREEN)
        elif answer.layout is Layout.TESTS:
            rows.sort(key=lambda row: row.rank)
        self.is_folded = False
        self._rows = {row.test: row for row in rows}
        self.tests = list(dict.fromkeys([*self._rows, *answer.all_tests()]))
        self.is_named = needle in answer.question.name.lower()
        if not self.is_named:
            self.tests = [test for test in self.tests if needle in test.lower()]

    def line(self, position: int) -> TableLine:
        if position == 0:
            return TableLine(self.answer)
        test = self.tests[position - 1]
        return TableLine(self.answer, self._rows.get(test) or self.answer.other_row(test))

    def positions_of(self, is_wanted: Callable[[Row], object]) -> list[int]:
        if self.is_folded or self.answer.layout is Layout.LINE:  # its heading says it all
            return []
        wanted = {row.test for row in self._rows.values() if is_wanted(row)}
        return [position for position, test in enumerate(self.tests, 1) if test in wanted]


class Table:
    """With a `needle`, only the questions and tests whose names hold it."""

    def __init__(self, answers: Sequence[Answer] = (), needle: str = "") -> None:
        self.longest_id = 0
        self._groups: list[_Fold] = []
        self._starts: list[int] = []  # the number of each group's heading
        self._length = 0
        self._folds_the_rest = not needle and any(answer.counts for answer in answers)
        for answer in sorted(answers, key=lambda answer: not answer.counts):
            group = _Fold(answer, needle.lower())
            if group.tests or group.is_named:
                self._groups.append(group)
                self.longest_id = max(self.longest_id, max(map(len, group.tests), default=0))
        self.fold({})

    def fold(self, choices: Mapping[TrialKey, bool]) -> None:
        """Where the user has not chosen, an answer is folded if it does not count."""
        self._starts, self._length = [], 0
        for group in self._groups:
            by_default = self._folds_the_rest and not group.answer.counts
            group.is_folded = choices.get(group.answer.key, by_default)
            self._starts.append(self._length)
            self._length += 1 if group.is_folded else 1 + len(group.tests)

    @property
    def folds(self) -> dict[TrialKey, bool]:
        """Whether each answer is folded."""
        return {group.answer.key: group.is_folded for group in self._groups}

    def __len__(self) -> int:
        return self._length

    def line(self, number: int) -> TableLine:
        index = bisect.bisect_right(self._starts, number) - 1
        return self._groups[index].line(number - self._starts[index])

    def find(self, line: TableLine) -> int | None:
        """Where a line of an earlier table is now, or else its heading."""
        for start, group in zip(self._starts, self._groups, strict=True):
            if group.answer.key == line.answer.key:
                if group.is_folded or line.test not in group.tests:
                    return start
                return start + 1 + group.tests.index(line.test)
        return None

    def failures(self) -> list[int]:
        """The rows that are not green. With none, those that failed before."""

        def find(is_wanted: Callable[[Row], object]) -> list[int]:
            groups = zip(self._starts, self._groups, strict=True)
            return [start + at for start, group in groups for at in group.positions_of(is_wanted)]

        bad = find(lambda row: row.mark in (Colour.RED, Colour.UNDECIDED))
        return bad or find(lambda row: row.before and row.before.failed)
