"""Chooses a transport for a host."""

from console.hosts.agent_client import AgentClient
from console.hosts.link import Link, NeedsOpenSSH, Prompter, Refused, Unreachable
from console.hosts.process_link import ProcessLink
from console.hosts.session import AgentSession
from console.hosts.sharing import SharedConnection
from console.hosts.ssh.config import SshConfig
from console.hosts.ssh.openssh import openssh_link
from console.model.job import Host


def connect(host: Host, prompter: Prompter, shared: SharedConnection | None = None) -> AgentClient:
    """Use it in a `with`. Raises HostError."""
    return AgentClient(host, _open_session(host, prompter, shared))


def _open_session(host: Host, prompter: Prompter, shared: SharedConnection | None) -> AgentSession:
    if host.machine.is_local:
        return AgentSession(host, ProcessLink(["bash", "-s"]))
    config = SshConfig(host.machine.ssh, host.machine.ssh_config)

    def over_openssh() -> AgentSession:
        options = shared.openssh_options(config) if shared else []
        return AgentSession(host, openssh_link(config, prompter.owns_terminal, options))

    if host.machine.transport != "paramiko" and config.has_live_master():
        return AgentSession(host, openssh_link(config, may_ask=False))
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
            raise Refused(f"{lack}. OpenSSH said: {error} {advice}") from None
    return AgentSession(host, link)


def _paramiko_link(config: SshConfig, prompter: Prompter, shared: SharedConnection | None) -> Link:
    if shared:
        return shared.paramiko_link(config, prompter)
    from console.hosts.ssh.paramiko_link import ParamikoLink  # slow to import

    return ParamikoLink(config, prompter)
