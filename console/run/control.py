"""Starts, follows, leaves and cancels a stored run."""

import functools
import os
import re
from pathlib import Path

from console.errors import ConsoleError
from console.evidence.secrets import Secrets
from console.hosts.link import Prompter
from console.recipe.load import load_recipe, read_recipe
from console.recipe.model import Recipe
from console.run.driver import Driver
from console.run.store import StoredRun

MASK = re.compile(r"\*\*\*(\w+)\+*\*\*\*")


def recipe_of(run: StoredRun) -> Recipe:
    """The run's recipe as it is now."""
    manifest = run.manifest
    if manifest.repeats:
        raise ConsoleError("This run came from a bundle. Give that bundle to `console rerun` again.")
    if manifest.recipe_path:
        return load_recipe(Path(manifest.recipe_path), manifest.options)
    return read_recipe(manifest.recipe, Path(manifest.anchor), manifest.options)


def secrets_of(run: StoredRun) -> Secrets:
    """They are never stored, so they are read again from the recipe, or else from the environment."""
    masks = {found[0]: found[1] for part in run.parts() for found in MASK.finditer(part.spec.read_text())}
    known = Secrets({mask: os.environ[name] for mask, name in masks.items() if name in os.environ})
    if masks and not run.is_bundle:
        try:
            known.by_mask |= recipe_of(run).secrets.by_mask
        except ConsoleError:
            if not masks.keys() <= known.by_mask.keys():
                names = ", ".join(sorted(set(masks.values())))
                raise ConsoleError(
                    f"The values of {names} are not stored, and the recipe cannot be read. Export them."
                ) from None
    return known


class Controller:
    def __init__(self, run: StoredRun, prompter: Prompter, secrets: Secrets | None = None) -> None:
        run.require_own("contact hosts")
        self.run = run
        read_secrets = functools.cache(lambda: secrets or secrets_of(run))
        parts = [part for part in run.parts() if not part.contact().complete]
        self._drivers = [Driver(part, run.manifest.source, read_secrets, prompter) for part in parts]

    def start(self, follow: bool = True) -> "Controller":
        for driver in self._drivers:
            contact = driver.part.contact()
            if contact.reason and contact.submitted:  # the job may have gone on without us
                driver.part.update(reason="", detail="")
                (self.run.path / "outcome.json").unlink(missing_ok=True)
            driver.follow = follow
            driver.start()
        return self

    @property
    def dispatched(self) -> bool:
        return all(driver.dispatched.is_set() for driver in self._drivers)

    @property
    def active(self) -> bool:
        return any(driver.is_alive() for driver in self._drivers)

    def wait(self, seconds: float) -> None:
        """Returns early when a job ends."""
        for driver in [driver for driver in self._drivers if driver.is_alive()][:1]:
            driver.join(seconds)

    def cancel(self) -> None:
        for driver in self._drivers:
            driver.cancel()

    def leave(self) -> None:
        for driver in self._drivers:
            driver.leave.set()

    def abandon(self) -> None:
        """Stops waiting for hosts to confirm a cancel."""
        self.leave()
        for driver in self._drivers:
            if not driver.part.contact().over:
                detail = f"The host has not confirmed it. `console cancel {self.run.id}` tries again."
                driver.part.update(reason="cancelled", detail=detail)
