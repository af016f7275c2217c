"""One process of pytest, seen from the worker: its messages, its output and its end."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import signal
import time
from collections.abc import Callable

from ....protocol import entry
from ...job.context import JobContext
from ...job.output import OutputWriter
from ...job.output_search import OutputSearch
from ...job.stopping import POLL_SECONDS
from ..sanitized_run import SanitizedRun
from ..task import Task
from .inbox import Inbox
from .messages import Forked, ForkEnded, Message, Said, Spec
from .stacks import Stacks

DUMP_SECONDS = 0.1


class PytestProcess:
    """It starts at once. `receive` logs its output while it waits for the next message.

    While a fork of it lives, that fork is who speaks. The state is the fork's id, how the last
    one to speak has ended, and the search for `fail_regex` since it was last asked about.
    """

    def __init__(self, context: JobContext, task: Task, spec: Spec) -> None:
        self.code: int | None = None
        self.timed_out = False
        self._fork = 0
        self._context = context
        self._fail_regex = task.question.fail_regex
        self._search = self._new_search()
        scratch = context.folder.scratch
        self.sanitizer = None
        if task.question.sanitizer:
            self.sanitizer = SanitizedRun(task, task.env, context.journal, scratch)
        self.output = OutputWriter(context.journal, task.label, tap=self._hear)
        self.stacks = Stacks(scratch, context.journal, task.label, spec.stacks_after)
        self._inbox = Inbox(scratch, self.output)

        reading_end, writing_end = os.pipe()
        self._orders = os.fdopen(writing_end, "wb")
        fds = [reading_end, self._inbox.file.fd]
        try:
            argv = entry.command(task.tree.python.executable, entry.Program.PYTEST, *map(str, fds))
            fds += [self.stacks.file.fd, *itertools.chain(*self._inbox.capture_files)]
            env = task.env
            if self.sanitizer:
                argv, env = [*self.sanitizer.prefix, *argv], self.sanitizer.env
            self._child = context.commands.processes.start(argv, task.cwd, env, tuple(fds))
        finally:
            os.close(reading_end)
        self.send(spec._replace(capture_files=self._inbox.capture_files, stacks_file=fds[2]))

    @property
    def is_alive(self) -> bool:
        return not self._orders.closed and self._child.popen.poll() is None

    def _new_search(self) -> OutputSearch | None:
        return OutputSearch(self._fail_regex, key="fail_regex") if self._fail_regex else None

    def _hear(self, data: bytes) -> None:
        if self._search:
            self._search.feed(data)
        if self.sanitizer:
            self.sanitizer.hear(data)

    def take_match(self) -> str:
        """What `fail_regex` has found since the last call."""
        search, self._search = self._search, self._new_search()
        return search.finish() if search else ""

    def send(self, message: Message) -> None:
        self.code = None
        with contextlib.suppress(BrokenPipeError):
            self._orders.write(json.dumps([type(message).__name__, *message]).encode() + b"\n")
            self._orders.flush()

    def receive(self, seconds: float, idle: Callable[[], None] = lambda: None) -> Message | None:
        """The next message. None once the process or its fork has ended, or has hung."""
        self._context.commands.processes.set_busy(self._child)
        deadline = time.monotonic() + seconds
        while self.code is None and (message := self._next_message(deadline, idle)):
            if isinstance(message, Said):
                search, self._search = self._search, None
                self.output.feed(message.text.encode(errors="replace"))
                self._search = search
            elif isinstance(message, ForkEnded):
                self._fork = 0
                self._note_end(message.code)
                self._context.commands.processes.end_orphans(self._child)
            else:
                if isinstance(message, Forked):
                    self._fork = message.pid
                return message
        if self.code is None:
            self._note_end(self._child.popen.poll() or 0)
        return None

    def wait(self, seconds: float) -> list[Message]:
        """For the end. Returns the messages until then."""
        return list(iter(lambda: self.receive(seconds), None))

    def _note_end(self, code: int) -> None:
        self.code = code
        self._inbox.log_captured()
        self.output.end_line()

    def _next_message(self, deadline: float, idle: Callable[[], None]) -> Message | None:
        while True:
            while message := self._inbox.next_marked():
                if not self.timed_out:  # asking for its threads may have woken a hung test
                    return message
            if not self.timed_out:
                idle()
            self._context.journal.flush()
            self._context.stop.check()
            if time.monotonic() > deadline and not self.timed_out:
                self._kill_hung_process()
            data = self._child.read(POLL_SECONDS)
            if data is None or (self.timed_out and not data):
                return None if self.timed_out else self._inbox.next_written()
            captured = b"" if data else self._inbox.read_captured()
            if captured or data:
                self.stacks.hear_output()
            if captured:
                self.output.feed(captured)
            elif not data:
                self.output.end_line(more_may_come=True)
            elif len(data) < 512 and self._inbox.bytes_read > 4096:
                time.sleep(0.004)  # among many quick tests, fewer and larger reads cost less
            self._inbox.add_output(data)

    def _kill_hung_process(self) -> None:
        self.timed_out = True
        self._inbox.log_captured()
        self.stacks.take_dumps()
        self._signal(signal.SIGURG)
        time.sleep(DUMP_SECONDS)
        self.output.feed(self.stacks.take_dumps())
        self._signal(signal.SIGTERM)
        self._child.kill()

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._fork or self._child.popen.pid, number)

    def end_fork(self, seconds: float) -> None:
        """If its fork still lives. The parent goes on."""
        if self._fork and self.is_alive:
            self._signal(signal.SIGKILL)
            self.wait(seconds)

    def end(self, gently: bool = True) -> None:
        if self._orders.closed:
            return
        if self._fork:
            self._signal(signal.SIGKILL)
        self._context.commands.processes.end(self._child, gently)
        self.output.end_line()
        with contextlib.suppress(BrokenPipeError):
            self._orders.close()
        self._inbox.close()
        self.stacks.file.close()
        if self.sanitizer:
            self.sanitizer.close()
