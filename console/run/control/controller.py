"""Starts, follows, leaves and cancels a stored run."""

import functools
from collections.abc import Collection
from typing import Self

from console.base.secrets import Secrets
from console.hosts.link import Prompter
from console.run.control.driver import Driver
from console.run.control.routes import Routes
from console.run.store.recall import secrets_of
from console.run.store.runs import StoredRun


class Controller:
    """Has a driver for each unfinished job. It only stores what they get; `RunState` reads that."""

    def __init__(
        self,
        run: StoredRun,
        prompter: Prompter,
        secrets: Secrets | None = None,
        routes: Routes | None = None,
    ) -> None:
        """Runs with the same `routes` share their connections, in the order of their `start`."""
        run.refuse_if_bundle("contact hosts")
        self.run = run
        read_secrets = functools.cache(lambda: secrets or secrets_of(run))
        self._drivers = [
            Driver(job, run.manifest.source, read_secrets, prompter, routes)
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


class Group:
    """The controllers of runs that go together. Several share their connections."""

    def __init__(
        self, runs: Collection[StoredRun], prompter: Prompter, secrets: dict[str, Secrets]
    ) -> None:
        """`secrets` are by run, as far as they are at hand."""
        self._routes = Routes() if len(runs) > 1 else None
        self.controllers = [
            Controller(run, prompter, secrets.get(run.id), self._routes) for run in runs
        ]

    def start(self, follow: bool = True) -> None:
        for controller in self.controllers:
            controller.start(follow)

    @property
    def is_active(self) -> bool:
        return any(controller.is_active for controller in self.controllers)

    def wait(self, seconds: float) -> None:
        if active := next((one for one in self.controllers if one.is_active), None):
            active.wait(seconds)

    def cancel(self) -> None:
        for controller in self.controllers:
            controller.cancel()

    def leave(self) -> None:
        for controller in self.controllers:
            controller.leave()

    def abandon(self) -> None:
        for controller in self.controllers:
            controller.abandon()

    def close(self) -> None:
        if self._routes:
            self._routes.close()
