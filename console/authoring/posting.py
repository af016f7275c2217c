"""Posts a run's summary on its recipe's issue."""

from pathlib import Path

from console.authoring import github
from console.errors import ConsoleError
from console.run.store.runs import StoredRun
from console.trees.sites import UNKNOWN_SITE, site_of_issue
from console.trees.sources import remotes_around, work_tree_around


def post(run: StoredRun, markdown: str) -> str:
    """Returns the comment's address."""
    manifest = run.manifest
    issue = github.locate(manifest.issue, manifest.issue_site or _site_by_remotes(run))
    if issue is None or (run.is_bundle and not issue.repository):
        raise ConsoleError(
            'That run\'s recipe names no issue. Add issue = "owner/repo#N" to it, and run it again.'
        )
    if not issue.repository:
        issue = issue._replace(folder=manifest.source.root)
    return github.post_summary(issue, markdown, title=manifest.title, recipe=_recipe_name(run))


def _site_by_remotes(run: StoredRun) -> str:
    """A bundle's contents choose no folder, so the reader's own clone must tell."""
    root = Path.cwd() if run.is_bundle else Path(run.manifest.source.root)
    site = site_of_issue(run.manifest.issue, remotes_around(root))
    return UNKNOWN_SITE if not site and (run.is_bundle or not root.is_dir()) else site


def _recipe_name(run: StoredRun) -> str:
    """Tells it from other recipes, and is the same in every clone that has it."""
    path = Path(run.manifest.recipe_path)
    if not run.is_bundle:
        root = work_tree_around(path.parent)
        if root and path.is_absolute():
            return str(path.relative_to(root))
    return run.manifest.recipe_path
