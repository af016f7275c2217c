"""How the jobs of several runs, or of several variants, share the way to one host."""

import threading

from console.hosts.link import HostError
from console.hosts.sharing import SharedConnection
from console.model.job import Host
from console.run.store.batches import MAX_FOLLOWED


class Route:
    """Jobs are submitted one at a time and in order, so a tree is shipped once.

    The first few are followed. The others wait on the host, and are followed as seats come free.
    """

    def __init__(self) -> None:
        self.connection = SharedConnection()
        self.has_connected = False
        self.failure: HostError | None = None  # once one job has given up, the rest need not try
        self._lock = threading.Lock()
        self._to_submit: list[object] = []
        self._to_follow: list[object] = []

    def join(self, driver: object) -> None:
        with self._lock:
            self._to_submit.append(driver)
            self._to_follow.append(driver)

    def join_to_submit(self, driver: object) -> None:
        """Once more, for a cancel."""
        with self._lock:
            self._to_submit.append(driver)

    def may_submit(self, driver: object) -> bool:
        return self._to_submit[:1] == [driver]

    def may_follow(self, driver: object) -> bool:
        return driver in self._to_follow[:MAX_FOLLOWED]

    def note_submitted(self, driver: object) -> None:
        with self._lock:
            self._to_submit = [other for other in self._to_submit if other is not driver]

    def leave(self, driver: object) -> None:
        self.note_submitted(driver)
        with self._lock:
            self._to_follow = [other for other in self._to_follow if other is not driver]
            if not self._to_follow:
                self.connection.close()


class Routes:
    """For runs that are started, or taken up, together."""

    def __init__(self) -> None:
        self._by_destination: dict[tuple[str, ...], Route] = {}

    def to(self, host: Host, rental: str = "") -> Route:
        """`rental` is the key of its machine, if that is got for the run."""
        # Two names may stand for two lines on one machine, and each needs its own seats.
        machine = host.machine
        key = (host.name, machine.ssh, machine.ssh_config, machine.transport, rental)
        return self._by_destination.setdefault(key, Route())

    def close(self) -> None:
        for route in self._by_destination.values():
            route.connection.close()
