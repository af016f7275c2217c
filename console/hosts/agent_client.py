"""The agent's calls, as methods. `protocol/calls.py` says what each means."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, Self

from console.base.codec import from_data, to_data
from console.base.secrets import Secrets
from console.hosts import bootstrap
from console.hosts.link import HostError
from console.hosts.session import AgentSession
from console.model.job import Host, Job
from console.protocol import calls
from console.protocol.entry import Program
from console.protocol.frames import CHUNK_SIZE, Frame, FrameKind
from console.protocol.layout import JobFolder
from console.schedulers.table import queue_of

Listener = Callable[[Frame], object]


def secrets_for_host(masked_job: Job, secrets: Secrets) -> Secrets:
    """Tests can read what their host is told. That must not be a cloud's key, or another host's."""
    return secrets.used_in(masked_job._replace(host=masked_job.host.with_machine(provider={})))


class AgentClient:
    """One call at a time. A lost link raises Unreachable, and any other failure HostError."""

    def __init__(self, host: Host, session: AgentSession) -> None:
        self._host = host
        self._session = session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def status(self, name: str, job: Job) -> calls.JobStatus:
        call = calls.GetStatus(job=name, project=job.project, commits=job.commits())
        return from_data(calls.JobStatus, self._call(call))

    def ship(self, job: Job, parents: dict[str, list[str]], pack: Iterable[bytes]) -> None:
        call = calls.Ship(project=job.project, object_format=job.object_format, parents=parents)
        self._upload(call, pack)

    def ship_wheels(self, packed: bytes) -> None:
        starts = range(0, len(packed), CHUNK_SIZE)
        self._upload(calls.ShipWheels(), (packed[n : n + CHUNK_SIZE] for n in starts))

    def put(self, name: str, file: str, content: IO[bytes]) -> None:
        self._upload(calls.Put(job=name, file=file), iter(lambda: content.read(CHUNK_SIZE), b""))

    def _upload(self, call: calls.Call, chunks: Iterable[bytes]) -> None:
        self._send(call)
        for chunk in chunks:
            self._session.send(Frame(FrameKind.UPLOAD, payload=chunk))
        self._session.send(Frame(FrameKind.UPLOAD))
        self._await_reply()

    def start_worker(
        self, name: str, masked_job: Job, secrets: Secrets, status: calls.JobStatus
    ) -> None:
        """Stores the job on the host, and starts a worker that outlives this connection."""
        host, secrets = self._host, secrets_for_host(masked_job, secrets)
        script = bootstrap.program_script(
            host, status.library, secrets, Program.WORKER, status.path
        )
        if queue := queue_of(host):
            start = calls.Start(
                queue=queue.key,
                options=host.machine.scheduler_options[queue.key],
                script=bootstrap.batch_script(host, script),
            )
            self._submit(name, masked_job, start)
        elif bootstrap.is_wrapped(host):  # the agent's own wrapper ends with the connection
            self._submit(name, masked_job, start=None)
            self._session.run_outside(
                bootstrap.detached_script(host, script, JobFolder(Path(status.path)))
            )
        else:
            self._submit(name, masked_job, calls.Start(secrets=json.dumps(secrets.by_mask)))

    def offer_shell(self, name: str, masked_job: Job, script: str) -> str:
        """Stores the job, and returns the path of a pipe from which bash can read the script."""
        self._submit(name, masked_job, start=None)
        return from_data(calls.Offered, self._call(calls.OfferScript(job=name, script=script))).pipe

    def follow(
        self, name: str, events_from: int = 0, output_from: int = 0, listen: Listener | None = None
    ) -> calls.Ending:
        """`listen` hears of every frame, so it is called at least twice a second."""
        call = calls.Follow(
            job=name,
            events_from=events_from,
            output_from=output_from,
            patience=self._host.machine.reconnect_timeout,
        )
        return from_data(calls.Ending, self._call(call, listen))

    def interrupt(self) -> None:
        """From within `listen`: cancels the job that is being followed."""
        self._session.send(Frame(FrameKind.INTERRUPT))

    def cancel(self, name: str) -> None:
        self._call(calls.Cancel(job=name))

    def fetch(self, name: str, path: str, into: IO[bytes]) -> None:
        self._call(calls.Fetch(job=name, path=path), lambda frame: into.write(frame.payload))

    def probe(self, checks_devices: bool = False) -> calls.HostFacts:
        call = calls.Probe(
            lock_dir=self._host.machine.lock_dir,
            checkout=self._host.machine.checkout,
            checks_devices=checks_devices,
        )
        return from_data(calls.HostFacts, self._call(call))

    def clean(self, old_jobs: list[str], dry_run: bool) -> calls.Cleaned:
        return from_data(calls.Cleaned, self._call(calls.Clean(jobs=old_jobs, dry_run=dry_run)))

    def _submit(self, name: str, masked_job: Job, start: calls.Start | None) -> None:
        self._call(calls.Submit(job=name, spec=to_data(masked_job), start=start))

    def _call(self, call: calls.Call, listen: Listener | None = None) -> Any:
        self._send(call)
        return self._await_reply(listen)

    def _send(self, call: calls.Call) -> None:
        self._session.send(Frame(FrameKind.CALL, calls.encode_call(call)))

    def _await_reply(self, listen: Listener | None = None) -> Any:
        while True:
            frame = self._session.receive()
            if frame.kind is FrameKind.REPLY:
                return frame.body
            if frame.kind is FrameKind.ERROR:
                raise HostError(frame.body)
            if listen:
                listen(frame)
