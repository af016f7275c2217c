"""Questions for the user at the terminal."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import click

from console.evidence.texts import plain


def say(text: str, err: bool = False) -> None:
    click.echo(plain(text), err=err)


class TerminalPrompter:
    def __init__(self) -> None:
        self.owns_terminal = sys.stdin is not None and sys.stdin.isatty()
        self.pause: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext
        self._one_at_a_time = threading.Lock()

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with self._one_at_a_time, self.pause(), contextlib.suppress(click.Abort):
            yield

    def confirm(self, question: str) -> bool:
        if self.owns_terminal:
            with self._turn():
                return click.confirm(plain(question), err=True)
        return False

    def secret(self, question: str) -> str | None:
        if self.owns_terminal:
            with self._turn():
                return str(click.prompt(plain(question), hide_input=True, err=True, default="", show_default=False))
        return None
