"""Looks at hosts outside a run: whether they are ready, and what they have."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from console.base.secrets import Secrets
from console.hosts.agent_client import AgentClient
from console.hosts.connect import connect
from console.hosts.link import HostError, Prompter, Unreachable
from console.model.events import Device
from console.model.job import Host, Job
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

    @property
    def is_ready(self) -> bool:
        return not self.error and self.pytest is not None


def probe(host: Host, prompter: Prompter) -> Probe:
    try:
        with connect(host, prompter) as agent:
            facts = agent.probe()
            notes = [facts.inventory_problem]
            if not facts.pytest:
                notes.append("no pytest: install it, or set `python`")
            if facts.checkout_is_borrowed:
                notes.append(_restore_checkout(agent, host))
    except HostError as error:
        return Probe(host.name, is_reachable=not isinstance(error, Unreachable), error=str(error))
    return Probe(
        name=host.name,
        is_reachable=True,
        hostname=facts.hostname,
        python=facts.python,
        executable=facts.executable,
        pytest=facts.pytest,
        devices=facts.devices,
        note="; ".join(filter(None, notes)),
    )


def probe_all(hosts: list[Host], prompter: Prompter) -> list[Probe]:
    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(lambda host: probe(host, prompter), hosts))


def _restore_checkout(agent: AgentClient, host: Host) -> str:
    """A job with nothing to do hands back what a dead one borrowed."""
    if queue_of(host):
        return "its checkout is still borrowed; `console attach` or the next run restores it"
    name = f"{new_id()}-restore"
    without_secrets = host._replace(env={}, activate="", record={})
    job = Job(run=name, project="restore", host=without_secrets, origin="")
    agent.start_worker(name, job, Secrets(), agent.status(name, job))
    agent.follow(name)
    return "its checkout was still borrowed by a dead run, and has been restored"
