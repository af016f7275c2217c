"""Starts, follows, leaves and cancels a stored run."""

import functools
from typing import Self

from console.base.secrets import Secrets
from console.hosts.link import Prompter
from console.run.control.driver import Driver
from console.run.store.recall import secrets_of
from console.run.store.runs import StoredRun


class Controller:
    """Has a driver for each unfinished job. It only stores what they get; `RunState` reads that."""

    def __init__(self, run: StoredRun, prompter: Prompter, secrets: Secrets | None = None) -> None:
        run.refuse_if_bundle("contact hosts")
        self.run = run
        read_secrets = functools.cache(lambda: secrets or secrets_of(run))
        self._drivers = [
            Driver(job, run.manifest.source, read_secrets, prompter)
            for job in run.jobs()
            if not job.contact().is_complete
        ]

    def start(self, follow: bool = True) -> Self:
        """Without `follow`, each driver ends once its host has the job."""
        for driver in self._drivers:
            if driver.take_up_again():
                self.run.forget_brief()
            driver.follows = follow
            driver.start()
        return self

    @property
    def is_dispatched(self) -> bool:
        """Whether every job could go on without this process."""
        return all(driver.dispatched.is_set() for driver in self._drivers)

    @property
    def is_active(self) -> bool:
        return any(driver.is_alive() for driver in self._drivers)

    def wait(self, seconds: float) -> None:
        """May return early when a job ends."""
        for driver in self._drivers:
            if driver.is_alive():
                driver.join(seconds)
                return

    def cancel(self) -> None:
        for driver in self._drivers:
            driver.cancel()

    def leave(self) -> None:
        """Stops following. The jobs go on."""
        for driver in self._drivers:
            driver.leave()

    def abandon(self) -> None:
        """Stops waiting for the hosts to confirm a cancel."""
        for driver in self._drivers:
            driver.abandon()
