"""Makes of a tree one that has the files of its submodules, at any depth, and its LFS files."""

import os
import posixpath
import re
from pathlib import Path
from typing import NamedTuple

from console.base.git import SUBMODULE
from console.trees.filling.clone import Clone
from console.trees.filling.fetching import Fetcher, NotFetched
from console.trees.filling.lfs import LfsFiles
from console.trees.filling.objects import FOLDER, Entries, Entry, Objects
from console.trees.filling.store import Store
from console.trees.filling.urls import Place, Submodule
from console.trees.repository import Repository


class _Filled(NamedTuple):
    tree: str
    empty: list[str]  # the submodules that it still has


class Unfilled:
    """For a `checkout`, which has submodules and LFS files of its own."""

    def __init__(self) -> None:
        # Each is of all the trees so far.
        self.submodules: set[str] = set()  # those that were filled
        self.empty_submodules: dict[str, str] = {}  # each with the reason
        self.has_work = False  # a tree had a submodule or an LFS file
        self.pointers: dict[str, set[str]] = {}  # by path: the blobs that stayed as they were

    def tree(self, revision: str) -> str:
        """Names the filled tree. That is `revision` itself if there is nothing to fill."""
        return revision

    def commits(self, commits: list[str]) -> dict[str, str]:
        """The filled commit of each that has something to fill."""
        return {}


class Filler(Unfilled):
    """What cannot be had stays as it is. `root` is the work tree, and with `asks_remotes` off,
    only the clone and the store serve.
    """

    def __init__(
        self, git: Repository, root: Path, asks_remotes: bool = False, insists: bool = False
    ) -> None:
        super().__init__()
        self._objects = Objects(git)
        self._store = Store(git)
        self._top = Place(git, Clone(git, root))
        self._lfs = LfsFiles(git, self._objects, self._store, self._top.clone)
        self._fetcher = Fetcher(self._store, insists) if asks_remotes else None
        self._filled: dict[str, str] = {}  # by tree
        self._submodules: dict[tuple[str, str], _Filled | None] = {}  # by path and commit

    def tree(self, revision: str) -> str:
        with self._objects.reading():
            tree = self._objects.tree_of(revision)
            if tree not in self._filled:
                self._filled[tree] = self._fill(tree, self._objects.special(tree), self._top).tree
        return revision if self._filled[tree] == tree else self._filled[tree]

    def commits(self, commits: list[str]) -> dict[str, str]:
        message = "With its submodules and LFS files"
        with self._objects.reading():
            trees = {commit: self.tree(commit) for commit in commits}
        return {c: self._objects.commit(tree, c, message) for c, tree in trees.items() if tree != c}

    def _fill(self, tree: str, special: Entries, place: Place) -> _Filled:
        new: Entries = {}
        empty, empty_below = [], []
        modules = special[".gitmodules"].id if ".gitmodules" in special else ""
        for path, (mode, commit) in special.items():
            if mode == SUBMODULE:
                submodule = Submodule(place, path, modules)
                if (submodule.path, commit) not in self._submodules:
                    self._submodules[submodule.path, commit] = self._fill_submodule(
                        submodule, commit
                    )
                if filled := self._submodules[submodule.path, commit]:
                    new[path] = Entry(FOLDER, filled.tree)
                    empty_below += [f"{path}/{inner}" for inner in filled.empty]
                else:
                    empty.append(path)
        if empty_below and modules:
            text = self._objects.read(modules)[1] + b"".join(map(_as_idle, empty_below))
            new[".gitmodules"] = special[".gitmodules"]._replace(id=self._objects.blob(text))
        files, pointers = self._lfs.of(tree, special, place.path)
        self.has_work = self.has_work or bool(new or files or pointers or self.empty_submodules)
        for path, pointer in pointers.items():
            self.pointers.setdefault(posixpath.join(place.path, path), set()).add(pointer.id)
        return _Filled(self._objects.replace(tree, new | files), empty + empty_below)

    def _fill_submodule(self, submodule: Submodule, commit: str) -> _Filled | None:
        known = self._store.recall(f"commit-{commit}")
        if not known:
            try:
                tree = self._bring(submodule, commit)
            except NotFetched as error:
                self.empty_submodules.setdefault(submodule.path, str(error))
                return None
            known = [tree, self._objects.special(tree)]
            self._store.note(f"commit-{commit}", known)
        self.submodules.add(submodule.path)
        tree, special = known
        return self._fill(tree, {path: Entry(*one) for path, one in special.items()}, submodule)

    def _bring(self, submodule: Submodule, commit: str) -> str:
        """Returns the commit's tree, which is then in the store."""
        clone = submodule.clone
        if not (clone.at(submodule.path) or submodule.section):
            raise NotFetched("`.gitmodules` does not name it.")
        if tree := self._store.copy(commit, clone.repositories(submodule.path)):
            return tree
        failure = NotFetched(f"The clone lacks its commit {commit[:12]}.")
        if not self._fetcher:
            raise failure
        if not submodule.is_wanted:
            raise NotFetched("It is not fetched, as it has `update = none`.")
        for url in submodule.urls:
            try:
                return self._fetcher.fetch(url, commit)
            except NotFetched as error:
                failure = error
        raise failure


def _as_idle(path: str) -> bytes:
    """A build's `git submodule update` would stop at one that `.gitmodules` does not name."""
    quoted = re.sub(r'(["\\])', r"\\\1", path).replace("\n", r"\n")
    return os.fsencode(f'\n[submodule "{quoted}"]\npath = "{quoted}"\nurl = ./\nupdate = none\n')
