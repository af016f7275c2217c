"""Home: what each key does with the selected row."""

from collections.abc import Callable
from pathlib import Path

from textual.binding import Binding

from console.authoring.local_patches import LocalPatch, named_patch
from console.recipe.checker import Table
from console.report.changes_text import Comparison
from console.report.comparing import compare_runs
from console.report.views.board import RecipeEntry
from console.run.store.runs import StoredRun
from console.run.store.state import RunState
from console.trees.sources import work_tree_around
from console.tui.board import rows
from console.tui.board.hosts import WatchedHost
from console.tui.keys import bind
from console.tui.screens.dialogs import Ask, Changes
from console.tui.screens.home_board import HomeBoard, Topic
from console.tui.screens.hosts import edit_host, set_up_host
from console.tui.screens.patches import choose_patch

_PANES_OF_ACTIONS = {
    "mark": (Topic.RECIPES, Topic.RUNS, Topic.HOSTS),
    "mark_due": (Topic.RECIPES,),
    "open_run": (Topic.RECIPES, Topic.PATCHES),
    "compare": (Topic.RECIPES, Topic.RUNS),
    "edit": (Topic.RECIPES, Topic.HOSTS),
    "set_up": (Topic.HOSTS,),
}


class HomeScreen(HomeBoard):
    BINDINGS = [
        *(
            Binding(str(number), f"pane('{topic}')", f"Go to {topic}", show=False)
            for number, topic in enumerate(Topic, 1)
        ),
        bind("c", "cancel"),
        bind("s", "start"),
        bind("S", "set_up"),
        bind("space", "mark"),
        bind("=", "compare"),
        bind("H", "add_host"),
        bind("p", "reproduce"),
        bind("v", "verify"),
        bind("a", "add_patch"),
        bind("m", "mark_due", show=False),
        bind("o", "open_run", show=False),
        bind("D", "draft", show=False),
        bind("d", "demo", show=False),
        bind("e", "edit", show=False),
        bind("A", "all_runs", show=False),
        bind("J", "scroll_preview(1)", show=False),
        bind("K", "scroll_preview(-1)", show=False),
        bind("ctrl+r", "reload", show=False),
        bind("/", "filter", show=False),
        bind("escape", "back", show=False),
    ]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "start" and self._panes[Topic.RECIPES].marked:
            return True
        if action == "start":
            return isinstance(self._selected(), RecipeEntry)
        if action == "cancel":
            return self._running_run() is not None
        if action in _PANES_OF_ACTIONS:
            return self._topic in _PANES_OF_ACTIONS[action] and self._selected() is not None
        return True

    def on_option_list_option_selected(self) -> None:
        selected = self._selected()
        if isinstance(selected, RecipeEntry):
            self.console_app.show_recipe(selected.found.path)
        elif isinstance(selected, WatchedHost):
            self._probe(selected, self.console_app.prompter)
            self._draw()
        else:
            self.action_open_run()

    def action_open_run(self) -> None:
        if run := self._selected_run():
            self.in_background(lambda: StoredRun(run.path), self.console_app.show_run)
        else:
            self.notify("It has no run yet.")

    def action_cancel(self) -> None:
        if run := self._running_run():
            self.in_background(lambda: StoredRun(run.path), self.confirm_cancel)

    def action_compare(self) -> None:
        """Two marked runs, or the marked one and the selected one, or that and the one before."""
        marked = self._panes[Topic.RUNS].marked if self._topic is Topic.RUNS else set()
        selected = self._selected_run()
        ids = marked | ({selected.id} if selected and len(marked) < 2 else set())
        chosen = [run for run in self._facts.runs if run.id in ids]  # the newest first

        def compare() -> Comparison:
            now, *was = (RunState(StoredRun(run.path)) for run in chosen)
            return compare_runs(was[0] if was else None, now)

        def show(found: Comparison) -> None:
            by_id = {run.id: run for run in self._facts.runs}
            if found.was_run not in by_id:
                self.notify("It has no earlier run. To compare two runs, mark them with space.")
                return
            was, now = (
                rows.run_in_brief(run, self._facts) for run in (by_id[found.was_run], chosen[0])
            )
            self.app.push_screen(Changes(found, was, now))

        if any(run.is_unfinished for run in chosen):
            self.notify("A run can be compared once it has ended.")
        elif len(chosen) in (1, 2):
            self.in_background(compare, show)
        else:
            self.notify("Mark only two runs to compare." if chosen else "It has no run yet.")

    def action_mark(self) -> None:
        pane, selected = self._panes[self._topic], self._selected()
        marked_hosts = self.console_app.marked_hosts
        if not isinstance(selected, WatchedHost):
            pane.marked ^= {pane.selected}
            if self._topic is Topic.RECIPES and pane.selected != pane.rows[-1].key:
                pane.menu.action_cursor_down()
        elif (name := selected.host.name) in marked_hosts:
            self.console_app.marked_hosts = [other for other in marked_hosts if other != name]
        elif self._is_saved(name):
            self.console_app.marked_hosts = [*marked_hosts, name]
        self._draw()

    def _is_saved(self, host: str) -> bool:
        if host not in self._saved_hosts:  # to other recipes it is only an SSH name
            self.notify("Only a recipe knows this host. Press H to add it for all your work.")
        return host in self._saved_hosts

    def action_mark_due(self) -> None:
        pane = self._panes[Topic.RECIPES]
        due = {
            entry.found.path
            for entry in self._facts.entries
            if rows.needs_a_run(entry, self._facts)
        }
        pane.marked = {row.key for row in pane.rows if row.key in due}
        if not pane.marked:
            self.notify("Every recipe here has passed, and none is stale.")
        self._draw()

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
            self.verify(selected, self._runs)
        else:
            self._ask_for_patch(
                "Verify which patch?", "Next", lambda patch: self.verify(patch, self._runs)
            )

    def action_add_patch(self) -> None:
        self._ask_for_patch("Add a patch to the list.", "Add", lambda _: None)

    def _ask_for_patch(
        self, question: str, verb: str, then: Callable[[LocalPatch], object]
    ) -> None:
        def find(table: Table) -> LocalPatch:
            known = [patch for patch in self._facts.patches or [] if patch.table == table]
            return known[0] if known else named_patch(table)

        def show(patch: LocalPatch) -> None:
            if patch not in (self._facts.patches or []):
                self._survey.add(patch)
            self.action_pane(Topic.PATCHES)
            self._panes[Topic.PATCHES].select((patch.kind, patch.name))
            then(patch)

        self.open(lambda: choose_patch(question, verb, None, find, show))

    def action_add_host(self) -> None:
        def use(name: str) -> None:
            self.console_app.marked_hosts = [name]
            self.action_reload()
            self.notify(f"Your runs now go to {name}. Press p to paste a bug report.", timeout=8)

        edit_host(self, "", use, work_tree_around(Path.cwd()))

    def action_set_up(self) -> None:
        selected = self._selected()
        if isinstance(selected, WatchedHost) and self._is_saved(selected.host.name):
            set_up_host(self, selected.host.name, lambda _: self.action_reload())

    def action_edit(self) -> None:
        selected = self._selected()
        if isinstance(selected, RecipeEntry):
            self.console_app.edit(selected.found.path)
            self.action_reload()
        elif isinstance(selected, WatchedHost) and self._is_saved(selected.host.name):
            root = work_tree_around(Path.cwd())
            edit_host(self, selected.host.name, lambda _: self.action_reload(), root)

    def action_all_runs(self) -> None:
        self._shows_all_runs = not self._shows_all_runs
        self._draw()

    def action_scroll_preview(self, step: int) -> None:
        self._preview.scroll_relative(y=step * max(1, self._preview_size[1] // 2), animate=False)

    def action_filter(self) -> None:
        self.ask(Ask("Show only the rows that contain:", self._needle), self._set_filter)

    def _set_filter(self, needle: str) -> None:
        self._needle = needle
        self._draw()

    def action_back(self) -> None:
        if not self._needle:
            marks = [self._panes[topic].marked for topic in (Topic.RECIPES, Topic.RUNS)]
            if not any(marks):
                self.console_app.marked_hosts = []
            for marked in marks:
                marked.clear()
        self._set_filter("")
