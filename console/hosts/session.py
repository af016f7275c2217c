"""Starts the agent over a link, and exchanges frames with it."""

import contextlib
from collections.abc import Callable

from console.base.secrets import Secrets
from console.base.text import plain
from console.hosts import bootstrap, containers
from console.hosts.link import AgentDied, HostError, Link, Refused, Stream, Unreachable, Untrusted
from console.model.job import Host
from console.protocol.entry import SETUP_FAILED
from console.protocol.frames import Frame, FrameReader

SETUP_SECONDS = 300.0  # `activate` may be slow
SILENCE_SECONDS = 15.0  # the agent sends two beats a second
_OPENSSH_REFUSALS = {
    "Host key verification failed": Untrusted,
    "REVOKED": Untrusted,
    "Permission denied": Refused,
}
Tell = Callable[[str], object]  # hears, every few seconds, what a slow start is waiting for


class AgentSession:
    """Once it exists, an agent with this console's own code is listening. It owns the link."""

    def __init__(self, host: Host, link: Link, tell: Tell | None = None) -> None:
        """Without `tell`, an image that the host lacks is not pulled."""
        self._link = link
        self._has_image = containers.is_run_by_engine(host)
        self._secrets = Secrets()
        self._patience = SETUP_SECONDS
        self._reader = FrameReader(lambda: self._stream.receive(self._patience))
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(link.close)
            self._stream: Stream = link.open()
            cleanup.callback(self._stream.close)
            self._start_agent(host, tell)
            self._cleanup = cleanup.pop_all()
        self._patience = SILENCE_SECONDS

    def send(self, frame: Frame) -> None:
        self._stream.send(frame.pack())

    def receive(self) -> Frame:
        try:
            return self._reader.frame()
        except EOFError:
            raise self._why_it_ended(was_starting=False) from None

    def run_outside(self, script: str) -> None:
        """Runs bash on the host itself, outside `wrap` or `image`."""
        with contextlib.closing(self._link.open()) as stream:
            stream.send(script.encode())
            while stream.receive(SETUP_SECONDS):
                pass
            if (last_words := stream.last_words()).link_failed:
                raise Unreachable(last_words.errors or "the connection closed")

    def close(self) -> None:
        self._cleanup.close()

    def _start_agent(self, host: Host, tell: Tell | None) -> None:
        self._stream.send(bootstrap.agent_script(host, may_pull=tell is not None).encode())
        try:
            while True:  # past whatever the login prints
                line = self._reader.line().decode(errors="replace").strip()
                if line == bootstrap.READY:
                    return
                if bootstrap.VARIABLE in line:
                    name, _, value = line.partition(bootstrap.VARIABLE)[2].partition("=")
                    self._secrets.learn([(name, value)])
                elif line == bootstrap.NEEDS_CODE:
                    self._stream.send(bootstrap.library().files)
                elif tell and line == containers.PULLING:
                    tell(f"pulling {host.machine.image}")
        except EOFError:
            raise self._why_it_ended(was_starting=True) from None

    def _why_it_ended(self, was_starting: bool) -> HostError:
        said, link_failed = self._stream.last_words()
        before, mark, cause = self._secrets.mask(plain(said)).rpartition(SETUP_FAILED)
        if mark:
            return HostError("\n".join([cause.strip(), *before.strip().splitlines()[-5:]]))
        last = " ".join(cause.splitlines()[-3:])
        if was_starting and not link_failed:
            advice = "The host needs bash; check `wrap` too."
            if self._has_image:
                advice = "The image needs bash, and the engine a way to pass the GPUs."
            return HostError(
                f"The agent did not start: {last.rstrip('.') or 'no output'}. {advice}"
            )
        for text, refusal in _OPENSSH_REFUSALS.items() if was_starting else ():
            if text in said:
                return refusal(last)
        if not link_failed:
            return AgentDied(last or "it left no message")
        return Unreachable(last or "the connection closed")
