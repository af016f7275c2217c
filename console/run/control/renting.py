"""Gets the machine for a host that has a provider, and replaces one that is lost."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from console.base.files import digest
from console.base.secrets import Secrets
from console.base.text import one_line, shorten
from console.errors import ConsoleError
from console.hosts.link import HostError, Unreachable
from console.model.job import Host, Machine
from console.providers.provider import (
    Exhausted,
    Lost,
    NoAnswer,
    Order,
    Provider,
    ProviderError,
    Ready,
    Waiting,
)
from console.providers.table import provider_of
from console.recipe.secrets import masked_error
from console.run.store.rentals import Rental, alone_with, find_rental

MAX_REPLACEMENTS = 3
PAUSE_SECONDS = (0.1, 3)  # between two looks; the longer a wait lasts, the rarer they are


class NotWanted(Exception):
    """There is no machine, and none is to be asked for."""


def rental_key(owner: str, masked_host: Host, shard: int) -> str:
    """The jobs of a run or a batch share a machine, unless they ask for different ones."""
    machine, provider = masked_host.machine, _provider_type(masked_host.machine)
    asked = {key: value for key, value in machine.provider.items() if key != "folder"}
    parts = [
        owner,
        masked_host.name,
        machine.ssh,
        machine.max_time,
        json.dumps(asked, sort_keys=True),
    ]
    if provider.runs_image:
        parts += [machine.image, machine.workdir]
    return digest(*parts, shard if provider.serves_one_shard else 0)


def _provider_type(machine: Machine) -> type[Provider]:
    if provider := provider_of(machine):
        return provider
    raise ConsoleError("This console lacks the provider of that machine. Upgrade patch-console.")


def provider_for(rental: Rental, secrets: Secrets) -> Provider:
    machine = rental.host.machine
    order = Order(
        name=rental.name,
        owner=rental.owner,
        machine=machine._replace(provider=secrets.unmask(machine.provider)),
        folder=rental.folder,
        mask=lambda text: masked_error(text, secrets),
    )
    return _provider_type(machine)(order)


def alone_with_machine(key: str, machine: Machine) -> AbstractContextManager[None]:
    """A fixed `ssh` is one machine for all runs. None may get it while another gives it back."""
    return alone_with(digest(machine.ssh) if machine.ssh else key)


class Renter:
    """Serves the drivers of one console that share a machine. It never gives that back for good."""

    def __init__(self, key: str, owner: str, run: str, masked_host: Host) -> None:
        self.key = key
        self.jobs: list[str] = []  # all must be here before the first asks, or it could go early
        self._wanted = Rental(key, "", masked_host, owner, run, jobs=[], since=0)
        self._provider: Provider | None = None
        self._failure = ""  # so that the rest of a batch does not ask again

    @property
    def rental(self) -> Rental | None:
        return find_rental(self.key)

    def wait_for_machine(
        self,
        secrets: Secrets,
        tell: Callable[[str], object],
        pause: Callable[[float], object] = time.sleep,
        may_ask: Callable[[], bool] = lambda: True,
    ) -> tuple[Rental, Ready]:
        """`pause` may raise to end the wait. Raises HostError, or NotWanted unless it `may_ask`."""
        started = time.monotonic()
        while True:
            with alone_with_machine(self.key, self._wanted.host.machine):
                rental, state = self._advance(secrets, may_ask())
            if isinstance(state, Ready):
                return rental, state
            tell(shorten(one_line(masked_error(state.why, secrets)), 400))
            least, most = PAUSE_SECONDS
            pause(min(max(least, (time.monotonic() - started) / 20), most))

    @contextlib.contextmanager
    def held_by_this_process(self) -> Iterator[None]:
        """For a use that has no stored job."""
        with alone_with_machine(self.key, self._wanted.host.machine):
            lock = self._record(may_ask=True).shell_lock
            lock.take_within(float("inf"))
        try:
            yield
        finally:
            lock.release()

    def _record(self, may_ask: bool) -> Rental:
        old = self.rental
        if old is None and not may_ask:
            raise NotWanted
        rental = old or self._wanted._replace(
            name=_new_name(), since=time.time(), destination=self._wanted.host.machine.ssh
        )
        rental = rental._replace(jobs=list(dict.fromkeys(rental.jobs + self.jobs)), problem="")
        if rental != old:
            rental.save()
        return rental

    def _advance(self, secrets: Secrets, may_ask: bool) -> tuple[Rental, Ready | Waiting]:
        if self._failure:
            raise HostError(self._failure)
        rental = self._record(may_ask)
        if self._provider is None or self._provider.order.name != rental.name:
            self._provider = provider_for(rental, secrets)
        try:
            return self._look(rental, self._provider, may_ask)
        except NoAnswer as error:
            raise Unreachable(str(error)) from None
        except ProviderError as error:
            self._failure = str(error)
            raise HostError(self._failure) from None

    def _look(
        self, rental: Rental, provider: Provider, may_ask: bool
    ) -> tuple[Rental, Ready | Waiting]:
        try:
            state = provider.advance()
        except Lost as lost:
            if not may_ask:
                raise NotWanted from None
            if isinstance(lost, Exhausted):
                rental = rental._replace(exhaustions=[*rental.exhaustions, rental.name])
            return _replace(rental, provider, str(lost)), Waiting(f"{lost}; getting another")
        if isinstance(state, Waiting):
            if not may_ask:
                raise NotWanted
            if time.time() > rental.deadline:
                raise ProviderError(f"No machine came within `max_time`. Last: {state.why}")
        elif state.ssh != rental.destination:
            rental = rental._replace(destination=state.ssh)
            rental.save()
        return rental, state


def _replace(rental: Rental, provider: Provider, loss: str) -> Rental:
    if len(rental.losses) >= MAX_REPLACEMENTS:
        raise ProviderError(
            f"{loss}. That is {len(rental.losses) + 1} in one run, so no other was asked for. "
            "Try again when the cause is gone."
        )
    if time.time() > rental.deadline:  # as when the app takes up a run of last week
        raise ProviderError(f"{loss}, and `max_time` is over. Raise that, or attach sooner.")
    if warning := provider.give_back(lambda _: None):
        loss += f". {warning.rstrip('.')}"
    rental = rental._replace(name=_new_name(), losses=[*rental.losses, provider.order.mask(loss)])
    rental.save()
    return rental


def _new_name() -> str:
    return f"console-{os.urandom(5).hex()}"
