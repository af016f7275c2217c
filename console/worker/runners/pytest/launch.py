"""Starts a launcher, and reaches each rank that it starts."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
import tempfile
import time
from pathlib import Path
from typing import Any

from ....base.files import remove
from ....base.text import counted
from ....protocol import entry
from ...errors import LaunchFailed
from ...job.context import JobContext
from ...job.output import OutputWriter
from ...job.processes import describe_exit
from ...job.stopping import POLL_SECONDS
from ..launcher import launcher_command
from ..task import Task
from .inside.rank import RANK_VARIABLES, tell
from .messages import Spec
from .process import PytestProcess

MIN_START_SECONDS = 120  # the launcher may import torch
SECONDS_FOR_LATECOMERS = 1  # where the launcher does not say how many ranks there are
REPLY_SECONDS = 30


class Link:
    """The worker's end of the socket to `inside/rank.py`."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(REPLY_SECONDS)
        self.socket = connection
        self._lines = connection.makefile("rb", buffering=0)

    def hear(self) -> Any:
        """None if the other end is gone."""
        with contextlib.suppress(OSError, ValueError):
            return json.loads(self._lines.readline())
        return None

    def close(self) -> None:
        self._lines.close()
        self.socket.close()


class Launch:
    """One call of a launcher. Ending it ends all that it has started."""

    def __init__(self, context: JobContext, task: Task) -> None:
        self.output = OutputWriter(context.journal, task.label)
        self.code: int | None = None
        self._context = context
        self._task = task
        self._links: list[Link] = []
        self._folder = Path(tempfile.mkdtemp(prefix="ranks-", dir="/tmp"))  # its path must be short
        self._server = socket.socket(socket.AF_UNIX)
        python, address = task.tree.python.executable, str(self._folder / "socket")
        self._words = launcher_command(task.question, task.env, python)
        argv = [*self._words, *entry.command(python, entry.Program.RANK, address)]
        try:
            self._server.bind(address)
            self._server.listen(socket.SOMAXCONN)
            self._child = context.commands.processes.start(argv, task.cwd, task.env)
        except OSError as error:
            self._close()
            raise self._failure(f"could not be started ({error.strerror})") from None
        context.commands.processes.set_busy(self._child)

    def _failure(self, what: str) -> LaunchFailed:
        self.output.end_line()
        said = "\n".join(self.output.tail.splitlines()[-15:])
        return LaunchFailed(f"The launcher {self._words[0]} {what}.\n{said}".strip())

    def await_ranks(self) -> dict[int, Link]:
        """By rank, in order."""
        deadline = time.monotonic() + max(self._task.seconds, MIN_START_SECONDS)
        ranks: list[tuple[int | None, Link]] = []
        size = None
        while len(ranks) != size:
            if select.select([self._server], [], [], POLL_SECONDS)[0]:
                self._links.append(link := Link(self._server.accept()[0]))
                rank, size = _rank_and_size(link.hear() or {}, self._task.env)
                ranks.append((rank, link))
                size = size or self._task.question.ranks or None
                if size is None:
                    deadline = time.monotonic() + SECONDS_FOR_LATECOMERS
                continue
            self._read_output()
            self._context.journal.flush()
            self._context.stop.check()
            started = counted(len(ranks), "rank") + (f" of {size}" if size else "")
            if self.code is not None:
                raise self._failure(f"{describe_exit(self.code)} after it had started {started}")
            if time.monotonic() > deadline:
                if ranks and size is None:
                    break
                raise self._failure(f"has started {started} on this machine, and no more")
        by_rank = {rank: link for rank, link in ranks if rank is not None}
        if len(by_rank) < len(ranks):
            by_rank = {number: link for number, (_, link) in enumerate(ranks)}
        return dict(sorted(by_rank.items()))

    def look(self) -> None:
        """Logs its output, and sets `code`. A rank that nobody follows must not go unseen."""
        self._read_output()
        if select.select([self._server], [], [], 0)[0]:
            raise self._failure("started a further rank late. Have it set WORLD_SIZE and RANK")

    def _read_output(self) -> None:
        while self.code is None and (data := self._child.read(0)) != b"":
            if data is None:
                self.code = self._child.popen.returncode
            else:
                self.output.feed(data)

    def end(self, gently: bool) -> None:
        self._close()
        self._context.commands.processes.end(self._child, gently)
        self.output.end_line()

    def _close(self) -> None:
        for link in self._links:
            link.close()
        self._server.close()
        remove(self._folder)


def _rank_and_size(
    variables: dict[str, str], inherited: dict[str, str]
) -> tuple[int | None, int | None]:
    """What the launcher has set comes first. A pod may have a WORLD_SIZE of its own."""
    for rank, size in RANK_VARIABLES.items():
        values = [variables.get(name, "") for name in (rank, size)]
        is_own = values != [inherited.get(name, "") for name in (rank, size)]
        if is_own and values[0].isdecimal():
            return int(values[0]), int(values[1]) if values[1].isdecimal() else None
    return None, None


class RankProcess(PytestProcess):
    """The pytest of one rank. Only its own parent signals it, since its id may be a container's."""

    def __init__(self, context: JobContext, task: Task, spec: Spec, rank: int, link: Link) -> None:
        self.rank = rank
        self._link = link
        self._reported_code: int | None = None
        super().__init__(context, task, spec._replace(is_a_rank=True), prefix=f"[rank {rank}] ")

    def _start(self, fds: list[int]) -> list[int]:
        self._pipe, output = os.pipe()
        with contextlib.suppress(OSError):  # its death shows when it is read
            socket.send_fds(self._link.socket, [b"."], [output, *fds])
            fds = self._link.hear() or fds
            argv, env = self._command(fds)
            added = {
                name: value for name, value in env.items() if self._task.env.get(name) != value
            }
            tell(self._link.socket, [argv, added])
        os.close(output)
        return fds

    def _read(self, seconds: float) -> bytes | None:
        has_ended = self._exit_code() is not None
        is_ready = select.select([self._pipe], [], [], seconds)[0]
        data = os.read(self._pipe, 1 << 16) if is_ready else b""
        return None if has_ended and not data else data

    def _exit_code(self, seconds: float = 0) -> int | None:
        if self._reported_code is None and select.select([self._link.socket], [], [], seconds)[0]:
            code = self._link.hear()
            self._reported_code = -signal.SIGTERM if code is None else code  # by the launcher
        return self._reported_code

    def _signal(self, number: int) -> None:
        with contextlib.suppress(OSError):
            tell(self._link.socket, int(number))

    def _kill(self) -> None:
        self._signal(signal.SIGKILL)
        self._exit_code(seconds=1)

    def _let_go(self, gently: bool) -> None:
        self._kill()
        os.close(self._pipe)
