"""Launch: choose hosts, patches, items and runs, see the plan, and start."""

import os
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Footer, SelectionList, Static

from console.errors import ConsoleError
from console.recipe.finding import find_patch_files
from console.recipe.hosts import saved_hosts
from console.recipe.keys import MOST_RUNS
from console.recipe.load import load_recipe
from console.recipe.model import Options, Recipe
from console.report.plan_text import describe_plan
from console.run.candidates import branches_of
from console.run.plan import Plan, make_plan
from console.tui import look
from console.tui.screens.base import Page
from console.tui.screens.dialogs import Ask, Choose
from console.tui.widgets.lines import VI_KEYS
from console.tui.widgets.lists import Checklist


class PlanView(VerticalScroll):
    BINDINGS = VI_KEYS


class LaunchScreen(Page):
    BINDINGS = [
        Binding("s", "start", "Start"),
        Binding("a", "add_patch", "Add patch"),
        Binding("H", "add_host", "Add host"),
        Binding("n", "runs", "Runs"),
        Binding("e", "edit", "Edit"),
        Binding("escape", "app.pop_screen", "Back"),
    ]

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self._recipe: Recipe | None = None
        self._candidates: list[dict[str, str]] = []
        self._runs = 0
        self._asked = 0  # only the latest plan is shown
        self._is_starting = False

    def compose(self) -> ComposeResult:
        yield Static(Text.assemble(("Launch  ", "bold"), look.line(os.path.relpath(self.path))), classes="title")
        with Horizontal():
            with Vertical(id="choices"):
                yield Checklist("Hosts", "hosts")
                yield Checklist("Patches", "patches")
                yield Checklist("Items", "items")
            with PlanView(id="plan"):
                yield Static(id="plan-text")
        yield Footer(compact=True, show_command_palette=False)

    def _list(self, name: str) -> Checklist:
        return self.query_one(f"#{name}", Checklist)

    def on_mount(self) -> None:
        self.query_one("#plan").border_title = "Plan"
        self._list("items").border_subtitle = "space toggles"
        self._load()

    def _load(self) -> None:
        try:
            recipe = self._recipe = load_recipe(self.path, Options(candidates=self._candidates))
            own = [host.name for host in recipe.hosts]
            others = [*recipe.data.get("host", {}), *(host.name for host in saved_hosts([]))]
        except ConsoleError as error:
            self._recipe = None
            self._show(look.text(f"{error}\n\ne edits the recipe.", "red"))
            return
        patches, units = [patch.name for patch in recipe.patches], [unit.name for unit in recipe.units]
        for name, names, ticked in (
            ("hosts", own + others, own),
            ("patches", patches, patches),
            ("items", units, units),
        ):
            known = self._list(name)
            kept = known.chosen + [one for one in ticked if one not in known.names]
            known.fill(names + (known.chosen if name == "hosts" else []), kept)
        self._replan()

    def _show(self, text: Text) -> None:
        self.query_one("#plan-text", Static).update(text)

    def _options(self) -> Options:
        assert self._recipe is not None
        everything = {"hosts": [host.name for host in self._recipe.hosts]}
        chosen = {}
        for name in ("hosts", "patches", "items"):
            ticks = self._list(name)
            if ticks.names and not ticks.chosen:
                raise ConsoleError(f"Choose at least one of the {name}.")
            chosen[name] = [] if ticks.chosen == everything.get(name, ticks.names) else ticks.chosen
        return Options(
            chosen["hosts"], chosen["items"], chosen["patches"], runs=self._runs, candidates=self._candidates
        )

    def on_selection_list_selected_changed(self, event: SelectionList.SelectedChanged[str]) -> None:
        self._list(str(event.control.id)).spell_out()
        self._replan()

    def _replan(self, start: bool = False) -> None:
        """Starting plans anew, since a branch or the recipe may have changed since the plan was shown."""
        self._asked = asked = self._asked + 1

        def planned(result: tuple[Plan, list[str]]) -> None:
            if start:
                self.console_app.launch(result[0], replacing=self)
            elif asked == self._asked:
                self._show(_coloured(result[1]))

        def failed(text: str) -> None:
            self._is_starting = False
            if asked == self._asked:
                self._show(look.text(text, "red"))

        def plan() -> tuple[Plan, list[str]]:
            made = make_plan(load_recipe(self.path, options))
            return made, [] if start else describe_plan(made)

        try:
            options = self._options()
        except ConsoleError as error:
            failed(str(error))
            return
        self._show(Text("Starting…" if start else "Trying the patches…", "dim"))
        self.in_background(plan, planned, failed)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("start", "add_patch", "add_host", "runs") or self._recipe is not None

    def action_start(self) -> None:
        if not self._is_starting:
            self._is_starting = True
            self._replan(start=True)

    def action_edit(self) -> None:
        self.console_app.edit(self.path)
        self._load()
        self.refresh_bindings()

    def action_runs(self) -> None:
        def chosen(text: str) -> None:
            if text and not (text.isdecimal() and 1 <= int(text) <= MOST_RUNS):
                self.complain(f"Runs must be a whole number from 1 to {MOST_RUNS}.")
                return
            self._runs = int(text or 0)
            self._replan()

        self.ask(Ask("Runs for each side. Leave it empty for the recipe's own.", str(self._runs or "")), chosen)

    def action_add_host(self) -> None:
        def add(name: str) -> None:
            hosts = self._list("hosts")
            if name.strip():
                hosts.fill([*hosts.names, name.strip()], [*hosts.chosen, name.strip()])
                self._replan()

        self.ask(Ask("An SSH destination, as ssh would read it:"), add)

    def action_add_patch(self) -> None:
        recipe = self._recipe
        assert recipe is not None
        taken = {patch.name for patch in recipe.patches}

        def find() -> dict[str, dict[str, str]]:
            branches = {f"branch {name}": {"branch": name} for name in branches_of(recipe) if name not in taken}
            files = (path for path in find_patch_files(recipe) if path.stem not in taken)
            return branches | {f"file {os.path.relpath(path)}": {"file": str(path)} for path in files}

        def offer(found: dict[str, dict[str, str]]) -> None:
            def add(label: str) -> None:
                self._candidates = [*self._candidates, found[label]]
                self._load()

            if found:
                self.ask(Choose("Add a candidate:", list(found)), add)
            else:
                self.notify("There is no other branch, and no other file in patches/.")

        self.in_background(find, offer)


def _coloured(lines: list[str]) -> Text:
    text = look.text("\n".join(lines))
    text.highlight_regex(r"(?m)\A.*$|^(base|patch|host)\b", "bold")
    text.highlight_regex(r"(?m)applies$", "green")
    text.highlight_regex(r"(?m)(patch_conflict|patch_already_applied|setup_failed).*$", "red")
    return text
