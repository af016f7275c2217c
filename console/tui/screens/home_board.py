"""What Home shows: the recipes under the current folder, runs, hosts, patches and a preview."""

import time
from collections.abc import Hashable
from enum import StrEnum
from pathlib import Path

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.widgets import Footer, OptionList, Static

from console.authoring.local_patches import LocalPatch
from console.base.text import counted
from console.hosts.link import NoPrompter, Prompter
from console.model.job import Host
from console.recipe.hosts import saved_hosts
from console.recipe.project import NO_PROJECT
from console.report.views.board import RecipeEntry
from console.run.control.probe import Probe
from console.run.store.index.listing import Listed
from console.tui import look
from console.tui.background import deliver
from console.tui.board import rows
from console.tui.board.hosts import HOST_COLUMNS, WatchedHost, about_host, host_rows
from console.tui.board.pane import Pane, PaneRow, share_rows
from console.tui.board.preview import MAX_LINES, Draw, Preview, RunPreview
from console.tui.board.survey import Survey
from console.tui.screens.home_actions import HomeActions
from console.tui.widgets.syntax import coloured_diff

MAX_RUNS = 200  # of those that pass the filter
DRAW_SECONDS = 0.25  # news is gathered for this long, since drawing is what costs
BESIDE = 130  # from this width, the preview stands beside the panes
WELCOME = {
    "H": "Add a GPU host, and set it up for this project",
    "p": "Paste a bug report, to see whether the bug shows",
    "v": "Verify a patch: see that it fixes the bug, and breaks nothing",
    "d": "Or try the examples first. They need no GPU",
    "?": "All keys, and a glossary",
}


class Topic(StrEnum):
    """The panes. The values are the ids of their lists."""

    RECIPES = "recipes"
    RUNS = "runs"
    HOSTS = "hosts"
    PATCHES = "patches"


_COLUMNS = {
    Topic.RECIPES: rows.RECIPE_COLUMNS,
    Topic.RUNS: rows.RUN_COLUMNS,
    Topic.HOSTS: HOST_COLUMNS,
    Topic.PATCHES: rows.PATCH_COLUMNS,
}
_NEED_ALL_COLUMNS = (Topic.HOSTS, Topic.PATCHES)


class HomeBoard(HomeActions):
    def __init__(self, is_first: bool) -> None:
        """`is_first` if no other screen is about to cover it."""
        super().__init__()
        self._is_first = is_first
        self._survey = Survey(Path.cwd(), self._hear_of_change)
        self._facts = self._survey.facts
        self._panes = {
            topic: Pane(topic.value, number, _COLUMNS[topic], needs_last=topic in _NEED_ALL_COLUMNS)
            for number, topic in enumerate(Topic, 1)
        }
        self._hosts: dict[str, WatchedHost] = {}
        self._saved_hosts: set[str] = set()
        self._needle = ""
        self._runs_drawn = 0
        self._topic = Topic.RECIPES
        self._shows_all_runs = False
        self._preview = Preview()
        self._preview_size = (0, 0)
        self._run_preview = RunPreview(self.console_app.last_read)
        self._shown_title = Text()
        self._shown_state: object = None  # what the footer's keys hang on
        self._is_draw_due = False
        self._has_seen_runs = False

    def compose(self) -> ComposeResult:
        yield Static(classes="title")
        with Container(id="home"):
            yield Vertical(*self._panes.values(), id="panes")
            yield self._preview
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self._survey.start(waits=self._is_first)
        self._take_facts()
        self.set_timer(0.2, lambda: self.in_background(_list_hosts, self._take_saved_hosts))
        self.set_interval(1, self._probe_due_hosts)

    def on_unmount(self) -> None:
        self._survey.stop()
        for watched in self._hosts.values():
            watched.connection.close()

    def on_screen_resume(self) -> None:
        self._survey.is_in_sight = True
        self._preview.resume()
        self.set_timer(0.2, self._survey.look_again)  # after the screen is drawn

    def on_screen_suspend(self) -> None:
        self._survey.is_in_sight = False
        self._preview.pause()

    def action_reload(self) -> None:
        self._survey.look_again(thorough=True)
        self.in_background(_list_hosts, self._take_saved_hosts)

    def has_started(self) -> None:
        self._panes[Topic.RECIPES].marked.clear()
        self._survey.look_again()

    # News

    def _hear_of_change(self) -> None:
        if not self._is_draw_due:
            self._is_draw_due = True
            deliver(self, lambda: self.set_timer(DRAW_SECONDS, self._take_facts))

    def _take_facts(self) -> None:
        self._is_draw_due = False
        facts = self._facts
        unfinished = [run for run in facts.runs if run.is_unfinished]
        self.console_app.take_up(unfinished)
        if facts.runs and not self._has_seen_runs:
            self._has_seen_runs = True
            if any(map(facts.is_of_project, unfinished)) and self.console_app.is_untouched:
                self.action_pane(Topic.RUNS)
        # Probing runs a host's `activate`, so one that only a recipe names waits to be asked for.
        recipes = [found.recipe for found in facts.recipes or [] if found.recipe]
        hosts = [host for recipe in recipes for host in recipe.plain_hosts]
        for host in hosts + [rental.host for rental in facts.rentals]:
            if host.name not in self._hosts:
                self._hosts[host.name] = WatchedHost(host)
        self._draw()

    def _take_saved_hosts(self, hosts: list[tuple[Host, bool]]) -> None:
        self._saved_hosts = {host.name for host, _ in hosts}
        for host, is_users_own in hosts:
            known = self._hosts.get(host.name)
            if known is None or known.host != host:
                self._hosts[host.name] = WatchedHost(host)
                if known:
                    known.connection.close()
            if is_users_own:
                self._probe(self._hosts[host.name], NoPrompter())
        self._draw()

    def _probe_due_hosts(self) -> None:
        for watched in self._hosts.values() if self.is_current else ():
            if watched.is_due(self._facts):
                self._probe(watched, NoPrompter())

    def _probe(self, watched: WatchedHost, prompter: Prompter) -> None:
        def probed(found: Probe) -> None:
            watched.take(found)
            self._draw()

        def failed(text: str) -> None:
            probed(Probe(watched.host.name, is_reachable=False, error=text))

        if not watched.is_probing:
            self.in_background(watched.start_probe(prompter, self._facts), probed, failed)

    # Drawing

    @property
    def _runs(self) -> list[Listed]:
        facts = self._facts
        return facts.runs if self._shows_all_runs else list(filter(facts.is_of_project, facts.runs))

    def _rows(self, runs: list[Listed]) -> dict[Topic, list[PaneRow]]:
        facts, needle = self._facts, self._needle.lower()
        found = {
            Topic.RECIPES: rows.recipe_rows(facts),
            Topic.HOSTS: host_rows(self._hosts, facts),
            Topic.PATCHES: rows.patch_rows(facts),
        }
        for topic, all_rows in found.items():
            found[topic] = [
                row for row in all_rows if any(needle in cell.plain.lower() for cell in row.cells)
            ]
        runs = [run for run in runs if not needle or needle in rows.words_of(run)]
        self._panes[Topic.RUNS].total = len(runs)
        # Until the user goes there, no more of them can be in sight.
        self._runs_drawn = (
            MAX_RUNS if self._topic is Topic.RUNS else max(self._runs_drawn, self.app.size.height)
        )
        return found | {Topic.RUNS: [rows.run_row(run, facts) for run in runs[: self._runs_drawn]]}

    def on_resize(self) -> None:
        self._draw()

    def on_descendant_focus(self) -> None:
        focused = [topic for topic, pane in self._panes.items() if pane.menu is self.focused]
        if focused and focused[0] is not self._topic:
            self.action_pane(focused[0])

    def _draw(self) -> None:
        width, height = self.app.size
        runs = self._runs
        for topic, own in self._rows(runs).items():
            self._panes[topic].rows = own
        is_beside = width >= BESIDE
        room = height - 2 - len(Topic)  # less the title, the footer and the panes' heads
        if is_beside:
            panes_width = min(width // 2, 100)
        else:
            panes_width, room = width, room - max(6, height * 2 // 5)
        self._panes[Topic.HOSTS].marked = {(name, "") for name in self.console_app.marked_hosts}
        self.query_one("#panes").styles.width = panes_width
        needs = [len(pane.rows) for pane in self._panes.values()]
        heights = share_rows(needs, room, list(Topic).index(self._topic))
        for (topic, pane), own_height in zip(self._panes.items(), heights, strict=True):
            pane.draw(panes_width, own_height, topic is self._topic, self._if_empty(topic))
        below = height - 3 - len(Topic) - sum(map(min, heights, needs))
        self._preview_size = (
            (width - panes_width - 4, height - 2) if is_beside else (width - 3, below)
        )
        if (title := self._title(runs)) != self._shown_title:
            self._shown_title = title
            self.query_one(".title", Static).update(title, layout=False)
        self._describe()

    def _if_empty(self, topic: Topic) -> str:
        facts = self._facts
        is_known = {
            Topic.RECIPES: facts.recipes is not None,
            Topic.RUNS: facts.has_all_runs,
            Topic.PATCHES: facts.patches is not None,
        }
        if not is_known.get(topic):
            return "…"
        return "none passes the filter" if self._needle else "none yet"

    def _title(self, runs: list[Listed]) -> Text:
        facts = self._facts
        hidden = len(facts.runs) - len(runs)
        notes = [
            facts.problem,
            facts.rentals and f"{counted(len(facts.rentals), 'machine')} held",
            self._needle and f"filter: {self._needle}",
            (marked := len(self._panes[Topic.RECIPES].marked)) and f"{marked} marked",
            (hosts := self.console_app.marked_hosts) and f"runs go to {', '.join(hosts)}",
            facts.runs and not facts.has_all_runs and "reading older runs",
            facts.unreadable and f"{counted(len(facts.unreadable), 'run')} cannot be read",
            self._shows_all_runs and "runs of all repositories",
            self._topic is Topic.RUNS
            and hidden
            and f"A shows {hidden} more from other repositories",
        ]
        said = look.line("".join(f"{note}  " for note in notes if note), "yellow")
        return Text.assemble(("patch-console  ", "bold"), said, look.line(_folder(), "dim"))

    @on(OptionList.OptionHighlighted)
    def _describe(self) -> None:
        facts, selected = self._facts, self._selected()
        width, height = self._preview_size
        is_dark = self.app.current_theme.dark
        row, version, draw = self._preview_of(selected, width, height, is_dark)
        if isinstance(selected, RecipeEntry):
            about = rows.about_recipe(selected, facts)
        elif isinstance(selected, Listed):
            about = rows.about_run(selected, facts)
        elif isinstance(selected, LocalPatch):
            about = rows.about_patch(selected, facts)
        elif isinstance(selected, WatchedHost):
            about = about_host(selected, facts)
        else:
            about = _welcome() if facts.recipes is not None else Text()
        self._preview.show(about, row, (version, width, height, is_dark), draw)
        if (state := (selected is None, self._running_run() is None)) != self._shown_state:
            self._shown_state = state
            self.refresh_bindings()

    def _preview_of(
        self, selected: object, width: int, height: int, is_dark: bool
    ) -> tuple[Hashable, Hashable, Draw]:
        """What it is of, its version, and how to draw it."""
        if isinstance(selected, LocalPatch):
            diff = selected.diff

            def draw() -> list[Text]:
                lines = coloured_diff(diff.decode(errors="replace"), is_dark, MAX_LINES)
                return [look.fit(line, width) for line in lines]

            return selected.name, selected.change, draw
        if run := self._selected_run():
            version = int(time.monotonic()) if run.is_unfinished else run.status
            return run.id, version, lambda: self._run_preview.lines(run.path, width, height - 3)
        return None, None, list

    def _selected(self) -> RecipeEntry | Listed | LocalPatch | WatchedHost | None:
        facts, topic = self._facts, self._topic
        key = self._panes[topic].selected
        if topic is Topic.RECIPES:
            return next((entry for entry in facts.entries if entry.found.path == key), None)
        if topic is Topic.RUNS:
            return next((run for run in facts.runs if run.id == key), None)
        if topic is Topic.PATCHES:
            return next(
                (patch for patch in facts.patches or [] if (patch.kind, patch.name) == key), None
            )
        return self._hosts[key[0]] if isinstance(key, tuple) else None

    def _selected_run(self) -> Listed | None:
        selected = self._selected()
        if isinstance(selected, RecipeEntry):
            return selected.last
        if isinstance(selected, LocalPatch):
            runs = self._runs if selected.change else []
            return next((run for run in runs if selected.change in run.changes), None)
        return selected if isinstance(selected, Listed) else None

    def _running_run(self) -> Listed | None:
        run = self._selected_run()
        return run if run and run.is_unfinished else None

    def action_pane(self, topic: str) -> None:
        self._topic = Topic(topic)
        self.set_focus(self._panes[self._topic].menu)
        self._draw()
        self.refresh_bindings()


def _welcome() -> Text:
    lines = [Text("Show that a patch fixes a bug. To start, press:", "bold")]
    lines += [Text.assemble((f" {key}  ", "bold cyan"), step) for key, step in WELCOME.items()]
    return Text("\n").join(lines)


def _folder() -> str:
    here, home = Path.cwd(), Path.home()
    return str("~" / here.relative_to(home) if here.is_relative_to(home) else here)


def _list_hosts() -> list[tuple[Host, bool]]:
    """Each with whether the project has no say in it. Opening a clone must run none of its text."""
    # A probe installs nothing, so `packages` makes no difference.
    own = [host.with_environment(packages=[]) for host in saved_hosts([], NO_PROJECT)]
    return [(host, host.with_environment(packages=[]) in own) for host in saved_hosts([])]
