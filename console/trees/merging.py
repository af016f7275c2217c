"""Carries a change over to another base, three-way.

Unlike a search for context, that cannot land in a wrong place. `git apply --3way` could do it, but
before git 2.32 only in a work tree.
"""

import tempfile
from pathlib import Path, PurePosixPath

from console.base.git import ABSENT, PathChange, nul_joined
from console.base.text import listed
from console.model.vocabulary import Reason
from console.trees.patch_file import DoesNotApply
from console.trees.repository import Repository

_FILE_MODES = {"100644", "100755"}


def merge(git: Repository, old: str, new: str, onto: str, name: str) -> str:
    """The tree of `onto` with the changes from `old` to `new`. Raises DoesNotApply."""
    old_tree, new_tree, onto_tree = git.trees_of(old, new, onto)
    if old_tree == onto_tree:
        return new_tree
    of_patch, of_base = git.changes(old, new), git.changes(old, onto)
    entries = []
    conflicts = _files_against_folders(of_patch, of_base)
    for path, change in of_patch.items():
        entry: str | None = f"{change.new_mode} {change.new_blob}"
        if of_base.get(path, change) != change:
            entry = _merge_file(git, change, of_base[path])
        if entry is None:
            conflicts.append(path)
        entries.append(f"{entry}\t{path}")
    if conflicts:
        raise DoesNotApply(
            Reason.PATCH_CONFLICT,
            f"{name} conflicts with the base: {listed(sorted(conflicts))}. "
            "Rebase it, or choose another `base`.",
        )
    with git.index(onto) as env:
        git("update-index", "-z", "--index-info", stdin=nul_joined(entries), env=env)
        return git("write-tree", env=env)


def _files_against_folders(*sides: dict[str, PathChange]) -> list[str]:
    """The paths at which one side writes a file, and the other into a folder."""
    files = {path for side in sides for path in side if side[path].new_mode != ABSENT}
    return list(files & {str(folder) for path in files for folder in PurePosixPath(path).parents})


def _merge_file(git: Repository, of_patch: PathChange, of_base: PathChange) -> str | None:
    """The mode and blob of a file that both have changed. None for a conflict."""
    if not {of_patch.old_mode, of_patch.new_mode, of_base.new_mode} <= _FILE_MODES:
        return None
    mode = of_base.new_mode if of_patch.new_mode == of_patch.old_mode else of_patch.new_mode
    blobs = [of_base.new_blob, of_patch.old_blob, of_patch.new_blob]
    if len(set(blobs)) < len(blobs):  # one of them changes only the mode
        blob = of_base.new_blob if of_patch.new_blob == of_patch.old_blob else of_patch.new_blob
        return f"{mode} {blob}"
    with tempfile.TemporaryDirectory() as folder:
        for blob in blobs:
            Path(folder, blob).write_bytes(git.blob(blob))
        merged = git.execute("merge-file", "-p", *(f"{folder}/{blob}" for blob in blobs))
    if merged.code:
        return None
    return f"{mode} {git('hash-object', '-w', '--stdin', stdin=merged.output)}"
