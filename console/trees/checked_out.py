"""The submodules that are checked out in a work tree, and what git sees in each."""

import os
from pathlib import Path
from typing import NamedTuple

from console.trees.filling.clone import repository_of, submodules_in
from console.trees.repository import Repository

# The fields before the path, by the kind of line.
_FIELDS = {"1": 8, "u": 10, "?": 1}


class CheckedOut(NamedTuple):
    path: str
    git: Repository
    head: str
    changed: list[str]  # edited or untracked
    inner: list["CheckedOut"]

    @property
    def has_changes(self) -> bool:
        return bool(self.changed) or any(one.has_changes for one in self.inner)


def checked_out(git: Repository) -> list[CheckedOut]:
    """Whatever the settings have git ignore."""
    return checked_out_at(git, git.root, submodules_in(git))


def checked_out_at(git: Repository, root: Path, paths: list[str]) -> list[CheckedOut]:
    options = ["--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "--no-renames", "-uall"]
    found = []
    for path in dict.fromkeys(paths):
        if (root / path).is_symlink() or not (repository := repository_of(root / path)):
            continue
        own = git.inside(root / path, repository / "objects")
        lines = os.fsdecode(own.raw("status", *options, "--ignore-submodules=dirty")).split("\0")
        head = next(line.split()[2] for line in lines if line.startswith("# branch.oid"))
        changed = [line.split(" ", _FIELDS[line[0]])[-1] for line in lines if line[:1] in _FIELDS]
        inner = checked_out(own) if (own.root / ".gitmodules").exists() else []
        if head != "(initial)":
            found.append(CheckedOut(path, own, head, changed, inner))
    return found
