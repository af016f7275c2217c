"""A run's results as one long table. A row is worked out only when it is asked for."""

import bisect
from typing import NamedTuple

from console.evidence.checks import CheckResult
from console.evidence.inquiry import GREEN, PENDING, RED, UNDECIDED
from console.evidence.items import ItemResult, TestRow
from console.evidence.judge import AnyResult
from console.evidence.ledger import Series
from console.evidence.sweeps import FAILING_KINDS, Change, SweepResult
from console.evidence.tally import NOT_RUN, Tally
from console.run.state import RunState


class Row(NamedTuple):
    """A heading, or one test under it."""

    result: AnyResult
    test: str = ""
    before: Tally | None = None
    after: Tally | None = None
    outcome: str = ""
    reason: str | None = None
    colour: str = ""
    judged: TestRow | None = None

    @property
    def key(self) -> tuple[str, str | None, str, str]:
        return self.result.unit.key, self.result.patch, self.result.host, self.test


class _Group:
    def __init__(self, state: RunState, result: AnyResult, needle: str) -> None:
        self.result = result
        self._judged: dict[str, TestRow | Change] = {}
        self._series: dict[str, list[Series]] = {"base": [], "patched": []}
        if isinstance(result, ItemResult):
            self._judged = {row.id: row for row in result.tests}
        elif isinstance(result, SweepResult):
            self._judged = {change.id: change for change in sorted(result.changes, key=lambda c: c.colour == GREEN)}
            for part in state.parts_on(result.host):
                for trial in (t for t in part.job.trials if (t.unit, t.patch) == (result.unit.key, result.patch)):
                    for side in self._series.keys() & trial.sides.keys():
                        self._series[side].append(part.ledger.series(trial.unit, trial.sides[side]))
        tests: dict[str, object] = dict.fromkeys(
            [result.unit.command] if isinstance(result, CheckResult) else self._judged
        )
        for series in self._series["base"] + self._series["patched"]:
            tests.update(series.tests)
        self.is_named = needle in result.unit.name.lower()
        self.tests = list(tests) if self.is_named else [test for test in tests if needle in test.lower()]

    def _tally(self, side: str, test: str) -> Tally:
        found = [series.tally(test) for series in self._series[side]]
        return next((one for one in found if one.status != "missing"), found[0]) if found else NOT_RUN

    def row(self, test: str) -> Row:
        result, judged = self.result, self._judged.get(test)
        if isinstance(result, CheckResult):
            return Row(result, test, result.before, result.after, "", result.reason, result.colour)
        if isinstance(judged, TestRow):
            colour = _test_colour(judged, result)
            return Row(
                result, test, judged.sides.before, judged.sides.patched, judged.outcome, judged.reason, colour, judged
            )
        if judged:
            # A failure that is not the patch's doing leaves the run green, but earns no tick of its own.
            colour = "" if judged.colour == GREEN and judged.kind in FAILING_KINDS else judged.colour
            return Row(result, test, judged.before, judged.after, judged.kind, None, colour)
        return Row(result, test, self._tally("base", test), self._tally("patched", test) if result.patch else None)

    def troubled(self) -> list[int]:
        rows = (self.row(test) for test in self._judged) if self._judged else ()
        bad = {row.test for row in rows if row.colour in (RED, UNDECIDED) or (row.before and row.before.failed)}
        return [number for number, test in enumerate(self.tests) if test in bad]


def _test_colour(row: TestRow, result: AnyResult) -> str:
    if not row.counts:
        return ""
    if row.outcome == "PENDING":
        return PENDING
    if row.outcome in ("NOT_FIXED", "REPRODUCED"):
        return RED
    if row.outcome in ("UNVERIFIED", "TEST_CHANGED"):
        return UNDECIDED
    return (
        result.colour
        if isinstance(result, ItemResult) and row.outcome == result.outcome
        else GREEN
        if row.outcome == "FIXED"
        else ""
    )


class Table:
    def __init__(self, state: RunState | None = None, needle: str = "") -> None:
        groups = [_Group(state, result, needle.lower()) for result in state.judgement.results] if state else []
        self._groups = [group for group in groups if group.tests or group.is_named]
        self.longest_id = max((max(map(len, group.tests), default=0) for group in self._groups), default=0)
        self._starts = [0]
        for group in self._groups:
            self._starts.append(self._starts[-1] + 1 + len(group.tests))

    def __len__(self) -> int:
        return self._starts[-1]

    def row(self, number: int) -> Row:
        position = bisect.bisect_right(self._starts, number) - 1
        group, within = self._groups[position], number - self._starts[position]
        return group.row(group.tests[within - 1]) if within else Row(group.result, colour=group.result.colour)

    def find(self, row: Row) -> int | None:
        """Where a row of an earlier table is now."""
        for start, group in zip(self._starts, self._groups, strict=False):
            if Row(group.result).key[:3] == row.key[:3]:
                try:
                    return start + 1 + group.tests.index(row.test)
                except ValueError:
                    return start
        return None

    def failures(self) -> list[int]:
        pairs = zip(self._starts, self._groups, strict=False)
        return [start + 1 + number for start, group in pairs for number in group.troubled()]
