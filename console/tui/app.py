"""The app: its screens, the runs that it follows, and its habits."""

import contextlib
import functools
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

from textual import events
from textual.app import App, SuspendNotSupported, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from console import home
from console.base.files import read_json, write_json
from console.base.secrets import Secrets
from console.base.text import counted, one_line, shorten
from console.errors import ConsoleError
from console.recipe.model import Options
from console.report import headline
from console.report.rentals_text import not_given_back, stays_up
from console.run.control.controller import Controller, conclude
from console.run.planning.batch import BatchPlan
from console.run.planning.plan import Plan, unapproved_edits
from console.run.store.index.listing import Listed
from console.run.store.rentals import all_rentals
from console.run.store.runs import StoredRun
from console.run.store.state import RunState
from console.signals import handling
from console.tui import look
from console.tui.background import Recipient, deliver, in_background
from console.tui.keys import bind
from console.tui.last_read import LastRead
from console.tui.screens.base import Page
from console.tui.screens.dialogs import Approve, Ask, Buttons, Dialog, Help, Reply
from console.tui.screens.home import HomeScreen
from console.tui.screens.launch import LaunchScreen

T = TypeVar("T")
SETTLING_SECONDS = 10


class Quit(StrEnum):
    LEAVE = "Leave running"
    CANCEL = "Cancel and quit"
    STAY = "Stay"


class AppPrompter:
    """Called from a connection's thread, which waits for the dialog's answer."""

    owns_terminal = False

    def __init__(self, app: "ConsoleApp") -> None:
        self._app = app

    def confirm(self, question: str) -> bool:
        return self._app.ask_from_thread(lambda: Buttons(question, Reply)) is Reply.YES

    def secret(self, question: str) -> str | None:
        return self._app.ask_from_thread(lambda: Ask(question, secret=True))


class ConsoleApp(Recipient, App[str]):
    """Follows every unfinished run while it is open. Its result is a farewell to print."""

    TITLE = "patch-console"
    CSS_PATH = "app.tcss"
    BINDINGS = [
        bind("?", "help"),
        bind("q", "quit", show=False),
        Binding("ctrl+c", "quit", "Quit", show=False),
        Binding("ctrl+p", "command_palette", show=False, priority=True, id="ctrl+p"),
    ]

    def __init__(self, recipe: Path | None = None, run: StoredRun | None = None) -> None:
        super().__init__()
        self._recipe = recipe
        self._run = run
        self._settings = home.config_dir() / "app.json"
        self.is_untouched = True  # no key has been pressed yet
        self._opened = time.time()
        self._taken_up: set[str] = set()
        self._is_leaving = False
        self._warnings: list[str] = []  # about machines; they are printed again at the end
        self._quiet: set[str] = set()  # runs whose end a dialog tells of
        self.marked_hosts: list[str] = []
        self.last_read = LastRead()
        self.unseen_runs: set[str] = set()
        self.prompter = AppPrompter(self)
        self.controller = Controller(self.prompter)
        self.animation_level = "none"

    def on_mount(self) -> None:
        # A key must not wait long behind a thread that reads a large run.
        sys.setswitchinterval(0.001)
        self.ansi_theme_light = look.LIGHT_COLOURS
        theme = (read_json(self._settings) or {}).get("theme")
        if theme in self.available_themes:
            self.theme = theme
        self.watch(self, "theme", self._remember_theme, init=False)
        self.push_screen(HomeScreen(is_first=not (self._recipe or self._run)))
        if self._recipe:
            self.show_recipe(self._recipe)
        elif self._run:
            self.show_run(self._run)
        self.set_interval(0.3, self._notice_endings)

    def _remember_theme(self, theme: str) -> None:
        with contextlib.suppress(OSError):
            self._settings.parent.mkdir(parents=True, exist_ok=True)
            write_json(self._settings, {"theme": theme})

    def notify(self, message: str, **options: Any) -> None:
        super().notify(look.prose(message).plain, **{**options, "markup": False})

    def ask_from_thread(self, make_dialog: Callable[[], Dialog]) -> str | None:
        answer: Future[str | None] = Future()
        if deliver(self, lambda: self.push_screen(make_dialog(), answer.set_result)):
            return answer.result()
        return None

    def follow_quietly(self, run: StoredRun, secrets: Secrets) -> None:
        """From any thread."""
        self._quiet.add(run.id)
        deliver(self, lambda: self._follow_together([run], {run.id: secrets}))

    def take_up(self, unfinished: list[Listed]) -> None:
        """Once each. A run that is only moments old is left to the console that is starting it."""
        cutoff = max(self._opened, time.time() - SETTLING_SECONDS)
        runs = []
        for listed in reversed(unfinished):
            if not cutoff <= listed.created <= time.time() and listed.id not in self._taken_up:
                self._taken_up.add(listed.id)
                with contextlib.suppress(ConsoleError):  # opening it says what is wrong
                    run = StoredRun(listed.path)
                    if all(job.job() for job in run.jobs()):
                        runs.append(run)
        self._follow_together(runs, secrets={})

    def _follow_together(self, runs: list[StoredRun], secrets: dict[str, Secrets]) -> None:
        self._taken_up.update(run.id for run in runs)
        self.unseen_runs.update(secrets)
        self._stored(lambda: self.controller.start(runs, secrets))

    def _stored(self, save: Callable[[], T]) -> T | None:
        try:
            return save()
        except ConsoleError as error:
            text = str(error)
        except OSError as error:
            text = f"The run could not be stored: {error}. Free some disk space."
        self.notify(text, severity="error", timeout=12)
        return None

    def start(self, plan: Plan, then: Callable[[StoredRun], object] = lambda _: None) -> None:
        if self._asks_about_settings([plan], lambda: self.start(plan, then)):
            return
        if run := self._stored(plan.save):
            self._follow_together([run], {run.id: plan.secrets})
            then(run)

    def start_batch(self, plan: BatchPlan) -> None:
        if self._asks_about_settings(plan.plans, lambda: self.start_batch(plan)):
            return
        secrets = {member_plan.manifest.id: member_plan.secrets for member_plan in plan.plans}
        self._follow_together(self._stored(plan.save) or [], secrets)

    def launch(self, plan: Plan, replacing: Page) -> None:
        self.start(
            plan, lambda run: self.screen is replacing and self.switch_screen(_screen_of(run))
        )

    def _asks_about_settings(self, plans: list[Plan], again: Callable[[], object]) -> bool:
        edits = unapproved_edits(plans)
        if not edits:
            return False

        def answered(reply: str | None) -> None:
            if reply is Reply.YES:
                self._stored(edits[0].approve)
                self.call_later(again)  # once the dialog has closed

        self.push_screen(Approve(edits[0].question, edits[0].diff), answered)
        return True

    def show_run(self, run: StoredRun) -> None:
        if run.brief is None and not run.is_bundle:
            with contextlib.suppress(ConsoleError):  # the screen says what is damaged
                self.controller.start([run])
        self.clear_notifications()
        self.push_screen(_screen_of(run))

    def show_recipe(self, path: Path, options: Options | None = None) -> None:
        self.push_screen(LaunchScreen(path, options or Options(hosts=self.marked_hosts)))

    def _notice_endings(self) -> None:
        def judge(run: StoredRun) -> RunState:
            return conclude(RunState(run))

        self.controller.returns.look()
        self.controller.returns.take_news()  # Home shows what is held
        for rental in self.controller.returns.take_failures():
            self.notify(not_given_back(rental), severity="error", timeout=60)
        for warning in self.controller.returns.take_warnings():
            self._warnings.append(warning)
            self.notify(warning, severity="warning", timeout=60)
        for run in self.controller.take_ended():
            in_background(self, functools.partial(judge, run), self._tell_ending, lambda _: None)

    def _tell_ending(self, state: RunState) -> None:
        run = state.run
        if run.id in self._quiet:
            return
        news = f"{headline.verdict(state)}: {run.manifest.heading}. {headline.findings(state)[0]}"
        news = look.prose(news).plain
        in_view = [screen.name for screen in self.screen_stack]
        if run.id not in in_view and not isinstance(self.screen, HomeScreen):  # Home shows it
            self.notify(news)
        if self._driver and not self.is_headless:
            # A desktop notification where the terminal has them. The bell marks a window in tmux.
            self._driver.write(f"\x1b]9;{self.TITLE}: {shorten(one_line(news), 200)}\x07")
        self.bell()

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self.is_untouched = False
        await super().on_event(event)

    def edit(self, path: Path) -> None:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        command = f"{editor} {shlex.quote(str(path.absolute()))}"
        code = self._in_terminal(command)
        if code:
            self.notify(
                f"{editor} exited with code {code}. Set $EDITOR to your editor.", severity="error"
            )

    def open_shell(self, arguments: list[str]) -> None:
        """The screen returns at once, so an error is left in sight until the user has read it."""
        shell = shlex.join([sys.executable, "-P", "-m", "console", *arguments])
        self._in_terminal(
            f"{shell}; [ $? != 2 ] || {{ echo 'Enter returns to the app.'; read _; }}"
        )

    def _in_terminal(self, command: str) -> int:
        with handling([signal.SIGINT], lambda _: None):  # Ctrl-C is for the command
            try:
                with self.suspend():
                    return subprocess.call(command, shell=True)
            except SuspendNotSupported:
                return subprocess.call(command, shell=True, stdin=subprocess.DEVNULL)

    def copy_to_clipboard(self, text: str) -> None:
        """The terminal's own way works over SSH too, but macOS's Terminal lacks it."""
        super().copy_to_clipboard(text)
        if shutil.which("pbcopy") and not self.is_headless and "SSH_TTY" not in os.environ:
            subprocess.run(["pbcopy"], input=text.encode(), check=False)

    def action_help(self) -> None:
        self.push_screen(
            Help({active.binding.id for active in self.screen.active_bindings.values()})
        )

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for node, binding, _, _ in screen.active_bindings.values():
            if binding.id and node is not self:
                run = functools.partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.tooltip, f"Key: {binding.id}", run)
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)
        yield SystemCommand("Quit", "Key: q", self.action_quit)

    async def action_quit(self) -> None:
        running = self.controller.running
        if not running:
            self._exit_once_machines_are_back([])
        elif not isinstance(self.screen, Dialog):
            question = (
                f"{counted(len(running), 'run')} still going. "
                "A run that is left goes on, and is picked up next time."
            )
            if rentals := all_rentals():
                held = counted(len(rentals), "rented machine")
                question += f" Leaving keeps {held} up until then, also once the work is done."
            self.push_screen(Buttons(question, Quit), functools.partial(self._wind_down, running))

    def _exit_once_machines_are_back(self, farewell: list[str]) -> None:
        """A second `q` does not wait."""
        returns = self.controller.returns

        def leave() -> None:
            held = [stays_up(rental) for rental in all_rentals() if not rental.problem]
            self.exit("\n".join(farewell + held + self._warnings + returns.take_warnings()))

        returns.look(now=True)
        if self._is_leaving or not returns.is_at_work:
            leave()
        else:
            self._is_leaving = True
            self.notify("Giving machines back…")
            self.set_interval(0.05, lambda: returns.is_at_work or leave())

    def _wind_down(self, running: list[StoredRun], answer: str | None) -> None:
        def exit_once_dispatched() -> None:
            if self.controller.is_dispatched:
                self.controller.leave()
                farewell = []
                for run in running:
                    name = run.manifest.batch or run.id
                    what = "Batch" if run.manifest.batch else "Run"
                    farewell.append(f"{what} {name} goes on: `console attach {name}` follows it.")
                timer.stop()
                self._exit_once_machines_are_back(list(dict.fromkeys(farewell)))

        def exit_once_stopped() -> None:
            if not self.controller.running:
                timer.stop()
                self._exit_once_machines_are_back([])

        if answer is Quit.LEAVE:
            timer = self.set_interval(0.05, exit_once_dispatched)
        elif answer is Quit.CANCEL:
            self.controller.cancel()
            timer = self.set_interval(0.05, exit_once_stopped)
        else:
            return
        self.notify("Waiting for the hosts…")


def _screen_of(run: StoredRun) -> Page:
    from console.tui.screens.run import RunScreen  # slow to import, and Home needs none of it

    return RunScreen(run)
