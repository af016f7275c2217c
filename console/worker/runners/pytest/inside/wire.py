"""How the process of pytest talks to the worker.

A message goes to a file, and then a mark goes to standard output. The mark shows where in the
output the message belongs, and no test's printing can tear the message.
"""

from __future__ import annotations

import os
from typing import Any

from ..messages import MARK, Message
from .unmocked import Real, write_all


class Wire:
    """The two descriptors that the worker gave, and which process may use them."""

    def __init__(self, orders: int, messages: int) -> None:
        for fd in (orders, messages):
            os.set_inheritable(fd, False)
        self.pid = os.getpid()  # the one process that may speak
        self._orders = os.fdopen(orders, "rb")
        self._messages = messages
        self._output = os.dup(1)

    def receive(self, kind: str) -> Any:
        """It passes over an order for a fork that died before it could read it."""
        while line := self._orders.readline():
            message = Real.loads(line)
            if message["kind"] == kind:
                return message
        return Real.exit(0)  # the worker no longer needs this process

    def send(self, message: Message) -> None:
        if Real.getpid() != self.pid:  # a test forked, and its child ran on into pytest
            Real.exit(0)
        write_all(self._messages, Real.dumps(message).encode() + b"\n")
        Real.write(self._output, MARK)


def from_worker(path: str) -> str:
    """The worker reads paths as UTF-8, and this process as its locale says."""
    return os.fsdecode(path.encode(errors="surrogateescape"))


def for_worker(path: str) -> str:
    return os.fsencode(path).decode(errors="surrogateescape")
