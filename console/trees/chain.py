"""Lays patches on one another, both as the user's repository has them and as a host gets them."""

from pathlib import Path

from console.base.git import SUBMODULE
from console.model.vocabulary import Reason
from console.trees import changes
from console.trees.change_ids import change_id
from console.trees.changes import Applied
from console.trees.filling.filler import Unfilled
from console.trees.merging import merge
from console.trees.patch_file import DoesNotApply
from console.trees.repository import Repository
from console.trees.sides import PatchSplit
from console.trees.work import WorkInProgress


class Chain:
    """A patch is applied to the plain commit, so it conflicts and is exported as it would be in the
    user's repository. The result is then filled. Every `onto` here is a filled commit.
    """

    def __init__(self, git: Repository, filler: Unfilled) -> None:
        self._git = git
        self._filler = filler
        self._plain: dict[str, str] = {}  # by the filled commit, where they differ

    def start_at(self, commit: str) -> str:
        filled = self._filler.commits([commit]).get(commit, commit)
        self._plain[filled] = commit
        return filled

    def plain(self, commit: str) -> str:
        return self._plain.get(commit, commit)

    def apply_file(self, path: Path, onto: str, name: str) -> Applied:
        """It may name a submodule's commit, or files inside it, as `--submodule=diff` does."""
        git, plain = self._git, self.plain(onto)
        try:
            return changes.apply_file(git, path, plain, name)
        except DoesNotApply as error:
            if plain == onto or error.reason is not Reason.PATCH_CONFLICT:
                raise
        whole = changes.apply_file(git, path, onto, name)
        split, to_fill = PatchSplit(git, onto, whole.tree), git.changes(plain, onto)
        filled = {path for path in split.changes if path in to_fill or self.is_inside(path)}
        outer = split.only([path for path in split.changes if path not in filled], name)
        tree = merge(git, onto, outer, plain, name)
        series = changes.as_one_mail(git, plain, tree, whole.subject or name)
        return whole._replace(tree=tree, series=series, inside=(outer, whole.tree))

    def is_inside(self, path: str) -> bool:
        return any(path.startswith(f"{submodule}/") for submodule in self._filler.submodules)

    def apply_work(self, fork: str, work: WorkInProgress, onto: str, name: str) -> Applied:
        git, fill = self._git, self._filler.tree
        applied = changes.apply_work(git, fork, work.outer_tree, self.plain(onto), name)
        if work.tree == work.outer_tree:
            return applied
        inside = (fill(work.outer_tree), fill(work.tree))
        return applied._replace(inside=inside, change=change_id(git.diff(fork, work.tree)))

    def commit(self, applied: Applied, onto: str, parent: str, name: str, message: str) -> str:
        """The filled commit. Raises DoesNotApply."""
        git, fill, plain = self._git, self._filler.tree, self.plain(onto)
        old, tree = fill(plain), fill(applied.tree)
        if old != onto:  # `onto` may have edits inside submodules, which are to stay
            tree = merge(git, old, tree, onto, name)
        if applied.inside:
            tree = merge(git, *applied.inside, tree, name)
        commit = git.commit(tree, parent, message)
        if tree != applied.tree or parent != self.plain(parent):
            self._plain[commit] = git.commit(applied.tree, self.plain(parent), message)
        return commit

    def with_tree(self, tree: str, onto: str, parent: str, message: str) -> str:
        """The commit of a filled tree that was made of `onto`, and that is never exported."""
        commit = self._git.commit(tree, parent, message)
        if self.plain(onto) != onto:
            self._plain[commit] = self.plain(onto)
        return commit

    def bumped(self, applied: Applied, onto: str) -> list[str]:
        if not self._filler.submodules:
            return []
        changed = self._git.changes(self.plain(onto), applied.tree)
        return [path for path, change in changed.items() if change.new_mode == SUBMODULE]

    def series(self, applied: Applied) -> bytes:
        if not applied.inside:
            return applied.series
        subject = "Edits inside submodules, which `git apply` takes and `git am` does not"
        return applied.series + changes.as_one_mail(self._git, *applied.inside, subject)

    def diff(self, applied: Applied, onto: str) -> bytes:
        """For people. A submodule that is moved takes one line."""
        inside = self._git.diff(*applied.inside) if applied.inside else b""
        return self._git.diff(self.plain(onto), applied.tree) + inside
