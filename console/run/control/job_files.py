"""Keeps a job's files here and on its host in step, apart from following its journal."""

import io
import os
from collections.abc import Callable
from pathlib import PurePosixPath

from console.base.files import drop_torn_line, size_of
from console.hosts.agent_client import AgentClient
from console.hosts.link import HostError, Unreachable
from console.model import events as ev
from console.model.journal_format import decode_lines, is_event
from console.protocol.calls import JobStatus
from console.run.store.jobs import StoredJob
from console.run.store.rentals import Rental


class JobFiles:
    """For one connection. `name` is the job's on the host."""

    def __init__(self, agent: AgentClient, name: str, folder: StoredJob) -> None:
        self._agent = agent
        self._name = name
        self._folder = folder

    def match_hosts(self, status: JobStatus) -> None:
        """After a power cut the host may have less than was already copied."""
        sizes = {self._folder.events: status.events_size, self._folder.output: status.output_size}
        for path, size in sizes.items():
            if size_of(path) > size:
                os.truncate(path, size)
            drop_torn_line(path)

    def move_to(self, rental: Rental, status: JobStatus) -> None:
        """A machine that replaces the job's last gets the journal so far, and is told why."""
        folder = self._folder
        if not status.is_submitted:  # or else a volume has kept it, and more than was copied
            for path in (folder.events, folder.output):
                drop_torn_line(path)
                with open(path, "rb") as file:
                    self._agent.put(self._name, path.name, file)
        if folder.contact().machine in rental.exhaustions:
            self._agent.put(self._name, folder.start_over.name, io.BytesIO())
        self._agent.put(self._name, folder.moved.name, io.BytesIO(rental.losses[-1].encode()))

    def fetch_artifacts(self, tell: Callable[[str], object], may_be_lost: bool) -> None:
        with open(self._folder.events, "rb") as journal:
            lines = [line for line in journal if is_event(line, ev.ArtifactKept)]
        events = decode_lines(b"".join(lines))
        for path in {PurePosixPath(e.path) for e in events if isinstance(e, ev.ArtifactKept)}:
            if path.parts[0] != "artifacts" or ".." in path.parts:  # a host chooses no other place
                continue
            tell("fetch artifacts")
            target = self._folder.path / path
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with open(target, "wb") as file:
                    self._agent.fetch(self._name, str(path), into=file)
            except HostError as error:
                if isinstance(error, Unreachable) or not may_be_lost:
                    raise
                target.unlink()  # it went with an earlier machine, and the summary says so
