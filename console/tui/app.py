"""The app: its screens, the runs that it follows, and its habits."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from textual import on
from textual.app import App, SuspendNotSupported, SystemCommand
from textual.binding import Binding
from textual.message import Message
from textual.screen import Screen

from console import home
from console.errors import ConsoleError
from console.evidence.secrets import Secrets
from console.evidence.texts import counted, plain
from console.run import store
from console.run.control import Controller
from console.run.plan import Plan
from console.run.state import RunState
from console.tui.screens.base import Page
from console.tui.screens.dialogs import Ask, Buttons, Dialog, Help
from console.tui.screens.home import HomeScreen
from console.tui.screens.launch import LaunchScreen
from console.tui.screens.run import RunScreen
from console.worker.files import read_json, write_json

_MOVEMENT = re.compile("scroll|page|move|cursor|first|last")


class Question(Message):
    def __init__(self, text: str, is_secret: bool) -> None:
        super().__init__()
        self.text, self.is_secret = text, is_secret
        self.answer: Future[str | None] = Future()


class AppPrompter:
    """Called from a connection's thread, which waits for the dialog's answer."""

    owns_terminal = False

    def __init__(self, app: "ConsoleApp") -> None:
        self._app = app

    def _ask(self, question: Question) -> str | None:
        return question.answer.result() if self._app.post_message(question) else None

    def confirm(self, question: str) -> bool:
        return self._ask(Question(question, is_secret=False)) == "Yes"

    def secret(self, question: str) -> str | None:
        return self._ask(Question(question, is_secret=True))


class ConsoleApp(App[str]):
    TITLE = "patch-console"
    CSS_PATH = "app.tcss"
    BINDINGS = [
        Binding("question_mark", "help", "Help"),
        Binding("q", "quit", "Quit", show=False),
        Binding("ctrl+c", "quit", "Quit", show=False),
        Binding("ctrl+p", "command_palette", "Command palette", show=False, priority=True),
    ]

    def __init__(self, recipe: Path | None = None, run: store.StoredRun | None = None) -> None:
        super().__init__()
        self._recipe, self._run = recipe, run
        self._settings = home.config_dir() / "app.json"
        self.live: dict[str, Controller] = {}
        self.prompter = AppPrompter(self)
        self.animation_level = "none"

    def on_mount(self) -> None:
        sys.setswitchinterval(0.001)  # a key must not wait long behind a thread that reads a large run
        theme = (read_json(self._settings) or {}).get("theme")
        if theme in self.available_themes:
            self.theme = theme
        self.watch(self, "theme", self._remember_theme, init=False)
        for run in store.all_runs():
            if run.outcome is None:
                with contextlib.suppress(ConsoleError):
                    self.follow(run)
        self.push_screen(HomeScreen())
        if self._recipe:
            self.push_screen(LaunchScreen(self._recipe))
        elif self._run:
            self.show_run(self._run)
        self.set_interval(0.3, self._notice_endings)

    def _remember_theme(self, theme: str) -> None:
        with contextlib.suppress(OSError):
            self._settings.parent.mkdir(parents=True, exist_ok=True)
            write_json(self._settings, {"theme": theme})

    def notify(self, message: str, **options: Any) -> None:
        super().notify(plain(message), **{**options, "markup": False})

    def follow(self, run: store.StoredRun, secrets: Secrets | None = None) -> Controller:
        if run.id not in self.live or not self.live[run.id].active:
            self.live[run.id] = Controller(run, self.prompter, secrets).start()
        return self.live[run.id]

    def launch(self, plan: Plan, replacing: Page) -> None:
        try:
            run = plan.save()
        except OSError as error:
            replacing.complain(f"The run could not be stored: {error}. Free some space, as with `console clean`.")
            return
        self.follow(run, plan.secrets)
        if self.screen is replacing:
            self.switch_screen(RunScreen(run))

    def show_run(self, run: store.StoredRun) -> None:
        if run.outcome is None and not run.is_bundle:
            self.follow(run)
        self.push_screen(RunScreen(run))

    def _notice_endings(self) -> None:
        for controller in [controller for controller in self.live.values() if not controller.active]:
            del self.live[controller.run.id]
            self.run_worker(functools.partial(self._tell_ending, controller.run), thread=True, exit_on_error=False)

    def _tell_ending(self, run: store.StoredRun) -> None:
        state = RunState(run)
        state.remember_outcome()
        if not any(isinstance(screen, RunScreen) and screen.run.id == run.id for screen in self.screen_stack):
            self.notify(f"{run.manifest.title}: {state.status}. {run.brief}")

    @on(Question)
    def _put_question(self, question: Question) -> None:
        dialog = Ask(question.text, secret=True) if question.is_secret else Buttons(question.text, "Yes", "No")
        self.push_screen(dialog, question.answer.set_result)

    def edit(self, path: Path) -> None:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        command = f"{editor} {shlex.quote(str(path.absolute()))}"
        try:
            with self.suspend():
                code = subprocess.call(command, shell=True)
        except SuspendNotSupported:
            code = subprocess.call(command, shell=True, stdin=subprocess.DEVNULL)
        if code:
            self.notify(f"{editor} exited with code {code}. Set $EDITOR to your editor.", severity="error")

    def copy_to_clipboard(self, text: str) -> None:
        """The terminal's own way works over SSH too, but macOS's Terminal lacks it."""
        super().copy_to_clipboard(text)
        if shutil.which("pbcopy") and not self.is_headless and "SSH_TTY" not in os.environ:
            subprocess.run(["pbcopy"], input=text.encode(), check=False)

    def action_help(self) -> None:
        keys: dict[str, list[str]] = {}
        active = self.screen.active_bindings.values()
        for _, binding, _, _ in sorted(active, key=lambda one: bool(_MOVEMENT.match(one.binding.action))):
            if binding.description and not binding.system and "copy_text" not in binding.action:
                name = binding.description.removeprefix("Scroll ").capitalize()
                keys.setdefault(binding.tooltip or name, []).append(self.get_key_display(binding))
        self.push_screen(Help({name: list(dict.fromkeys(shown)) for name, shown in keys.items()}))

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        actions = {active.binding.action: active for active in screen.active_bindings.values()}
        for node, binding, _, _ in actions.values():
            if binding.description and (isinstance(node, Page) or binding.show) and node is not self:
                run = functools.partial(self.run_action, binding.action, node)
                yield SystemCommand(
                    binding.tooltip or binding.description, f"Key: {self.get_key_display(binding)}", run
                )
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)
        yield SystemCommand("Quit", "Key: q", self.action_quit)

    async def action_quit(self) -> None:
        running = [controller for controller in self.live.values() if controller.active]
        if not running:
            self.exit()
        elif not isinstance(self.screen, Dialog):
            question = (
                f"{counted(len(running), 'run')} still going. A run that is left goes on, and is picked up next time."
            )
            answers = Buttons(question, "Leave running", "Cancel and quit", "Stay")
            self.push_screen(answers, lambda answer: self._wind_down(running, answer))

    def _wind_down(self, running: list[Controller], answer: str | None) -> None:
        def leave_when_safe() -> None:
            if all(not c.active or (c.dispatched and answer == "Leave running") for c in running):
                for controller in running:
                    controller.leave()
                left = [f"Run {c.run.id} goes on: `console attach {c.run.id}` follows it." for c in running]
                self.exit("\n".join(left) if answer == "Leave running" else "")

        if answer in ("Leave running", "Cancel and quit"):
            for controller in running if answer == "Cancel and quit" else []:
                controller.cancel()
            self.notify("Waiting for the hosts…")
            self.set_interval(0.05, leave_when_safe)
