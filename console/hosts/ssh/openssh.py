"""The system's `ssh`, for what paramiko cannot do."""

from collections.abc import Sequence

from console.hosts.link import REMOTE_COMMAND
from console.hosts.process_link import ProcessLink
from console.hosts.ssh.config import SshConfig, ssh_command


def openssh_command(
    config: SshConfig, may_ask: bool, more_options: Sequence[str] = ()
) -> list[str]:
    """Without the destination. With `may_ask`, ssh can put questions on the terminal."""
    options = [
        "ServerAliveInterval=5",
        "ServerAliveCountMax=3",
        "RemoteCommand=none",
        "ClearAllForwardings=yes",
        f"ConnectTimeout={config.connect_timeout:.0f}",
        *more_options,
    ]
    if config.get("stricthostkeychecking") in ("false", "no", "off"):
        options.append("StrictHostKeyChecking=accept-new")  # `no` would let a changed key through
    if not may_ask:
        options.append("BatchMode=yes")
    command = ssh_command(config.file)
    for option in options:
        command += ["-o", option]
    return command


def openssh_link(config: SshConfig, may_ask: bool, more_options: Sequence[str] = ()) -> ProcessLink:
    command = openssh_command(config, may_ask, more_options)
    argv = [*command, "-T", "--", config.destination, REMOTE_COMMAND]
    return ProcessLink(argv, keeps_terminal=may_ask)
