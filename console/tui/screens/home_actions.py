"""What Home can start: marked recipes, a patch's verification, a pasted report, a draft.

What reads reports is imported where it is used, since Home would open later for it.
"""

import errno
import os
from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from console.authoring.examples import write_examples
from console.authoring.local_patches import Kind, LocalPatch
from console.authoring.toml_writer import Draft
from console.base.text import counted
from console.recipe.load import load_recipe
from console.recipe.model import Options
from console.run.planning.batch import BatchPlan, plan_batch
from console.run.planning.plan import Plan, make_plan
from console.run.store.runs import StoredRun
from console.tui.screens.base import Page
from console.tui.screens.dialogs import Ask, Paste
from console.tui.screens.launch import LaunchScreen

T = TypeVar("T")


class HomeActions(Page):
    """The half of Home that acts. `HomeScreen` is the half that shows."""

    def __init__(self) -> None:
        super().__init__()
        self._is_planning = False

    @abstractmethod
    def chosen_options(self) -> Options: ...

    @abstractmethod
    def has_started(self) -> None: ...

    def _plan(self, what: str, task: Callable[[], T], then: Callable[[T], object]) -> None:
        """One at a time, so that a key pressed twice starts nothing twice."""

        def planned(value: T) -> None:
            self._is_planning = False
            then(value)
            self.has_started()

        def failed(text: str) -> None:
            self._is_planning = False
            self.complain(text)

        if self._is_planning:
            self.notify("The last start is still being planned. Try again when it shows.")
            return
        self._is_planning = True
        self.notify(f"Planning {what}…", timeout=2)
        self.in_background(task, planned, failed)

    def _show(self, plan: Plan) -> None:
        def show(run: StoredRun) -> None:
            if self.is_current:
                self.console_app.show_run(run)

        self.console_app.start(plan, show)

    def start_recipes(self, paths: list[Path]) -> None:
        options = self.chosen_options()

        def started(plan: BatchPlan) -> None:
            for member in plan.batch.members:
                if member.error:
                    self.complain(f"{member.name} cannot run: {member.error}")
            self.console_app.start_batch(plan)

        if len(paths) == 1:
            [path] = paths
            self._plan(
                path.name, lambda: make_plan(load_recipe(path, options)), self.console_app.start
            )
        else:
            self._plan(counted(len(paths), "recipe"), lambda: plan_batch(paths, options), started)

    def verify(self, patch: LocalPatch) -> None:
        """Its recipes know its tests and hosts. With none, it is done as `console verify` does."""
        if patch.recipes:
            self.start_recipes(patch.recipes)
            return
        options = self.chosen_options()

        def plan() -> Plan:
            from console.authoring import on_the_spot

            if patch.kind is Kind.WORK:
                draft = on_the_spot.for_verify([], options)
                return on_the_spot.plan(["verify"], draft.data, options, draft.remarks)
            with_patch = options._replace(candidates=[{patch.kind.value: patch.name}])
            data = on_the_spot.for_candidates([], with_patch)
            return on_the_spot.plan(["verify"], data, with_patch)

        self._plan(patch.label, plan, self._show)

    def action_reproduce(self) -> None:
        options = self.chosen_options()

        def read(pasted: str) -> None:
            # One word is a test or an issue's URL, as on the command line.
            target = pasted.strip() if len(pasted.split()) == 1 else "-"

            def plan() -> tuple[Plan, list[str]]:
                from console.authoring import on_the_spot

                draft, commands = on_the_spot.for_reproduce(
                    [target], "", read_report=lambda _: pasted
                )
                made = on_the_spot.plan(["reproduce", target], draft.data, options, draft.remarks)
                return made, commands

            self._plan("the report's tests", plan, approve)

        def approve(planned: tuple[Plan, list[str]]) -> None:
            plan, commands = planned
            if commands:
                self.confirm("Run this from the report?", lambda: self._show(plan), commands)
            else:
                self._show(plan)

        question = "Paste an issue, a CI comment, a log or a test's name. Its tests run on HEAD."
        self.ask(Paste(question, "Reproduce"), read)

    def open_recipe(self, path: Path) -> None:
        self.app.push_screen(LaunchScreen(path))

    def action_demo(self) -> None:
        self.in_background(lambda: write_examples(Path("console-demo")), self.open_recipe)

    def action_new(self) -> None:
        question = (
            "Paste an issue, a CI comment or a log, or an issue's URL. "
            "Leave it empty for a blank recipe."
        )
        self.ask(
            Paste(question, "Draft the recipe"),
            lambda pasted: self.in_background(lambda: _draft(pasted), self._name_draft),
        )

    def _name_draft(self, draft: Draft) -> None:
        def save(name: str) -> None:
            from console.authoring import drafts

            path = Path(os.path.expanduser(name))
            try:
                if path.exists():
                    raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
                drafts.save(draft, path)
            except OSError as error:
                self.complain(f"Cannot write {path}: {error.strerror}. Choose another name.")
                self._name_draft(draft)
            else:
                self.open_recipe(path)

        found = f"Tests found: {len(draft.data['item'])}."
        if draft.remarks:
            found += " Comments at its top say what was left out."
        self.ask(Ask(f"{found} Save the recipe as:", "recipe.toml"), save)


def _draft(pasted: str) -> Draft:
    from console.authoring import drafts

    issue = drafts.issue_named(pasted)
    return drafts.draft_from_issue(issue) if issue else drafts.draft(pasted)
