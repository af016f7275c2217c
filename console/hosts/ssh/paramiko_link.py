"""SSH through paramiko, with the settings of `ssh -G`."""

import contextlib
import functools
import logging
import socket
import subprocess
import threading
import time
from typing import Any

import paramiko

from console.hosts.link import (
    REMOTE_COMMAND,
    ErrorReader,
    LastWords,
    NeedsOpenSSH,
    Prompter,
    Refused,
    Unreachable,
)
from console.hosts.ssh.config import SshConfig
from console.hosts.ssh.host_keys import KnownHost
from console.hosts.ssh.login import log_in

WINDOW = 16 << 20  # fills a link with 50 ms round trips
SEND_SIZE = 32_000  # sendall is quadratic in the size of its argument
SILENCE_SECONDS = 20.0
PING_SECONDS = 5.0
MAX_HOPS = 8
_LINK_ERRORS = (OSError, EOFError, paramiko.SSHException)
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class _WatchedSocket:
    """A socket that remembers when it last heard from the other end."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner
        self.heard = time.monotonic()

    def recv(self, size: int) -> bytes:
        data: bytes = self._inner.recv(size)
        self.heard = time.monotonic()
        return data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)


class ChannelStream:
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel
        self._errors = ErrorReader(lambda: channel.recv_stderr(4096))

    def send(self, data: bytes) -> None:
        view = memoryview(data)
        with contextlib.suppress(*_LINK_ERRORS):  # the next read says why it ended
            while view and not self._channel.closed:
                with contextlib.suppress(TimeoutError):  # the watchdog ends a link that is dead
                    sent = self._channel.send(bytes(view[:SEND_SIZE]))
                    view = view[sent:]

    def receive(self, seconds: float) -> bytes:
        self._channel.settimeout(seconds)
        try:
            return self._channel.recv(1 << 20)
        except TimeoutError:
            raise Unreachable(f"no answer in {seconds:g} s") from None
        except (OSError, EOFError):
            return b""

    def last_words(self) -> LastWords:
        self._channel.status_event.wait(2)
        return LastWords(errors=self._errors.text(), link_failed=self._channel.exit_status == -1)

    def close(self) -> None:
        with contextlib.suppress(OSError, EOFError):
            self._channel.close()


class ParamikoLink:
    """Once it exists, the host's key is verified and the user logged in. Silence closes it."""

    def __init__(self, config: SshConfig, prompter: Prompter, hops: int = 0) -> None:
        self._cleanup = contextlib.ExitStack()
        self._closed = threading.Event()
        self._proxy_errors: ErrorReader | None = None
        self._connect_again = functools.partial(ParamikoLink, config, prompter, hops)
        self._has_session = False
        try:
            self._socket = _WatchedSocket(self._dial(config, prompter, hops))
            self._cleanup.callback(self._socket.close)
            self._transport = paramiko.Transport(self._socket, default_window_size=WINDOW)  # type: ignore[arg-type]
            self._cleanup.callback(self._transport.close)
            self._shake_hands(config, prompter)
        except BaseException as error:
            self.close()
            if isinstance(error, paramiko.ssh_exception.IncompatiblePeer):
                raise NeedsOpenSSH(f"paramiko shares no algorithm with it: {error}") from None
            if isinstance(error, _LINK_ERRORS):
                said = self._proxy_errors.text() if self._proxy_errors else ""
                why = said or str(error) or "the connection closed"
                raise Unreachable(f"{config.hostname} port {config.port}: {why}") from None
            raise
        for task in (self._watch, self._ping):
            threading.Thread(target=task, daemon=True).start()

    def _dial(self, config: SshConfig, prompter: Prompter, hops: int) -> Any:
        if jump := config.jump():
            if hops > MAX_HOPS:
                raise Refused("ProxyJump leads in a circle. Check the SSH config.")
            hop = ParamikoLink(jump, prompter, hops + 1)
            self._cleanup.callback(hop.close)
            target = (config.hostname, config.port)
            origin = ("127.0.0.1", 0)
            return hop._transport.open_channel(
                "direct-tcpip", target, origin, timeout=config.connect_timeout
            )
        if command := config.get("proxycommand"):
            return self._start_proxy(config.expand(command))
        direct = socket.create_connection((config.hostname, config.port), config.connect_timeout)
        direct.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return direct

    def _start_proxy(self, command: str) -> socket.socket:
        """paramiko's own ProxyCommand spins for ever when the process dies."""
        ours, theirs = socket.socketpair()
        with theirs:
            proxy = subprocess.Popen(
                command,
                shell=True,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        self._cleanup.callback(proxy.wait)
        self._cleanup.callback(proxy.terminate)
        self._proxy_errors = ErrorReader(lambda: proxy.stderr.read(4096) if proxy.stderr else b"")
        return ours

    def _shake_hands(self, config: SshConfig, prompter: Prompter) -> None:
        known = KnownHost(config)

        def is_unknown(algorithm: str) -> bool:
            key_type = "ssh-rsa" if algorithm.startswith("rsa-") else algorithm
            return key_type not in known.key_types

        # Ask first for a type of key that known_hosts has, and for the quickest ciphers.
        options = self._transport.get_security_options()
        algorithms = [name for name in options.key_types if "-cert-" not in name]
        options.key_types = sorted(algorithms, key=is_unknown)
        options.ciphers = sorted(options.ciphers, key=lambda cipher: "gcm" not in cipher)
        self._transport.start_client(timeout=config.connect_timeout)
        known.verify(self._transport.get_remote_server_key(), prompter)
        log_in(self._transport, config, prompter)

    def _ping(self) -> None:
        """paramiko's keepalive asks for no reply, and so never notices silence."""
        while not self._closed.wait(PING_SECONDS):
            with contextlib.suppress(*_LINK_ERRORS):
                self._transport.global_request("keepalive@openssh.com", wait=True)

    def _watch(self) -> None:
        while not self._closed.wait(1):
            if time.monotonic() - self._socket.heard > SILENCE_SECONDS:
                self._transport.close()
                return

    @property
    def is_open(self) -> bool:
        return self._transport.is_active()

    def open(self) -> ChannelStream:
        try:
            channel = self._transport.open_session()
            channel.exec_command(REMOTE_COMMAND)
        except _LINK_ERRORS as error:
            if not (self._has_session and isinstance(error, paramiko.ChannelException)):
                raise Unreachable(f"the host opened no session: {error}") from None
            second = self._connect_again()  # the server allows one session for each connection
            self._cleanup.callback(second.close)
            return second.open()
        self._has_session = True
        return ChannelStream(channel)

    def close(self) -> None:
        self._closed.set()
        with contextlib.suppress(OSError, EOFError):
            self._cleanup.close()
