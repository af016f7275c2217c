"""Whether a run still speaks for its recipe. It asks no host and no remote."""

from enum import StrEnum
from pathlib import Path

from console.base.secrets import Secrets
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


def drift_between(old: Manifest, new: Manifest, secrets: Secrets) -> set[Drift]:
    """`old` is stored, and so masked."""
    drift = set()
    lowest = [next((patch.base for patch in m.patches if not patch.on), "") for m in (old, new)]
    if old.base != new.base or (all(lowest) and lowest[0] != lowest[1]):  # or a base patch has
        drift.add(Drift.BASE)
    elif {p.name: p.commit for p in old.patches} != {p.name: p.commit for p in new.patches}:
        drift.add(Drift.PATCH)
    written = masked([new.recipe, new.project_settings], secrets)
    has_new_trigger = any(new.triggers.get(file) != was for file, was in old.triggers.items())
    if has_new_trigger or written != [old.recipe, old.project_settings]:
        drift.add(Drift.RECIPE)
    return drift


def drift_since(manifest: Manifest) -> list[Drift] | None:
    """With the flags that the run had. None if only a remote could tell."""
    options = manifest.options._replace(fetch=False)
    try:
        recipe = load_recipe(Path(manifest.recipe_path), options)
    except ConsoleError:
        return [Drift.RECIPE]
    if drift_between(manifest, manifest._replace(recipe=recipe.data), recipe.secrets):
        return [Drift.RECIPE]
    if needs_a_remote(recipe):
        return None
    try:
        return _drift_of_files(manifest, *resolve(recipe))
    except ConsoleError:  # as when its branch is gone, or has been merged
        return [Drift.PATCH]


def _drift_of_files(manifest: Manifest, recipe: Recipe, candidates: Candidates) -> list[Drift]:
    drift = set()
    git = candidates.git
    if candidates.origin != manifest.base:
        # A fetch moves no ref, so what it brought is newer than anything that a ref names.
        if not (manifest.options.fetch and git.is_ancestor(candidates.origin, manifest.base)):
            drift.add(Drift.BASE)
        if recipe.folder:
            return list(drift)
        recipe.base = manifest.base  # a patch is another commit on another base
        candidates = Candidates(recipe)
    now = manifest._replace(
        patches=[candidate.patch for candidate in candidates.by_name.values()],
        triggers=hashes_of(triggers_of(recipe, git)),
        project_settings=settings_in_use(recipe),
    )
    drift |= drift_between(manifest, now, recipe.secrets)
    return [kind for kind in Drift if kind in drift]
