"""A run, live or stored: its table, log, one test, the patch and the summary."""

import re
import time
from collections.abc import Callable
from typing import TypeVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import ContentSwitcher, Footer, Static, Tab, Tabs

from console.report import wording
from console.run.log_index import FAILURE, LogIndex
from console.run.state import RunState
from console.run.store import StoredRun
from console.tui import look
from console.tui.feed import Feed, Overview
from console.tui.screens.dialogs import Ask
from console.tui.screens.run_actions import RunActions
from console.tui.widgets.detail import Detail
from console.tui.widgets.documents import SummaryView, patch_lines, summary_lines
from console.tui.widgets.lines import Lines
from console.tui.widgets.log import Log
from console.tui.widgets.results import Results
from console.tui.widgets.status import Status

T = TypeVar("T")
FLOOD_LINES = 200
VIEWS = {"run": "Run", "log": "Log", "test": "Test", "patch": "Patch", "summary": "Summary"}


class RunScreen(RunActions):
    BINDINGS = [
        *(
            Binding(str(n), f"view('{name}')", f"Show: {title}", show=False)
            for n, (name, title) in enumerate(VIEWS.items(), 1)
        ),
        Binding("tab", "turn(1)", "Next view", show=False),
        Binding("shift+tab", "turn(-1)", "Previous view", show=False),
        Binding("slash", "search", "Search"),
        Binding("n", "find_next(False)", "Next match", show=False),
        Binding("N", "find_next(True)", "Previous match", show=False),
        Binding("escape", "back", "Back", show=False),
    ]

    def __init__(self, run: StoredRun) -> None:
        super().__init__(run)
        self.view = "run"
        self._needle = ""
        self._unfolded = self._is_catching_up = False
        self._next_catch_up = 0.0
        self._is_drawing = self._must_redraw = False
        self.results, self.output, self._preview = Results("results"), Log("log"), Log("preview")
        self._preview.can_focus = False

    def compose(self) -> ComposeResult:
        self.feed.start()
        yield Static(look.line(self.run.manifest.title, "bold"), classes="title")
        tabs = Tabs(*(Tab(f"{n} {title}", id=f"to-{name}") for n, (name, title) in enumerate(VIEWS.items(), 1)))
        tabs.can_focus = False
        yield tabs
        with ContentSwitcher(initial="run"):
            with Container(id="run"):
                yield self.results
                yield Status(id="status")
                yield self._preview
            yield self.output
            yield Detail(id="test")
            yield Lines("patch")
            yield SummaryView("summary")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.output.index = self._preview.index = self.feed.log
        self.results.focus()
        self.set_interval(0.5, self._draw_status)

    def on_unmount(self) -> None:
        self.feed.stop()

    @on(Feed.Changed)
    def _take_news(self, message: Feed.Changed) -> None:
        if message.overview:
            self._take_overview(message.overview)
        if not self._is_catching_up:
            self._is_catching_up = True
            self.set_timer(max(0.001, self._next_catch_up - time.monotonic()), self._catch_up)

    def _catch_up(self) -> None:
        """A first line shows at once. A flood is drawn a few times a second, which leaves time for the keys."""
        log = self.output if self.view == "log" else self._preview
        is_flood = len(log.index) - log.virtual_size.height > FLOOD_LINES
        self._is_catching_up, self._next_catch_up = False, time.monotonic() + (0.25 if is_flood else 0.03)
        if self.view in ("log", "run") and log.display:
            log.catch_up()

    def _take_overview(self, overview: Overview) -> None:
        was, self.overview = self.overview, overview
        self.results.names_hosts = len({host.name.split()[0] for host in overview.hosts}) > 1
        self.results.running = {
            (host.name.partition("/")[0], b.test) for host in overview.hosts for _, b in host.running
        }
        self.results.set_table(overview.table)
        parts = [look.badge(overview.status, overview.verdict), look.line(f"  {self.run.manifest.title}", "bold")]
        title = Text.assemble(*parts, look.line(f"  {overview.headline}" * overview.over, "dim"))
        self.query_one(".title", Static).update(title, layout=False)
        if was is None or was.over != overview.over:
            self.refresh_bindings()
        self._draw_status()
        self._draw_view()

    @on(Feed.Answered)
    def _take_answer(self, message: Feed.Answered) -> None:
        message.deliver()

    @on(Feed.Failed)
    def _take_failure(self, message: Feed.Failed) -> None:
        self._is_drawing = False
        self.complain(message.text)

    @on(Results.Moved)
    def _draw_status(self) -> None:
        if self.overview and self.view == "run" and self.is_current:
            self.query_one(Status).show(self.overview, self.results.selected, self.has_class("-wide"))

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw_view)

    def _draw_view(self) -> None:
        """One drawing is under way at a time, however fast results come."""
        self._must_redraw = self._is_drawing
        row, view = self.results.selected, self.view
        if self._is_drawing:
            return
        if view == "test" and row:
            about = (row.result.host, row.result.unit.key, row.result.patch, row.test)
            detail = self.query_one(Detail)
            self._draw(lambda state: wording.by_hand(state, *about) if row.test else [], lambda c: detail.show(row, c))
        elif view == "patch":
            self._draw(patch_lines, self.query_one("#patch", Lines).show)
        elif view == "summary":
            width = min(self.size.width - 4, 160)
            self._draw(lambda state: summary_lines(state, width, self._unfolded), self.query_one(SummaryView).show)

    def _draw(self, make: Callable[[RunState], T], show: Callable[[T], None]) -> None:
        def drawn(value: T) -> None:
            show(value)
            self._is_drawing = False
            if self._must_redraw:
                self._draw_view()

        self._is_drawing = True
        self.feed.ask(make, drawn)

    def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        if event.tab.id == event.tabs.active:
            self.action_view(str(event.tab.id).removeprefix("to-"))

    def action_view(self, name: str) -> None:
        if name == self.view:
            return
        if name == "test" and (row := self.results.selected) and not row.test:
            following = self.results.cursor + 1
            if following < len(self.results.table) and self.results.table.row(following).test:
                self.results.select(following)
        self.view = self.query_one(ContentSwitcher).current = name
        self.query_one(Tabs).active = f"to-{name}"
        self.set_focus(self.results if name == "run" else self.query_one(f"#{name}"))
        if name == "log" and self.output.index.test and (row := self.results.selected) and row.test:
            self._set_log(row.test, self.output.index.needle)
        self.call_after_refresh(self._catch_up)
        self._draw_view()
        self._draw_status()

    def action_turn(self, step: int) -> None:
        self.action_view(list(VIEWS)[(list(VIEWS).index(self.view) + step) % len(VIEWS)])

    def on_results_opened(self) -> None:
        self.action_view("test")

    def action_step(self, step: int) -> None:
        self.results.action_move(step)
        self._draw_view()

    def action_unfold(self) -> None:
        self._unfolded = not self._unfolded
        self._draw_view()

    def action_back(self) -> None:
        if self.view == "log" and (self.output.index.needle or self.output.pattern):
            self.output.pattern = None
            self._set_log(self.output.index.test, "")
        elif self.view != "run":
            self.action_view("run")
        elif self.feed.needle:
            self.feed.needle = ""
        else:
            self.app.pop_screen()

    def _set_log(self, test: str, needle: str) -> None:
        if (test, needle) != (self.output.index.test, self.output.index.needle):
            self.feed.log = LogIndex(test, needle)
        for log in (self.output, self._preview):
            log.set_index(self.feed.log)

    def action_only_test(self) -> None:
        row = self.results.selected
        if not self.output.index.test and not (row and row.test):
            self.notify("Choose a test in the table first.")
        else:
            self._set_log("" if self.output.index.test or not row else row.test, self.output.index.needle)

    def action_filter_log(self) -> None:
        index = self.output.index
        self.ask(Ask("Show only the lines that hold:", index.needle), lambda needle: self._set_log(index.test, needle))

    def action_search(self) -> None:
        def filter_table(needle: str) -> None:
            self.feed.needle = needle
            self.action_view("run")

        def search(needle: str) -> None:
            self._needle = needle
            self.output.pattern = re.compile(re.escape(needle), re.IGNORECASE) if needle else None
            self.action_find_next(False, skip=0)

        if self.view in ("run", "test"):
            self.ask(Ask("Show only the tests that hold:", self.feed.needle), filter_table)
        else:
            self.ask(Ask("Search for:", self._needle), search)

    def action_find_next(self, backward: bool, skip: int = 1) -> None:
        if self.view == "log" and self.output.pattern:
            self._jump(self.output.pattern, backward, f"The log does not hold {self._needle!r}.")
        elif self.view in ("patch", "summary") and self._needle:
            view = self.query_one(f"#{self.view}", Lines)
            if not view.find(self._needle, backward, skip):
                self.notify(f"Nothing here holds {self._needle!r}.")

    def action_next_failure(self) -> None:
        self._jump(FAILURE, False, "The log shows no failure.")

    def _jump(self, pattern: re.Pattern[str], backward: bool, if_absent: str) -> None:
        log, index = self.output, self.output.index
        start = log.marked if log.marked is not None else -1 if log.following and not backward else log.scroll_offset.y

        def found(number: int | None) -> None:
            if number is None:
                self.notify(if_absent)
            elif index is log.index:
                log.catch_up()
                log.mark(number)

        self.in_background(lambda: index.search(pattern, start, backward), found)

    def selected_item(self) -> str:
        row = self.results.selected
        return row.result.unit.name if row and row.result.unit.kind == "item" else ""
