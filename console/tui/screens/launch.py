"""Launch: choose hosts, variants, patches, items and runs, see the plan, and start."""

import os
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Footer, SelectionList, Static

from console.errors import ConsoleError
from console.model.values import MAX_RUNS
from console.recipe.finding import find_patch_files
from console.recipe.hosts import saved_hosts
from console.recipe.load import load_recipe
from console.recipe.model import Options, Recipe
from console.report.plan_text import PlanLine, describe_plan
from console.run.planning.candidates import branches_of
from console.run.planning.plan import Plan, make_plan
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
        self._hosts = Checklist("Hosts", "hosts")
        self._variants = Checklist("Variants", "variants")
        self._variants.display = False
        self._patches = Checklist("Patches", "patches")
        self._items = Checklist("Items", "items")

    def compose(self) -> ComposeResult:
        yield Static(
            Text.assemble(("Launch  ", "bold"), look.line(os.path.relpath(self.path))),
            classes="title",
        )
        with Horizontal():
            with Vertical(id="choices"):
                yield from (self._hosts, self._variants, self._patches, self._items)
            with PlanView(id="plan"):
                yield Static(id="plan-text")
        yield Footer(compact=True, show_command_palette=False)

    def on_mount(self) -> None:
        self.query_one("#plan").border_title = "Plan"
        self._items.border_subtitle = "space toggles"
        self._load()

    def _load(self) -> None:
        try:
            recipe = self._recipe = load_recipe(self.path, Options(candidates=self._candidates))
            own = [host.name for host in recipe.plain_hosts]
            others = [*recipe.data.get("host", {}), *(host.name for host in saved_hosts([]))]
        except ConsoleError as error:
            self._recipe = None
            self._show(look.text(f"{error}\n\ne edits the recipe.", "red"))
            return
        self._hosts.offer(own + others + self._hosts.chosen, ticked_if_new=own)
        variants = [variant.name for variant in recipe.variants]
        self._variants.offer(variants, ticked_if_new=variants)
        self._variants.display = bool(variants)
        patches = [patch.name for patch in recipe.patches]
        self._patches.offer(patches, ticked_if_new=patches)
        questions = [question.name for question in recipe.questions]
        self._items.offer(questions, ticked_if_new=questions)
        self._replan()

    def _show(self, text: Text) -> None:
        self.query_one("#plan-text", Static).update(text)

    def _options(self) -> Options:
        assert self._recipe is not None
        return Options(
            hosts=_choice(self._hosts, usual=[host.name for host in self._recipe.plain_hosts]),
            variants=_choice(self._variants, usual=self._variants.names),
            patches=_choice(self._patches, usual=self._patches.names),
            items=_choice(self._items, usual=self._items.names),
            runs=self._runs,
            candidates=self._candidates,
        )

    def on_selection_list_selected_changed(self, event: SelectionList.SelectedChanged[str]) -> None:
        self.query_one(f"#{event.control.id}", Checklist).spell_out()
        self._replan()

    def _replan(self, start: bool = False) -> None:
        """Starting plans anew, since a branch may have changed since the plan was shown."""
        self._asked += 1
        asked = self._asked

        def show(lines: list[PlanLine]) -> None:
            if asked == self._asked:
                self._show(_styled(lines))

        def launch(plan: Plan) -> None:
            self.console_app.launch(plan, replacing=self)

        def failed(text: str) -> None:
            self._is_starting = False
            if asked == self._asked:
                self._show(look.text(text, "red"))

        def plan() -> Plan:
            return make_plan(load_recipe(self.path, options))

        try:
            options = self._options()
        except ConsoleError as error:
            failed(str(error))
            return
        if start:
            self._show(Text("Starting…", "dim"))
            self.in_background(plan, launch, failed)
        else:
            self._show(Text("Trying the patches…", "dim"))
            self.in_background(lambda: describe_plan(plan()), show, failed)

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
            if text and not (text.isdecimal() and 1 <= int(text) <= MAX_RUNS):
                self.complain(f"Runs must be a whole number from 1 to {MAX_RUNS}.")
                return
            self._runs = int(text or 0)
            self._replan()

        self.ask(
            Ask("Runs for each side. Leave it empty for the recipe's own.", str(self._runs or "")),
            chosen,
        )

    def action_add_host(self) -> None:
        def add(name: str) -> None:
            if name := name.strip():
                self._hosts.fill([*self._hosts.names, name], [*self._hosts.chosen, name])
                self._replan()

        self.ask(Ask("An SSH destination, as ssh would read it:"), add)

    def action_add_patch(self) -> None:
        recipe = self._recipe
        assert recipe is not None
        taken = {patch.name for patch in recipe.patches}

        def find() -> dict[str, dict[str, str]]:
            """Each [[patch]] table that could be added, by its label."""
            tables = {}
            for name in branches_of(recipe):
                if name not in taken:
                    tables[f"branch {name}"] = {"branch": name}
            for path in find_patch_files([recipe.anchor, recipe.anchor.parent, Path.cwd()]):
                if path.stem not in taken:
                    tables[f"file {os.path.relpath(path)}"] = {"file": str(path)}
            return tables

        def offer(found: dict[str, dict[str, str]]) -> None:
            def add(label: str) -> None:
                self._candidates = [*self._candidates, found[label]]
                self._load()

            if found:
                self.ask(Choose("Add a candidate:", list(found)), add)
            else:
                self.notify("There is no other branch, and no other file in patches/.")

        self.in_background(find, offer)


def _choice(ticks: Checklist, usual: list[str]) -> list[str]:
    """Empty if it is what the recipe says anyway, so that the command needs no flags."""
    if ticks.names and not ticks.chosen:
        raise ConsoleError(f"Choose at least one of the {ticks.id}.")
    return [] if ticks.chosen == usual else ticks.chosen


def _styled(lines: list[PlanLine]) -> Text:
    styled = []
    for line in lines:
        verdict = look.text(line.verdict, look.STYLES[line.colour] if line.colour else "")
        styled.append(Text.assemble(look.text(line.heading, "bold"), look.text(line.text), verdict))
    return Text("\n").join(styled)
