"""Launch: choose hosts, variants, patches, items and runs, see the plan, and start."""

import os
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Footer, Static

from console.authoring.saved_choices import with_choices
from console.authoring.toml_files import TomlEdit
from console.errors import ConsoleError
from console.model.values import MAX_RUNS
from console.recipe.checker import Table
from console.recipe.hosts import saved_hosts
from console.recipe.load import load_recipe
from console.recipe.model import Options, Recipe
from console.report.plan_text import PlanLine, describe_plan
from console.run.planning.candidates import Candidates
from console.run.planning.plan import Plan, make_plan
from console.tui import look
from console.tui.keys import bind
from console.tui.screens.base import Page
from console.tui.screens.forms import Answers, Field, Form
from console.tui.screens.hosts import clone_of, edit_host
from console.tui.screens.patches import choose_patch
from console.tui.widgets.lines import VI_KEYS
from console.tui.widgets.lists import Checklist


class PlanView(VerticalScroll):
    BINDINGS = VI_KEYS


class LaunchScreen(Page):
    BINDINGS = [
        bind("s", "start"),
        bind("a", "add_patch"),
        bind("H", "add_host"),
        bind("#", "runs"),
        bind("W", "save"),
        bind("e", "edit", show=False),
        bind("escape", "app.pop_screen", show=False),
    ]

    def __init__(self, path: Path, options: Options) -> None:
        """`options` are the choices to begin with."""
        super().__init__()
        self.path = path
        self._recipe: Recipe | None = None
        self._given = options
        self._candidates = options.candidates
        self._runs = options.runs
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
        self._load()

    def _load(self) -> None:
        try:
            recipe = self._recipe = load_recipe(self.path, Options(candidates=self._candidates))
            own = [host.name for host in recipe.plain_hosts]
            others = [*recipe.data.get("host", {}), *(host.name for host in saved_hosts([]))]
        except ConsoleError as error:
            self._recipe = None
            self._show(look.prose(f"{error}\n\nPress e to edit the recipe.", "red"))
            return
        first = [] if self._hosts.names else self._given.hosts or own
        self._hosts.offer(first + own + others + self._hosts.chosen, ticked_if_new=first or own)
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
        return self._given._replace(
            hosts=_choice(self._hosts, usual=[host.name for host in self._recipe.plain_hosts]),
            variants=_choice(self._variants, usual=self._variants.names),
            patches=_choice(self._patches, usual=self._patches.names),
            items=_choice(self._items, usual=self._items.names),
            runs=self._runs,
            candidates=self._candidates,
        )

    def on_checklist_changed(self) -> None:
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
                self._show(look.prose(text, "red"))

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
        return (
            action not in ("start", "add_patch", "add_host", "runs", "save")
            or self._recipe is not None
        )

    def action_start(self) -> None:
        if not self._is_starting:
            self._is_starting = True
            self._replan(start=True)

    def action_edit(self) -> None:
        self.console_app.edit(self.path)
        self._load()
        self.refresh_bindings()

    def action_runs(self) -> None:
        def read(answers: Answers) -> int:
            text = answers["runs"]
            if text and not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MAX_RUNS):
                raise ConsoleError(f"Runs must be a whole number from 1 to {MAX_RUNS}.")
            return int(text or 0)

        def chosen(runs: int) -> None:
            self._runs = runs
            self._replan()

        field = Field("runs", "Runs", str(self._runs or ""), "as the recipe says")
        question = "How often shall each test run, before and after?"
        self.app.push_screen(Form(question, [field], "Set", read, chosen))

    def action_add_host(self) -> None:
        def add(name: str) -> None:
            self._hosts.tick_only([name])
            self._load()

        edit_host(self, "", add, clone_of(self._recipe.project) if self._recipe else None)

    def action_add_patch(self) -> None:
        def checked(patch: Table) -> list[Table]:
            candidates = [*self._candidates, patch]
            Candidates(load_recipe(self.path, Options(candidates=candidates)))
            return candidates

        def add(candidates: list[Table]) -> None:
            self._candidates = candidates
            self._load()

        self.open(lambda: choose_patch("Add a patch.", "Add", self._recipe, checked, add))

    def action_save(self) -> None:
        def show(edit: TomlEdit) -> None:
            if edit.diff:
                self.confirm(
                    f"Write this to {os.path.relpath(self.path)}?", lambda: write(edit), edit.diff
                )
            else:
                self.notify("The recipe already says all that you have chosen.")

        def write(edit: TomlEdit) -> None:
            self.in_background(edit.write, lambda _: written())

        def written() -> None:
            self._candidates, self._runs = [], 0
            self._load()
            self.notify(f"Saved {self.path.name}.")

        self.in_background(lambda: with_choices(self.path, self._options()), show)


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
