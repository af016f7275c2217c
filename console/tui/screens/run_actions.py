"""What can be done with a run: cancel, run again, try a patch, explain, export, review."""

from abc import abstractmethod
from enum import StrEnum
from pathlib import Path

from console.authoring.toml_writer import Draft
from console.base.secrets import masks_in
from console.base.text import listed
from console.errors import ConsoleError
from console.model.vocabulary import ReviewVerdict
from console.recipe.checker import Table
from console.recipe.hosts import saved_hosts
from console.recipe.load import load_recipe, read_recipe
from console.recipe.model import Options
from console.recipe.project import project_of
from console.report import export
from console.report.formats import Format
from console.report.plan_text import commands_of, hosts_of
from console.report.repeating import as_recipe
from console.run.planning.explain import Explanation, plan_explanation
from console.run.planning.plan import Plan, make_plan
from console.run.planning.repeat import plan_repeat
from console.run.planning.rerun import plan_rerun
from console.run.store.recall import recipe_of
from console.run.store.review import record_review
from console.run.store.runs import StoredRun
from console.run.store.state import RunState
from console.tui.feed import Feed, Overview
from console.tui.keys import bind
from console.tui.screens.base import Page
from console.tui.screens.dialogs import Buttons, Dialog, Reply
from console.tui.screens.exporting import export_run
from console.tui.screens.forms import Answers, Choose, Field, Form
from console.tui.screens.hosts import clone_of, edit_host, set_up_host
from console.tui.screens.patches import choose_patch
from console.tui.screens.recipe_name import name_recipe

_VERDICTS = {
    ReviewVerdict.STRONG_ACCEPTED.value: "the fix is right",
    ReviewVerdict.WEAK_ACCEPTED.value: "probably right",
    ReviewVerdict.WEAK_REJECTED.value: "probably wrong",
    ReviewVerdict.STRONG_REJECTED.value: "the fix is wrong",
}


class Remedy(StrEnum):
    SET_UP = "Set it up"
    HOST = "Host settings"
    NOT_NOW = "Not now"


class RunActions(Page):
    """The half of the run's screen that acts. `RunScreen` is the half that shows."""

    BINDINGS = [
        bind("c", "cancel"),
        bind("v", "try_patch", label="Try a patch"),
        bind("r", "rerun"),
        bind("E", "export"),
        bind("x", "explain", show=False),
        bind("R", "review", show=False),
        bind("H", "edit_host", show=False),
        bind("S", "set_up", show=False),
        bind("W", "write_recipe", show=False),
        bind("ctrl+r", "attach", show=False),
        bind("Y", "copy_summary", show=False),
    ]

    def __init__(self, run: StoredRun) -> None:
        super().__init__(name=run.id)
        self.run = run
        self.feed = Feed(run, self.console_app.last_read, self, failed=self.feed_failed)
        self.overview: Overview | None = None

    @abstractmethod
    def selected_item(self) -> str: ...

    @abstractmethod
    def selected_host(self) -> str: ...

    @abstractmethod
    def feed_failed(self, text: str) -> None: ...

    @property
    def _hosts(self) -> str:
        return listed(self.run.host_names(), 4)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_over = self.overview is not None and self.overview.is_over
        manifest = self.run.manifest
        has_recipe = not (self.run.is_bundle or manifest.repeats)
        if action == "cancel":
            return not (is_over or self.run.is_bundle)
        if action in ("explain", "attach"):
            return is_over and not self.run.is_bundle
        if action in ("try_patch", "edit_host", "set_up"):
            return is_over and has_recipe
        if action == "write_recipe":
            return has_recipe and not manifest.recipe_path
        return is_over or action not in ("review", "rerun") or self.run.is_bundle

    def _launch(self, plan: Plan) -> None:
        self.console_app.launch(plan, replacing=self)

    def action_cancel(self) -> None:
        self.confirm_cancel(self.run)

    def action_attach(self) -> None:
        self.console_app.controller.start([self.run])

    def action_rerun(self) -> None:
        def planned(plan: Plan | None) -> None:
            if plan:
                self._launch(plan)
            else:
                self.notify("Everything passed, and the patch is already merged.")

        if self.run.is_bundle:
            self.open(self._host_for_bundle)
        else:
            self.feed.ask(plan_rerun, planned)

    def _host_for_bundle(self) -> Dialog:
        def planned(plan: Plan) -> None:
            self.confirm(
                "Run the bundle's code and these commands? Do so only if you trust its author.",
                lambda: self._launch(plan),
                commands_of(plan),
            )

        return Choose(
            "Repeat the bundle on:",
            {host.name: host.machine.ssh for host in saved_hosts([])},
            "Next",
            lambda host: plan_repeat(self.run, str(self.run.bundle), [host]),
            planned,
        )

    def action_try_patch(self) -> None:
        question = f"Which patch shall be tried on these tests, on {self._hosts}?"

        def dialog() -> Dialog:
            from console.authoring.on_the_spot import plan_for_patch  # slow to import

            recipe = recipe_of(self.run)
            hosts = self.run.host_names()
            if hosts != [host.name for host in recipe.plain_hosts]:  # the default has changed since
                recipe.options = recipe.options._replace(hosts=hosts)
            if not (path := recipe.path):
                return choose_patch(
                    question,
                    "Run",
                    None,
                    lambda patch: plan_for_patch(patch, recipe.options, recipe.data),
                    self._launch,
                )

            def checked(patch: Table) -> Options:
                options = recipe.options._replace(candidates=[patch], patches=[], items=[])
                make_plan(load_recipe(path, options))
                return options

            return choose_patch(
                question,
                "Next",
                recipe,
                checked,
                lambda chosen: self.console_app.show_recipe(path, chosen),
            )

        self.open(dialog)

    def action_write_recipe(self) -> None:
        data, options = as_recipe(self.run.manifest), self.run.manifest.options
        if masks_in(data):  # a mask would run as if it were the value
            self.complain("This run was given a secret, which a recipe would have to hold.")
            return
        of_hosts = {"python": options.python, "timeout": options.timeout}
        data["run"] |= {key: value for key, value in of_hosts.items() if value}
        draft = Draft(data | {"hosts": self.run.host_names()})
        question = "Write this run's tests, patch and hosts to a recipe, which you can then edit."
        self.app.push_screen(name_recipe(question, draft, self.console_app.show_recipe))

    # Hosts

    def offer_setup(self) -> None:
        """Once, and only for a run that was started here."""
        overview = self.overview
        if not (overview and overview.hosts_to_set_up and self.check_action("set_up", ())):
            return
        if self.run.id not in self.console_app.unseen_runs:
            return
        self.console_app.unseen_runs.remove(self.run.id)
        host = overview.hosts_to_set_up[0]
        remedies = {Remedy.SET_UP: self._set_up, Remedy.HOST: self._edit_host}
        question = (
            f"{overview.findings[0]}\n\nSet up {host} for this project, or change its settings?"
        )
        self.ask(
            Buttons(question, Remedy, default=Remedy.SET_UP),
            lambda answer: answer != Remedy.NOT_NOW and remedies[Remedy(answer)](host),
        )

    def action_set_up(self) -> None:
        self._set_up(self.selected_host())

    def action_edit_host(self) -> None:
        self._edit_host(self.selected_host())

    def _set_up(self, host: str) -> None:
        if root := self._clone():
            set_up_host(self, host, lambda ready: self._offer_run_on(host) if ready else None, root)
        else:
            self.complain(
                "Setup needs a git clone, and this recipe tests a folder or a URL. "
                'Edit the recipe, and add packages = ["pytest"] under [run].'
            )

    def _clone(self) -> Path | None:
        manifest = self.run.manifest
        try:
            return clone_of(project_of(manifest.recipe, Path(manifest.anchor)))
        except ConsoleError:  # its settings have a mistake, which setup will name
            return Path(manifest.source.root)

    def _edit_host(self, host: str) -> None:
        """Whoever is on `local` here most likely wants a real host."""
        edit_host(self, "" if host == "local" else host, self._offer_run_on, self._clone())

    def _offer_run_on(self, host: str) -> None:
        def plan(state: RunState) -> Plan | None:
            if host in state.host_names:
                return plan_rerun(state)
            recipe = recipe_of(self.run)
            options = recipe.options._replace(hosts=[host])
            moved = read_recipe(recipe.data, recipe.anchor, options, recipe.path)
            return make_plan(moved, "" if recipe.path else "console tui")

        def offer(planned: Plan | None) -> None:
            if planned:
                question = f"Run these tests again, on {hosts_of([planned])}?"
                dialog = Buttons(question, Reply, default=Reply.YES)
                self.ask(
                    dialog, lambda reply: self._launch(planned) if reply is Reply.YES else None
                )

        self.feed.ask(plan, offer)

    # Results

    def action_explain(self) -> None:
        def start(explanation: Explanation) -> None:
            explanation.add_to(self.run)
            self.console_app.controller.start([self.run])
            self.notify("The Patch view (4) shows the answer for each hunk.")

        def planned(explanation: Explanation) -> None:
            hosts = listed(list(dict.fromkeys(job.host.name for job in explanation.jobs)))
            self.confirm(f"{explanation.cost} Start on {hosts}?", lambda: start(explanation))

        self.feed.ask(lambda state: plan_explanation(state, []), planned)

    def action_export(self) -> None:
        export_run(self, self.run, bool(self.overview and self.overview.lacks_root_cause))

    def action_copy_summary(self) -> None:
        def copy(markdown: str) -> None:
            self.app.copy_to_clipboard(markdown)
            said = "Copied the summary as Markdown."
            if self.overview and self.overview.lacks_root_cause:
                said += " It gives no root cause. E asks for one."
            self.notify(said)

        self.feed.ask(lambda state: export.render(state, Format.MARKDOWN), copy)

    def action_review(self) -> None:
        item = self.selected_item()

        def copy(comment: str) -> None:
            self.app.copy_to_clipboard(comment)
            self.notify(f"Recorded, and copied:\n{comment}", timeout=10)

        def ask_for_notes(verdict: ReviewVerdict) -> None:
            def record(answers: Answers) -> str:
                return record_review(self.run, item, verdict, answers["notes"])

            self.app.push_screen(
                Form(f"{item}: {verdict}", [Field("notes", "Notes")], "Record", record, copy)
            )

        if item:
            question = f"Your verdict on {item}:"
            self.app.push_screen(Choose(question, _VERDICTS, "Next", ReviewVerdict, ask_for_notes))
        else:
            self.notify("Choose an item in the table first.")
