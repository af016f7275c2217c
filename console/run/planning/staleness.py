"""Whether a run still speaks for its recipe. It asks no host and no remote."""

from enum import StrEnum
from pathlib import Path

from console.errors import ConsoleError
from console.model.masking import masked
from console.recipe.load import load_recipe
from console.recipe.model import Recipe
from console.run.planning.candidates import Candidates
from console.run.planning.plan import hashes_of, resolve, settings_in_use, triggers_of
from console.run.store.runs import Manifest
from console.trees.sources import is_remote


class Drift(StrEnum):
    """What has changed since a run."""

    PATCH = "patch"
    BASE = "base"
    RECIPE = "recipe"


def needs_a_remote(recipe: Recipe) -> bool:
    return is_remote(recipe.anchor, recipe.repo) or any(patch.pr for patch in recipe.patches)


def drift_since(manifest: Manifest) -> list[Drift] | None:
    """With the flags that the run had. None if only a remote could tell."""
    options = manifest.options._replace(fetch=False)
    try:
        recipe = load_recipe(Path(manifest.recipe_path), options)
    except ConsoleError:
        return [Drift.RECIPE]
    if masked(recipe.data, recipe.secrets) != manifest.recipe:
        return [Drift.RECIPE]
    if needs_a_remote(recipe):
        return None
    try:
        return _drift(manifest, *resolve(recipe))
    except ConsoleError:  # as when its branch is gone, or has been merged
        return [Drift.PATCH]


def _drift(manifest: Manifest, recipe: Recipe, candidates: Candidates) -> list[Drift]:
    drift = []
    git = candidates.git
    if candidates.origin != manifest.base:
        # A fetch moves no ref, so what it brought is newer than anything that a ref names.
        if not (manifest.options.fetch and git.is_ancestor(candidates.origin, manifest.base)):
            drift.append(Drift.BASE)
        if recipe.folder:
            return drift
        recipe.base = manifest.base  # a patch is another commit on another base
        candidates = Candidates(recipe)
    now = {name: one.patch for name, one in candidates.by_name.items()}
    lowest = next((patch for patch in manifest.patches if not patch.on), None)
    if lowest and lowest.base != candidates.base:  # a base patch has changed
        drift = [Drift.BASE]
    elif {p.name: p.commit for p in manifest.patches} != {n: p.commit for n, p in now.items()}:
        drift.insert(0, Drift.PATCH)
    triggers = hashes_of(triggers_of(recipe, git))
    has_new_trigger = any(triggers.get(file) != old for file, old in manifest.triggers.items())
    settings = masked(settings_in_use(recipe), recipe.secrets)
    if has_new_trigger or settings != manifest.project_settings:
        drift.append(Drift.RECIPE)
    return drift
