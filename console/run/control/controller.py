"""Starts, follows, leaves and cancels stored runs, for a command and for the app alike."""

import functools
from collections.abc import Callable, Collection, Mapping

from console.base.secrets import Secrets
from console.hosts.link import Prompter
from console.model.job import Job
from console.run.control.driver import Driver
from console.run.control.renting import Renter, rental_key
from console.run.control.returns import Returns
from console.run.control.routes import Routes
from console.run.store.index.results import remember
from console.run.store.jobs import StoredJob
from console.run.store.recall import secrets_of
from console.run.store.rentals import name_of_job
from console.run.store.runs import StoredRun
from console.run.store.state import RunState


class Controller:
    """Has a driver for each unfinished job. It only stores what they get; `RunState` reads that."""

    def __init__(self, prompter: Prompter) -> None:
        self._prompter = prompter
        self._runs: dict[str, StoredRun] = {}
        self._drivers: dict[str, list[Driver]] = {}  # by run
        self._routes: list[Routes] = []
        self.returns = Returns()

    def start(
        self,
        runs: Collection[StoredRun],
        secrets: Mapping[str, Secrets] = {},
        follow: bool = True,
        cancel: bool = False,
        only: Callable[[StoredJob], bool] = lambda _: True,
    ) -> None:
        """Variants, and runs that start together, share connections. A followed run stays so.

        `secrets` are by run, as far as they are at hand. Without `follow`, each driver ends once
        its host has the job. Whoever calls this must also let `returns` look, now and then.
        """
        has_variants = any(run.manifest.variants for run in runs)
        routes = Routes() if len(runs) > 1 or has_variants else None
        if routes:
            self._routes.append(routes)
        followed = {run.id for run in self.running}
        new = [run for run in runs if run.id not in followed]
        renters: dict[str, Renter] = {}  # by key
        for run in new:
            run.refuse_if_bundle("contact hosts")
            read_secrets = _reader_of_secrets(run, secrets.get(run.id))
            drivers = []
            for folder in filter(only, run.jobs()):
                if folder.contact().is_complete:
                    continue
                job, source = folder.job(), run.manifest.source
                renter = _renter_for(run, folder, job, renters)
                if renter and renter.rental and not cancel:
                    read_secrets()  # if they are lacking, the job must not be given up for it
                drivers.append(
                    Driver(folder, job, source, read_secrets, self._prompter, routes, renter)
                )
            self._drivers[run.id], self._runs[run.id] = drivers, run
        self.returns.secrets |= secrets
        self.returns.own_runs |= {run.id for run in runs}
        for run in runs if cancel else ():
            self.cancel(run)
        for run in new:
            for driver in self._drivers[run.id]:
                if driver.take_up_again():
                    run.forget_brief()
                driver.follows = follow
                driver.start()

    @property
    def _all(self) -> list[Driver]:
        return [driver for drivers in self._drivers.values() for driver in drivers]

    @property
    def running(self) -> list[StoredRun]:
        """Those that still have a driver."""
        return [
            run for run in self._runs.values() if any(map(Driver.is_alive, self._drivers[run.id]))
        ]

    def take_ended(self) -> list[StoredRun]:
        """Each run once, when its drivers have ended."""
        running = {run.id for run in self.running}
        ended = [run for run in self._runs.values() if run.id not in running]
        for run in ended:
            del self._runs[run.id], self._drivers[run.id]
        return ended

    @property
    def is_dispatched(self) -> bool:
        """Whether every job could go on without this process."""
        return all(driver.dispatched.is_set() or not driver.is_alive() for driver in self._all)

    def wait(self, seconds: float) -> None:
        """May return early when a job ends."""
        if driver := next(filter(Driver.is_alive, self._all), None):
            driver.join(seconds)

    def wait_for_all(self) -> None:
        while self.running:
            self.wait(0.1)

    def cancel(self, run: StoredRun | None = None) -> None:
        """By default, all."""
        for driver in self._drivers[run.id] if run else self._all:
            driver.cancel()

    def leave(self) -> None:
        """Stops following. The jobs go on."""
        for driver in self._all:
            driver.leave()

    def abandon(self) -> None:
        """Stops waiting for the hosts to confirm a cancel."""
        for driver in self._all:
            driver.abandon()

    def close(self) -> None:
        for routes in self._routes:
            routes.close()


def _reader_of_secrets(run: StoredRun, at_hand: Secrets | None) -> Callable[[], Secrets]:
    return functools.cache(lambda: at_hand or secrets_of(run))


def _renter_for(
    run: StoredRun, folder: StoredJob, job: Job, renters: dict[str, Renter]
) -> Renter | None:
    if not job.host.machine.provider:
        return None
    owner = run.manifest.batch or run.id
    key = rental_key(owner, job.host, job.shard)
    renter = renters.setdefault(key, Renter(key, owner, run.id, job.host))
    renter.jobs.append(name_of_job(folder))
    return renter


def conclude(state: RunState) -> RunState:
    """For a run that has been followed to its end: stores its verdict for listings and history."""
    state.save_brief()
    remember(state)
    return state
