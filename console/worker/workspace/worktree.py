"""A folder that holds one side at a time, and forgets what tests wrote into it."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from ...base.files import remove
from ...base.git import ABSENT, SUBMODULE, nul_joined
from ..errors import SetupFailed
from .git import HostGit
from .listing import BYTECODE, FileState, Listing, drop_cut_bytecode, is_file, scan, state_at


class Worktree(ABC):
    """What a test writes on one side never reaches another, and what a build made stays.

    Only files that differ are written, so a build that goes by file times stays incremental.
    The folder is the console's own (`CachedTree`) or the user's (`Checkout`).
    """

    is_ours: bool

    def __init__(self, root: Path, git: HostGit) -> None:
        self.root = root
        self.git = git
        self.commit = ""
        self.built_commit = ""  # the one whose build is in place, if any is
        self.listing: Listing = {}  # the folder as the last build left it
        self.folder_modes: dict[str, int] = {}  # at the same moment
        self.edited_by_build: list[str] = []  # tracked files
        self.may_have_test_writes = False
        self._unplaced_submodules: list[str] = []
        self._modes_now: dict[str, int] = {}  # of the folders whose modes may need putting back

    @abstractmethod
    def local(self, commit: str) -> str:
        """The name that one of the job's commits has in this folder's repository."""

    @abstractmethod
    def may_delete(self, path: str) -> bool:
        """False for a file that the user had there before the job."""

    @abstractmethod
    def discard(self, paths: list[str], are_new: bool) -> None:
        """Clears away files that a test or a build made or changed.

        `are_new` says that the job made them, so they are not the user's own.
        """

    @abstractmethod
    def before_overwriting(self, paths: list[str]) -> None:
        """The last chance to save what git could not bring back."""

    @abstractmethod
    def remove_submodules(self, paths: list[str]) -> None: ...

    @abstractmethod
    def update_submodules(self, paths: list[str]) -> None: ...

    @abstractmethod
    def begin_change(self) -> None:
        """Tells the next job that, if this one dies now, files may be half written."""

    @abstractmethod
    def save(self) -> None:
        """Records the folder's state for the next job."""

    @abstractmethod
    def without(self, paths: list[str]) -> AbstractContextManager[None]:
        """Takes build products away for a block. A user's come back, unless they are made anew."""

    def guard(self) -> None:  # noqa: B027 - only a user's files need it
        """Before tests run: keeps them from destroying what git could not bring back."""

    def end_guard(self) -> None:  # noqa: B027
        """Before a build, whose changes are to stay."""

    def tracked(self) -> set[str]:
        return set(self.git.files(self.commit))

    def products(self) -> list[str]:
        """The files of the listing that the commit lacks."""
        tracked = self.tracked()
        return [p for p, state in self.listing.items() if is_file(state) and p not in tracked]

    def reach(self, path: str) -> Path:
        """Makes the way to a path safe and writable, until `restore_modes`.

        A test may have turned a folder into a link, and what lies behind that is not ours.
        """
        for parent in ["", *reversed(folders_above(path))]:
            if parent and (self.root / parent).is_symlink():
                (self.root / parent).unlink()
            with contextlib.suppress(OSError):
                self._open_up(parent)
        return self.root / path

    def _open_up(self, folder: str) -> int:
        """Returns the mode that it had."""
        found = (self.root / folder).lstat()
        mode = self._modes_now[folder] = stat.S_IMODE(found.st_mode)
        if stat.S_ISDIR(found.st_mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
            (self.root / folder).chmod(mode | stat.S_IRWXU)
            self._modes_now[folder] |= stat.S_IRWXU
        return mode

    def restore_modes(self) -> None:
        for folder in sorted(self._modes_now, reverse=True):  # the deepest first
            mode = self.folder_modes.get(folder, self._modes_now[folder])
            with contextlib.suppress(OSError):
                if mode != self._modes_now[folder] and not (self.root / folder).is_symlink():
                    (self.root / folder).chmod(mode)
        self._modes_now = {}

    def _scan(self) -> tuple[Listing, dict[str, int]]:
        """With the modes that the folders had. They are left open, until `restore_modes`."""
        modes = {}

        def enter(folder: str) -> None:
            with contextlib.suppress(PermissionError):  # it may be another user's
                modes[folder] = self._open_up(folder)
            if os.path.basename(folder) == BYTECODE:
                drop_cut_bytecode(self.root / folder)

        return scan(self.root, enter), modes

    def take_stock(self) -> None:
        """Takes the folder as it is now for how it should be."""
        self.listing, self.folder_modes = self._scan()
        self.restore_modes()

    def undo_test_writes(self) -> None:
        if not self.may_have_test_writes:
            return
        now, _ = self._scan()
        new = [path for path in now if path not in self.listing]
        altered = [path for path, state in self.listing.items() if now.get(path, []) != state]
        files = sorted(path for path in altered if is_file(self.listing[path]))
        self.discard(sorted({*new, *altered}.difference(files)), are_new=True)
        self.discard(files, are_new=False)
        tracked = self.tracked() if altered else set()
        lost = [path for path in files if state_at(self.root, path) != self.listing[path]]
        if any(path not in tracked or path in self.edited_by_build for path in lost):
            self.built_commit = ""  # only a build can bring it back
        self._purge_bytecode([*new, *files])
        self._write([path for path in altered if path in tracked])
        self.note(altered)
        self.restore_modes()
        self.may_have_test_writes = False

    def switch(self, commit: str, for_build: bool = False) -> None:
        """`for_build` also undoes the last build's edits to tracked files."""
        self.undo_test_writes()
        changes = self.git.changes(self.commit, commit) if commit != self.commit else {}
        gone = [
            p
            for p, change in changes.items()
            if _is_file(change.old_mode) and not _is_file(change.new_mode)
        ]
        written = [path for path, change in changes.items() if _is_file(change.new_mode)]
        edits = [path for path in self.edited_by_build if path not in changes] if for_build else []
        self.before_overwriting([*gone, *written, *edits])
        self._write(edits)  # before a submodule that holds one is moved

        if commit != self.commit:
            self.git("read-tree", "--reset", commit)
            self.git("update-ref", "--no-deref", "HEAD", commit)
            self.commit = commit
        submodules = [path for path, change in changes.items() if change.is_submodule]
        staying = [path for path in submodules if changes[path].new_mode == SUBMODULE]
        # One whose update failed is not at the last side's commit, and so not at this one's.
        retried = [path for path in self._unplaced_submodules if path not in submodules]
        submodules += retried
        staying = self._unplaced_submodules = staying + retried
        try:
            self.remove_submodules([path for path in submodules if path not in staying])
            for path in gone:
                remove(self.reach(path))
            self._purge_bytecode(gone)
            self._prune_folders([*gone, *submodules])
            self._write(written)
            if submodules:
                self.update_submodules(staying)
            self._unplaced_submodules = []
        finally:  # or what a failure left would be taken for a test's doing
            self.note([*changes, *edits])
            self._note_folders(submodules)
            self.restore_modes()
        if for_build:
            self.edited_by_build = []

    def _note_folders(self, folders: list[str]) -> None:
        for folder in folders:
            before = {
                p: self.listing.pop(p) for p in list(self.listing) if p.startswith(f"{folder}/")
            }
            now = {f"{folder}/{path}": state for path, state in scan(self.root / folder).items()}
            self.listing |= now
            self._purge_bytecode(p for p in {*before, *now} if before.get(p) != now.get(p))

    def note(self, paths: Iterable[str]) -> None:
        """Brings the listing up to date for these paths, without a scan."""
        names = set()
        for path in paths:
            names.update([path, *folders_above(path)])
        for name in names:
            if (state := state_at(self.root, name)) is None:
                self.listing.pop(name, None)
            else:
                self.listing[name] = state

    def note_build(self) -> list[str]:
        """Takes in what a build did, and returns the files that it wrote."""
        before = self.listing
        self.take_stock()
        written = []
        for path, state in self.listing.items():
            if is_file(state) and before.get(path) != state:
                written.append(path)
        deleted = before.keys() - self.listing.keys()
        self.edited_by_build = sorted(self.tracked().intersection([*written, *deleted]))
        return written

    def _write(self, paths: list[str]) -> None:
        if not paths:
            return
        self._purge_bytecode(paths)
        for path in paths:
            remove(self.reach(path))
        try:
            self.write_files(paths)
        except (SetupFailed, OSError):
            for path in paths:  # half written, and on a full disk in the way of going back
                remove(self.root / path)
            raise

    def write_files(self, paths: list[str]) -> None:
        """From the index."""
        self.git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=nul_joined(paths))

    def _purge_bytecode(self, paths: Iterable[str]) -> None:
        """Python trusts a .pyc whose source has the same size and the same second."""
        sources = [path for path in paths if path.endswith(".py")]
        if sources:  # a link has bytecode of its own, and goes by the time of what it leads to
            sources += [p for p, state in self.listing.items() if _is_linked_module(p, state)]
        for path in sources:
            source = self.reach(path)
            caches = [source.parent / BYTECODE]
            if sys.pycache_prefix:
                caches.append(Path(f"{sys.pycache_prefix}{source.parent}"))
            for cache in caches:
                with contextlib.suppress(OSError):
                    for cached in () if cache.is_symlink() else cache.iterdir():
                        if cached.name.startswith(source.stem + "."):
                            cached.unlink()

    def _prune_folders(self, gone: list[str]) -> None:
        """An empty folder would still import, as a namespace package."""
        folders = {folder for path in gone for folder in folders_above(path)}
        for folder in sorted(folders, reverse=True):  # the deepest first
            with contextlib.suppress(OSError):
                if set(os.listdir(self.root / folder)) <= {"__pycache__"}:
                    shutil.rmtree(self.root / folder)


def _is_linked_module(path: str, state: FileState) -> bool:
    return is_file(state) and stat.S_ISLNK(state[2]) and path.endswith(".py")


def _is_file(mode: str) -> bool:
    return mode not in (ABSENT, SUBMODULE)


def folders_above(path: str) -> list[str]:
    """The nearest first, and without the root."""
    return [str(parent) for parent in Path(path).parents if parent.name]
