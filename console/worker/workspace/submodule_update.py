"""Moves a checkout's submodules to the commits that a side names.

`git submodule update` would overwrite ignored files, move remote refs, and fill submodules that the
user has left empty.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable
from pathlib import Path

from ...base.git import SUBMODULE
from .git import GitFailed, HostGit
from .submodules import Submodules

_CLONE = ["submodule", "update", "--init", "--checkout", "--recursive"]


class SubmoduleUpdate:
    """`is_of_patch`: the sides differ in it, so it must not be left out. Raises GitFailed."""

    def __init__(
        self, submodules: Submodules, before_cloning: Callable[[str], None], is_of_patch: bool
    ) -> None:
        self._submodules = submodules
        self._before_cloning = before_cloning
        self._is_of_patch = is_of_patch

    def move(self, name: str, parent: str = "") -> None:
        submodules, path = self._submodules, posixpath.join(parent, name)
        submodules.bring_back(path)
        commit = submodules.git_in(parent)("rev-parse", f"HEAD:{name}")
        if submodules.is_present(path):
            self._check_out(path, commit)
        elif path not in submodules.left_empty:
            self._before_cloning(path)
            self._clone(parent, name, commit)
        elif self._is_of_patch:
            raise GitFailed(
                f"The patch moves the submodule {path}, which the checkout has not initialised. "
                "Run `git submodule update --init --recursive` there."
            )

    def _check_out(self, path: str, commit: str) -> None:
        git = self._submodules.git_in(path)
        _fetch(git, commit, path)
        inner = {
            name: change
            for name, change in git.changes("HEAD", commit).items()
            if change.is_submodule
        }
        staying = [name for name in inner if inner[name].new_mode == SUBMODULE]
        for gone in set(inner).difference(staying):
            self._submodules.set_aside(f"{path}/{gone}")
        git("checkout", "-q", "--detach", "--no-overwrite-ignore", commit, "--")
        for name in staying:
            self.move(name, parent=path)

    def _clone(self, parent: str, name: str, commit: str) -> None:
        outer, path = self._submodules.git_in(parent), posixpath.join(parent, name)
        existing = _repository_of(outer, name)
        if existing is None:
            outer(*_CLONE, "--", name)
            return
        # It may be the user's, under the path that a patch renames. Git would take it from them.
        outer("clone", "-q", "--no-checkout", "--origin=origin", str(existing), name)
        git = self._submodules.git_in(path)
        if url := git.attempt("config", "-f", str(existing / "config"), "remote.origin.url"):
            git("config", "remote.origin.url", url)
        _fetch(git, commit, path)
        git("checkout", "-q", "--detach", commit, "--")
        git(*_CLONE)


def _repository_of(outer: HostGit, path: str) -> Path | None:
    """The one that git keeps under this submodule's name, if there is one yet."""
    paths = outer.attempt("config", "-f", ".gitmodules", "-z", "--get-regexp", r"\.path$") or ""
    for key, _, value in (entry.partition("\n") for entry in paths.split("\0")):
        if value == path:
            name = key.removeprefix("submodule.").removesuffix(".path")
            repository = Path(outer("rev-parse", "--absolute-git-dir"), "modules", name)
            return repository if (repository / "HEAD").exists() else None
    return None


def _fetch(git: HostGit, commit: str, path: str) -> None:
    """A dry run brings the objects, and moves no ref."""
    for wanted in ([commit], []):  # some servers give only what their branches lead to
        if git.attempt("cat-file", "-e", commit) is None:
            remote = min(git("remote").split(), key=lambda name: name != "origin", default="origin")
            git.attempt("fetch", "-q", "--dry-run", "--no-recurse-submodules", remote, *wanted)
    if git.attempt("cat-file", "-e", commit) is None:
        raise GitFailed(f"The remote of the submodule {path} has no commit {commit}. Push it.")
