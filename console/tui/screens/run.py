"""A run, live or stored: its table, log, one test, the patch and the summary."""

import re
import time
from collections.abc import Callable
from enum import StrEnum
from typing import TypeVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import ContentSwitcher, Footer, Static, Tab, Tabs

from console.base.text import shorten
from console.questions.item import Item
from console.report.views.by_hand import commands_for, shell_arguments
from console.report.views.log_index import FAILURE, LogIndex
from console.report.views.side_output import SideOutput, output_of
from console.report.views.table import TableLine
from console.run.store.index.history import History, PastResult, history_of
from console.run.store.runs import StoredRun
from console.run.store.state import RunState
from console.tui import look
from console.tui.feed import Feed, Overview
from console.tui.keys import bind
from console.tui.screens.dialogs import Ask
from console.tui.screens.run_actions import RunActions
from console.tui.widgets.detail import Detail
from console.tui.widgets.documents import SummaryView, patch_lines, summary_lines
from console.tui.widgets.lines import Lines
from console.tui.widgets.log import Log
from console.tui.widgets.results import Results
from console.tui.widgets.status import StatusPanel

T = TypeVar("T")
FLOOD_LINES = 200


class View(StrEnum):
    """The values are the widgets' ids."""

    RUN = "run"
    LOG = "log"
    TEST = "test"
    PATCH = "patch"
    SUMMARY = "summary"


class RunScreen(RunActions):
    """Five views of one run. Whatever needs the run's state is drawn in the feed's thread."""

    BINDINGS = [
        *(
            Binding(str(number), f"view('{view}')", f"Show: {view.capitalize()}", show=False)
            for number, view in enumerate(View, 1)
        ),
        Binding("tab", "turn(1)", "Next view", show=False),
        Binding("shift+tab", "turn(-1)", "Previous view", show=False),
        bind("/", "search", show=False),
        bind("n", "find_next(False)", show=False),
        bind("N", "find_next(True)", show=False),
        bind("!", "shell", show=False),
        bind("escape", "back"),
    ]

    def __init__(self, run: StoredRun) -> None:
        super().__init__(run)
        self.view = View.RUN
        self._needle = ""
        self._unfolded = False
        self._is_catching_up = False
        self._next_catch_up = 0.0
        self._is_drawing = False
        self._must_redraw = False
        self._is_searching = False
        self._history: tuple[object, list[PastResult]] = None, []  # what was asked, and the answer
        self.results = Results("results")
        self.output = Log("log")
        self._preview = Log("preview")
        self._preview.can_focus = False

    def compose(self) -> ComposeResult:
        self.feed.start()
        yield Static(look.line(self.run.manifest.heading, "bold"), classes="title")
        tabs = Tabs(
            *(Tab(f"{n} {view.capitalize()}", id=f"to-{view}") for n, view in enumerate(View, 1))
        )
        tabs.can_focus = False
        yield tabs
        with ContentSwitcher(initial="run"):
            with Container(id="run"):
                yield self.results
                yield StatusPanel(id="status")
                yield self._preview
            yield self.output
            yield Detail(id="test")
            yield Lines("patch")
            yield SummaryView("summary")
        yield Static(id="verdict")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.output.index = self._preview.index = self.feed.log
        self.results.focus()
        self.set_interval(0.5, self._draw_status)
        self.watch(self.app, "theme", self._draw_view, init=False)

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
        """A first line shows at once. A flood is drawn less often, to leave time for the keys."""
        log = self.output if self.view is View.LOG else self._preview
        is_flood = len(log.index) - log.virtual_size.height > FLOOD_LINES
        self._is_catching_up = False
        self._next_catch_up = time.monotonic() + (0.25 if is_flood else 0.03)
        if self.view in (View.LOG, View.RUN) and log.display:
            log.catch_up()

    def _take_overview(self, overview: Overview) -> None:
        was_over = self.overview.is_over if self.overview else None
        self.overview = overview
        self.results.names_hosts, self.results.running = overview.names_hosts, overview.running
        had_no_tests = len(self.results.table) == len(self.results.table.folds)
        self.results.set_table(overview.table)
        if self.view is View.TEST and had_no_tests:  # it was opened before they were collected
            self.results.step_off_heading()
        title = Text.assemble(
            look.badge(overview.status, overview.verdict),
            look.line(f"  {self.run.manifest.heading}", "bold"),
        )
        self.query_one(".title", Static).update(title, layout=False)
        if was_over != overview.is_over:
            self.refresh_bindings()
            self.offer_setup()
        self._draw_verdict()
        self._draw_status()
        self._draw_view()

    def _draw_verdict(self) -> None:
        panel, overview = self.query_one("#verdict", Static), self.overview
        panel.display = bool(overview and overview.is_over and self.view is View.RUN)
        if overview and panel.display:
            findings = shorten(" ".join(overview.findings), 3 * self.size.width - 20)
            step = Text.assemble(("Next: ", "bold cyan"), look.prose(overview.advice))
            panel.update(Text("\n").join([look.prose(findings, "bold"), step]))

    def feed_failed(self, text: str) -> None:
        self._is_drawing = False
        self.complain(text)

    @on(Results.Moved)
    def _draw_status(self) -> None:
        if self.overview and self.view is View.RUN and self.is_current:
            self.query_one(StatusPanel).show(
                self.overview, self.results.selected, self.has_class("-wide")
            )

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw_view)

    def _draw_view(self) -> None:
        """One drawing is under way at a time, however fast results come."""
        self._must_redraw = self._is_drawing
        if self._is_drawing:
            return
        if self.view is View.TEST and (line := self.results.selected):
            self._draw_test(line)
        elif self.view is View.PATCH:
            is_dark = self.app.current_theme.dark
            self._draw(
                lambda state: patch_lines(state, is_dark), self.query_one("#patch", Lines).show
            )
        elif self.view is View.SUMMARY:
            width = min(self.size.width - 4, 160)
            summary = self.query_one(SummaryView)
            self._draw(lambda state: summary_lines(state, width, self._unfolded), summary.show)

    def _draw_test(self, line: TableLine) -> None:
        def find(state: RunState) -> tuple[list[str], list[SideOutput]]:
            if line.row is None:
                return [], []
            return commands_for(state, line.answer, line.test), output_of(
                state, line.answer, line.test
            )

        detail = self.query_one(Detail)
        self._draw(find, lambda found: detail.show(line, self._next_step(line), *found))
        self._draw_history()

    def _next_step(self, line: TableLine) -> str:
        return self.overview.next_steps.get(line.answer.key, "") if self.overview else ""

    def _draw_history(self) -> None:
        """One search is under way at a time, and the last one's answer is kept."""
        test = self.results.selected_test
        wanted = (test, bool(self.overview and self.overview.is_over))
        detail = self.query_one(Detail)

        def found(history: History | None) -> None:
            self._is_searching = False
            self._history = wanted, history.results if history else []
            self._draw_history()

        detail.show_history(self._history[1] if self._history[0] == wanted else None, self.run.id)
        if test and self._history[0] != wanted and not self._is_searching:
            self._is_searching = True
            self.in_background(
                lambda: history_of(test, is_exact=True), found, lambda _: found(None)
            )

    def action_shell(self) -> None:
        if self.run.is_bundle:
            self.notify("A bundle has no host. r repeats it on one of yours.")
        elif line := self.results.selected:
            self.console_app.open_shell(shell_arguments(self.run.id, line.answer))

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
        view = View(name)
        if view is self.view:
            return
        if view is View.TEST:
            self.results.step_off_heading()
        self.view = view
        self.query_one(ContentSwitcher).current = view.value
        self.query_one(Tabs).active = f"to-{view}"
        self.set_focus(self.results if view is View.RUN else self.query_one(f"#{view}"))
        if view is View.LOG and self.output.index.test and self.results.selected_test:
            self._set_log(self.results.selected_test, self.output.index.needle)
        self.call_after_refresh(self._catch_up)
        self._draw_view()
        self._draw_verdict()
        self._draw_status()

    def action_turn(self, step: int) -> None:
        views = list(View)
        self.action_view(views[(views.index(self.view) + step) % len(views)])

    def on_results_opened(self) -> None:
        self.action_view(View.TEST)

    def action_step(self, step: int) -> None:
        self.results.action_move(step)
        self._draw_view()

    def action_unfold(self) -> None:
        self._unfolded = not self._unfolded
        self._draw_view()

    def action_back(self) -> None:
        if self.view is View.LOG and (self.output.index.needle or self.output.pattern):
            self.output.pattern = None
            self._set_log(self.output.index.test, "")
        elif self.view is not View.RUN:
            self.action_view(View.RUN)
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
        index = self.output.index
        if index.test:
            self._set_log("", index.needle)
        elif self.results.selected_test:
            self._set_log(self.results.selected_test, index.needle)
        else:
            self.notify("Choose a test in the table first.")

    def action_filter_log(self) -> None:
        index = self.output.index
        self.ask(
            Ask("Show only the lines that contain:", index.needle),
            lambda needle: self._set_log(index.test, needle),
        )

    def action_search(self) -> None:
        def filter_table(needle: str) -> None:
            self.feed.needle = needle
            self.action_view(View.RUN)

        def search(needle: str) -> None:
            self._needle = needle
            self.output.pattern = re.compile(re.escape(needle), re.IGNORECASE) if needle else None
            self.action_find_next(False, skip=0)

        if self.view in (View.RUN, View.TEST):
            self.ask(
                Ask("Show only the tests whose names contain:", self.feed.needle), filter_table
            )
        else:
            self.ask(Ask("Search for:", self._needle), search)

    def action_find_next(self, backward: bool, skip: int = 1) -> None:
        if self.view is View.LOG and self.output.pattern:
            self._jump(self.output.pattern, backward, f"The log does not contain {self._needle!r}.")
        elif self.view in (View.PATCH, View.SUMMARY) and self._needle:
            view = self.query_one(f"#{self.view}", Lines)
            if not view.find(self._needle, backward, skip):
                self.notify(f"Nothing here contains {self._needle!r}.")

    def action_next_failure(self) -> None:
        self._jump(FAILURE, False, "The log shows no failure.")

    def _jump(self, pattern: re.Pattern[str], backward: bool, if_absent: str) -> None:
        log, index = self.output, self.output.index
        if log.marked is not None:
            start = log.marked
        elif log.following and not backward:
            start = -1  # from the top
        else:
            start = log.scroll_offset.y

        def found(number: int | None) -> None:
            if number is None:
                self.notify(if_absent)
            elif index is log.index:
                log.catch_up()
                log.mark(number)

        self.in_background(lambda: index.search(pattern, start, backward), found)

    def selected_host(self) -> str:
        line = self.results.selected
        return line.answer.host if line else self.run.host_names()[0]

    def selected_item(self) -> str:
        line = self.results.selected
        if line and line.answer.question.kind == Item.name:
            return line.answer.question.name
        return ""
