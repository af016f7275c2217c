"""The body of the summary: each answer, in the shape that its `Layout` names."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from console.base.text import counted, cut_middle, short_hashes, shorten
from console.judge.answer import Answer, Layout, Row
from console.judge.estimate import Estimate
from console.judge.tally import Tally
from console.judge.wording import MARKS, brief, count_each
from console.model.file_kinds import is_test_module
from console.model.vocabulary import Colour, Status, SweepClass
from console.questions.table import KINDS, kind_of
from console.report import diffs
from console.report.advice import with_flags
from console.report.causes import has_cause, has_results
from console.report.markdown.cells import (
    LaneColumns,
    TestNames,
    authors_notes,
    diff_blocks,
    patch_cell,
    question_cell,
    result_of,
    side_cell,
)
from console.report.markdown.escape import block, code, folded, name, prose, table
from console.report.markdown.limits import Limits
from console.run.store.review import reviews_by_question
from console.run.store.state import RunState

MAX_OUTPUT_LENGTH = 3000
MAX_SIDE_NOTES = 10
MAX_BYSTANDERS = 3
MAX_REASONS = 60  # for the nearest files. The JSON has all
_HARMLESS: dict[str, str] = {
    SweepClass.NEWLY_PASSING: "now passing",
    SweepClass.ADDED: "new",
    SweepClass.BROKEN_BASE: "failing without the patch too",
    SweepClass.FLAKY: "flaky",
    SweepClass.UNSTABLE: "listed as unstable",
    SweepClass.REMOVED: "moved or removed",
}


class _Traced(NamedTuple):
    """A side of a test whose tracebacks are wanted."""

    test: str
    side_name: str
    side: Tally | None

    @classmethod
    def both_sides_of(cls, rows: list[Row]) -> list["_Traced"]:
        sides = [(cls(r.test, "before", r.before), cls(r.test, "after", r.after)) for r in rows]
        return [side for pair in sides for side in pair]

    @classmethod
    def last_side_of(cls, test: str, row: Row) -> "_Traced":
        if row.after:
            return cls(test, "after", row.after)
        return cls(test, "before", row.before)


class AnswerWriter:
    """A traceback, a diff or a note that several answers share is written only once."""

    def __init__(self, state: RunState, limits: Limits) -> None:
        self._state = state
        self._limits = limits
        self._lanes = LaneColumns(state)
        self._reviews = reviews_by_question(state.run)
        self._written: set[object] = set()

    def blocks(self, answers: list[Answer]) -> Iterator[str]:
        limits = self._limits
        # The summary's first line has told what stopped those.
        answers = [answer for answer in answers if has_results(answer) or not has_cause(answer)]
        for answer in _worst_first(answers, Layout.TESTS) if limits.rows else []:
            yield from self._section_of_tests(answer)
        for answer in _worst_first(answers, Layout.CASES)[: limits.answers // 2]:
            yield from self._section_of_cases(answer)
        sweeps = _worst_first(answers, Layout.CHANGES)[: limits.answers // 2]
        quiet = [sweep for sweep in sweeps if sweep.colour is Colour.GREEN and not sweep.remarks()]
        for answer in sweeps:
            if answer not in quiet or len(quiet) == 1:
                yield from self._section_of_changes(answer)
        if len(quiet) > 1:  # as for each part of a stack, on each host
            sections = [block for answer in quiet for block in self._section_of_changes(answer)]
            yield f"### {len(quiet)} sets of regression tests: no new failure"
            yield folded("Each of them", *sections)
        for kind in KINDS:
            of_kind = [answer for answer in answers if answer.question.kind == kind]
            if lines := _worst_first(of_kind, Layout.LINE):
                yield from self._table_of_lines(lines[: limits.answers // 4])

    # The layouts

    def _section_of_tests(self, answer: Answer) -> Iterator[str]:
        yield self._heading(answer, answer.headline)
        yield from self._detail(answer)
        rows, note_on_the_rest = self._rows(answer)
        bystanders = list(filter(_passed_on_both_sides, rows))
        if len(bystanders) == len(rows) <= MAX_BYSTANDERS:  # they are all that there is to see
            bystanders = []
        heads = ["Test", "Before", "After", "Outcome"]
        if any(row.before and row.before.status is not Status.NOT_RUN for row in rows):
            if leading := [row for row in rows if not (bystanders and _passed_on_both_sides(row))]:
                yield _table_of_tests(heads, leading, _cells_of_test)
            yield note_on_the_rest
        yield "\n".join(f"- {remark}" for remark in self._remarks(answer, rows))
        if self._is_new("notes", answer.question.key):
            yield authors_notes(answer.notes, self._limits.notes_length)
        yield self._test_edits(answer)
        if bystanders:
            title = f"{counted(len(bystanders), 'test')} passed with and without the patch"
            yield folded(title, _table_of_tests(heads, bystanders, _cells_of_test))
        yield self._trigger(answer)
        yield self._traces(_Traced.both_sides_of(rows))

    def _section_of_changes(self, answer: Answer) -> Iterator[str]:
        yield self._heading(answer, prose(answer.headline))
        yield prose(answer.totals)
        if not self._limits.rows:
            return
        yield from self._detail(answer)
        rows, note_on_the_rest = self._rows(answer)
        heads = ["Test", "Outcome", "Before", "After"]
        not_green = [row for row in rows if row.colour is not Colour.GREEN]
        if not_green:
            yield _table_of_tests(heads, not_green, _cells_of_change)
        yield "\n".join(f"- {remark}" for remark in self._remarks(answer, rows))
        yield self._test_edits(answer)
        if green := [row for row in rows if row.colour is Colour.GREEN]:
            title = f"{counted(len(green), 'test')} with no effect on the verdict"
            title += f": {count_each(_HARMLESS.get(row.verdict, 'other') for row in green)}"
            yield folded(title, _table_of_tests(heads, green, _cells_of_change))
        yield note_on_the_rest
        if answer.why and self._limits.traces and self._is_new("why", answer.question.key):
            yield folded(
                "Why these tests",
                "\n".join(f"- {prose(reason)}" for reason in answer.why[:MAX_REASONS]),
            )
        yield self._traces([_Traced.last_side_of(row.test, row) for row in not_green])

    def _section_of_cases(self, answer: Answer) -> Iterator[str]:
        yield self._heading(answer, prose(result_of(answer)))
        yield prose(answer.totals)
        if not self._limits.rows:
            return
        yield from self._detail(answer)
        rows, note_on_the_rest = self._rows(answer, "more case")
        if cases := [_cells_of_case(row, row.estimate) for row in rows if row.estimate]:
            yield table(["Case", "Before", "After", "After/before", "Interval", "Outcome"], cases)
            yield note_on_the_rest
        commands = [row for row in rows if not row.estimate]  # it has a row only if it fails
        if commands:
            sides = [[side_cell(row.before), side_cell(row.after)] for row in commands]
            yield table(["Before", "After"], sides)
        yield "\n".join(f"- {remark}" for remark in self._remarks(answer, rows))
        if self._limits.traces:
            yield folded("The command", block(shorten(answer.question.command, 2000), "sh"))
        yield self._traces(_Traced.both_sides_of(commands))

    def _table_of_lines(self, answers: list[Answer]) -> Iterator[str]:
        kind = kind_of(answers[0].question)
        lines = []
        traced = []
        for answer in answers:
            [row] = answer.rows()
            lines.append(
                [
                    name(answer.question.name),
                    *self._lanes.cells(answer.lane),
                    patch_cell(answer.patch),
                    f"{MARKS[answer.colour]} {prose(answer.headline)}",
                    side_cell(row.before),
                    side_cell(row.after),
                ]
            )
            traced.append(_Traced.last_side_of(answer.question.name, row))
        yield f"### {kind.plural.capitalize()}"
        heads = [kind.name.capitalize(), *self._lanes.head, "Patch", "Result", "Before", "After"]
        yield table(heads, lines)
        if self._limits.rows:
            for answer in answers:
                yield from self._detail(answer)
        yield self._traces(traced)

    # Their parts

    def _is_new(self, *what: object) -> bool:
        is_new = what not in self._written
        self._written.add(what)
        return is_new

    def _heading(self, answer: Answer, result: str) -> str:
        title = question_cell(answer.question)
        if answer.patch and len(self._state.manifest.patches) > 1:
            title += f" with {patch_cell(answer.patch)}"
        if self._state.names_lanes:
            title += f" on {name(str(answer.lane))}"
        return f"### {title}: {result}"

    def _detail(self, answer: Answer) -> Iterator[str]:
        if has_cause(answer):
            return
        first_line, _, output = answer.detail.partition("\n")
        yield prose(with_flags(self._state, short_hashes(first_line)))
        room = min(self._limits.diff_length, MAX_OUTPUT_LENGTH)
        if output and room and self._is_new("detail", output):
            yield block(cut_middle(output, room), "diff" if output.startswith("--- ") else "")

    def _rows(self, answer: Answer, noun: str = "more test") -> tuple[list[Row], str]:
        """Those that there is room for, and a note on the others."""
        rows = sorted(answer.rows(), key=lambda row: row.rank)
        left_out = len(rows) - self._limits.rows
        if left_out <= 0:
            return rows, ""
        return rows[: self._limits.rows], f"_And {counted(left_out, noun)}._"

    def _remarks(self, answer: Answer, rows: list[Row]) -> list[str]:
        remarks = [prose(remark) for remark in answer.remarks()[: self._limits.rows + 3]]
        if any(row.before and row.before.ran for row in rows) and self._is_new("legend"):
            remarks.append("Counts such as 3/3 are repeated runs of one test.")
        if any(row.before_has_new_tests for row in rows):
            remarks.append("_With new tests_ means that the patch's tests ran on the old code.")
        for row in rows[:MAX_SIDE_NOTES]:
            if note := row.side_note:
                remarks.append(f"{code(row.test)} {note.description}: {side_cell(note.tally)}")
        review = self._reviews.get(answer.question.key)
        if review and self._is_new(review):
            remarks.append(f"Review: **{review.verdict}**. {prose(review.notes)}")
        return remarks

    def _test_edits(self, answer: Answer) -> str:
        edits = answer.test_edits()
        if not (edits and answer.patch and self._limits.diff_length):
            return ""
        files = diffs.by_file(self._state, answer.patch)
        files = [file for file in files if file.is_test or file.path in edits.yardsticks]
        others = [file for file in files if file.path not in edits.files]
        if not edits.in_doubt:  # a helper or a snapshot may bear on any test
            others = [file for file in others if not is_test_module(file.path)]
        files = [file for file in files if file.path in edits.files] + others
        diff = diff_blocks(files, self._limits.diff_length)
        if not (diff and self._is_new("edits", diff, edits.in_doubt)):
            return ""
        title = "The patch's edits to the tests"
        if edits.in_doubt:
            return f"{title}:\n\n{diff}"
        return folded(title, diff)

    def _trigger(self, answer: Answer) -> str:
        """A run from before triggers were stored has only the name."""
        trigger, room = answer.question.trigger, self._limits.diff_length
        if not (
            trigger in self._state.manifest.triggers and room and self._is_new("trigger", trigger)
        ):
            return ""
        diff = self._state.run.diff(trigger, is_trigger=True)
        return folded("The trigger", block(shorten(diff, room), "diff"))

    def _traces(self, traced: list[_Traced]) -> str:
        blocks: list[str] = []
        for test, side_name, side in traced:
            if side is None:
                continue
            for result in [error.example for error in side.errors] or side.results[:1]:
                has_room = len(blocks) < self._limits.traces
                if result.trace and has_room and self._is_new(test, result.trace):
                    trace = block(cut_middle(result.trace, MAX_OUTPUT_LENGTH))
                    blocks.append(f"{code(test)}, {side_name}:\n\n{trace}")
        return folded("Tracebacks", *blocks) if blocks else ""


def _worst_first(answers: list[Answer], layout: Layout) -> list[Answer]:
    in_layout = [answer for answer in answers if answer.layout is layout]
    return sorted(in_layout, key=lambda answer: answer.colour is Colour.GREEN)


def _passed_on_both_sides(row: Row) -> bool:
    """One that has a reason did so, and is still in doubt."""
    return bool(
        row.before and row.before.passed and row.after and row.after.passed and not row.reason
    )


def _table_of_tests(heads: list[str], rows: list[Row], cells: Callable[[Row], list[str]]) -> str:
    names = TestNames([row.test for row in rows])
    lines = [[names.cell(row.test), *cells(row)] for row in rows]
    return f"{names.caption}\n\n{table(heads, lines)}".lstrip()


def _cells_of_test(row: Row) -> list[str]:
    before = side_cell(row.before)
    if row.before_has_new_tests:
        before += " (with new tests)"
    verdict = "does not count"
    if row.counts:
        verdict = f"{row.verdict} {code(row.reason or '')}".strip()
    return [before, side_cell(row.after), verdict]


def _marked_verdict(row: Row) -> str:
    verdict = f"{row.verdict} {prose(row.note)}".strip()
    if row.colour and row.colour is not Colour.GREEN:
        return f"{MARKS[row.colour]} {verdict}"
    return verdict


def _cells_of_case(row: Row, estimate: Estimate) -> list[str]:
    numbers = [name(estimate.before_text), name(estimate.after_text), estimate.ratio_text]
    return [code(row.test), *numbers, estimate.interval_text or "–", _marked_verdict(row)]


def _cells_of_change(row: Row) -> list[str]:
    verdict = _marked_verdict(row)
    after = side_cell(row.after)
    if row.before and row.after and row.after.failed and row.after.message == row.before.message:
        after = f"{brief(row.after)}: the same error"
    return [verdict, side_cell(row.before), after]
