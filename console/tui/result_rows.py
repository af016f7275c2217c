"""How the rows of the table of results look."""

from collections.abc import Collection
from typing import NamedTuple

from rich.text import Text

from console.base.text import short_hashes
from console.judge.answer import Answer, Layout, Row
from console.judge.estimate import Estimate
from console.judge.tally import Tally
from console.model.job import Lane
from console.model.vocabulary import Colour, Status
from console.questions.table import kind_of
from console.report.views.table import Table
from console.report.wording import FAIL, PASS
from console.tui import look

# Widths, in cells.
GAPS = 5
MIN_ID = 30
MIN_SIDE = 11
ROOMY_SIDE = 20
MAX_BAR = 21
OUTCOME = 16
OUTCOME_WITH_REASON = 32
_SHORT_WORDS = {
    Status.PASSED: "pass",
    Status.XPASSED: "xpass",
    Status.FAILED: "fail",
    Status.XFAILED: "xfail",
    Status.CRASHED: "crash",
    Status.UNCOLLECTABLE: "import",
}


class _Widths(NamedTuple):
    test: int
    side: int
    outcome: int


class ResultRows:
    """`running` has each test that is running, with its lane."""

    def __init__(
        self, table: Table, room: int, names_hosts: bool, running: Collection[tuple[Lane, str]]
    ) -> None:
        self.table = table
        self.room = room
        self.names_hosts = names_hosts
        self.running = running

    def heads(self) -> Text:
        test, side, outcome = self._widths
        names = f"  {'Test':<{test}} {'Before':<{side}} {'After':<{side}} {'Outcome':<{outcome}}"
        return Text(names, "bold dim")

    def row(self, number: int, start: str = "  ") -> Text:
        answer, row = self.table.line(number)
        cells = self._test(answer, row) if row else self._heading(answer)
        return look.fit(Text(start) + cells, self.room)

    @property
    def _widths(self) -> _Widths:
        """The ids are served first. What they leave goes to the reasons, then to the errors."""
        cells = self.room - GAPS
        spare = cells - max(MIN_ID, self.table.longest_id + 1)
        outcome = OUTCOME_WITH_REASON if spare >= OUTCOME_WITH_REASON + 2 * MIN_SIDE else OUTCOME
        side = max(MIN_SIDE, (spare - outcome) // 2)
        return _Widths(test=max(10, cells - 2 * side - outcome), side=side, outcome=outcome)

    def _heading(self, answer: Answer) -> Text:
        word = "running" if answer.colour is Colour.PENDING else answer.headline
        # In this layout the headline is a bare outcome, and the rows give the reason.
        if (
            answer.layout is Layout.TESTS
            and answer.reason
            and (self.room >= 100 or not answer.rows())
        ):
            word += f" {answer.reason}"
        if answer.counts:
            verdict = look.badge(answer.colour, word)
        else:
            verdict = look.badge(None, f"{word} (not counted)")
        verdict.stylize("bold")

        name = answer.question.title
        if not kind_of(answer.question).is_about_a_bug:
            name = f"{answer.question.kind} {name}"
        where = f" · {short_hashes(answer.patch)}" if answer.patch else ""
        if self.names_hosts:
            where += f" · {answer.host}"
        # The variant comes first, since a long name is cut at its end.
        variant = look.line(f"{answer.variant}: " if answer.variant else "", "bold cyan")
        fold = Text("▸ " if self.table.folds.get(answer.key) else "▾ ", "bold")
        title = Text.assemble(fold, variant, look.line(name, "bold"), look.line(where, "not bold"))
        room = self.room - 3 - max(verdict.cell_len, self._widths.outcome)
        return Text.assemble(look.fit(title, room), " ", verdict)

    def _test(self, answer: Answer, row: Row) -> Text:
        widths = self._widths
        if row.estimate:
            return _case(row, row.estimate, widths)
        word = row.verdict
        if widths.outcome == OUTCOME_WITH_REASON:
            word = f"{row.verdict} {row.reason or ''}"
        if (answer.lane, row.test) in self.running:
            verdict = look.badge(Colour.PENDING, "running")
        elif word and not (row.verdict and row.mark is Colour.PENDING):
            verdict = look.badge(row.mark, word)
        else:
            verdict = Text()
        cells = [
            look.fit(look.line(f" {row.test}"), widths.test, keep_end=True),
            side_cell(row.before, widths.side),
            side_cell(row.after, widths.side),
            look.fit(verdict, widths.outcome),
        ]
        return Text(" ").join(cells)


def _case(row: Row, estimate: Estimate, widths: _Widths) -> Text:
    """The bar takes what the name and the two numbers leave."""
    ratio = f" {estimate.ratio_text}" if estimate.ratio is not None else ""
    word = ("" if row.mark is Colour.PENDING else row.verdict) + ratio
    verdict = look.badge(row.mark, word.strip())
    if widths.outcome == OUTCOME_WITH_REASON:
        verdict += look.line(f" {estimate.interval_text}", "dim")
    before, after = (look.line(text) for text in (estimate.before_text, estimate.after_text))
    name = look.line(f" {row.test}")
    if widths.side >= 2 * ROOMY_SIDE - MIN_SIDE:
        bar = look.interval_bar(estimate, row.mark, widths.side - MIN_SIDE - 2)
        after = Text.assemble(look.fit(after, MIN_SIDE + 1), bar)
    else:
        bar = look.interval_bar(estimate, row.mark, min(widths.test // 2, MAX_BAR))
        name = Text.assemble(look.fit(name, widths.test - len(bar) - 1, keep_end=True), " ", bar)
    cells = [
        look.fit(name, widths.test, keep_end=True),
        look.fit(before, widths.side),
        look.fit(after, widths.side),
        look.fit(verdict, widths.outcome),
    ]
    return Text(" ").join(cells)


def side_cell(side: Tally | None, width: int) -> Text:
    if side is None:
        return look.fit(Text("–", "dim"), width)
    if side.status is Status.NOT_RUN and not side.results:
        return look.fit(Text("·", "dim"), width)
    is_narrow = width < ROOMY_SIDE
    word = side.status.value
    if is_narrow and side.status is Status.UNCOLLECTABLE:
        word = "no import"
    room_for_dots = width - len(word) - 1
    if not side.ran:
        cell = Text.assemble((word, "dim"), " ")
    elif is_narrow and len(side.results) > room_for_dots:
        cell = Text(_counts(side, width), _style_of(side))
    else:
        cell = Text.assemble((word, _style_of(side)), " ", look.dots(side, min(12, room_for_dots)))
    if side.message and width > cell.cell_len + 12:
        cell += look.line(f" {side.message}", "dim")
    return look.fit(cell, width)


def _style_of(side: Tally) -> str:
    return "red" if side.failed else "green"


def _counts(side: Tally, width: int) -> str:
    """In place of a dot for each run."""
    counts = f"{side.failures or side.runs}/{side.runs}"
    with_word = f"{_SHORT_WORDS.get(side.status, side.status)} {counts}"
    if len(with_word) <= width:
        return with_word
    return f"{FAIL if side.failed else PASS} {counts}"
