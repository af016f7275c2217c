"""Home's preview of the selected row: a patch's diff, or a run's progress or results."""

import functools
import threading
import time
from collections.abc import Callable, Hashable
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from console.base.files import read_lines, size_of
from console.errors import ConsoleError
from console.report.views.log import split_lines
from console.report.views.pace import Pace
from console.run.store.state import RunState
from console.tui import look
from console.tui.background import deliver
from console.tui.feed import overview_of
from console.tui.last_read import LastRead
from console.tui.result_rows import ResultRows
from console.tui.widgets.status import progress_bar

MAX_LINES = 300
LOG_BYTES = 1 << 14
PAUSE_SECONDS = 0.08  # rows that the cursor only passes are not read
Draw = Callable[[], list[Text]]


class Preview(VerticalScroll, can_focus=False):
    """A few lines that show at once, over a body that a thread draws."""

    def __init__(self) -> None:
        super().__init__(id="about")
        self._head, self._body = Static(), Static()
        self._head_text = Text()
        self._row: Hashable = None
        self._version: Hashable = None
        self._draw: Draw = list
        self._wake = threading.Event()
        self._is_paused = False
        self._is_closed = False

    def compose(self) -> ComposeResult:
        yield from (self._head, self._body)

    def on_mount(self) -> None:
        threading.Thread(target=self._serve, args=[self.screen], daemon=True).start()

    def on_unmount(self) -> None:
        self._is_closed = True
        self._wake.set()

    def show(self, head: Text, row: Hashable, version: Hashable, draw: Draw) -> None:
        """The body is drawn again only for another row, or another version of it."""
        if head != self._head_text:
            self._head_text = head
            self._head.update(head)
        if row != self._row:
            self._body.update("")
            self.scroll_home(animate=False)
        if (row, version) != (self._row, self._version):
            self._row, self._version, self._draw = row, version, draw
            self._wake.set()

    def pause(self) -> None:
        """Nothing is read while another screen covers Home."""
        self._is_paused = True

    def resume(self) -> None:
        self._is_paused = False
        self._wake.set()

    def _serve(self, screen: Widget) -> None:
        while self._wake.wait() and not self._is_closed:
            time.sleep(PAUSE_SECONDS)
            self._wake.clear()
            if self._is_paused:
                continue
            row, draw = self._row, self._draw
            try:
                lines = draw()
            except (ConsoleError, OSError) as error:
                lines = [look.prose(str(error), "red")]
            deliver(screen, functools.partial(self._take, row, lines))

    def _take(self, row: Hashable, lines: list[Text]) -> None:
        if row == self._row:
            self._body.update(Text("\n").join(lines))


class RunPreview:
    def __init__(self, last_read: LastRead) -> None:
        self._last_read = last_read
        self._path: Path | None = None
        self._pace = Pace()

    def lines(self, path: Path, width: int, height: int) -> list[Text]:
        if path != self._path:
            self._path, self._pace = path, Pace()
        with self._last_read.lend(path) as state:
            return self._lines_of(state, width, height)

    def _lines_of(self, state: RunState, width: int, height: int) -> list[Text]:
        overview = overview_of(state, self._pace)
        if not overview.is_over:
            lines = [progress_bar(overview)]
            lines += [look.line(f"{job.name}  {job.phase}", "bold") for job in overview.jobs[:4]]
            lines += _last_lines(state, max(2, height - len(lines)))
            return [look.fit(line, width) for line in lines]
        rows = ResultRows(overview.table, width, overview.names_hosts, running=())
        table = [rows.row(number) for number in range(min(len(overview.table), MAX_LINES))]
        findings = [look.prose(finding) for finding in overview.findings]
        # Where room is short, the table comes first.
        return (
            [*findings, Text(), rows.heads(), *table]
            if height > 16
            else [rows.heads(), *table, Text(), *findings]
        )


def _last_lines(state: RunState, count: int) -> list[Text]:
    going = [job for job in state.jobs if not job.contact.is_over]
    for job in going:
        if size := size_of(job.folder.output):
            start = max(0, size - LOG_BYTES)
            lines = split_lines(read_lines(job.folder.output, start, LOG_BYTES))[bool(start) :]
            return [
                look.line(f"{label} │", "dim") + look.line(text, "not dim")
                for label, text in lines[-count:]
            ]
    return []
