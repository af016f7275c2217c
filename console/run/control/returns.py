"""Gives back each machine that nothing needs any more, whichever console asked for it."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from console.base.secrets import Secrets
from console.errors import ConsoleError
from console.model.job import Machine
from console.providers.provider import ProviderError
from console.providers.table import provider_of
from console.recipe.secrets import masked_error
from console.run.control.renting import alone_with_machine, provider_for
from console.run.store.recall import known_secrets, with_values_for
from console.run.store.rentals import Rental, all_rentals, find_rental
from console.run.store.runs import find_by_id

T = TypeVar("T")
WAITS_BEFORE_TRIES = (0, 2, 5)
SECONDS_BETWEEN_LOOKS = 0.2


class Returns:
    """It takes each machine up once. One that cannot be given back keeps its record, with why."""

    def __init__(self) -> None:
        self.secrets: dict[str, Secrets] = {}  # by run, as far as they are at hand
        # Only these are tried after an earlier failure, so that no other command is held up.
        self.own_runs: set[str] = set()
        self._threads: dict[str, threading.Thread] = {}  # by the machine's name
        self._news: list[str] = []
        self._warnings: list[str] = []
        self._failures: list[Rental] = []
        self._next_look = 0.0

    @property
    def is_at_work(self) -> bool:
        return any(thread.is_alive() for thread in self._threads.values())

    def take_news(self) -> list[str]:
        return _take_all(self._news)

    def take_warnings(self) -> list[str]:
        return _take_all(self._warnings)

    def take_failures(self) -> list[Rental]:
        return _take_all(self._failures)

    def look(self, now: bool = False, only: Callable[[Rental], bool] = lambda _: True) -> None:
        """Call it often. It does not wait."""
        if not now and time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + SECONDS_BETWEEN_LOOKS
        for rental in filter(only, all_rentals()):
            is_due = not rental.problem or rental.runs & self.own_runs
            if is_due and rental.name not in self._threads and _is_free(rental):
                thread = threading.Thread(target=self._give_back, args=(rental,), daemon=True)
                self._threads[rental.name] = thread
                thread.start()

    def wait(self, tell: Callable[[str], object], until: Callable[[], object] = bool) -> None:
        while True:
            is_at_work = self.is_at_work  # read first, so that all news is told
            for line in self.take_news():
                tell(line)
            if until() or not is_at_work:
                return
            time.sleep(0.03)

    def _tell(self, rental: Rental, text: str) -> None:
        self._news.append(f"[{rental.host.name}] {text}")

    def _give_back(self, seen: Rental) -> None:
        with alone_with_machine(seen.key, seen.host.machine):
            rental = find_rental(seen.key)
            if rental is None:  # another console was quicker
                return
            if not _is_free(rental):
                self._threads = {n: t for n, t in self._threads.items() if n != seen.name}
                return
            self._tell(rental, f"giving back {rental.title} of {rental.owner}")
            if problem := self._try_to_give_back(rental):
                rental = rental._replace(problem=problem)
                self._failures.append(rental)
                with contextlib.suppress(OSError):  # on a full disk, it still shows as held
                    rental.save()
            else:
                rental.forget()

    def _try_to_give_back(self, rental: Rental) -> str:
        """Returns why it failed."""
        secrets, problem = Secrets(), ""
        for seconds in WAITS_BEFORE_TRIES:
            time.sleep(seconds)
            try:
                secrets = self.secrets.get(rental.run) or _secrets_of(rental)
                provider = provider_for(rental, secrets)
                if warning := provider.give_back(lambda text: self._tell(rental, text)):
                    self._warnings.append(f"{rental.host.name}: {masked_error(warning, secrets)}")
                return ""
            except ConsoleError as error:  # a second try would not help
                return str(error)
            except (ProviderError, OSError, ValueError) as error:
                problem = masked_error(f"{str(error).rstrip('.')}.", secrets)
        return problem


def _take_all(entries: list[T]) -> list[T]:
    """Another thread may be adding to them."""
    return [entries.pop(0) for _ in range(len(entries))]


def _is_free(rental: Rental) -> bool:
    """Two runs may have got the same box from the same commands. It goes after the last."""
    return not rental.is_needed and not shared_with(rental)


def shared_with(rental: Rental) -> list[Rental]:
    def machine_of(one: Rental) -> Machine:
        return one.host.machine._replace(ssh=one.destination)

    provider = provider_of(rental.host.machine)
    if not (provider and rental.destination):
        return []
    others = [other for other in all_rentals() if other.key != rental.key]
    others = [o for o in others if provider.may_be_one(machine_of(rental), machine_of(o))]
    return [other for other in others if other.is_needed]


def _secrets_of(rental: Rental) -> Secrets:
    known = Secrets()
    with contextlib.suppress(ConsoleError):
        known = known_secrets(find_by_id(rental.run))
    return with_values_for(rental.host.machine.provider, known)
