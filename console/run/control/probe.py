"""Looks at hosts outside a run: whether they are ready, and what they have."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from console.base.secrets import Secrets
from console.hosts.agent_client import AgentClient
from console.hosts.connect import connect
from console.hosts.link import HostError, Prompter, Unreachable
from console.hosts.session import Tell
from console.hosts.sharing import SharedConnection
from console.model.events import Device, Notice
from console.model.job import Host, Job
from console.model.journal_format import decode_lines
from console.model.masking import masked
from console.protocol.calls import DeviceCheck
from console.protocol.frames import Frame, FrameKind
from console.providers.provider import ProviderError
from console.providers.table import provider_of
from console.recipe.secrets import masked_error, secrets_of_hosts
from console.run.store.rentals import Rental, all_rentals
from console.run.store.runs import new_id
from console.schedulers.table import queue_of


class Probe(NamedTuple):
    name: str
    is_reachable: bool
    error: str = ""
    hostname: str = ""
    python: str = ""
    executable: str = ""
    pytest: str | None = None
    devices: list[Device] = []
    note: str = ""
    lacks_inventory: bool = False  # a vendor's tool has failed; the note says how
    needs_inventory: bool = True  # or else runs go on without it
    system: str = ""
    checks: list[DeviceCheck] | None = None  # None if none were asked for
    working: list[str] = []  # jobs, by user and run
    waiting: list[str] = []
    gets_pytest: bool = False  # with its `packages`, if it has none
    on_demand: str = ""  # where its machines come from, if it has a provider
    rentals: list[Rental] = []

    @property
    def is_ready(self) -> bool:
        if any(rental.problem for rental in self.rentals):
            return False
        if self.on_demand:
            return True
        has_usable_gpu = any(
            not (device.problem or device.is_integrated) for device in self.devices
        )
        has_broken_gpu = self.lacks_inventory or any(device.problem for device in self.devices)
        has_wrong_card = any(check.is_right is False for check in self.checks or [])
        if has_wrong_card or (self.needs_inventory and has_broken_gpu and not has_usable_gpu):
            return False
        return not self.error and (self.pytest is not None or self.gets_pytest)


def probe(
    host: Host,
    prompter: Prompter,
    checks_devices: bool = False,
    shared: SharedConnection | None = None,
    tell: Tell | None = None,
) -> Probe:
    """It asks for no machine. Only with `tell` does it pull an image."""
    secrets = secrets_of_hosts([host])
    if provider := provider_of(host.machine):
        try:
            note = "a run checks its Python and GPUs" if checks_devices else ""
            return Probe(host.name, True, on_demand=provider.check(host.machine), note=note)
        except ProviderError as error:
            return Probe(host.name, is_reachable=False, error=masked_error(str(error), secrets))
    try:
        with connect(host, prompter, shared, tell=tell) as agent:
            facts = agent.probe(checks_devices)
            notes = [facts.inventory_problem]
            if not (facts.pytest or host.environment.packages):
                notes.append(f"To install pytest, run `console setup {host.name}`")
            if checks_devices and queue_of(host):
                notes.append("this is the login host; the nodes' GPUs were not checked")
            if facts.checkout_is_borrowed:
                notes.append(_restore_checkout(agent, host, secrets))
    except HostError as error:
        said = masked_error(str(error), secrets)
        return Probe(host.name, is_reachable=not isinstance(error, Unreachable), error=said)
    checks = [
        check._replace(finding=masked_error(check.finding, secrets)) for check in facts.checks
    ]
    return Probe(
        name=host.name,
        is_reachable=True,
        hostname=facts.hostname,
        python=facts.python,
        executable=facts.executable,
        pytest=facts.pytest,
        devices=facts.devices,
        note=masked_error("; ".join(filter(None, notes)), secrets),
        lacks_inventory=bool(facts.inventory_problem),
        needs_inventory=not (host.machine.health or host.machine.devices == [] or queue_of(host)),
        system=facts.system,
        checks=checks if checks_devices else None,
        working=facts.working,
        waiting=facts.waiting,
        gets_pytest=bool(host.environment.packages),
    )


def probe_all(
    hosts: list[Host], prompter: Prompter, checks_devices: bool, adds_held: bool
) -> list[Probe]:
    """With `adds_held`, also each other host that has a machine now, such as a recipe's."""
    with ThreadPoolExecutor(16) as pool:
        probes = list(pool.map(lambda host: probe(host, prompter, checks_devices), hosts))
    rentals = all_rentals()
    for name in (rental.host.name for rental in rentals if adds_held):
        if all(found.name != name for found in probes):
            probes.append(Probe(name, is_reachable=True, on_demand="as its recipe says"))
    return [
        found._replace(rentals=[rental for rental in rentals if rental.host.name == found.name])
        for found in probes
    ]


def _restore_checkout(agent: AgentClient, host: Host, secrets: Secrets) -> str:
    """A job with nothing to do hands back what a dead one borrowed."""
    if queue_of(host):
        return "its checkout is still borrowed; `console attach` or the next run restores it"
    name = f"{new_id()}-restore"
    job = masked(
        Job(run=name, project="restore", host=host.with_environment(record={}), origin=""), secrets
    )
    agent.start_worker(name, job, secrets, agent.status(name, job))
    said: list[str] = []

    def listen(frame: Frame) -> None:
        events = decode_lines(frame.payload) if frame.kind is FrameKind.EVENTS else []
        said.extend(event.text for event in events if isinstance(event, Notice))

    ending = agent.follow(name, listen=listen)
    if not agent.probe().checkout_is_borrowed:
        return " ".join(
            ["its checkout was still borrowed by a dead run, and has been restored.", *said[:-1]]
        )
    why = " ".join(said) or f"The worker stopped in its `build` or `teardown`. {ending.worker_log}"
    if ending.is_disk_full:
        why = "The disk is full."
    raise HostError(
        f"Its checkout is still borrowed by a dead run, and could not be restored. {why}"
    )
