"""How slow work gets off the app's thread, and its result back onto it."""

import threading
from collections.abc import Callable
from typing import TypeVar

from textual import on
from textual.message import Message
from textual.message_pump import MessagePump

from console.errors import ConsoleError
from console.tui.timers import ReliableTimers

T = TypeVar("T")


class Delivery(Message, bubble=False):
    def __init__(self, call: Callable[[], object]) -> None:
        super().__init__()
        self.call = call


class Recipient(ReliableTimers):
    """The app or a screen: it makes the calls that are delivered to it."""

    @on(Delivery)
    def _take_delivery(self, delivery: Delivery) -> None:
        delivery.call()


def deliver(to: MessagePump, call: Callable[[], object]) -> bool:
    """From any thread: makes the call on the app's. False if that screen has been closed."""
    return to.post_message(Delivery(call))


def attempt(
    owner: MessagePump,
    task: Callable[[], T],
    then: Callable[[T], object],
    failed: Callable[[str], object],
) -> None:
    """Does the task on this thread, and delivers its result or its error."""
    try:
        value = task()
    except (ConsoleError, OSError) as error:
        text = str(error)
        deliver(owner, lambda: failed(text))
    else:
        deliver(owner, lambda: then(value))


def in_background(
    owner: MessagePump,
    task: Callable[[], T],
    then: Callable[[T], object],
    failed: Callable[[str], object],
) -> None:
    """A daemon thread, so that a host that does not answer cannot keep the app from quitting."""
    threading.Thread(target=attempt, args=(owner, task, then, failed), daemon=True).start()
