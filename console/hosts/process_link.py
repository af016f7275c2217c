"""The transports that are a process here: a local bash, and the system's ssh."""

import contextlib
import os
import select
import subprocess

from console.evidence.job import Host
from console.hosts.link import REMOTE_COMMAND, Drain, Unreachable
from console.hosts.ssh_config import SshConfig, ssh_command

SSH_FAILED = 255
STALL_SECONDS = 60


class ProcessStream:
    def __init__(self, argv: list[str], keeps_terminal: bool) -> None:
        self._is_ssh = argv[0] == "ssh"
        pipe = subprocess.PIPE
        # In a session of its own, Ctrl-C does not cut the link that must carry the cancel.
        self._process = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=not keeps_terminal
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._in, self._out, errors = self._process.stdin, self._process.stdout, self._process.stderr
        os.set_blocking(self._in.fileno(), False)
        self._drain = Drain(lambda: errors.read(4096))

    def send(self, data: bytes) -> None:
        view = memoryview(data)
        with contextlib.suppress(BrokenPipeError, ValueError):  # the next read says why it ended
            while view:
                if not select.select([], [self._in], [], STALL_SECONDS)[1]:
                    raise Unreachable("the link stalled")
                view = view[self._in.write(view) or 0 :]

    def receive(self, seconds: float) -> bytes:
        if not select.select([self._out], [], [], seconds)[0]:
            raise Unreachable(f"no answer in {seconds:g} s")
        return self._out.read(1 << 20)

    def last_words(self) -> tuple[str, bool]:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        return self._drain.text(), self._is_ssh and not 0 <= (self._process.returncode or 0) < SSH_FAILED

    def close(self) -> None:
        self._in.close()
        self._out.close()
        try:
            self._process.wait(0.5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class ProcessLink:
    def __init__(self, argv: list[str], keeps_terminal: bool = False) -> None:
        self._argv, self._keeps_terminal = argv, keeps_terminal

    def open(self) -> ProcessStream:
        return ProcessStream(self._argv, self._keeps_terminal)

    def close(self) -> None:
        """Each stream is a connection of its own."""


def openssh_command(host: Host, config: SshConfig, may_ask: bool) -> list[str]:
    options = ["ServerAliveInterval=5", "ServerAliveCountMax=3", "RemoteCommand=none", "ClearAllForwardings=yes"]
    options.append(f"ConnectTimeout={config.connect_timeout:.0f}")
    if config.get("stricthostkeychecking") in ("false", "no", "off"):  # which would let a changed key through
        options.append("StrictHostKeyChecking=accept-new")
    if not may_ask:
        options.append("BatchMode=yes")
    return [*ssh_command(host.ssh_config), *(word for option in options for word in ("-o", option))]


def openssh_link(host: Host, config: SshConfig, may_ask: bool) -> ProcessLink:
    return ProcessLink([*openssh_command(host, config, may_ask), "-T", "--", host.ssh, REMOTE_COMMAND], may_ask)
