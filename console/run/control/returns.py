"""Gives back each machine that nothing needs any more, whichever console asked for it."""

import contextlib
import threading
import time
from collections.abc import Callable

from console.base.secrets import Secrets
from console.errors import ConsoleError
from console.providers.provider import ProviderError
from console.recipe.secrets import masked_error
from console.run.control.renting import alone_with_machine, provider_for
from console.run.store.recall import known_secrets, with_values_for
from console.run.store.rentals import Rental, all_rentals, find_rental
from console.run.store.runs import find_by_id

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
        self._failures: list[Rental] = []
        self._next_look = 0.0

    @property
    def is_at_work(self) -> bool:
        return any(thread.is_alive() for thread in self._threads.values())

    def take_news(self) -> list[str]:
        return [self._news.pop(0) for _ in range(len(self._news))]

    def take_failures(self) -> list[Rental]:
        return [self._failures.pop(0) for _ in range(len(self._failures))]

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
            self._tell(rental, f"giving back {rental.title}")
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
                provider.give_back(lambda text: self._tell(rental, text))
                return ""
            except ConsoleError as error:  # a second try would not help
                return str(error)
            except (ProviderError, OSError, ValueError) as error:
                problem = masked_error(f"{str(error).rstrip('.')}.", secrets)
        return problem


def _is_free(rental: Rental) -> bool:
    """Two runs may have got the same box from the same commands. It goes after the last."""
    return not rental.is_needed and not shared_with(rental)


def shared_with(rental: Rental) -> list[Rental]:
    return [
        other
        for other in (all_rentals() if rental.destination else ())
        if other.key != rental.key and other.destination == rental.destination
        if other.host.machine.provider.get("release") == rental.host.machine.provider.get("release")
        if other.is_needed
    ]


def _secrets_of(rental: Rental) -> Secrets:
    known = Secrets()
    with contextlib.suppress(ConsoleError):
        known = known_secrets(find_by_id(rental.run))
    return with_values_for(rental.host.machine.provider, known)
