"""What the app's screens share."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, cast

from textual import on
from textual.message import Message
from textual.screen import Screen

from console.errors import ConsoleError
from console.hosts.link import Prompter
from console.run.control import Controller
from console.run.plan import Plan
from console.run.store import StoredRun
from console.tui.screens.dialogs import Buttons, Dialog


class Owner(Protocol):
    """What screens ask of the app."""

    live: dict[str, Controller]
    prompter: Prompter

    def follow(self, run: StoredRun) -> Controller: ...

    def launch(self, plan: Plan, replacing: "Page") -> None: ...

    def show_run(self, run: StoredRun) -> None: ...

    def edit(self, path: Path) -> None: ...


class Done(Message, bubble=False):
    def __init__(self, deliver: Callable[[], object]) -> None:
        super().__init__()
        self.deliver = deliver


class Page(Screen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]

    @property
    def console_app(self) -> Owner:
        return cast(Owner, self.app)

    def complain(self, text: str) -> None:
        self.app.notify(text, severity="error", timeout=12)

    def in_background(
        self, task: Callable[[], Any], then: Callable[[Any], object], failed: Callable[[str], object] | None = None
    ) -> None:
        """A daemon thread, so that a host that does not answer cannot keep the app from quitting."""

        def work() -> None:
            try:
                value = task()
                self.post_message(Done(lambda: then(value)))
            except (ConsoleError, OSError) as error:
                text = str(error)
                self.post_message(Done(lambda: (failed or self.complain)(text)))

        threading.Thread(target=work, daemon=True).start()

    @on(Done)
    def _deliver(self, message: Done) -> None:
        message.deliver()

    def ask(self, dialog: Dialog, then: Callable[[str], object]) -> None:
        def answered(answer: str | None) -> None:
            if answer is not None:
                then(answer)

        self.app.push_screen(dialog, answered)

    def confirm(self, question: str, then: Callable[[], object]) -> None:
        self.ask(Buttons(question, "Yes", "No"), lambda answer: answer == "Yes" and then())
