"""How the process of pytest talks to the worker.

A message goes to a file, and then a mark goes to standard output. The mark shows where in the
output the message belongs, and no test's printing can tear the message.
"""

from __future__ import annotations

import json
import os
from typing import Any

from ..messages import MARK, Message


class Wire:
    def __init__(self, orders: int, messages: int) -> None:
        for fd in (orders, messages):
            os.set_inheritable(fd, False)
        self.pid = os.getpid()  # the one process that may speak
        self._orders = os.fdopen(orders, "rb")
        self._messages = messages
        self._output = os.dup(1)

    def receive(self) -> Any:
        line = self._orders.readline()
        if not line:  # the worker no longer needs this process
            os._exit(0)
        return json.loads(line)

    def send(self, message: Message) -> None:
        if os.getpid() != self.pid:  # a test forked, and its child ran on into pytest
            os._exit(0)
        data = json.dumps(message).encode() + b"\n"
        while data:
            written = os.write(self._messages, data)
            data = data[written:]
        os.write(self._output, MARK)
