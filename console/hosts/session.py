"""A connection to the agent on one host."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

from console.evidence.job import Host
from console.evidence.texts import plain
from console.hosts import scripts
from console.hosts.link import HostError, Link, NeedsOpenSSH, Prompter, Refused, Stream, Unreachable
from console.hosts.process_link import ProcessLink, openssh_link
from console.hosts.ssh_config import SshConfig
from console.worker import frames

SETUP_SECONDS = 300.0  # `activate` may be slow
SILENCE_SECONDS = 15.0  # the agent sends two beats a second
Message = dict[str, Any]
_FINAL = ("Host key verification failed", "Permission denied", "REVOKED")


def connect(host: Host, prompter: Prompter) -> "Session":
    if host.ssh == "local":
        return Session(host, ProcessLink(["bash", "-s"]))
    config = SshConfig(host.ssh, host.ssh_config)
    if host.transport != "paramiko" and config.has_live_master():
        return Session(host, openssh_link(host, config, may_ask=False))
    if host.transport == "openssh":
        return Session(host, openssh_link(host, config, prompter.owns_terminal))
    from console.hosts.paramiko_link import ParamikoLink

    try:
        link = ParamikoLink(config, prompter)
    except NeedsOpenSSH as lack:
        advice = f"Check that `ssh {host.ssh}` works."
        if host.transport == "paramiko":
            raise Refused(f'{lack}. {advice} If it does, set transport = "openssh".') from None
        try:
            return Session(host, openssh_link(host, config, prompter.owns_terminal))
        except Unreachable as error:
            raise Refused(f"{lack}. OpenSSH said: {error} {advice}") from None
    return Session(host, link)


class Session:
    def __init__(self, host: Host, link: Link) -> None:
        self.host, self._link = host, link
        self._patience = SETUP_SECONDS
        self._reader = frames.Reader(lambda: self._stream.receive(self._patience))
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(link.close)
            self._stream: Stream = link.open()
            cleanup.callback(self._stream.close)
            self._boot()
            self._cleanup = cleanup.pop_all()
        self._patience = SILENCE_SECONDS

    def _boot(self) -> None:
        self._stream.send(scripts.agent_script(self.host).encode())
        try:
            while True:  # past whatever the login prints
                line = self._reader.line().decode(errors="replace").strip()
                if line == f"{scripts.READY} ready":
                    return
                if line == f"{scripts.READY} empty":
                    self._stream.send(scripts.library()[1])
        except EOFError:
            raise self._why_it_ended(starting=True) from None

    def _why_it_ended(self, starting: bool) -> HostError:
        said, link_failed = self._stream.last_words()
        before, mark, cause = plain(said).rpartition(scripts.FAILED)
        if mark:
            return HostError("\n".join([cause.strip(), *before.strip().splitlines()[-5:]]))
        last = " ".join(cause.splitlines()[-3:])
        if link_failed or not starting:
            kind = Refused if starting and any(text in said for text in _FINAL) else Unreachable
            return kind(last or "the connection closed")
        return HostError(f"The agent did not start: {last or 'no output'}. The host needs bash; check `wrap` too.")

    def send(self, op: str, **fields: Any) -> None:
        self._stream.send(frames.pack({"op": op, **fields}))

    def call(
        self, op: str, upload: Iterable[bytes] | None = None,
        listen: Callable[[Message, bytes], object] = lambda *_: None, **fields: Any,
    ) -> Message:  # fmt: skip
        self.send(op, **fields)
        if upload is not None:
            for chunk in upload:
                self._stream.send(frames.pack({}, chunk))
            self._stream.send(frames.pack({}))
        while True:
            try:
                header, payload = self._reader.frame()
            except EOFError:
                raise self._why_it_ended(starting=False) from None
            if header["kind"] == "reply":
                return header
            if header["kind"] == "error":
                raise HostError(header["detail"])
            listen(header, payload)

    def run_outside(self, script: str) -> None:
        """Runs bash on the host itself, outside `wrap`."""
        with contextlib.closing(self._link.open()) as stream:
            stream.send(script.encode())
            while stream.receive(SETUP_SECONDS):
                pass

    def close(self) -> None:
        self._cleanup.close()
