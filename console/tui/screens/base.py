"""What the app's screens share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol, TypeVar, cast

from textual.screen import Screen

from console.base.secrets import Secrets
from console.base.text import listed
from console.errors import ConsoleError
from console.hosts.link import Prompter
from console.recipe.model import Options
from console.run.control.controller import Controller
from console.run.planning.batch import BatchPlan
from console.run.planning.plan import Plan
from console.run.store.index.listing import Listed
from console.run.store.runs import StoredRun
from console.tui.background import Recipient, in_background
from console.tui.last_read import LastRead
from console.tui.screens.dialogs import Approve, Buttons, Dialog, Reply

T = TypeVar("T")


class Owner(Protocol):
    """What screens ask of the app."""

    controller: Controller
    prompter: Prompter
    is_untouched: bool
    last_read: LastRead
    marked_hosts: list[str]  # work goes to these, in place of its own
    unseen_runs: set[str]  # started here, and not yet offered any remedy

    def ask_from_thread(self, make_dialog: Callable[[], Dialog]) -> str | None: ...

    def follow_quietly(self, run: StoredRun, secrets: Secrets) -> None: ...

    def take_up(self, unfinished: list[Listed]) -> None: ...

    def start(self, plan: Plan, then: Callable[[StoredRun], object] = ...) -> None: ...

    def start_batch(self, plan: BatchPlan) -> None: ...

    def open_shell(self, arguments: list[str]) -> None: ...

    def launch(self, plan: Plan, replacing: "Page") -> None: ...

    def show_run(self, run: StoredRun) -> None: ...

    def show_recipe(self, path: Path, options: Options | None = None) -> None: ...

    def edit(self, path: Path) -> None: ...


class Page(Recipient, Screen[None]):
    """A screen that fills the terminal, as opposed to a dialog."""

    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]

    @property
    def console_app(self) -> Owner:
        return cast(Owner, self.app)

    def complain(self, text: str) -> None:
        self.app.notify(text, severity="error", timeout=12)

    def in_background(
        self,
        task: Callable[[], T],
        then: Callable[[T], object],
        failed: Callable[[str], object] | None = None,
    ) -> None:
        in_background(self, task, then, failed or self.complain)

    def open(self, make_dialog: Callable[[], Dialog]) -> None:
        """At once, so that the keys which follow go to the dialog. Making it may read files."""
        try:
            self.app.push_screen(make_dialog())
        except ConsoleError as error:
            self.complain(str(error))

    def ask(self, dialog: Dialog, then: Callable[[str], object]) -> None:
        def answered(answer: str | None) -> None:
            if answer is not None:
                then(answer)

        self.app.push_screen(dialog, answered)

    def confirm_cancel(self, run: StoredRun) -> None:
        self.confirm(
            f"Cancel “{run.manifest.heading}” on {listed(run.host_names(), 4)}?",
            lambda: self.console_app.controller.start([run], cancel=True),
        )

    def confirm(
        self, question: str, then: Callable[[], object], commands: Sequence[str] = ()
    ) -> None:
        dialog = Approve(question, commands) if commands else Buttons(question, Reply)
        self.ask(dialog, lambda answer: answer is Reply.YES and then())
