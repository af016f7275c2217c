"""The controller's end on the host: takes trees and jobs, starts workers, and streams journals."""

from __future__ import annotations

import contextlib
import os
import select
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from ..base.codec import to_data
from ..base.files import read_lines, remove, size_of, write_json
from ..base.git import forget_callers_repository
from ..base.locks import Lock
from ..protocol import calls, entry
from ..protocol.frames import BEAT_SECONDS, CHUNK_SIZE, Frame, FrameKind, FrameReader
from ..protocol.layout import JobFolder, WorkFolder
from ..schedulers.detached import Detached
from ..schedulers.scheduler import Scheduler, SchedulerError
from ..schedulers.table import QUEUES, scheduler_of
from .errors import Halt
from .workspace.snapshots import SnapshotStore

POLL_SECONDS = 0.02
RECENT_COMMITS = 20


class Agent:
    """Answers one call at a time on standard input and output, for as long as one connection.

    All that it knows is on disk, so it can die at any moment and no job is harmed.
    """

    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # a stray print must not tear a frame
        self._reader = FrameReader(lambda: os.read(0, 1 << 20))
        self._sending = threading.Lock()
        self._work_folder = WorkFolder()
        self._started: dict[str, Scheduler] = {}  # by job
        self._stores_in_use: dict[str, Lock] = {}  # by project

    def serve(self) -> None:
        threading.Thread(target=self._beat, daemon=True).start()
        while True:
            frame = self._reader.frame()
            if frame.kind is FrameKind.INTERRUPT:  # for a Follow that has just ended
                continue
            try:
                reply = self._answer(calls.decode_call(frame.body))
                self._send(Frame(FrameKind.REPLY, to_data(reply)))
            except (Halt, SchedulerError) as error:
                self._send(Frame(FrameKind.ERROR, str(error)))
            except OSError as error:
                self._send(Frame(FrameKind.ERROR, f"On the host: {error}."))
            except EOFError:
                raise
            except Exception:
                bug = f"A bug in the console's agent; please report it.\n{traceback.format_exc()}"
                self._send(Frame(FrameKind.ERROR, bug))

    def _answer(self, call: calls.Call) -> object:
        if isinstance(call, calls.GetStatus):
            return self._status(call)
        if isinstance(call, calls.Follow):
            return self._follow(call)
        if isinstance(call, calls.OfferScript):
            return self._offer_script(call)
        if isinstance(call, calls.Probe):
            from .probe import probe  # every run waits for the agent to start, and none needs this

            return probe(call)
        if isinstance(call, calls.Clean):
            from .upkeep import clean

            return calls.Cleaned(clean(self._work_folder, call.jobs, call.dry_run))
        if isinstance(call, calls.Ship):
            self._receive_trees(call)
        elif isinstance(call, calls.ShipWheels):
            with self._upload() as chunks:
                unpack_wheels(b"".join(chunks), self._work_folder.wheels)
        elif isinstance(call, calls.Put):
            self._put(call)
        elif isinstance(call, calls.Submit):
            self._submit(call)
        elif isinstance(call, calls.Cancel):
            _cancel(self._work_folder.job(call.job))
        else:
            self._fetch(call)
        return None

    def _send(self, frame: Frame) -> None:
        with self._sending:
            self._out.write(frame.pack())
            self._out.flush()

    def _beat(self) -> None:
        while True:
            time.sleep(BEAT_SECONDS)
            try:
                self._send(Frame(FrameKind.BEAT))
            except OSError:
                return

    def _status(self, call: calls.GetStatus) -> calls.JobStatus:
        folder = self._work_folder.job(call.job)
        store = SnapshotStore(self._work_folder.store(call.project))
        if call.project not in self._stores_in_use:  # until the job is here to speak for it
            self._stores_in_use[call.project] = store.in_use()
            self._stores_in_use[call.project].take_within(float("inf"), shared=True)
        commits = store.commits()
        return calls.JobStatus(
            path=str(folder.path),
            library=entry.LIBRARY,
            is_submitted=folder.spec.exists(),
            is_done=folder.done.exists(),
            is_alive=scheduler_of(folder).is_alive(),
            events_size=size_of(folder.events),
            output_size=size_of(folder.output),
            lacking_commits=sorted(set(call.commits).difference(commits)),
            recent_commits=commits[-RECENT_COMMITS:],
            has_wheels=self._work_folder.wheels.is_dir(),
        )

    def _chunks(self) -> Iterator[bytes]:
        while chunk := self._reader.frame().payload:
            yield chunk

    @contextlib.contextmanager
    def _upload(self) -> Iterator[Iterator[bytes]]:
        """After an error the controller is still sending, so the rest is read and dropped."""
        chunks = self._chunks()
        try:
            yield chunks
        finally:
            for _ in chunks:
                pass

    def _receive_trees(self, call: calls.Ship) -> None:
        with self._upload() as chunks:
            store = SnapshotStore(self._work_folder.store(call.project))
            store.create(call.object_format)
            with tempfile.NamedTemporaryFile(dir=store.path) as pack:
                pack.writelines(chunks)
                pack.flush()
                store.receive(Path(pack.name), call.parents)

    def _put(self, call: calls.Put) -> None:
        with self._upload() as chunks:
            folder = self._work_folder.job(call.job).path
            folder.mkdir(parents=True, exist_ok=True)
            with open(folder / call.file, "wb") as file:
                file.writelines(chunks)

    def _submit(self, call: calls.Submit) -> None:
        folder = self._work_folder.job(call.job)
        folder.path.mkdir(parents=True, exist_ok=True)
        write_json(folder.spec, call.spec, durable=True)
        remove(folder.started)
        if folder.full.exists():
            folder.full.rename(folder.was_full)
        if call.start is None:
            return
        scheduler = QUEUES[call.start.queue](folder) if call.start.queue else Detached(folder)
        scheduler.start(call.start)
        self._started[call.job] = scheduler

    def _follow(self, call: calls.Follow) -> calls.Ending:
        folder = self._work_folder.job(call.job)
        scheduler = self._started.get(call.job) or scheduler_of(folder)
        output_sent, events_sent = call.output_from, call.events_from
        is_over = False
        next_look = 0.0
        last_answer = time.monotonic()
        waiting = ""
        while True:
            is_done = folder.done.exists()  # read first, so that it covers what is sent below
            new_output = self._send_news(FrameKind.OUTPUT, folder.output, output_sent)
            new_events = self._send_news(FrameKind.EVENTS, folder.events, events_sent)
            output_sent += new_output
            events_sent += new_events
            has_news = bool(new_output or new_events)
            if (is_done or is_over) and not has_news:
                return _ending(scheduler, is_done)
            seconds = 0 if has_news else POLL_SECONDS
            if self._reader.has_more or select.select([0], [], [], seconds)[0]:
                self._reader.frame()  # it can only be an interrupt
                _cancel(folder)
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + scheduler.seconds_between_looks
                standing = scheduler.look()
                is_over = standing.is_over
                if standing.is_known or has_news:
                    last_answer = time.monotonic()
                elif time.monotonic() - last_answer > call.patience:
                    raise SchedulerError(
                        f"{standing.waiting}. The job may still be there: `console attach` goes on."
                    )
                if standing.waiting != waiting:
                    waiting = standing.waiting
                    self._send(Frame(FrameKind.WAITING, waiting))

    def _send_news(self, kind: FrameKind, path: Path, offset: int) -> int:
        """Returns how many bytes it sent."""
        if size_of(path) <= offset:
            return 0
        lines = read_lines(path, offset, CHUNK_SIZE)
        if lines:
            self._send(Frame(kind, payload=lines))
        return len(lines)

    def _fetch(self, call: calls.Fetch) -> None:
        with open(self._work_folder.job(call.job).path / call.path, "rb") as file:
            while data := file.read(CHUNK_SIZE):
                self._send(Frame(FrameKind.FILE, payload=data))

    def _offer_script(self, call: calls.OfferScript) -> calls.Offered:
        pipe = self._work_folder.job(call.job).path / "shell"
        os.mkfifo(pipe, 0o600)
        threading.Thread(target=pipe.write_text, args=(call.script,), daemon=True).start()
        return calls.Offered(pipe=str(pipe))


def unpack_wheels(packed: bytes, folder: Path) -> None:
    import io
    import zipfile

    with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
        zipfile.ZipFile(io.BytesIO(packed)).extractall(f"{draft}/wheels")
        try:
            os.rename(f"{draft}/wheels", folder)
        except OSError:
            if not folder.is_dir():  # another agent may have been quicker
                raise


def _cancel(folder: JobFolder) -> None:
    if not folder.path.exists():
        return
    folder.cancel.touch()
    # A worker that is at work stops by itself, and must be left to restore the host.
    scheduler = scheduler_of(folder)
    if not scheduler.is_at_work():
        scheduler.cancel()


def _ending(scheduler: Scheduler, is_done: bool) -> calls.Ending:
    folder = scheduler.folder
    log = folder.worker_log.read_bytes()[-2000:] if folder.worker_log.exists() else b""
    if folder.cancel.exists():
        scheduler.cancel()
    was_cancelled = not is_done and scheduler.was_cancelled()
    return calls.Ending(
        is_done=is_done,
        cancelled_in=scheduler.title if was_cancelled else "",
        worker_log=log.decode(errors="replace"),
        is_disk_full=folder.full.exists(),
    )


def main() -> None:
    forget_callers_repository()
    try:
        Agent().serve()
    except (EOFError, BrokenPipeError):
        os._exit(0)
