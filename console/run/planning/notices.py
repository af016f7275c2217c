"""What the summary must say about a plan."""

import os
import posixpath

from console.base.text import listed
from console.model.test_ids import parse_entry
from console.recipe.model import Recipe
from console.run.planning.candidates import Candidates
from console.run.planning.variants import on_variants
from console.trees.settings import PROJECT_FILE


def notices_of(recipe: Recipe, candidates: Candidates) -> list[str]:
    notices = [*candidates.notices, *on_variants(recipe)]
    if commit := recipe.project.commit:
        notices.append(
            f"The work tree's `{PROJECT_FILE}` comes from a branch or a patch, so it was not used. "
            + (f"That of {commit[:12]} was. " if recipe.project.data else "")
            + "If it is yours, commit it to the default branch, or keep it untracked."
        )
    by_reason: dict[str, list[str]] = {}
    for path, reason in sorted(candidates.filler.empty_submodules.items()):
        by_reason.setdefault(reason, []).append(path)
    for reason, paths in by_reason.items():
        notices.append(
            f"Submodules are empty on the host: {listed(paths, 10)}. {reason} "
            "If the tests need one, bring its commit into your clone, as by `git submodule update`."
        )
    if paths := sorted(candidates.filler.pointers):
        notices.append(
            f"LFS files are only pointers on the host: {listed(paths, 10)}. "
            "If the tests need them, run `git lfs fetch` in a clone, for each side's commit."
        )
    if absent := _absent_test_files(recipe, candidates):
        notices.append(f"Neither the base nor a patch has {listed(absent, 10)}.")
    return notices


def _absent_test_files(recipe: Recipe, candidates: Candidates) -> list[str]:
    """So that a mistyped path shows before an hour's build."""
    paths = set()
    for question in recipe.questions:
        for entry in map(parse_entry, question.tests):
            path = posixpath.normpath(entry.path)
            if path.endswith(".py") and not path.startswith(("..", "/")):
                paths.add(path)
    for candidate in candidates.by_name.values():
        if candidate.split:
            paths.difference_update(candidate.split.changes)
    if not paths:
        return []
    listing = b"\0" + candidates.git.raw("ls-tree", "-r", "-z", "--name-only", candidates.base)

    def is_listed(path: str) -> bool:
        """In full, or as the end of a longer path."""
        return os.fsencode(f"\0{path}\0") in listing or os.fsencode(f"/{path}\0") in listing

    return [path for path in sorted(paths) if not is_listed(path)]
