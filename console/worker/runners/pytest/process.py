"""One process of pytest, seen from the worker."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ....model.error_texts import last_error_line, without_source_lines
from ....model.test_ids import name_in_file
from ....model.vocabulary import Status
from ....protocol import entry
from ...errors import SetupFailed
from ...job.journal import Journal
from ...job.output import OutputWriter
from ...job.processes import ProcessTracker, describe_exit
from ...job.stopping import POLL_SECONDS, StopSignal
from ..loaded_file import LoadedFile
from ..task import RawResult, Task
from .inbox import Inbox
from .messages import Ended, Message, Order, Spec

EXIT_SECONDS = 20.0
MIN_START_SECONDS = 10.0  # a short limit for tests must not be spent on starting Python


class Collection(NamedTuple):
    tests: list[str]
    broken: dict[str, RawResult]  # by the file or class that gave no tests
    generated_from: dict[str, str] = {}
    holds_gpu: bool = False
    side_effect: str = ""
    death: RawResult | None = None  # the process ended first; `test` is the file it was importing


class PytestProcess:
    """It starts collecting at once, and then waits to be told what to run.

    Every test that begins gets a result, also if the process crashes, exits or hangs in it.
    """

    def __init__(
        self,
        spec: Spec,
        task: Task,
        *,
        journal: Journal,
        stop: StopSignal,
        processes: ProcessTracker,
        scratch: Path,
    ) -> None:
        self.modules: list[LoadedFile] = []
        self.bad_exit = ""  # for people: how it ended after its last test, if not by itself
        self._seconds = task.seconds
        self._journal = journal
        self._stop = stop
        self._processes = processes
        self._output = OutputWriter(journal, task.label)
        self._inbox = Inbox(scratch, self._output)
        self._timed_out = False

        reading_end, writing_end = os.pipe()
        self._orders = os.fdopen(writing_end, "wb")
        fds = (reading_end, self._inbox.file.fileno())
        try:
            argv = entry.command(entry.Program.PYTEST, *map(str, fds))
            self._child = processes.start(argv, task.cwd, task.env, pass_fds=fds)
        finally:
            os.close(reading_end)
        self._send(spec)

    @property
    def last_output(self) -> str:
        return self._output.tail

    def collect(self) -> Collection:
        self._processes.set_busy(self._child)
        broken: dict[str, RawResult] = {}
        importing = ""
        aborted = None
        seconds = max(self._seconds, MIN_START_SECONDS)
        while message := self._receive(seconds):
            if message["kind"] == "collected":
                self.modules += message["modules"]
                return Collection(
                    tests=message["tests"],
                    broken=broken,
                    generated_from=message["generated_from"],
                    holds_gpu=message["holds_gpu"],
                    side_effect=message["side_effect"],
                )
            if message["kind"] == "no_pytest":
                raise SetupFailed(
                    f"The host's Python cannot import pytest ({message['error']}). "
                    "Install pytest there."
                )
            if message["kind"] == "importing":
                importing = message["path"]
                self._output.forget_tail()
            elif message["kind"] == "broken":
                broken[message["path"]] = RawResult(
                    test=message["path"],
                    status=Status(message["status"]),
                    error=message["error"],
                    trace=message["trace"],
                )
            elif message["kind"] == "aborted" and aborted is None:
                aborted = RawResult(importing, Status(message["status"]), message["error"])
        death = self._death(importing, seconds)._replace(status=Status.UNCOLLECTABLE)
        if aborted:
            death = aborted._replace(trace=death.trace)
        return Collection(tests=[], broken=broken, death=death)

    def run(
        self, tests: list[str], fork: bool, began: Callable[[str, int], None]
    ) -> Iterator[RawResult]:
        """Gives results as they come. `began` hears of a test only if it outlasts one read."""
        self._send(Order(tests=tests, fork=fork))
        running = announced = ""
        log_from = 0
        started = 0.0
        left = len(tests)
        code_of_fork = None

        def announce() -> None:
            nonlocal announced
            if running and running != announced:
                began(running, log_from)
                announced = running

        while message := self._receive(self._limit(running, left), when_idle=announce):
            if message["kind"] == "ended":
                yield self._result(running, message, log_from)
                if message["is_last"]:
                    return
                running = ""
                left -= 1
            elif running:  # the test's fork is gone, and its parent speaks
                code_of_fork = message["code"] if message["kind"] == "fork_died" else 0
                break
            elif message["kind"] == "began":
                self._output.end_line()
                self._output.forget_tail()
                running = message["test"]
                log_from = self._journal.log_size
                started = time.monotonic()

        exit_code = self._child.popen.returncode or 0
        if running:
            self._output.end_line()
            yield self._death(running, self._seconds, code_of_fork)._replace(
                ms=int((time.monotonic() - started) * 1000),
                log_from=log_from,
                log_to=self._journal.log_size,
            )
        elif not left and self._timed_out:
            self.bad_exit = "hung"
        elif not left and exit_code < 0:
            self.bad_exit = f"was {describe_exit(exit_code)}"

    def end(self, gently: bool = True) -> None:
        self._processes.end(self._child, gently)
        self._output.end_line()
        with contextlib.suppress(BrokenPipeError):
            self._orders.close()
        self._inbox.file.close()

    def _limit(self, running: str, tests_left: int) -> float:
        if running:
            return self._seconds
        if tests_left:
            return max(self._seconds, MIN_START_SECONDS)
        return EXIT_SECONDS

    def _send(self, message: Spec | Order) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._orders.write(json.dumps(message).encode() + b"\n")
            self._orders.flush()

    def _receive(
        self, seconds: float, when_idle: Callable[[], None] = lambda: None
    ) -> Message | None:
        """The next message. None once the process has ended, or was killed at the limit."""
        deadline = time.monotonic() + seconds
        while True:
            if message := self._inbox.next_marked():
                return message
            when_idle()
            self._journal.flush()
            self._stop.check()
            if time.monotonic() > deadline and not self._timed_out:
                self._kill_hung_process()
            data = self._child.read(POLL_SECONDS)
            if data is None or (self._timed_out and not data):
                self._output.end_line()
                return None if self._timed_out else self._inbox.next_written()
            if not data:
                self._output.end_line(more_may_come=True)
            elif len(data) < 512 and self._inbox.bytes_read > 4096:
                time.sleep(0.004)  # among many quick tests, fewer and larger reads cost less
            self._inbox.add_output(data)

    def _kill_hung_process(self) -> None:
        self._timed_out = True
        self._child.signal_group(signal.SIGURG)  # makes it print where its threads stand
        time.sleep(0.1)
        self._child.kill()

    def _result(self, test: str, ended: Ended, log_from: int) -> RawResult:
        self._output.end_line()
        details = ended["details"]
        self.modules += details.get("modules", [])
        return RawResult(
            test=test,
            status=Status(ended["status"]),
            error=details.get("error", ""),
            trace=details.get("trace", ""),
            ms=ended["ms"],
            log_from=log_from,
            log_to=self._journal.log_size,
            device_error=details.get("device_error", ""),
            failed_subtests=details.get("failed_subtests", []),
            skipped_subtests=details.get("skipped_subtests", []),
        )

    def _death(self, test: str, seconds: float, code: int | None = None) -> RawResult:
        """The result of a test, or an import, in which the process ended."""
        output = said = self._output.tail
        if name := name_in_file(test):  # pytest prints the id, where `expect` could be found
            said = re.sub(rf"^\S*{re.escape(name)} ?", "", output)
        said = without_source_lines(said)
        if self._timed_out:
            error = f"timed out after {seconds:g} s\n{said}"
            return RawResult(test, Status.TIMEOUT, error=error, trace=output)
        if code is None:
            code = self._child.popen.poll()
        how = describe_exit(code)
        before_stack_dump = said.partition("\nCurrent thread")[0]
        if last_words := last_error_line(before_stack_dump):
            how += f": {last_words}"
        return RawResult(
            test=test,
            status=Status.CRASHED,
            error=f"{how}\n{said}",
            trace=output,
            was_killed=code == -signal.SIGKILL,
        )
