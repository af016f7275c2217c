"""When to connect to a host again, and when to stop trying."""

import time

from console.hosts.link import AgentDied, HostError, Refused, Unreachable, Untrusted

WAIT_SECONDS = (0.2, 0.5, 1, 2, 5)
# A first handshake may be cut, but a host that times out is waited for only once.
FIRST_TRIES = 3
FIRST_TRIES_SECONDS = 10
FIRST_LOGIN_SECONDS = 60  # a new machine may answer before it has the user's key
MAX_AGENT_DEATHS = 5
MAX_FRUITLESS_CONNECTIONS = 15
STEADY_SECONDS = 30  # a link that follows a silent job for this long has done its work
_ABOUT_NEW_KEYS = (
    "Each rented machine has a new one. To trust those, set `StrictHostKeyChecking accept-new` for "
    "them in your SSH config, and `UserKnownHostsFile /dev/null` if the provider reuses addresses."
)


class Retries:
    """Connecting is no progress, so a link that always fails just after that is given up too."""

    def __init__(self, reconnect_timeout: float) -> None:
        self.has_connected = False
        self._timeout = reconnect_timeout
        self._is_rented = False
        self._started = self._lost_at = self._unrefused_at = time.monotonic()
        self._failures = 0  # since the last connection
        self._fruitless_connections = 0  # these two: since the last progress
        self._agent_deaths = 0

    def begin(self, host_has_answered: bool, is_rented: bool = False) -> None:
        """A job of a batch may begin late, and on a host that another has already reached.

        A rented machine gets more patience. It may be starting, and if the job is given up, the
        machine goes with all that is on it.
        """
        self._is_rented = is_rented
        self._started = time.monotonic()
        self.has_connected |= host_has_answered

    def note_connection(self) -> None:
        self.has_connected = True
        self._failures = 0
        self._fruitless_connections += 1

    def note_progress(self) -> None:
        self._fruitless_connections = self._agent_deaths = 0

    def seconds_to_wait(self, error: HostError, advice: str) -> float:
        """Raises HostError if there is to be no further try."""
        if isinstance(error, Untrusted) and self._is_rented:  # the usual advice needs the machine
            raise Untrusted(f"The machine's host key is not trusted. {_ABOUT_NEW_KEYS}")
        if isinstance(error, Refused) and not self._is_rented:
            raise error
        now = time.monotonic()
        cause = str(error).rstrip(".")
        self._failures += 1
        if self._failures == 1:
            self._lost_at = now
        self._agent_deaths += isinstance(error, AgentDied)
        if self._agent_deaths >= MAX_AGENT_DEATHS:
            raise HostError(f"The console's agent keeps stopping on the host: {cause}. {advice}")
        if self._fruitless_connections >= MAX_FRUITLESS_CONNECTIONS:
            count = self._fruitless_connections
            raise Unreachable(f"{count} connections in a row ended at once: {cause}. {advice}")
        if not isinstance(error, Refused):
            self._unrefused_at = now
        if self.has_connected or self._is_rented:
            may_retry = now - self._lost_at < self._timeout
            if not self.has_connected:
                may_retry &= now - max(self._unrefused_at, self._lost_at) < FIRST_LOGIN_SECONDS
        else:
            may_retry = self._failures < FIRST_TRIES and now - self._started < FIRST_TRIES_SECONDS
        if not may_retry:
            raise Unreachable(f"{cause}. {advice}")
        step = max(self._failures, self._fruitless_connections // 3)
        return WAIT_SECONDS[min(step, len(WAIT_SECONDS)) - 1]
