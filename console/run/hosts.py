"""Looks at hosts outside a run: what they have, and what can be freed."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from console import home
from console.evidence.codec import from_plain, to_plain
from console.evidence.events import Device
from console.evidence.job import Host, Job
from console.hosts import scripts
from console.hosts.link import HostError, Prompter
from console.hosts.session import Session, connect
from console.recipe.hosts import saved_hosts
from console.run import store
from console.worker.files import disk_usage, remove


class Probe(NamedTuple):
    name: str
    reachable: bool
    error: str = ""
    hostname: str = ""
    python: str = ""
    executable: str = ""
    pytest: str | None = None
    devices: list[Device] = []
    note: str = ""

    @property
    def ready(self) -> bool:
        return not self.error and self.pytest is not None


def probe(host: Host, prompter: Prompter) -> Probe:
    try:
        with contextlib.closing(connect(host, prompter)) as session:
            found = session.call("probe", lock_dir=host.lock_dir, checkout=host.checkout)
            notes = [found["problem"], "" if found["pytest"] else "no pytest: install it, or set `python`"]
            if found["borrowed"]:
                notes.append(_restore_checkout(session, host))
            return from_plain(
                Probe, {**found, "name": host.name, "reachable": True, "note": "; ".join(filter(None, notes))}
            )
    except HostError as error:
        return Probe(host.name, error.reason != "host_unreachable", str(error))


def probe_all(hosts: list[Host], prompter: Prompter) -> list[Probe]:
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda host: probe(host, prompter), hosts))


def _restore_checkout(session: Session, host: Host) -> str:
    """A job with nothing to do hands back what a dead one borrowed."""
    name = f"{store.new_id()}-restore"
    job = Job(name, "restore", host._replace(env={}, activate="", record={}), "")
    status = session.call("status", job=name, project=job.project, wanted=[])
    if host.slurm is not None:
        return "its checkout is still borrowed; `console attach` or the next run restores it"
    session.call("submit", job=name, spec=to_plain(job), secrets=None if host.wrap else "{}")
    if host.wrap:
        session.run_outside(
            scripts.detached_script(host, scripts.module_script(host, status["library"], "{}", "main", status["path"]))
        )
    session.call("follow", job=name, events=0, output=0)
    return "its checkout was still borrowed by a dead run, and has been restored"


class Freed(NamedTuple):
    where: str
    path: str
    size: int
    error: str = ""


def _place(host: Host) -> str:
    return json.dumps([host.ssh, host.ssh_config, host.workdir, host.wrap])


def clean(names: list[str], older_than_days: float, dry_run: bool, prompter: Prompter) -> list[Freed]:
    runs = store.all_runs()
    cutoff = time.time() - older_than_days * 86400
    old = [run for run in runs if run.manifest.created <= cutoff and all(p.contact().over for p in run.parts())]
    hosts: dict[str, Host] = {}
    jobs: dict[str, list[str]] = {}
    for run in runs:
        for part in run.parts():
            host = part.job().host
            if part.contact().submitted and (not names or host.name in names):
                hosts.setdefault(_place(host), host)
                jobs.setdefault(_place(host), []).extend([part.job_name] * (part.contact().complete or run in old))
    # A name that only a recipe describes would otherwise be taken for an SSH destination.
    described_by_runs = {host.name for host in hosts.values()}
    for host in saved_hosts(names):
        if host != Host(host.name, host.name) or host.name not in described_by_runs:
            hosts[_place(host)] = host
    freed = []
    for place, host in hosts.items():
        try:
            with contextlib.closing(connect(host, prompter)) as session:
                reply = session.call("clean", jobs=jobs.get(place, []), dry_run=dry_run)
            freed += [Freed(host.name, path, size) for path, size in reply["freed"]]
        except HostError as error:
            freed.append(Freed(host.name, "", 0, str(error)))
    if names:
        return freed
    kept = {run.manifest.source.project for run in runs if run not in old}
    stale = [path for path in home.data_dir().glob("objects/*") if path.name not in kept]
    stale += [path for path in home.data_dir().glob("bundles/*") if path.stat().st_mtime <= cutoff]
    for path in [run.path for run in old] + stale:
        freed.append(Freed("here", str(path), disk_usage(path)))
        if not dry_run:
            remove(path)
    return freed
