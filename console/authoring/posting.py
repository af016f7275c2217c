"""Posts a run's summary on its recipe's issue."""

import contextlib
from pathlib import Path

from console.authoring import github
from console.errors import ConsoleError
from console.run.store.runs import StoredRun
from console.trees.refs import Refs
from console.trees.repository import Repository


def post(run: StoredRun, markdown: str) -> str:
    """Returns the comment's address."""
    manifest = run.manifest
    remotes = []
    if not run.is_bundle:  # a bundle's contents choose no folder
        with contextlib.suppress(ConsoleError):
            remotes = Refs(Repository(manifest.source)).remote_urls()
    issue = github.locate(manifest.issue, remotes)
    if issue is None or (run.is_bundle and not issue.repository):
        raise ConsoleError(
            'That run\'s recipe names no issue. Add issue = "owner/repo#N" to it, and run it again.'
        )
    if not issue.repository:
        issue = issue._replace(folder=manifest.source.root)
    return github.post_summary(issue, markdown, title=manifest.title, recipe=_recipe_name(run))


def _recipe_name(run: StoredRun) -> str:
    """Tells it from other recipes, and is the same in every clone that has it."""
    path = Path(run.manifest.recipe_path)
    if not run.is_bundle:
        root = next((folder for folder in path.parents if (folder / ".git").exists()), None)
        if root and path.is_absolute():
            return str(path.relative_to(root))
    return run.manifest.recipe_path
