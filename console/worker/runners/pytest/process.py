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

    def __init__(self, context: JobContext, task: Task, spec: Spec, prefix: str = "") -> None:
        """`prefix` starts each of its lines in the log."""
        self.code: int | None = None
        self.timed_out = False
        self._fork = 0
        self._has_no_more_output = False
        self._context = context
        self._task = task
        self._fail_regex = task.question.fail_regex
        self._search = self._new_search()
        scratch = context.folder.scratch
        self.sanitizer = None
        if task.question.sanitizer:
            self.sanitizer = SanitizedRun(task, task.env, context.journal, scratch)
        self.output = OutputWriter(context.journal, task.label, tap=self._hear, prefix=prefix)
        self.stacks = Stacks(scratch, context.journal, task.label, spec.stacks_after, prefix)
        self._inbox = Inbox(scratch, self.output)

        reading_end, writing_end = os.pipe()
        self._orders = os.fdopen(writing_end, "wb")
        fds = [reading_end, self._inbox.file.fd, self.stacks.file.fd]
        try:
            fds = self._start([*fds, *itertools.chain(*self._inbox.capture_files)])
        finally:
            os.close(reading_end)
        capture_files = list(zip(fds[3::2], fds[4::2]))
        self.send(spec._replace(capture_files=capture_files, stacks_file=fds[2]))

    def _command(self, fds: list[int]) -> tuple[list[str], dict[str, str]]:
        python = self._task.tree.python.executable
        argv = entry.command(python, entry.Program.PYTEST, *map(str, fds[:2]))
        if self.sanitizer:
            return [*self.sanitizer.prefix, *argv], self.sanitizer.env
        return argv, self._task.env

    # A rank overrides these, since it is no child of the worker's.

    def _start(self, fds: list[int]) -> list[int]:
        """Returns the numbers that the descriptors have in the process."""
        argv, env = self._command(fds)
        self._child = self._context.commands.processes.start(argv, self._task.cwd, env, tuple(fds))
        return fds

    def _read(self, seconds: float) -> bytes | None:
        return self._child.read(seconds)

    def _exit_code(self) -> int | None:
        return self._child.popen.poll()

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._fork or self._child.popen.pid, number)

    def _kill(self) -> None:
        self._signal(signal.SIGTERM)
        self._child.kill()

    def _let_go(self, gently: bool) -> None:
        self._context.commands.processes.end(self._child, gently)

    @property
    def is_alive(self) -> bool:
        return not self._orders.closed and self._exit_code() is None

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
        while (message := self.next_message()) is None and self.code is None:
            if not self.timed_out:
                idle()
            self._context.journal.flush()
            self._context.stop.check()
            if time.monotonic() > deadline and not self.timed_out:
                self.kill_as_hung()
            self.read_more(POLL_SECONDS)
        return message

    def wait(self, seconds: float) -> list[Message]:
        """For the end. Returns the messages until then."""
        return list(iter(lambda: self.receive(seconds), None))

    def next_message(self) -> Message | None:
        """Of those that have been read. With none left of a process that has ended, sets `code`."""
        while self.code is None:
            message = self._inbox.next_marked()
            if message is None and self._has_no_more_output:
                message = None if self.timed_out else self._inbox.next_written()
                if message is None:
                    self._note_end(self._exit_code() or 0)
            if message is None:
                break
            if self.timed_out:  # asking for its threads may have woken a hung test
                continue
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
        return None

    def _note_end(self, code: int) -> None:
        self.code = code
        self._inbox.log_captured()
        self.output.end_line()

    def read_more(self, seconds: float) -> bool:
        """Returns whether there was anything to read."""
        data = self._read(seconds)
        if data is None or (self.timed_out and not data):
            self._has_no_more_output = True
            return True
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
        return bool(data or captured)

    def kill_as_hung(self) -> None:
        self.timed_out = True
        self._inbox.log_captured()
        self.stacks.take_dumps()
        self._signal(signal.SIGURG)
        time.sleep(DUMP_SECONDS)
        self.output.feed(self.stacks.take_dumps())
        self._kill()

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
        self._let_go(gently)
        self.output.end_line()
        with contextlib.suppress(BrokenPipeError):
            self._orders.close()
        self._inbox.close()
        self.stacks.file.close()
        if self.sanitizer:
            self.sanitizer.close()
