"""The dialog that asks for a patch."""

import os
from collections.abc import Callable
from typing import TypeVar

from console.authoring.github import parse_issue
from console.authoring.local_patches import patches_to_try
from console.errors import ConsoleError
from console.recipe.checker import Table
from console.recipe.model import Recipe
from console.recipe.patches import patch_table
from console.trees.refs import Refs
from console.trees.sources import current_repository, open_repository
from console.tui.screens.forms import Choose

T = TypeVar("T")
BY_NAME = "a patch file, a pull request such as #123, or a range such as main..fix"


def choose_patch(
    question: str,
    verb: str,
    recipe: Recipe | None,
    work: Callable[[Table], T],
    then: Callable[[T], object],
) -> Choose[T]:
    """It lists the branches and files that `recipe` does not have yet."""
    taken = (
        {name for patch in recipe.patches for name in (patch.name, patch.branch)} if recipe else ()
    )
    known = {
        label: table
        for label, table in patches_to_try(recipe).items()
        if table.get("branch", os.path.splitext(os.path.basename(label))[0]) not in taken
    }
    notes = {label: next(iter(table)).replace("uncommitted", "") for label, table in known.items()}
    return Choose(
        f"{question} Choose one, or type {BY_NAME}.",
        notes,
        verb,
        lambda text: work(known.get(text) or typed_patch(text, recipe)),
        then,
        takes_others=True,
    )


def typed_patch(text: str, recipe: Recipe | None) -> Table:
    """A pull request may also be a bare number, or a URL of one of the repository's remotes."""
    if os.path.exists(text) or not (issue := parse_issue(text)):
        return patch_table(text)
    refs = Refs(open_repository(recipe.anchor, recipe.repo) if recipe else current_repository())
    if issue.repository and not refs.is_pull_request_of(issue.number, issue.repository):
        raise ConsoleError(
            f"Pull request {issue.number} of this clone's remotes is not that of "
            f"{issue.repository}. Fetch it with git, and name its branch."
        )
    return {"pr": issue.number}
