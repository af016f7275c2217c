"""Frees old runs here, and what is not in use on hosts."""

import time
from typing import NamedTuple

from console import home
from console.base.files import disk_usage, remove
from console.hosts.connect import connect
from console.hosts.link import HostError, Prompter
from console.model.job import Host
from console.recipe.hosts import saved_hosts
from console.run.store.runs import StoredRun, all_runs

DAY_SECONDS = 86400


class Freed(NamedTuple):
    where: str
    path: str = ""
    size: int = 0
    error: str = ""


class _WorkFolder(NamedTuple):
    """Hosts of different names may share one."""

    ssh: str
    ssh_config: str
    workdir: str
    wrap: str

    @classmethod
    def of(cls, host: Host) -> "_WorkFolder":
        return cls(ssh=host.ssh, ssh_config=host.ssh_config, workdir=host.workdir, wrap=host.wrap)


def clean(
    host_names: list[str], older_than_days: float, dry_run: bool, prompter: Prompter
) -> list[Freed]:
    """With names, only those hosts are cleaned, and nothing here."""
    runs = all_runs()
    cutoff = time.time() - older_than_days * DAY_SECONDS
    old = []
    for run in runs:
        if run.manifest.created <= cutoff and all(job.contact().is_over for job in run.jobs()):
            old.append(run)
    freed = _clean_hosts(host_names, runs, old, dry_run, prompter)
    if not host_names:
        freed += _clean_here(runs, old, cutoff, dry_run)
    return freed


def _clean_hosts(
    names: list[str], runs: list[StoredRun], old: list[StoredRun], dry_run: bool, prompter: Prompter
) -> list[Freed]:
    hosts: dict[_WorkFolder, Host] = {}
    old_jobs: dict[_WorkFolder, list[str]] = {}
    for run in runs:
        for folder in run.jobs():
            job, contact = folder.job(), folder.contact()
            host = job.host
            if not contact.is_submitted or (names and host.name not in names):
                continue
            hosts.setdefault(_WorkFolder.of(host), host)
            if contact.is_complete or run in old:
                old_jobs.setdefault(_WorkFolder.of(host), []).append(folder.name_on_host(job.run))
    known_from_runs = {host.name for host in hosts.values()}
    for host in saved_hosts(names):
        # A name that only a recipe describes must not be taken for an SSH destination.
        is_bare_name = host == Host(name=host.name, ssh=host.name)
        if not (is_bare_name and host.name in known_from_runs):
            hosts[_WorkFolder.of(host)] = host

    freed = []
    for work_folder, host in hosts.items():
        try:
            with connect(host, prompter) as agent:
                sizes = agent.clean(old_jobs.get(work_folder, []), dry_run).sizes
            freed += [Freed(host.name, path=path, size=size) for path, size in sizes.items()]
        except HostError as error:
            freed.append(Freed(host.name, error=str(error)))
    return freed


def _clean_here(
    runs: list[StoredRun], old: list[StoredRun], cutoff: float, dry_run: bool
) -> list[Freed]:
    projects_in_use = {run.manifest.source.project for run in runs if run not in old}
    data = home.data_dir()
    paths = [run.path for run in old]
    paths += [path for path in data.glob("objects/*") if path.name not in projects_in_use]
    paths += [path for path in data.glob("bundles/*") if path.stat().st_mtime <= cutoff]
    freed = []
    for path in paths:
        freed.append(Freed("here", path=str(path), size=disk_usage(path)))
        if not dry_run:
            remove(path)
    return freed
