"""The user at the terminal: questions, and Ctrl-C."""

import contextlib
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

import click

from console.base.text import plain
from console.errors import ConsoleError
from console.signals import handling

if TYPE_CHECKING:  # slow to import, and most commands need none
    from console.trees.settings import SettingsEdit


def say(text: str, err: bool = False) -> None:
    click.echo(plain(text), err=err)


class TerminalPrompter:
    """Asks one question at a time. `pause` holds back other output meanwhile."""

    def __init__(
        self, pause: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext
    ) -> None:
        self.owns_terminal = sys.stdin is not None and sys.stdin.isatty()
        self._pause = pause
        self._one_at_a_time = threading.Lock()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._one_at_a_time, self._pause(), contextlib.suppress(click.Abort):
            yield

    def confirm(self, question: str) -> bool:
        if self.owns_terminal:
            with self._turn():
                return click.confirm(plain(question), err=True)
        return False

    def secret(self, question: str) -> str | None:
        if self.owns_terminal:
            with self._turn():
                answer: str = click.prompt(
                    plain(question), hide_input=True, err=True, default="", show_default=False
                )
                return answer
        return None


def agrees(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        return False


def agrees_at_terminal(question: str) -> bool:
    """Standard input may be a pipe with someone else's text, which must not answer."""
    if sys.stdin.isatty():
        return agrees(question)
    if not sys.stderr.isatty():
        return False
    try:
        with open("/dev/tty") as terminal:
            click.echo(f"{question} [y/N]: ", nl=False, err=True)
            return terminal.readline().strip().lower() in ("y", "yes")
    except OSError:
        return False


def approve_settings(edit: "SettingsEdit", yes: bool) -> None:
    say("\n".join(edit.diff), err=True)
    if not (yes or agrees_at_terminal(plain(edit.question))):
        raise ConsoleError(
            f"Nothing ran: {edit.path} is edited, perhaps by a patch. "
            "If you trust the edit, give --yes once. Otherwise undo it."
        )
    edit.approve()


@contextlib.contextmanager
def noting_interrupts() -> Iterator[list[int]]:
    interrupts: list[int] = []
    with handling([signal.SIGINT, signal.SIGTERM], interrupts.append):
        yield interrupts
