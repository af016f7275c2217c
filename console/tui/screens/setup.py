"""`setup`, in a dialog that shows each step."""

import time
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widgets import Button, Static

from console.base.files import last_line
from console.errors import ConsoleError
from console.model.values import REQUIREMENTS, WrongValue
from console.model.vocabulary import Colour
from console.report.hosts_text import describe_for_setup
from console.report.views.log import split_lines
from console.run.control.probe import Probe
from console.run.planning.plan import Plan
from console.run.store.runs import StoredRun
from console.run.store.state import RunState
from console.trees.settings import SettingsEdit
from console.tui import look
from console.tui.background import deliver, in_background
from console.tui.screens.base import Owner
from console.tui.screens.dialogs import Approve, Dialog, Reply, Scroller
from console.tui.screens.forms import Answers, Field, Form

TICK_SECONDS = 0.2


class Setup(Dialog):
    """Answers YES if the host is ready. Closing it early cancels its run.

    `set_up` calls the methods of `SetupUser` from its thread.
    """

    BINDINGS = [Binding("escape", "close", "Close")]

    def __init__(self, owner: Owner, name: str, root: Path | None) -> None:
        super().__init__(f"Setting up {name}")
        self.prompter = owner.prompter
        self._owner = owner
        self._host = name
        self._root = root
        self._said: list[Text] = []
        self._run: StoredRun | None = None
        self._is_ready = False
        self._is_closed = False

    def body(self) -> ComposeResult:
        with Scroller(classes="lines"):
            yield Static(id="said")
        yield Static(Text("Connecting…", "cyan"), id="progress")
        with Horizontal(classes="buttons"):
            yield Button(Text("(esc) Stop"), action="screen.close", compact=True)

    def on_mount(self) -> None:
        from console.authoring.settings.setup import set_up  # slow to import

        self.query_one(Scroller).anchor()
        in_background(
            self,
            lambda: set_up(self._host, self, self._root),
            lambda result: self._end(result.lines, result.is_ready),
            lambda why: self._end([why], is_ready=False),
        )

    def _end(self, lines: list[str], is_ready: bool) -> None:
        has_run, self._is_ready, self._run = bool(self._run), is_ready, None
        self._add(look.prose("\n".join(lines), "green" if is_ready else "red"))
        if has_run and not is_ready:
            self._add(Text(f"The whole output is on Home, in the run “Set up {self._host}”."))
        self.query_one("#progress").display = False
        button = self.query_one(Button)
        button.label = Text(f"(enter) {'Continue' if is_ready else 'Close'}")
        button.refresh(layout=True)
        button.focus()

    def _add(self, text: Text) -> None:
        self._said.append(text)
        self.query_one("#said", Static).update(Text("\n").join(self._said))

    def action_close(self) -> None:
        self._is_closed = True
        if self._run:
            self._owner.controller.start([self._run], cancel=True)
        self.dismiss(Reply.YES if self._is_ready else None)

    # From the thread

    def say(self, text: str) -> None:
        deliver(self, lambda: self._add(look.prose(text)))

    def show_probe(self, found: Probe) -> None:
        self.say(describe_for_setup(found))

    def approve(self, edit: SettingsEdit) -> None:
        if not self.agrees(edit.question, edit.diff):
            raise ConsoleError(f"Nothing ran: the edit to {edit.path} needs a yes.")
        edit.approve()

    def agrees(self, question: str, diff: list[str]) -> bool:
        if self._is_closed:
            return False
        return self._owner.ask_from_thread(lambda: Approve(question, diff)) is Reply.YES

    def name_packages(self, lacking: str) -> list[str]:
        named: list[str] = []

        def read(answers: Answers) -> None:
            try:
                named[:] = REQUIREMENTS.read(answers["packages"].replace(", ", " ").split())
            except WrongValue as error:
                raise ConsoleError(f"Packages {error}.") from None

        question = f"{self._host} lacks {lacking}. Which packages shall pip install for that?"
        field = Field("packages", "Packages", hint="such as: scipy numpy<2")
        if not self._is_closed:
            self._owner.ask_from_thread(
                lambda: Form(question, [field], "Add", read, lambda _: None)
            )
        return named

    def follow(self, plan: Plan) -> RunState:
        if self._is_closed:
            raise ConsoleError("Stopped.")
        state = RunState(run := plan.save())
        self._run = run
        self._owner.follow_quietly(run, plan.secrets)
        while not (state.is_over or self._is_closed):
            time.sleep(TICK_SECONDS)
            state.refresh()
            job = state.jobs[0]
            latest = "".join(text for _, text in split_lines(last_line(job.folder.output)))
            self._show_progress(look.line(f"{job.phase_with_progress}  {latest}", "cyan"))
        if self._is_closed or state.colour is Colour.CANCELLED:
            raise ConsoleError("Stopped.")
        return state

    def _show_progress(self, line: Text) -> None:
        deliver(self, lambda: self.query_one("#progress", Static).update(line))
