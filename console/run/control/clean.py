"""Frees old runs here, what is not in use on hosts, and machines that were left up."""

import contextlib
import time
from collections.abc import Iterator
from typing import NamedTuple

from console.base.codec import from_data, to_data
from console.base.locks import Lock
from console.base.secrets import Secrets, masks_in
from console.errors import ConsoleError, suggest
from console.hosts.connect import connect
from console.hosts.link import HostError, Prompter
from console.hosts.session import Tell
from console.model.job import Host
from console.recipe.hosts import saved_hosts
from console.recipe.secrets import masked_error, secrets_of_hosts
from console.run.control.controller import Controller
from console.run.control.renting import alone_with_machine
from console.run.store.jobs import Contact, StoredJob
from console.run.store.recall import known_secrets, with_values_for
from console.run.store.rentals import Rental, all_rentals
from console.run.store.runs import StoredRun, all_runs
from console.run.store.state import RunState
from console.run.store.upkeep import free_here, has_ended

DAY_SECONDS = 86400


class Freed(NamedTuple):
    where: str
    path: str = ""
    size: int = 0
    error: str = ""
    machine: str = ""  # a rented one, in place of a path


class _WorkFolder(NamedTuple):
    """Hosts of different names may share one."""

    ssh: str
    ssh_config: str
    workdir: str
    wrap: str
    has_image: bool

    @classmethod
    def of(cls, host: Host) -> "_WorkFolder":
        return cls(
            ssh=host.machine.ssh,
            ssh_config=host.machine.ssh_config,
            workdir=host.machine.workdir,
            wrap=host.machine.wrap,
            has_image=bool(host.machine.image),
        )


def clean(
    host_names: list[str], older_than_days: float, dry_run: bool, prompter: Prompter, tell: Tell
) -> list[Freed]:
    """With names, only those hosts are cleaned, and nothing here."""
    freed = _give_back_machines(host_names, dry_run, prompter, tell)
    runs = all_runs()
    cutoff = time.time() - older_than_days * DAY_SECONDS
    old = [run for run in runs if run.manifest.created <= cutoff and has_ended(run)]
    renting = {run for rental in all_rentals() for run in rental.runs}  # they tell its secrets
    old = [run for run in old if run.id not in renting]
    freed += _clean_hosts(host_names, runs, old, dry_run, prompter)
    if not host_names:
        for path, size in free_here(old, cutoff, dry_run).items():
            freed.append(Freed("here", path=str(path), size=size))
    return freed


def _give_back_machines(
    names: list[str], dry_run: bool, prompter: Prompter, tell: Tell
) -> list[Freed]:
    """Their jobs are cancelled first, which copies all that they found, also if given up before."""
    chosen = []
    for rental in (one for one in all_rentals() if one.host.name in names or not names):
        if _is_in_use(rental):
            tell(f"{rental.host.name}: {rental.title} stays, since a console is using it.")
        elif dry_run or _may_stop(rental, prompter):
            chosen.append(rental)
    if chosen and not dry_run:
        jobs = {job.path for rental in chosen for job in rental.job_folders}
        runs = all_runs(list({path.parents[1] for path in jobs}))  # the last in line comes first
        with contextlib.closing(Controller(prompter)) as controller:
            for run in runs:
                with contextlib.suppress(ConsoleError):  # it is damaged
                    controller.start([run], cancel=True, only=lambda job: job.path in jobs)
            controller.wait_for_all()
        for run in runs:
            with contextlib.suppress(ConsoleError):
                RunState(run).save_brief()
        controller.returns.own_runs |= {rental.run for rental in chosen}
        controller.returns.look(only=lambda rental: rental.key in {c.key for c in chosen})
        controller.returns.wait(tell)
        for warning in controller.returns.take_warnings():
            tell(f"Warning: {warning}")
    left = set() if dry_run else {rental.key for rental in all_rentals()}
    return [
        Freed(
            rental.host.name,
            machine=rental.title,
            error=f"{rental.title} is still held." if rental.key in left else "",
        )
        for rental in chosen
    ]


def _is_in_use(rental: Rental) -> bool:
    """By a console that is running."""
    locks = [rental.shell_lock, *(Lock(job.lock) for job in rental.open_jobs())]
    return any(lock.is_held() for lock in locks)


def _may_stop(rental: Rental, prompter: Prompter) -> bool:
    """Whoever only wants disk space may have hours of work there."""
    if not (prompter.owns_terminal and any(rental.open_jobs())):
        return True
    return prompter.confirm(
        f"{rental.host.name}: {rental.describe()}, may still be at work. "
        "Stop that, copy the results so far, and give it back?"
    )


def forget_machine(name: str, dry_run: bool) -> Freed:
    rentals = {rental.name: rental for rental in all_rentals()}
    if name not in rentals:
        raise ConsoleError(f"--forget: no machine {name!r} is held. {suggest(name, rentals)}")
    rental = rentals[name]
    if rental.is_needed:
        raise ConsoleError(f"{rental.title} is in use. First run `console cancel {rental.owner}`.")
    if not dry_run:
        with alone_with_machine(rental.key, rental.host.machine):
            rental.forget()
    return Freed(rental.host.name, machine=rental.title)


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
    known_from_runs = set()
    for run, folder, host, contact in _jobs_on_hosts(runs):
        known_from_runs.add(host.name)
        if host.machine.provider or (names and host.name not in names):
            continue
        hosts.setdefault(_WorkFolder.of(host), host)
        newest_runs.setdefault(_WorkFolder.of(host), run)
        if contact.is_complete or run in old:
            old_jobs.setdefault(_WorkFolder.of(host), []).append(folder.name_on_host(run.id))
    for host in saved_hosts(names):
        # A name that only a recipe describes must not be taken for an SSH destination.
        bare = Host(host.name).with_machine(ssh=host.name)
        is_bare_name = _WorkFolder.of(host) == _WorkFolder.of(bare)
        if not (host.machine.provider or (is_bare_name and host.name in known_from_runs)):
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
