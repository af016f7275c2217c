"""What every transport offers: a bash on the host, as a stream of bytes."""

import threading
from collections.abc import Callable
from typing import NamedTuple, Protocol

from console.model.vocabulary import Reason

REMOTE_COMMAND = "bash -s"  # means the same to sh, tcsh and fish; the script follows on stdin


class HostError(Exception):
    """The host was reached, but cannot be used."""

    reason = Reason.SETUP_FAILED


class Unreachable(HostError):
    """There is no connection, or it was lost."""

    reason = Reason.HOST_UNREACHABLE


class Refused(Unreachable):
    """A key or a login was refused. Trying again helps only on a machine that is starting."""


class Untrusted(Refused):
    """The host's key is unknown, changed or revoked."""


class AgentDied(Unreachable):
    """The link held, and the agent ended."""


class NeedsOpenSSH(Refused):
    """paramiko cannot log in, but the system's ssh may."""


class Prompter(Protocol):
    """Puts a connection's questions to the user."""

    owns_terminal: bool  # the system's ssh may then ask its own

    def confirm(self, question: str) -> bool: ...

    def secret(self, question: str) -> str | None: ...


class NoPrompter:
    """Declines every question."""

    owns_terminal = False

    def confirm(self, question: str) -> bool:
        return False

    def secret(self, question: str) -> str | None:
        return None


class LastWords(NamedTuple):
    errors: str  # the end of standard error
    link_failed: bool  # as opposed to the remote command


class Stream(Protocol):
    """The standard input and output of one bash."""

    def send(self, data: bytes) -> None: ...

    def receive(self, seconds: float) -> bytes:
        """Empty at the end. Raises Unreachable if nothing comes in time."""

    def last_words(self) -> LastWords:
        """After the end."""

    def close(self) -> None: ...


class Link(Protocol):
    """A transport to one host."""

    def open(self) -> Stream: ...

    def close(self) -> None: ...


class ErrorReader:
    """Reads standard error as it comes, since unread it would block standard output."""

    def __init__(self, read: Callable[[], bytes]) -> None:
        self._tail = b""
        self._thread = threading.Thread(target=self._run, args=(read,), daemon=True)
        self._thread.start()

    def _run(self, read: Callable[[], bytes]) -> None:
        while True:
            try:
                data = read()
            except TimeoutError:
                continue
            except (OSError, ValueError):
                return
            if not data:
                return
            self._tail = (self._tail + data)[-2000:]

    def text(self) -> str:
        self._thread.join(1)
        return self._tail.decode(errors="replace").strip()
