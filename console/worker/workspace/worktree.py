"""A folder that holds one side at a time, and forgets what tests wrote into it."""

from __future__ import annotations

import contextlib
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from ...base.files import remove
from ...base.git import ABSENT, SUBMODULE, nul_joined
from .git import HostGit
from .listing import Listing, is_file, scan, state_of


class Worktree(ABC):
    """What a test writes on one side never reaches another, and what a build made stays.

    Only files that differ are written, so a build that goes by file times stays incremental.
    The folder is the console's own (`CachedTree`) or the user's (`Checkout`). A checkout has one
    exception: a test's change to an ignored file that was already there is not undone.
    """

    is_ours: bool

    def __init__(self, root: Path, git: HostGit) -> None:
        self.root = root
        self.git = git
        self.commit = ""
        self.built_commit = ""  # the one whose build is in place, if any is
        self.listing: Listing = {}  # the folder as the last build left it
        self.edited_by_build: list[str] = []  # tracked files
        self.may_have_test_writes = False

    @abstractmethod
    def local(self, commit: str) -> str:
        """The name that one of the job's commits has in this folder's repository."""

    @abstractmethod
    def may_delete(self, path: str) -> bool:
        """False for a file that the user had there before the job."""

    @abstractmethod
    def discard(self, path: str, is_new: bool) -> None:
        """Clears away a file that a test or a build made or changed.

        `is_new` says that the job made it, so it is not one of the user's own files.
        """

    @abstractmethod
    def before_overwriting(self, paths: list[str]) -> None:
        """The last chance to save what git could not bring back."""

    @abstractmethod
    def update_submodules(self, paths: list[str]) -> None: ...

    @abstractmethod
    def begin_change(self) -> None:
        """Tells the next job that, if this one dies now, files may be half written."""

    @abstractmethod
    def save(self) -> None:
        """Records the folder's state for the next job."""

    def tracked(self) -> set[str]:
        return set(self.git.files(self.commit))

    def reach(self, path: str) -> Path:
        """A test may have turned a folder into a link, and what lies behind that is not ours."""
        for parent in reversed(_folders_above(path)):
            if (self.root / parent).is_symlink():
                (self.root / parent).unlink()
        return self.root / path

    def undo_test_writes(self) -> None:
        if not self.may_have_test_writes:
            return
        now = scan(self.root)
        new = [path for path in now if path not in self.listing]
        altered = [path for path, state in self.listing.items() if now.get(path, []) != state]
        for path in sorted(new):
            self.discard(path, is_new=True)
        tracked = self.tracked() if altered else set()
        for path in sorted(altered):
            was_file = is_file(self.listing[path])
            self.discard(path, is_new=not was_file)
            if was_file and (path not in tracked or path in self.edited_by_build):
                self.built_commit = ""  # only a build can bring it back
        self._purge_bytecode(new)
        self._write([path for path in altered if path in tracked])
        self.note(altered)
        self.may_have_test_writes = False

    def switch(self, commit: str, for_build: bool = False) -> None:
        """`for_build` also undoes the last build's edits to tracked files."""
        self.undo_test_writes()
        changes = self.git.changes(self.commit, commit) if commit != self.commit else {}
        gone = []
        written = []
        for path, change in changes.items():
            if change.is_submodule:
                continue
            if change.new_mode == ABSENT:
                gone.append(path)
            else:
                written.append(path)
        if for_build:
            written += [path for path in self.edited_by_build if path not in changes]
        self.before_overwriting([*gone, *written])

        if commit != self.commit:
            self.git("read-tree", "--reset", commit)
            self.git("update-ref", "--no-deref", "HEAD", commit)
            self.commit = commit
        for path in gone:
            remove(self.reach(path))
        self._purge_bytecode(gone)
        self._prune_folders(gone)
        self._write(written)
        if submodules := [path for path in changes if changes[path].new_mode == SUBMODULE]:
            self.update_submodules(submodules)
        self.note([*changes, *written])
        if for_build:
            self.edited_by_build = []

    def note(self, paths: Iterable[str]) -> None:
        """Brings the listing up to date for these paths, without a scan."""
        names = set()
        for path in paths:
            names.update([path, *_folders_above(path)])
        for name in names:
            try:
                self.listing[name] = state_of((self.root / name).lstat())
            except OSError:
                self.listing.pop(name, None)

    def note_build(self) -> list[str]:
        """Takes in what a build did, and returns the files that it wrote."""
        before = self.listing
        self.listing = scan(self.root)
        written = []
        for path, state in self.listing.items():
            if is_file(state) and before.get(path) != state:
                written.append(path)
        deleted = before.keys() - self.listing.keys()
        self.edited_by_build = sorted(self.tracked().intersection([*written, *deleted]))
        return written

    def _write(self, paths: list[str]) -> None:
        """From the index."""
        if not paths:
            return
        self._purge_bytecode(paths)
        for path in paths:
            remove(self.reach(path))
        self.git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=nul_joined(paths))

    def _purge_bytecode(self, paths: Iterable[str]) -> None:
        """Python trusts a .pyc whose source has the same size and the same second."""
        for path in paths:
            if not path.endswith(".py"):
                continue
            source = self.reach(path)
            cache = source.parent / "__pycache__"
            with contextlib.suppress(OSError):
                if cache.is_symlink():
                    continue
                for cached in cache.iterdir():
                    if cached.name.startswith(source.stem + "."):
                        cached.unlink()

    def _prune_folders(self, gone: list[str]) -> None:
        """An empty folder would still import, as a namespace package."""
        folders = {folder for path in gone for folder in _folders_above(path)}
        for folder in sorted(folders, reverse=True):  # the deepest first
            with contextlib.suppress(OSError):
                if set(os.listdir(self.root / folder)) <= {"__pycache__"}:
                    shutil.rmtree(self.root / folder)


def _folders_above(path: str) -> list[str]:
    """The nearest first, and without the root."""
    return [str(parent) for parent in Path(path).parents if parent.name]
