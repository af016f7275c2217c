"""Frees old runs here, and what is not in use on hosts."""

import contextlib
import time
from collections.abc import Iterator
from typing import NamedTuple

from console.base.codec import from_data, to_data
from console.base.secrets import Secrets, masks_in
from console.errors import ConsoleError
from console.hosts.connect import connect
from console.hosts.link import HostError, Prompter
from console.model.job import Host
from console.recipe.hosts import saved_hosts
from console.recipe.secrets import masked_error, secrets_of_hosts
from console.run.store.jobs import Contact, StoredJob
from console.run.store.recall import known_secrets, with_values_for
from console.run.store.runs import StoredRun, all_runs
from console.run.store.upkeep import free_here, has_ended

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
        return cls(
            ssh=host.machine.ssh,
            ssh_config=host.machine.ssh_config,
            workdir=host.machine.workdir,
            wrap=host.machine.wrap,
        )


def clean(
    host_names: list[str], older_than_days: float, dry_run: bool, prompter: Prompter
) -> list[Freed]:
    """With names, only those hosts are cleaned, and nothing here."""
    runs = all_runs()
    cutoff = time.time() - older_than_days * DAY_SECONDS
    old = [run for run in runs if run.manifest.created <= cutoff and has_ended(run)]
    freed = _clean_hosts(host_names, runs, old, dry_run, prompter)
    if not host_names:
        for path, size in free_here(old, cutoff, dry_run).items():
            freed.append(Freed("here", path=str(path), size=size))
    return freed


def _jobs_on_hosts(runs: list[StoredRun]) -> Iterator[tuple[StoredRun, StoredJob, Host, Contact]]:
    """One that is damaged is left out, and stops nothing."""
    for run in runs:
        for folder in run.job_folders():
            with contextlib.suppress(ConsoleError):
                host, contact = folder.job().host, folder.contact()
                if contact.is_submitted:
                    yield run, folder, host, contact


def _clean_hosts(
    names: list[str], runs: list[StoredRun], old: list[StoredRun], dry_run: bool, prompter: Prompter
) -> list[Freed]:
    hosts: dict[_WorkFolder, Host] = {}
    newest_runs: dict[_WorkFolder, StoredRun] = {}
    old_jobs: dict[_WorkFolder, list[str]] = {}
    for run, folder, host, contact in _jobs_on_hosts(runs):
        if names and host.name not in names:
            continue
        hosts.setdefault(_WorkFolder.of(host), host)
        newest_runs.setdefault(_WorkFolder.of(host), run)
        if contact.is_complete or run in old:
            old_jobs.setdefault(_WorkFolder.of(host), []).append(folder.name_on_host(run.id))
    known_from_runs = {host.name for host in hosts.values()}
    for host in saved_hosts(names):
        # A name that only a recipe describes must not be taken for an SSH destination.
        is_bare_name = host == Host(host.name).with_machine(ssh=host.name)
        if not (is_bare_name and host.name in known_from_runs):
            hosts[_WorkFolder.of(host)] = host

    freed = []
    for work_folder, host in hosts.items():
        try:
            if work_folder in newest_runs and masks_in(host):
                host = _unmasked(host, newest_runs[work_folder])
            with connect(host, prompter) as agent:
                sizes = agent.clean(old_jobs.get(work_folder, []), dry_run).sizes
            freed += [Freed(host.name, path=path, size=size) for path, size in sizes.items()]
        except (HostError, ConsoleError) as error:
            freed.append(Freed(host.name, error=masked_error(str(error), secrets_of_hosts([host]))))
    return freed


def _unmasked(host: Host, run: StoredRun) -> Host:
    """Cleaning needs only the settings that reach the host. A variable that is lost is left out."""
    host = from_data(Host, known_secrets(run).unmask(to_data(host)))
    machine, environment = host.machine, host.environment
    reaching = [machine.ssh, machine.ssh_config, machine.workdir, machine.wrap]
    reaching += [environment.python, environment.activate]
    secrets = with_values_for(reaching, Secrets())
    env = {name: value for name, value in environment.env.items() if not masks_in(value)}
    return from_data(Host, secrets.unmask(to_data(host.with_environment(env=env))))
