"""What Home can start: marked recipes, a patch's verification, a pasted report, a draft.

What reads reports is imported where it is used, since Home would open later for it.
"""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from console.authoring.examples import write_examples
from console.authoring.local_patches import LocalPatch
from console.authoring.toml_writer import Draft
from console.base.text import counted, shorten
from console.model.vocabulary import Outcome
from console.recipe.load import load_recipe
from console.recipe.model import Options
from console.report.plan_text import hosts_of
from console.run.planning.batch import BatchPlan, plan_batch
from console.run.planning.plan import Plan, make_plan
from console.run.store.index.listing import Listed
from console.run.store.recall import recipe_of
from console.run.store.runs import StoredRun, find_by_id
from console.tui.screens.base import Page
from console.tui.screens.forms import Answers, Field, Form
from console.tui.screens.hosts import host_field, hosts_in
from console.tui.screens.recipe_name import name_recipe

MAX_BUGS = 10
T = TypeVar("T")


class HomeActions(Page):
    """The part of Home that starts work. `HomeBoard` shows, and `HomeScreen` has the keys."""

    def __init__(self) -> None:
        super().__init__()
        self._is_planning = False
        self._unsent: Answers = {}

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
        options = Options(hosts=self.console_app.marked_hosts)

        def tell(plans: list[Plan]) -> None:
            self.notify(f"Starting on {hosts_of(plans)}.", timeout=2)

        def start_one(plan: Plan) -> None:
            tell([plan])
            self.console_app.start(plan)

        def start_all(plan: BatchPlan) -> None:
            for member in plan.batch.members:
                if member.error:
                    self.complain(f"{member.name} cannot run: {member.error}")
            if plan.plans:
                tell(plan.plans)
            self.console_app.start_batch(plan)

        if len(paths) == 1:
            [path] = paths
            self._plan(path.name, lambda: make_plan(load_recipe(path, options)), start_one)
        else:
            self._plan(counted(len(paths), "recipe"), lambda: plan_batch(paths, options), start_all)

    def verify(self, patch: LocalPatch, runs: list[Listed]) -> None:
        """Its recipes know its tests and hosts. With none, it may be tried on a bug of `runs`."""
        if patch.recipes:
            self.start_recipes(patch.recipes)
            return

        def plan(answers: Answers) -> Plan:
            from console.authoring.on_the_spot import plan_for_patch

            bug = recipe_of(find_by_id(answers["bug"])) if answers.get("bug") else None
            options = (bug.options if bug else Options())._replace(hosts=hosts_in(answers))
            return plan_for_patch(patch.table, options, bug.data if bug else {})

        bugs: dict[str, str] = {}  # the newest run of each, by its title
        for run in runs:
            if Outcome.REPRODUCED in run.outcomes and not (run.recipe_path or run.patches):
                bugs.setdefault(shorten(run.heading, 50), run.id)
        choices = {run_id: title for title, run_id in list(bugs.items())[:MAX_BUGS]}
        fields = [Field("bug", "Also the bug", choices=choices | {"": "none"})] if bugs else []
        question = (
            f"Verify {patch.label}. That runs the tests that it adds or changes, and the related "
            "ones, without and with it."
        )
        self.open(lambda: Form(question, [host_field(self), *fields], "Run", plan, self._show))

    def action_reproduce(self) -> None:
        def plan(answers: Answers) -> tuple[Plan, list[str]]:
            from console.authoring.on_the_spot import plan_for_pasted

            return plan_for_pasted(answers["report"], Options(hosts=hosts_in(answers)))

        def approve(planned: tuple[Plan, list[str]]) -> None:
            plan, commands = planned
            hosts = hosts_of([plan])
            if commands:
                self.confirm(
                    f"Run this from the report, on {hosts}?", lambda: self._show(plan), commands
                )
            else:
                self._show(plan)

        question = "Paste an issue, a CI comment, a log or a test's name. Its tests run on HEAD."
        report = Field("report", has_lines=True)
        self.open(
            lambda: Form(
                question, [report, host_field(self)], "Reproduce", plan, approve, self._unsent
            )
        )

    def action_demo(self) -> None:
        self.in_background(
            lambda: write_examples(Path("console-demo")), self.console_app.show_recipe
        )

    def action_draft(self) -> None:
        def name(draft: Draft) -> None:
            found = f"Tests found: {len(draft.data['item'])}."
            if draft.remarks:
                found += " Comments at the recipe's top say what was left out."
            self.app.push_screen(name_recipe(found, draft, self.console_app.show_recipe))

        question = (
            "Paste an issue, a CI comment or a log, or an issue's URL. "
            "Leave it empty for a blank recipe."
        )
        report = Field("report", has_lines=True)
        self.app.push_screen(
            Form(question, [report], "Draft the recipe", _draft, name, self._unsent)
        )


def _draft(answers: Answers) -> Draft:
    from console.authoring import drafts

    issue = drafts.issue_named(answers["report"])
    return drafts.draft_from_issue(issue) if issue else drafts.draft(answers["report"])
