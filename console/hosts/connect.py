"""Chooses a transport for a host."""

from console.hosts.agent_client import AgentClient
from console.hosts.link import NeedsOpenSSH, Prompter, Refused, Unreachable
from console.hosts.process_link import ProcessLink
from console.hosts.session import Session
from console.hosts.ssh.config import SshConfig
from console.hosts.ssh.openssh import openssh_link
from console.model.job import Host


def connect(host: Host, prompter: Prompter) -> AgentClient:
    """Use it in a `with`. Raises HostError."""
    return AgentClient(host, _open_session(host, prompter))


def _open_session(host: Host, prompter: Prompter) -> Session:
    if host.is_local:
        return Session(host, ProcessLink(["bash", "-s"]))
    config = SshConfig(host.ssh, host.ssh_config)
    if host.transport != "paramiko" and config.has_live_master():
        return Session(host, openssh_link(config, may_ask=False))
    if host.transport == "openssh":
        return Session(host, openssh_link(config, may_ask=prompter.owns_terminal))

    from console.hosts.ssh.paramiko_link import ParamikoLink  # slow to import

    try:
        link = ParamikoLink(config, prompter)
    except NeedsOpenSSH as lack:
        advice = f"Check that `ssh {host.ssh}` works."
        if host.transport == "paramiko":
            raise Refused(f'{lack}. {advice} If it does, set transport = "openssh".') from None
        try:
            return Session(host, openssh_link(config, may_ask=prompter.owns_terminal))
        except Unreachable as error:
            raise Refused(f"{lack}. OpenSSH said: {error} {advice}") from None
    return Session(host, link)
