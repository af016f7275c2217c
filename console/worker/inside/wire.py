"""How the process of pytest talks to the worker.

A message goes to a file, and then a mark goes to standard output. The mark shows where in the
output the message belongs, and no test's printing can tear the message.
"""

from __future__ import annotations

import json
import os
from typing import Any

MARK = b"\x00\x1fconsole\x1f\x00"


class Wire:
    def __init__(self, orders: int, messages: int) -> None:
        for fd in (orders, messages):
            os.set_inheritable(fd, False)
        self._orders = os.fdopen(orders, "rb")
        self._messages = messages
        self._output = os.dup(1)
        self.pid = os.getpid()

    def receive(self) -> Any:
        line = self._orders.readline()
        if not line:
            os._exit(0)
        return json.loads(line)

    def send(self, kind: str, **fields: Any) -> None:
        if os.getpid() != self.pid:  # a test forked, and its child ran on into pytest
            os._exit(0)
        data = json.dumps({"kind": kind, **fields}).encode() + b"\n"
        while data:
            data = data[os.write(self._messages, data) :]
        os.write(self._output, MARK)
