"""Home: a board of the recipes under the current folder, the runs, the hosts and the patches."""

from collections.abc import Hashable
from enum import StrEnum
from pathlib import Path

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.events import DescendantFocus
from textual.widgets import Footer, OptionList, Static

from console.authoring.local_patches import LocalPatch
from console.base.text import counted
from console.hosts.link import NoPrompter, Prompter
from console.model.job import Host
from console.recipe.hosts import hosts_file, saved_hosts
from console.recipe.model import Options
from console.recipe.project import NO_PROJECT
from console.report.comparing import compare_runs
from console.report.views.board import RecipeEntry
from console.run.control.probe import Probe
from console.run.store.index.listing import Listed
from console.run.store.runs import StoredRun
from console.run.store.state import RunState
from console.tui import look
from console.tui.background import deliver
from console.tui.board import rows
from console.tui.board.hosts import HOST_COLUMNS, WatchedHost, about_host, host_rows
from console.tui.board.pane import Pane, PaneRow, share_rows
from console.tui.board.survey import Survey
from console.tui.screens.dialogs import Ask, Changes
from console.tui.screens.home_actions import HomeActions

MAX_RUNS = 200  # of those that pass the filter
DRAW_SECONDS = 0.25  # news is gathered for this long, since drawing is what costs
TWO_COLUMNS = 160  # from this width
WELCOME = """No recipe under this folder yet.
d  writes the examples to ./console-demo and opens the first
p  reproduces a pasted bug report, and n drafts a recipe from one"""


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
_PANES_OF_ACTIONS = {
    "mark": (Topic.RECIPES, Topic.HOSTS),
    "mark_due": (Topic.RECIPES,),
    "verify": (Topic.PATCHES,),
    "open_run": (Topic.RECIPES, Topic.PATCHES),
    "compare": (Topic.RECIPES, Topic.RUNS),
    "edit": (Topic.RECIPES, Topic.HOSTS),
}


class HomeScreen(HomeActions):
    BINDINGS = [
        *(
            Binding(str(number), f"pane('{topic}')", f"Go to {topic}", show=False)
            for number, topic in enumerate(Topic, 1)
        ),
        Binding("space", "mark", "Mark", tooltip="Mark a recipe to start, or a host to run on"),
        Binding("a", "mark_due", "Mark all that need a run", show=False),
        Binding("s", "start", "Start", tooltip="Start the marked recipes, or the selected one"),
        Binding("v", "verify", "Verify", tooltip="Verify the patch"),
        Binding("o", "open_run", "Last run", tooltip="Open its last run"),
        Binding("c", "compare", "Changes", tooltip="What changed since the run before"),
        Binding("p", "reproduce", "Reproduce", tooltip="Reproduce from pasted text"),
        Binding("n", "new", "New", tooltip="New recipe"),
        Binding("d", "demo", "Demo", show=False),
        Binding("e", "edit", "Edit"),
        Binding("r", "reload", "Reload", show=False),
        Binding("slash", "filter", "Filter", show=False),
        Binding("escape", "back", "Clear the filter, or the marks", show=False),
    ]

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
        self._written: dict[str, Text] = {}
        self._is_draw_due = False
        self._has_seen_runs = False

    def compose(self) -> ComposeResult:
        yield Static(classes="title")
        with Container(id="home"):
            with Vertical():
                yield self._panes[Topic.RECIPES]
                yield self._panes[Topic.RUNS]
            with Vertical():
                yield self._panes[Topic.HOSTS]
                yield self._panes[Topic.PATCHES]
        yield Static(id="about")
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
        self.set_timer(0.2, self._survey.look_again)  # after the screen is drawn

    def on_screen_suspend(self) -> None:
        self._survey.is_in_sight = False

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
            if unfinished and self.console_app.is_untouched:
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
    def _topic(self) -> Topic:
        focused = [topic for topic, pane in self._panes.items() if pane.menu is self.focused]
        return focused[0] if focused else Topic.RECIPES

    def _rows(self) -> dict[Topic, list[PaneRow]]:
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
        runs = [run for run in facts.runs if needle in rows.words_of(run)] if needle else facts.runs
        self._panes[Topic.RUNS].total = len(runs)
        # Until the user goes there, no more of them can be in sight.
        self._runs_drawn = (
            MAX_RUNS if self._topic is Topic.RUNS else max(self._runs_drawn, self.app.size.height)
        )
        return found | {Topic.RUNS: [rows.run_row(run, facts) for run in runs[: self._runs_drawn]]}

    def on_resize(self) -> None:
        self._draw()

    @on(DescendantFocus)
    def _draw(self) -> None:
        width, height = self.app.size
        for topic, own in self._rows().items():
            self._panes[topic].rows = own
        topics = list(Topic)
        columns = [topics[:2], topics[2:]] if width >= TWO_COLUMNS else [topics]
        self.set_class(len(columns) == 2, "-two-columns")
        widths = [width * 11 // 20, width - width * 11 // 20 - 1] if len(columns) == 2 else [width]
        about_height = max(4, height // 5)
        for column, own_width in zip(columns, widths, strict=True):
            needs = [len(self._panes[topic].rows) for topic in column]
            focused = column.index(self._topic) if self._topic in column else None
            heights = share_rows(needs, height - 2 - about_height - len(column), focused)
            for topic, own_height in zip(column, heights, strict=True):
                self._panes[topic].draw(own_width, own_height, self._if_empty(topic))
        self._write(".title", self._title())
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

    def _title(self) -> Text:
        facts = self._facts
        notes = [
            facts.problem,
            facts.rentals and f"{counted(len(facts.rentals), 'machine')} held",
            self._needle and f"filter: {self._needle}",
            (marked := len(self._panes[Topic.RECIPES].marked)) and f"{marked} marked",
            (hosts := self.chosen_options().hosts) and f"runs go to {', '.join(hosts)}",
            facts.runs and not facts.has_all_runs and "reading older runs",
            facts.unreadable and "`console runs` names runs that cannot be read",
        ]
        said = look.line("".join(f"{note}  " for note in notes if note), "yellow")
        return Text.assemble(("patch-console  ", "bold"), said, look.line(_folder(), "dim"))

    @on(OptionList.OptionHighlighted)
    def _describe(self) -> None:
        facts, selected = self._facts, self._selected()
        if isinstance(selected, RecipeEntry):
            about = rows.about_recipe(selected, facts)
        elif isinstance(selected, Listed):
            about = rows.about_run(selected, facts)
        elif isinstance(selected, LocalPatch):
            about = rows.about_patch(selected, facts)
        elif isinstance(selected, WatchedHost):
            about = about_host(selected, facts)
        else:
            about = Text(WELCOME if facts.recipes == [] else "")
        self._write("#about", about)

    def _write(self, selector: str, content: Text) -> None:
        if self._written.get(selector) != content:
            self._written[selector] = content
            self.query_one(selector, Static).update(content, layout=False)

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

    # Keys

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "start":
            return self._topic is Topic.RECIPES or bool(self._panes[Topic.RECIPES].marked)
        return self._topic in _PANES_OF_ACTIONS.get(action, tuple(Topic))

    def action_pane(self, topic: str) -> None:
        self.set_focus(self._panes[Topic(topic)].menu)

    def on_option_list_option_selected(self) -> None:
        selected = self._selected()
        if isinstance(selected, RecipeEntry):
            self.open_recipe(selected.found.path)
        elif isinstance(selected, WatchedHost):
            self._probe(selected, self.console_app.prompter)
            self._draw()
        else:
            self.action_open_run()

    def _selected_run(self) -> Listed | None:
        selected = self._selected()
        if isinstance(selected, RecipeEntry):
            return selected.last
        if isinstance(selected, LocalPatch):
            runs = self._facts.runs if selected.change else []
            return next((run for run in runs if selected.change in run.patches.values()), None)
        return selected if isinstance(selected, Listed) else None

    def action_open_run(self) -> None:
        if run := self._selected_run():
            self.in_background(lambda: StoredRun(run.path), self.console_app.show_run)
        else:
            self.notify("It has no run yet.")

    def action_compare(self) -> None:
        if run := self._selected_run():
            self.in_background(
                lambda: compare_runs(None, RunState(StoredRun(run.path))),
                lambda comparison: self.app.push_screen(Changes(comparison)),
            )
        else:
            self.notify("It has no run yet.")

    def action_mark(self) -> None:
        pane, selected = self._panes[self._topic], self._selected()
        key: Hashable = pane.selected
        if isinstance(selected, WatchedHost):
            key = (selected.host.name, "")
            if selected.host.name not in self._saved_hosts:  # to others it is only an SSH name
                self.notify(
                    "Only a recipe knows this host. Put it in hosts.toml to run others there."
                )
                return
        if selected:
            pane.marked ^= {key}
            if self._topic is Topic.RECIPES and pane.selected != pane.rows[-1].key:
                pane.menu.action_cursor_down()
        self._draw()

    def action_mark_due(self) -> None:
        pane = self._panes[Topic.RECIPES]
        due = {
            entry.found.path
            for entry in self._facts.entries
            if rows.needs_a_run(entry, self._facts)
        }
        pane.marked = {row.key for row in pane.rows if row.key in due}
        if not pane.marked:
            self.notify("No recipe here is new, stale or short of green.")
        self._draw()

    def chosen_options(self) -> Options:
        marked = self._panes[Topic.HOSTS].marked
        return Options(hosts=[name for name in self._hosts if (name, "") in marked])

    def action_start(self) -> None:
        pane = self._panes[Topic.RECIPES]
        keys = pane.marked or {pane.selected}
        chosen = [entry for entry in self._facts.entries if entry.found.path in keys]
        idle = [entry for entry in chosen if not (entry.last and entry.last.is_unfinished)]
        if len(idle) < len(chosen):
            self.notify("A recipe that is still running is not started again.")
        if idle:
            self.start_recipes([entry.found.path for entry in idle])

    def action_verify(self) -> None:
        if isinstance(selected := self._selected(), LocalPatch):
            self.verify(selected)

    def action_edit(self) -> None:
        if self._topic is Topic.HOSTS:
            hosts_file().parent.mkdir(parents=True, exist_ok=True)
            self.console_app.edit(hosts_file())
        elif isinstance(selected := self._selected(), RecipeEntry):
            self.console_app.edit(selected.found.path)
        self.action_reload()

    def action_filter(self) -> None:
        self.ask(Ask("Show only what holds:", self._needle), self._set_filter)

    def _set_filter(self, needle: str) -> None:
        self._needle = needle
        self._draw()

    def action_back(self) -> None:
        if not self._needle:
            for pane in self._panes.values():
                pane.marked.clear()
        self._set_filter("")


def _folder() -> str:
    here, home = Path.cwd(), Path.home()
    return str("~" / here.relative_to(home) if here.is_relative_to(home) else here)


def _list_hosts() -> list[tuple[Host, bool]]:
    """Each with whether the project has no say in it. Opening a clone must run none of its text."""
    own = saved_hosts([], NO_PROJECT)
    return [(host, host in own) for host in saved_hosts([])]
