"""Chooses a transport for a host."""

from console.hosts.agent_client import AgentClient
from console.hosts.link import (
    HostError,
    Link,
    NeedsOpenSSH,
    Prompter,
    Refused,
    Unreachable,
    Untrusted,
)
from console.hosts.process_link import ProcessLink
from console.hosts.session import AgentSession, Tell
from console.hosts.sharing import SharedConnection
from console.hosts.ssh.config import SshConfig
from console.hosts.ssh.openssh import openssh_link
from console.model.job import Host
from console.protocol import entry
from console.providers.provider import Ready


def connect(
    host: Host,
    prompter: Prompter,
    shared: SharedConnection | None = None,
    machine: Ready | None = None,
    tell: Tell | None = None,
) -> AgentClient:
    """Use it in a `with`. Raises HostError. A host with a provider needs its `machine`."""
    if machine is None and host.machine.provider:
        raise HostError("It has a machine only while a run holds one.")
    host = on_machine(host, machine)
    if machine and machine.command:
        link = ProcessLink([*machine.command, "bash", "-s"])
        try:
            return AgentClient(host, AgentSession(host, link))
        except Unreachable as error:  # the provider has just said that it is up
            raise Refused(str(error)) from None
        except HostError as error:
            advice = machine.advice if "`workdir`" in str(error) else ""
            raise HostError(f"{error}\n{advice}".strip()) from None
    return AgentClient(host, _open_session(host, prompter, shared, tell))


def on_machine(host: Host, machine: Ready | None) -> Host:
    """With what its provider has told. The worker learns that through the environment."""
    if machine is None:
        return host
    told = {
        entry.IMAGE_VARIABLE: machine.image,
        entry.NODE_VARIABLE: machine.node,
        entry.GPUS_VARIABLE: "" if machine.gpus is None else str(machine.gpus),
    }
    env = host.environment.env | {name: value for name, value in told.items() if value}
    return host.with_machine(ssh=machine.ssh).with_environment(env=env)


def _open_session(
    host: Host, prompter: Prompter, shared: SharedConnection | None, tell: Tell | None
) -> AgentSession:
    if host.machine.is_local:
        return AgentSession(host, ProcessLink(["bash", "-s"]), tell)
    config = SshConfig(host.machine.ssh, host.machine.ssh_config)

    def over_openssh() -> AgentSession:
        options = shared.openssh_options(config) if shared else []
        return AgentSession(host, openssh_link(config, prompter.owns_terminal, options), tell)

    if host.machine.transport != "paramiko" and config.has_live_master():
        return AgentSession(host, openssh_link(config, may_ask=False), tell)
    if host.machine.transport == "openssh":
        return over_openssh()
    try:
        link = _paramiko_link(config, prompter, shared)
    except NeedsOpenSSH as lack:
        advice = f"Check that `ssh {host.machine.ssh}` works."
        if host.machine.transport == "paramiko":
            raise Refused(f'{lack}. {advice} If it does, set transport = "openssh".') from None
        try:
            return over_openssh()
        except Unreachable as error:
            refusal = Untrusted if isinstance(error, Untrusted) else Refused
            raise refusal(f"{lack}. OpenSSH said: {error} {advice}") from None
    return AgentSession(host, link, tell)


def _paramiko_link(config: SshConfig, prompter: Prompter, shared: SharedConnection | None) -> Link:
    if shared:
        return shared.paramiko_link(config, prompter)
    from console.hosts.ssh.paramiko_link import ParamikoLink  # slow to import

    return ParamikoLink(config, prompter)
