"""Takes one job to its end: ships it, starts it, and copies its journal, through any number of lost links."""

import contextlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from console.errors import ConsoleError
from console.evidence import events as ev
from console.evidence.codec import from_plain, to_plain
from console.evidence.job import Job
from console.evidence.secrets import Secrets
from console.hosts import scripts
from console.hosts.link import HostError, Prompter, Refused, Unreachable
from console.hosts.session import Message, Session, connect
from console.run.store import PartFolder
from console.trees import packs
from console.trees.repository import Repository, Source
from console.worker.files import drop_torn_line, size_of
from console.worker.locks import Lock

MOST_FRUITLESS_STARTS = 6
RETRY_SECONDS = (0.2, 0.5, 1, 2, 5)
FIRST_TRIES, FIRST_TRIES_SECONDS = 3, 10  # a handshake may be cut, but a host that times out is waited for once


class _Left(Exception):
    """The controller stops following. The job goes on."""


def unmasked(job: Job, secrets: Secrets) -> Job:
    return from_plain(Job, secrets.unmask(to_plain(job)))


def ship(session: Session, source: Source, job: Job, status: Message, sent: Callable[[int], None]) -> None:
    if not status["lacking"]:
        return
    git = Repository(source)

    def chunks() -> Iterator[bytes]:
        total = 0
        for chunk in packs.pack(git, status["lacking"], status["recent"]):
            total += len(chunk)
            sent(total)
            yield chunk

    parents = packs.parents_of(git, status["lacking"])
    session.call("ship", chunks(), project=job.project, object_format=job.object_format, parents=parents)


class Driver(threading.Thread):
    def __init__(self, part: PartFolder, source: Source, secrets: Callable[[], Secrets], prompter: Prompter) -> None:
        super().__init__(daemon=True)
        self.part, self.source, self.prompter = part, source, prompter
        self._secrets = secrets
        self.follow = True
        self.leave = threading.Event()
        self.dispatched = threading.Event()
        self._job, self._name = part.job(), part.job_name
        self._changing = threading.RLock()
        self._fruitless_starts = 0
        self._lost_at: float | None = None

    def _update(self, **changes: Any) -> None:
        with self._changing:
            self.part.update(**changes)

    def cancel(self) -> None:
        """The mark stays until some contact with the host delivers it."""
        with self._changing:
            contact = self.part.contact()
            if not contact.complete:
                self.part.cancel.touch()
                if not contact.submitted and not contact.reason:
                    self._update(reason="cancelled")

    def run(self) -> None:
        lock = Lock(self.part.lock)
        try:
            while not lock.take():  # another process is following, and this one reads what it stores
                if self.part.contact().submitted:
                    self.dispatched.set()
                if self.leave.wait(0.2):
                    return
            if not self.part.contact().over:
                self._persist()
        except _Left:
            self._update(phase="")
        except (HostError, ConsoleError, OSError) as error:
            self._give_up(getattr(error, "reason", "setup_failed"), str(error))
        except Exception as error:
            self._give_up("setup_failed", f"A bug in the console; please report it: {error!r}")
            raise
        finally:
            lock.release()
            self.dispatched.set()

    def _give_up(self, reason: str, detail: str) -> None:
        if self.part.cancel.exists() and not self.part.contact().submitted:
            reason, detail = "cancelled", ""
        with contextlib.suppress(ConsoleError):
            detail = self._secrets().mask(detail)
        self._update(reason=reason, detail=detail, phase="")

    def _persist(self) -> None:
        attempts, reached, started = 0, False, time.monotonic()
        while True:
            try:
                self._update(phase="reconnect" if reached else "connect")
                job = unmasked(self._job, self._secrets())
                with contextlib.closing(connect(job.host, self.prompter)) as session:
                    attempts, reached, self._lost_at = 0, True, None
                    self._drive(session, job)
                    return
            except Unreachable as error:
                self._lost_at = self._lost_at or time.monotonic()
                if reached:
                    patient = time.monotonic() - self._lost_at < self._job.host.reconnect_timeout
                else:
                    patient = attempts + 1 < FIRST_TRIES and time.monotonic() - started < FIRST_TRIES_SECONDS
                if isinstance(error, Refused):
                    raise
                if not patient:
                    at_work = f"The job may still be running: `console attach {self._job.run}` goes on."
                    advice = (
                        at_work if self.part.contact().submitted else f"Check that `ssh {self._job.host.ssh}` works."
                    )
                    raise Unreachable(f"{str(error).rstrip('.')}. {advice}") from None
            self._update(phase="link lost; trying again")
            if self.leave.wait(RETRY_SECONDS[min(attempts, len(RETRY_SECONDS) - 1)]):
                raise _Left
            attempts += 1

    def _drive(self, session: Session, job: Job) -> None:
        while True:
            status = session.call("status", job=self._name, project=job.project, wanted=job.commits())
            self._rewind(status)
            if self.part.cancel.exists():
                session.call("cancel", job=self._name)
                # A dead worker is started once more, to put the host back in order.
                if not status["submitted"] or (job.host.slurm is not None and not (status["alive"] or status["done"])):
                    return self._update(reason="cancelled", phase="")
            if not (status["alive"] or status["done"]):
                self._start(session, job, status)
            self._update(phase="", submitted=True)
            self.dispatched.set()
            if not self.follow:
                return None
            ending = self._copy_journal(session)
            if ending["done"]:
                self._fetch_artifacts(session)
                return self._update(complete=True, phase="")
            if ending["cancelled"]:
                return self._update(reason="cancelled", detail="The job was cancelled in Slurm.", phase="")
            if self._fruitless_starts >= MOST_FRUITLESS_STARTS:
                said = ending["log"].strip() or "It left no message; check the host's memory, disk and `wrap`."
                raise HostError(f"The worker keeps stopping. {said[-600:]}")

    def _rewind(self, status: Message) -> None:
        """After a power cut the host may have less than was already copied."""
        for path, size in ((self.part.events, status["events"]), (self.part.output, status["output"])):
            if size_of(path) > size:
                os.truncate(path, size)
            drop_torn_line(path)

    def _start(self, session: Session, job: Job, status: Message) -> None:
        def sent(total: int) -> None:
            if self.leave.is_set() or self.part.contact().over:
                raise _Left
            self._update(phase=f"ship ({total / 1e6:.1f} MB)" if total > 1e5 else "ship")

        ship(session, self.source, job, status, sent)
        with self._changing:
            if self.part.contact().over:
                raise _Left
            self._update(submitted=True)
        self._fruitless_starts += 1
        host, secrets = job.host, json.dumps(self._secrets().by_mask)
        is_direct = host.slurm is None and not host.wrap
        session.call("submit", job=self._name, spec=to_plain(self._job), secrets=secrets if is_direct else None)
        script = scripts.module_script(host, status["library"], secrets, "main", status["path"])
        if host.slurm is not None:
            session.call("sbatch", job=self._name, options=host.slurm, script=scripts.batch_script(host, script))
        elif host.wrap:
            session.run_outside(scripts.detached_script(host, script))

    def _copy_journal(self, session: Session) -> Message:
        told_to_stop, queue_state = False, ""
        with open(self.part.events, "ab", 0) as events, open(self.part.output, "ab", 0) as output:

            def listen(header: Message, payload: bytes) -> None:
                nonlocal told_to_stop, queue_state
                if header["kind"] == "output":
                    output.write(payload)
                elif header["kind"] == "events":
                    events.write(payload)
                    if self._fruitless_starts and ev.holds_results(payload):
                        self._fruitless_starts = 0
                elif header["kind"] == "queue" and header["state"] != queue_state:
                    queue_state = header["state"]
                    self._update(phase="" if ": RUNNING" in queue_state else queue_state)
                if not told_to_stop and self.part.cancel.exists():
                    session.send("interrupt")
                    told_to_stop = True
                if self.leave.is_set():
                    raise _Left

            sizes = {"events": size_of(self.part.events), "output": size_of(self.part.output)}
            return session.call("follow", None, listen, job=self._name, **sizes)

    def _fetch_artifacts(self, session: Session) -> None:
        with open(self.part.events, "rb") as events:
            kept = [event for line in events if line.startswith(b'{"event":"Kept"') for event in ev.decode_lines(line)]
        for path in {PurePosixPath(event.path) for event in kept if isinstance(event, ev.Kept)}:
            if path.parts[0] == "artifacts" and ".." not in path.parts:
                self._update(phase="fetch artifacts")
                (self.part.path / path).parent.mkdir(parents=True, exist_ok=True)
                with open(self.part.path / path, "wb") as file:
                    session.call("fetch", None, lambda _, data: file.write(data), job=self._name, path=str(path))
