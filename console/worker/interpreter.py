"""One process of pytest, seen from the worker."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..evidence.texts import last_error_line, without_source_lines
from . import entry
from .bench import POLL_SECONDS, Bench
from .inside.wire import MARK
from .journal import Channel
from .processes import describe_exit
from .stop import SetupFailed

EXIT_SECONDS = 20.0
START_SECONDS = 10.0  # a short limit for tests must not be spent on starting Python
Message = dict[str, Any]


class Report(NamedTuple):
    """What became of one test, or of one file that gave no tests."""

    test: str
    status: str
    error: str = ""
    trace: str = ""
    ms: int = 0
    log_from: int = 0
    log_to: int = 0
    wedged: str = ""  # the error of the probe after it
    failed_parts: list[str] = []
    skipped_parts: list[str] = []


class Collection(NamedTuple):
    tests: list[str]
    broken: dict[str, Report]
    functions: dict[str, str] = {}
    holds_gpu: bool = False
    side_effect: str = ""
    death: Report | None = None  # the process ended first; `test` is the file that it was importing


class Interpreter:
    def __init__(self, bench: Bench, label: str, cwd: Path, env: dict[str, str], spec: Message) -> None:
        self.bench = bench
        self.modules: list[list[str]] = []
        self.bad_exit = ""
        self._channel = Channel(bench.journal, label)
        self._messages = tempfile.TemporaryFile(dir=bench.folder.scratch)  # noqa: SIM115 - closed in end()
        self._read_to = 0
        self._inbox: deque[bytes] = deque()
        self._unread: deque[bytes | None] = deque()  # output, with None for each mark
        self._held = b""
        self._timed_out = False
        orders, writing_end = os.pipe()
        self._orders = os.fdopen(writing_end, "wb")
        fds = (orders, self._messages.fileno())
        try:
            self._child = bench.nursery.start(entry.command("inside.main", *map(str, fds)), cwd, env, fds)
        finally:
            os.close(orders)
        self._order(spec)

    def _order(self, message: Message) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._orders.write(json.dumps(message).encode() + b"\n")
            self._orders.flush()

    def _take_message(self) -> Message | None:
        if not self._inbox:
            fd = self._messages.fileno()
            data = os.pread(fd, os.fstat(fd).st_size - self._read_to, self._read_to)
            data = data[: data.rfind(b"\n") + 1]
            self._read_to += len(data)
            self._inbox.extend(data.splitlines())
        if not self._inbox:
            return None
        message: Message = json.loads(self._inbox.popleft())
        self.modules += message.get("modules", [])
        return message

    def _split(self, data: bytes) -> None:
        data, self._held = self._held + data, b""
        *before_marks, rest = data.split(MARK)
        for piece in before_marks:
            self._unread += [piece, None]
        start = rest.rfind(b"\0", -len(MARK))
        if start >= 0 and MARK.startswith(rest[start:]):
            rest, self._held = rest[:start], rest[start:]
        self._unread.append(rest)

    def _next(self, seconds: float, caught_up: Callable[[], None] = lambda: None) -> Message | None:
        """The next message, after logging the output before it. None once the process has ended."""
        deadline = time.monotonic() + seconds
        while True:
            while self._unread:
                piece = self._unread.popleft()
                if piece is None and (message := self._take_message()):
                    return message
                if piece:
                    self._channel.feed(piece)
            caught_up()
            self.bench.journal.flush()
            self.bench.check_stop()
            if time.monotonic() > deadline and not self._timed_out:
                self._timed_out = True
                self._child.signal_group(signal.SIGURG)
                time.sleep(0.1)
                self._child.kill()
            data = self._child.read(POLL_SECONDS)
            if data is None or (self._timed_out and not data):
                self._channel.end_line()
                return None if self._timed_out else self._take_message()
            if not data:
                self._channel.end_line(more_may_come=True)
            elif len(data) < 512 and self._read_to > 4096:
                time.sleep(0.004)  # among many quick tests, fewer and larger reads cost less
            self._split(data)

    def _death(self, test: str, seconds: float, code: int | None = None) -> Report:
        output = self._channel.tail
        how = describe_exit(self._child.popen.poll() if code is None else code)
        if self._timed_out:
            how = f"timed out after {seconds:g} s"
        # pytest prints the test's id, in which `expect` could be found by accident.
        said = without_source_lines(
            re.sub(rf"^\S*{re.escape(test.partition('::')[2])} ?" if "::" in test else "^", "", output)
        )
        last_words = "" if self._timed_out else last_error_line(said.partition("\nCurrent thread")[0])
        error = f"{how}: {last_words}\n{said}" if last_words else f"{how}\n{said}"
        return Report(test, "timeout" if self._timed_out else "crashed", error, output)

    def collect(self, seconds: float) -> Collection:
        self.bench.nursery.set_busy(self._child)
        broken: dict[str, Report] = {}
        importing, aborted = "", None
        seconds = max(seconds, START_SECONDS)
        while message := self._next(seconds):
            kind = message["kind"]
            if kind == "collected":
                fields = (message[name] for name in ("functions", "holds_gpu", "side_effect"))
                return Collection(message["tests"], broken, *fields)
            if kind == "no_pytest":
                raise SetupFailed(f"The host's Python cannot import pytest ({message['error']}). Install pytest there.")
            if kind == "importing":
                importing = message["path"]
                self._channel.forget_tail()
            elif kind == "broken":
                broken[message["path"]] = Report(
                    message["path"], message["status"], message["error"], message.get("trace", "")
                )
            elif kind == "aborted" and aborted is None:
                aborted = Report(importing, message["status"], message["error"])
        death = self._death(importing, seconds)._replace(status="uncollectable")
        return Collection([], broken, death=aborted._replace(trace=death.trace) if aborted else death)

    def run(self, tests: list[str], fork: bool, seconds: float, began: Callable[[str, int], None]) -> Iterator[Report]:
        """Reports tests as they end. `began` hears of a test only if it outlasts one read."""
        self._order({"tests": tests, "fork": fork})
        journal = self.bench.journal
        running = announced = ""
        log_from, started, left = 0, 0.0, len(tests)

        def caught_up() -> None:
            nonlocal announced
            if running and running != announced:
                began(running, log_from)
                announced = running

        def limit() -> float:
            return seconds if running else max(seconds, START_SECONDS) if left else EXIT_SECONDS

        code = None
        while message := self._next(limit(), caught_up):
            kind = message.pop("kind")
            if running and kind != "ended":  # a forked child is gone
                code = message["code"] if kind == "died" else 0
                break
            if kind == "began":
                self._channel.end_line()
                self._channel.forget_tail()
                running, log_from, started = message["test"], journal.offset, time.monotonic()
            elif kind == "ended":
                self._channel.end_line()
                message.pop("modules", None)
                is_last = message.pop("last")
                yield Report(running, log_from=log_from, log_to=journal.offset, **message)
                running, left = "", left - 1
                if is_last:
                    return
        if running:
            self._channel.end_line()
            ms = int((time.monotonic() - started) * 1000)
            yield self._death(running, seconds, code)._replace(ms=ms, log_from=log_from, log_to=journal.offset)
        elif not left and (self._timed_out or (self._child.popen.returncode or 0) < 0):
            self.bad_exit = "hung" if self._timed_out else f"was {describe_exit(self._child.popen.returncode)}"

    @property
    def last_output(self) -> str:
        return self._channel.tail

    def end(self, gently: bool = True) -> None:
        self.bench.nursery.end(self._child, gently)
        self._channel.end_line()
        with contextlib.suppress(BrokenPipeError):
            self._orders.close()
        self._messages.close()
