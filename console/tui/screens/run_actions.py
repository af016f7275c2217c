"""What can be done with a run: cancel, run again, explain, export, review."""

import os
from abc import abstractmethod
from pathlib import Path

from textual.binding import Binding

from console.model.vocabulary import ReviewVerdict
from console.recipe.hosts import saved_hosts
from console.report import export
from console.report.formats import PURPOSES, SUFFIXES, Format
from console.report.plan_text import commands_of
from console.run.planning.explain import Explanation, plan_explanation
from console.run.planning.plan import Plan
from console.run.planning.repeat import plan_repeat
from console.run.planning.rerun import plan_rerun
from console.run.store.review import record_review
from console.run.store.runs import StoredRun
from console.tui.feed import Feed, Overview
from console.tui.screens.base import Page
from console.tui.screens.dialogs import Ask, Choose


class RunActions(Page):
    """The half of the run's screen that acts. `RunScreen` is the half that shows."""

    BINDINGS = [
        Binding("c", "cancel", "Cancel"),
        Binding("r", "rerun", "Rerun", tooltip="Run again what is not green"),
        Binding("r", "repeat", "Repeat", tooltip="Repeat the bundle on a host of yours"),
        Binding("x", "explain", "Explain", tooltip="Find which hunks the tests need"),
        Binding("E", "export", "Export"),
        Binding("v", "review", "Review", tooltip="Review the sub-item"),
        Binding("a", "attach", "Contact the hosts again", show=False),
        Binding("Y", "copy_summary", "Copy the summary", show=False),
    ]

    def __init__(self, run: StoredRun) -> None:
        super().__init__(name=run.id)
        self.run = run
        self.feed = Feed(run, self, failed=self.feed_failed)
        self.overview: Overview | None = None

    @abstractmethod
    def selected_item(self) -> str: ...

    @abstractmethod
    def feed_failed(self, text: str) -> None: ...

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_over = self.overview is not None and self.overview.is_over
        if action == "cancel":
            return not (is_over or self.run.is_bundle)
        if action == "repeat":
            return self.run.is_bundle
        if action in ("rerun", "explain", "attach"):
            return is_over and not self.run.is_bundle
        return is_over or action != "review"

    def action_cancel(self) -> None:
        self.confirm(
            "Stop this run on its hosts?",
            lambda: self.console_app.controller.start([self.run], cancel=True),
        )

    def action_attach(self) -> None:
        self.console_app.controller.start([self.run])

    def action_rerun(self) -> None:
        def planned(plan: Plan | None) -> None:
            if plan:
                self.console_app.launch(plan, replacing=self)
            else:
                self.notify("Everything is green, and the patch has landed.")

        self.feed.ask(plan_rerun, planned)

    def action_repeat(self) -> None:
        def chosen(host: str) -> None:
            self.in_background(lambda: plan_repeat(self.run, str(self.run.bundle), [host]), planned)

        def planned(plan: Plan) -> None:
            self.confirm(
                "Run the bundle's code and these commands? Do so only if you trust its author.",
                lambda: self.console_app.launch(plan, replacing=self),
                commands_of(plan),
            )

        self.in_background(
            lambda: [host.name for host in saved_hosts([])],
            lambda names: self.ask(Choose("Repeat the bundle on:", names), chosen),
        )

    def action_explain(self) -> None:
        def start(explanation: Explanation) -> None:
            explanation.add_to(self.run)
            self.console_app.controller.start([self.run])
            self.notify("The Patch view (4) shows the answer for each hunk.")

        def planned(explanation: Explanation) -> None:
            self.confirm(f"{explanation.cost} Start?", lambda: start(explanation))

        self.feed.ask(lambda state: plan_explanation(state, []), planned)

    def action_export(self) -> None:
        purposes = {form.value: purpose for form, purpose in PURPOSES.items()}
        self.ask(
            Choose("Export as:", list(Format), purposes), lambda name: self._export(Format(name))
        )

    def action_save_summary(self) -> None:
        self._write(Format.MARKDOWN, Path(f"console-{self.run.id}.md"))

    def _export(self, form: Format) -> None:
        def named(name: str) -> None:
            path = Path(os.path.expanduser(name))
            if path.is_file():
                self.confirm(
                    f"{path} is there already. Overwrite it?", lambda: self._write(form, path)
                )
            else:
                self._write(form, path)

        self.ask(Ask("Save as:", f"console-{self.run.id}{SUFFIXES[form]}"), named)

    def _write(self, form: Format, path: Path) -> None:
        def written(exported: export.Exported) -> None:
            self.notify(f"Wrote {', '.join(map(str, exported.files))}. {exported.warning}")

        self.feed.ask(lambda state: export.to_file(state, form, path), written)

    def action_copy_summary(self) -> None:
        def copy(markdown: str) -> None:
            self.app.copy_to_clipboard(markdown)
            self.notify("Copied the summary as Markdown.")

        self.feed.ask(lambda state: export.render(state, Format.MARKDOWN), copy)

    def action_review(self) -> None:
        item = self.selected_item()

        def record(verdict: str, notes: str) -> None:
            comment = record_review(self.run, item, ReviewVerdict(verdict), notes)
            self.app.copy_to_clipboard(comment)
            self.notify(f"Recorded, and copied:\n{comment}", timeout=10)

        def chosen(verdict: str) -> None:
            self.ask(Ask("Notes:"), lambda notes: record(verdict, notes))

        if item:
            self.ask(Choose(f"Your verdict on {item}:", list(ReviewVerdict)), chosen)
        else:
            self.notify("Choose a sub-item in the table first.")
