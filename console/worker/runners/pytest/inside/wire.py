"""How the process of pytest reaches the worker, whatever its tests have mocked."""

import hashlib
import json
import os
import time
from typing import Any

from ..messages import MARK, Message, decode


class Real:
    """The functions that are needed between tests, as they were before any test was imported.

    A class or a module may leave a mock in place meanwhile. Tools such as freezegun also replace
    the names that other modules have imported, but not the attributes of a class.
    """

    abspath: Any = staticmethod(os.path.abspath)
    dumps = staticmethod(json.dumps)
    exit = staticmethod(os._exit)
    fork = staticmethod(os.fork)
    getpid = staticmethod(os.getpid)
    loads = staticmethod(json.loads)
    lseek = staticmethod(os.lseek)
    now_ns = staticmethod(time.perf_counter_ns)
    open: Any = staticmethod(open)
    read = staticmethod(os.read)
    sha256 = staticmethod(hashlib.sha256)
    sleep = staticmethod(time.sleep)
    waitpid = staticmethod(os.waitpid)
    write = staticmethod(os.write)


def write_all(fd: int, data: bytes) -> None:
    while data:
        data = data[Real.write(fd, data) :]


class Wire:
    """A message goes to a file, and then a mark goes to standard output.

    The mark shows where in the output the message belongs, and no test's printing can tear the
    message. The state is the descriptors, and the one process that may use them.
    """

    def __init__(self, orders: int, messages: int) -> None:
        for fd in (orders, messages):
            os.set_inheritable(fd, False)
        self.pid = os.getpid()
        self._orders = os.fdopen(orders, "rb")
        self._messages = messages
        self._output = os.dup(1)

    def receive(self, kind: type) -> Any:
        """It passes over an order for a fork that died before it could read it."""
        while line := self._orders.readline():
            if isinstance(message := decode(*Real.loads(line)), kind):
                return message
        return Real.exit(0)  # the worker no longer needs this process

    def send(self, message: Message) -> None:
        if Real.getpid() != self.pid:  # a test forked, and its child ran on into pytest
            Real.exit(0)
        write_all(self._messages, Real.dumps([type(message).__name__, *message]).encode() + b"\n")
        Real.write(self._output, MARK)


def from_worker(path: str) -> str:
    """The worker reads paths as UTF-8, and this process as its locale says."""
    return os.fsdecode(path.encode(errors="surrogateescape"))


def for_worker(path: str) -> str:
    return os.fsencode(path).decode(errors="surrogateescape")
