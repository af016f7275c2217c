"""What every transport offers: a bash on the host, as a stream of bytes."""

import threading
from collections.abc import Callable
from typing import Protocol

REMOTE_COMMAND = "bash -s"  # means the same to sh, tcsh and fish; the script follows on stdin


class HostError(Exception):
    reason = "setup_failed"


class Unreachable(HostError):
    reason = "host_unreachable"


class Refused(Unreachable):
    """A key or a login was refused, so trying again would not help."""


class NeedsOpenSSH(Refused):
    pass


class Prompter(Protocol):
    owns_terminal: bool

    def confirm(self, question: str) -> bool: ...

    def secret(self, question: str) -> str | None: ...


class Nobody:
    owns_terminal = False

    def confirm(self, question: str) -> bool:
        return False

    def secret(self, question: str) -> str | None:
        return None


class Stream(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self, seconds: float) -> bytes:
        """Empty at the end. Raises Unreachable if nothing comes in time."""

    def last_words(self) -> tuple[str, bool]:
        """After the end: the standard error, and whether the link itself failed."""

    def close(self) -> None: ...


class Link(Protocol):
    def open(self) -> Stream: ...

    def close(self) -> None: ...


class Drain:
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
