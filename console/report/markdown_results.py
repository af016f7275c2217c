"""The summary's tables of tests: one for each sub-item and sweep, and one for the checks."""

from collections.abc import Iterator
from typing import NamedTuple

from console.evidence.inquiry import GREEN
from console.evidence.items import ItemResult, TestRow
from console.evidence.judge import AnyResult
from console.evidence.naming import file_of
from console.evidence.sweeps import SweepResult
from console.evidence.tally import Tally
from console.evidence.texts import counted, cut_middle, shorten
from console.report import diffs, wording
from console.report.escape import block, code, folded, name, prose, quoted, table
from console.run.review import reviews_of
from console.run.state import RunState


class Detail(NamedTuple):
    dropped: str = ""
    traces: int = 10  # for each table
    rows: int = 300
    diff: int = 12_000
    notes: int = 20_000
    notices: int = 50
    verdicts: int = 10**9


LEVELS = [
    Detail(),
    Detail("most tracebacks", 1),
    Detail("tracebacks", 0, diff=4000),
    Detail("tracebacks, and all but 30 rows of each table of tests", 0, 30, 2000, 8000),
    Detail("tracebacks, and all but 3 rows of each table of tests", 0, 3, 600, 2000, 20),
    Detail("tracebacks, diffs and the tables of tests", 0, 0, 0, 1000, 10),
    *(
        Detail("tracebacks, diffs, the tables of tests and some results", 0, 0, 0, 500, 5, n)
        for n in (400, 200, 100, 50, 20, 5)
    ),
]
_ROW_ORDER = ["NOT_FIXED", "UNVERIFIED", "TEST_CHANGED", "FIXED", "REPRODUCED"]


def outcome_cell(item: ItemResult) -> str:
    return f"{wording.MARKS[item.colour]} **{item.outcome}**" if not item.excuse else item.outcome


def side_cell(side: Tally | None) -> str:
    if side is None:
        return "–"
    errors = side.errors
    if len(errors) > 1:
        return f"{wording.brief(side)}: " + "; ".join(
            f"{count}× {code(result.message, 200)}" for result, count in errors[:4]
        )
    return wording.brief(side) + (f": {code(side.message, 500)}" if side.message else "")


class Writer:
    def __init__(self, state: RunState, detail: Detail) -> None:
        self.state, self.detail = state, detail
        self.host_head = ["Host"] if len(state.host_names) > 1 else []
        self._told: set[object] = set()

    def host_cell(self, result: AnyResult) -> list[str]:
        return [name(result.host)] * len(self.host_head)

    def notes(self, markdown: str) -> str:
        return (
            f"**Notes from the author**\n\n{quoted(shorten(markdown, self.detail.notes))}" if markdown.strip() else ""
        )

    def _is_news(self, *what: object) -> bool:
        known = what in self._told
        self._told.add(what)
        return not known

    def _heading(self, kind: str, result: AnyResult) -> str:
        patch = f" with {code(result.patch)}" if result.patch else ""
        return f"### {kind}{name(result.unit.name)}{patch}" + (f" on {name(result.host)}" if self.host_head else "")

    def _obstacle(self, result: AnyResult) -> Iterator[str]:
        first, _, rest = result.detail.partition("\n")
        yield prose(first)
        if rest and self.detail.diff and self._is_news("detail", rest):
            yield block(cut_middle(rest, min(self.detail.diff, 3000)))

    def _more(self, total: int) -> str:
        return f"_And {counted(total - self.detail.rows, 'more test')}._" if total > self.detail.rows else ""

    def _traces(self, sides: list[tuple[str, str, Tally | None]]) -> str:
        blocks: list[str] = []
        for test, side, tally in sides:
            for result, _ in tally.errors or [(r, 1) for r in tally.results[:1]] if tally else []:
                if result.trace and len(blocks) < self.detail.traces and self._is_news(test, result.trace):
                    blocks.append(f"{code(test)}, {side}:\n\n{block(cut_middle(result.trace, 3000))}")
        return folded("Tracebacks", *blocks) if blocks else ""

    def items(self) -> Iterator[str]:
        reviews = {review.item: review for review in reviews_of(self.state.run)}
        for item in self.state.judgement.items:
            yield f"{self._heading('', item)}: {item.outcome}"
            yield from self._obstacle(item)
            rows = sorted(item.tests, key=lambda row: [*_ROW_ORDER, row.outcome].index(row.outcome))[: self.detail.rows]
            if any(row.sides.before.status != "not_run" for row in rows):
                yield table(["Test", "Before", "After", "Outcome"], map(self._test_cells, rows))
                yield self._more(len(item.tests))
            lines = [prose(line) for line in wording.remarks(item)[: self.detail.rows + 3]]
            if any(row.sides.before_side == "control" for row in rows):
                lines.append("_With new tests_ is the base's code with the patch's tests.")
            lines += self._other_sides(rows)
            if (review := reviews.get(item.unit.name)) and self._is_news(review):
                lines.append(f"Review: **{review.verdict}**. {prose(review.notes)}")
            yield "\n".join(f"- {line}" for line in lines)
            yield self.notes(item.unit.notes) if self._is_news("notes", item.unit.name) else ""
            yield self._test_edits(item)
            yield self._traces(
                [(r.id, *side) for r in rows for side in (("before", r.sides.before), ("after", r.sides.patched))]
            )

    def _test_cells(self, row: TestRow) -> list[str]:
        outcome = f"{row.outcome} {code(row.reason or '')}".strip() if row.counts else "does not count"
        before = side_cell(row.sides.before) + (" (with new tests)" if row.sides.before_side == "control" else "")
        return [code(row.id), before, side_cell(row.sides.patched), outcome]

    def _other_sides(self, rows: list[TestRow]) -> list[str]:
        """The side that decided, where it is neither before nor after."""
        lines = []
        for row in rows[:10]:
            sides = row.sides
            for reason, about, side in (
                ("original_still_fails", "as it was, on the patch's code", sides.original),
                ("test_change_only", "with the patch's tests and the base's code", sides.control),
                ("environment", "without the patch, once more", sides.again),
                ("still_failing", "with the patch and no trigger", sides.untriggered),
            ):
                if row.reason == reason and side:
                    lines.append(f"{code(row.id)} {about}: {side_cell(side)}")
        return lines

    def _test_edits(self, item: ItemResult) -> str:
        turned = [row for row in item.tests if row.outcome in ("FIXED", "TEST_CHANGED")]
        if not (turned and item.patch and self.detail.diff):
            return ""
        own = {file_of(row.id) for row in turned}
        is_doubted = item.outcome == "TEST_CHANGED" or "fix_in_test" in item.flags
        files = [(path, text) for path, is_test, text in diffs.by_file(self.state, item.patch) if is_test]
        files = sorted((f for f in files if is_doubted or f[0] in own), key=lambda file: file[0] not in own)
        text = "".join(text for _, text in files)
        if not text or not self._is_news("edits", text, is_doubted):
            return ""
        diff = block(shorten(text, self.detail.diff), "diff")
        return (
            f"The patch's edits to the tests:\n\n{diff}"
            if is_doubted
            else folded("The patch's edits to the tests", diff)
        )

    def sweeps(self) -> Iterator[str]:
        sweeps = sorted(self.state.judgement.sweeps, key=lambda sweep: sweep.colour == GREEN)
        for sweep in sweeps[: self.detail.verdicts // 2]:
            yield f"{self._heading('Sweep ', sweep)}: {prose(wording.sweep_headline(sweep))}"
            after = f" After: {wording.status_counts(sweep.after)}." if sweep.patch else ""
            yield prose(f"Before: {wording.status_counts(sweep.before)}.{after}")
            if self.detail.rows:
                yield from self._obstacle(sweep)
                yield from self._changes(sweep)

    def _changes(self, sweep: SweepResult) -> Iterator[str]:
        order = list(wording.CLASSES)
        changes = sorted(sweep.changes, key=lambda c: (c.colour == GREEN, order.index(c.kind)))[: self.detail.rows]
        rows = []
        for change in changes:
            same = change.after and change.after.failed and change.after.message == change.before.message
            after = f"{wording.brief(change.after)}: the same error" if same else side_cell(change.after)
            mark = "" if change.colour == GREEN else wording.MARKS[change.colour]
            rows.append(
                [code(change.id), f"{mark} {change.kind} {prose(change.note)}".strip(), side_cell(change.before), after]
            )
        if rows:
            yield table(["Test", "Class", "Before", "After"], rows)
            yield self._more(len(sweep.changes))
        yield self._traces(
            [(c.id, "after" if c.after else "before", c.after or c.before) for c in changes if c.colour != GREEN]
        )

    def checks(self) -> Iterator[str]:
        checks = sorted(self.state.judgement.checks, key=lambda check: check.colour == GREEN)[
            : self.detail.verdicts // 4
        ]
        if not checks:
            return
        yield "### Checks"
        yield table(
            ["Check", *self.host_head, "Patch", "Result", "Before", "After"],
            (
                [name(c.unit.name), *self.host_cell(c), code(c.patch or "") or "–",
                 f"{wording.MARKS[c.colour]} {prose(wording.check_word(c))}", side_cell(c.before), side_cell(c.after)]
                for c in checks
            ),
        )  # fmt: skip
        for check in checks if self.detail.rows else []:
            yield from self._obstacle(check)
        yield self._traces([(c.unit.name, "after" if c.after else "before", c.after or c.before) for c in checks])
