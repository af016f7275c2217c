"""What a run does not store, and reads again when it needs it: its recipe, and its secrets."""

import os
import re
from pathlib import Path

from console.base.codec import from_data, to_data
from console.base.secrets import Secrets
from console.errors import ConsoleError
from console.model.job import Job
from console.recipe.load import load_recipe, read_recipe
from console.recipe.model import Recipe
from console.run.store.runs import StoredRun

_MASK = re.compile(r"\*\*\*(\w+)\+*\*\*\*")


def recipe_of(run: StoredRun) -> Recipe:
    """The run's recipe as it is now."""
    manifest = run.manifest
    if manifest.repeats:
        raise ConsoleError(
            "This run came from a bundle. Give that bundle to `console rerun` again."
        )
    if manifest.recipe_path:
        return load_recipe(Path(manifest.recipe_path), manifest.options)
    return read_recipe(manifest.recipe, Path(manifest.anchor), manifest.options)


def secrets_of(run: StoredRun) -> Secrets:
    """From the recipe, or else from the environment."""
    names = {}  # of variables, by mask
    for job in run.jobs():
        names.update({found[0]: found[1] for found in _MASK.finditer(job.spec.read_text())})
    known = Secrets({mask: os.environ[name] for mask, name in names.items() if name in os.environ})
    if not names or run.is_bundle:
        return known
    try:
        known.by_mask |= recipe_of(run).secrets.by_mask
    except ConsoleError:
        if not names.keys() <= known.by_mask.keys():
            raise ConsoleError(
                f"The values of {', '.join(sorted(set(names.values())))} are not stored, "
                "and the recipe cannot be read. Export them."
            ) from None
    return known


def unmasked(job: Job, secrets: Secrets) -> Job:
    return from_data(Job, secrets.unmask(to_data(job)))
