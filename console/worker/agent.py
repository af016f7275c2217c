"""The controller's end on the host: takes trees and jobs, starts workers, and streams journals.

It lives as long as one connection, and holds no state of its own.
"""

from __future__ import annotations

import errno
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import entry, frames, slurm
from .files import read_from, remove, size_of, write_json
from .gitstore import LOCATORS, Store
from .layout import JobFolder, Layout
from .locks import Lock
from .stop import Halt

Reply = dict[str, Any]
POLL_SECONDS = 0.02
QUEUE_SECONDS = 2.0
START_SECONDS = 300.0


class Agent:
    def __init__(self) -> None:
        self._out = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        self._reader = frames.Reader(lambda: os.read(0, 1 << 20))
        self._sending = threading.Lock()
        self._worker: subprocess.Popen[bytes] | None = None
        self.layout = Layout()

    def send(self, header: Reply, payload: bytes = b"") -> None:
        with self._sending:
            self._out.write(frames.pack(header, payload))
            self._out.flush()

    def _beat(self) -> None:
        while True:
            time.sleep(frames.BEAT_SECONDS)
            try:
                self.send({"kind": "beat"})
            except OSError:
                return

    def serve(self) -> None:
        threading.Thread(target=self._beat, daemon=True).start()
        while True:
            request, _ = self._reader.frame()
            del request["size"]
            if request["op"] == "interrupt":  # for a follow that has just ended
                continue
            try:
                self.send({"kind": "reply", **getattr(self, "do_" + request.pop("op"))(**request)})
            except Halt as halt:
                self.send({"kind": "error", "detail": halt.detail})
            except OSError as error:
                full = error.errno in (errno.ENOSPC, errno.EDQUOT)
                advice = " Free space with `console clean`, or move `workdir`." if full else ""
                self.send({"kind": "error", "detail": f"On the host: {error}.{advice}"})

    def _chunks(self) -> Iterator[bytes]:
        while chunk := self._reader.frame()[1]:
            yield chunk

    def do_status(self, job: str, project: str, wanted: list[str]) -> Reply:
        folder, here = self.layout.job(job), Store(self.layout.store(project)).commits()
        return {
            "path": str(folder.path),
            "library": entry.LIBRARY,
            "submitted": folder.spec.exists(),
            "done": folder.done.exists(),
            "alive": self._is_alive(folder),
            "events": size_of(folder.events),
            "output": size_of(folder.output),
            "lacking": sorted(set(wanted).difference(here)),
            "recent": here[-20:],
        }

    def _is_alive(self, folder: JobFolder) -> bool:
        return slurm.state(folder) is not None if folder.slurm_id.exists() else Lock(folder.lock).is_held()

    def do_ship(self, project: str, object_format: str, parents: dict[str, list[str]]) -> Reply:
        chunks = self._chunks()
        try:
            store = Store(self.layout.store(project))
            store.create(object_format)
            with tempfile.NamedTemporaryFile(dir=store.path) as pack:
                pack.writelines(chunks)
                pack.flush()
                store.receive(Path(pack.name), parents)
        finally:
            for _ in chunks:  # the controller is still sending
                pass
        return {}

    def do_submit(self, job: str, spec: Reply | None, secrets: str | None) -> Reply:
        """Stores the job and, given its secrets, starts a worker in this environment."""
        folder = self.layout.job(job)
        folder.path.mkdir(parents=True, exist_ok=True)
        if spec is not None:
            write_json(folder.spec, spec, durable=True)
        remove(folder.started)
        if secrets is not None:
            with open(folder.worker_log, "ab") as log:
                self._worker = subprocess.Popen(
                    entry.command("main", str(folder.path)), cwd=folder.path, start_new_session=True,
                    stdin=subprocess.DEVNULL, stdout=log, stderr=log, env={**os.environ, "CONSOLE_SECRETS": secrets},
                )  # fmt: skip
        return {}

    def do_sbatch(self, job: str, options: list[str], script: str) -> Reply:
        slurm.submit(self.layout.job(job), options, script)
        return {}

    def do_cancel(self, job: str) -> Reply:
        folder = self.layout.job(job)
        if folder.path.exists():
            folder.cancel.touch()
            # A worker that is at work stops by itself, and must be left to restore the host.
            if folder.slurm_id.exists() and not Lock(folder.lock).is_held():
                slurm.cancel(folder)
        return {}

    def do_follow(self, job: str, events: int, output: int) -> Reply:
        folder = self.layout.job(job)
        offsets = {"output": output, "events": events}
        files = {"output": folder.output, "events": folder.events}
        started = time.monotonic()
        queued, next_look, over = folder.slurm_id.exists(), 0.0, False
        while True:
            done = folder.done.exists()
            sent = False
            for name, path in files.items():
                if size_of(path) > offsets[name] and (data := read_from(path, offsets[name], frames.CHUNK)):
                    self.send({"kind": name}, data)
                    offsets[name] += len(data)
                    sent = True
            if (done or over) and not sent:
                log = folder.worker_log.read_bytes()[-2000:] if folder.worker_log.exists() else b""
                if queued and folder.cancel.exists():
                    slurm.cancel(folder)
                cancelled = queued and not done and slurm.was_cancelled(folder)
                return {"done": done, "cancelled": cancelled, "log": log.decode(errors="replace")}
            if select.select([0], [], [], 0 if sent else POLL_SECONDS)[0]:
                self._reader.frame()
                self.do_cancel(job)
            if time.monotonic() < next_look:
                continue
            next_look = time.monotonic() + (QUEUE_SECONDS if queued else 0.2)
            if queued:
                state = slurm.state(folder)
                self.send({"kind": "queue", "state": state or ""})
                over = state is None
            elif folder.started.exists():
                over = not Lock(folder.lock).is_held()
            else:
                gave_up = self._worker.poll() is not None if self._worker else size_of(folder.worker_log) > 0
                over = gave_up or time.monotonic() - started > START_SECONDS

    def do_fetch(self, job: str, path: str) -> Reply:
        with open(self.layout.job(job).path / path, "rb") as file:
            while data := file.read(frames.CHUNK):
                self.send({"kind": "file"}, data)
        return {}

    def do_offer(self, job: str, script: str) -> Reply:
        """Hands a script to one reader through a pipe, since it may hold secrets."""
        pipe = self.layout.job(job).path / "shell"
        os.mkfifo(pipe, 0o600)
        threading.Thread(target=pipe.write_text, args=(script,), daemon=True).start()
        return {"path": str(pipe)}

    def do_probe(self, lock_dir: str, checkout: str) -> Reply:
        from ..evidence.codec import to_plain
        from . import describe, environment
        from .checkout import awaits_restoring
        from .inventory import take_inventory
        from .lanes import lease_of

        inventory = take_inventory()
        leases = {device: lease_of(device, Path(lock_dir).expanduser()) for device in inventory.devices}
        devices = [d._replace(holder=lease.holder()) if lease.is_held() else d for d, lease in leases.items()]
        return {
            "hostname": socket.gethostname(),
            "python": describe.python_version(),
            "executable": sys.executable,
            "pytest": environment.pytest_version(),
            "devices": to_plain(devices),
            "problem": inventory.problem,
            "borrowed": bool(checkout) and awaits_restoring(checkout),
        }

    def do_clean(self, jobs: list[str], dry_run: bool) -> Reply:
        from .upkeep import clean

        return {"freed": clean(self.layout, jobs, dry_run)}


def main() -> None:
    for name in LOCATORS:
        os.environ.pop(name, None)
    try:
        Agent().serve()
    except (EOFError, BrokenPipeError):
        os._exit(0)
