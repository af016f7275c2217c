"""A tree in the console's own work folder, kept between runs."""

from __future__ import annotations

import contextlib
import shutil
from pathlib import Path
from typing import TypedDict

from ...base.files import read_json, remove, write_json
from ...base.git import format_option
from .git import GitFailed, HostGit
from .listing import Listing, scan
from .snapshots import SnapshotStore
from .worktree import Worktree


class _SavedState(TypedDict):
    """The file `state.json`. A host may hold one from any release."""

    commit: str
    manifest: Listing
    edited_by_build: list[str]
    built_for: str


class CachedTree(Worktree):
    """One that was left in the middle of a change or a build is never trusted, but made anew."""

    is_ours = True

    def __init__(self, folder: Path, store: SnapshotStore, object_format: str) -> None:
        super().__init__(folder / "tree", HostGit(folder / "tree"))
        self.toolchain = ""  # the one that its build products came from
        self._state_file = folder / "state.json"
        self._store = store
        self._object_format = object_format

    def open(self, commit: str) -> None:
        """A tree from an earlier run stays at its commit. A new one starts at this one."""
        state: _SavedState | None = read_json(self._state_file)
        if state:
            self.commit = state["commit"]
            self.listing = state["manifest"]
            self.edited_by_build = state["edited_by_build"]
            self.toolchain = state["built_for"]
            self.may_have_test_writes = True
            with contextlib.suppress(GitFailed, OSError):
                self._link_store()
                self.git("read-tree", "--reset", self.commit)
                self.undo_test_writes()
                return
        self.start_over(commit)

    def start_over(self, commit: str) -> None:
        self.begin_change()
        remove(self.root)
        self.root.mkdir()
        self.git("init", "-q", "--template=", *format_option(self._object_format))
        self._link_store()
        self.git("read-tree", "--reset", "-u", commit)
        self.git("update-ref", "--no-deref", "HEAD", commit)
        self.commit = commit
        self.built_commit = ""
        self.listing = scan(self.root)
        self.edited_by_build = []
        self.may_have_test_writes = False

    def _link_store(self) -> None:
        (self.root / ".git/objects/info/alternates").write_text(f"{self._store.path / 'objects'}\n")
        shutil.copyfile(self._store.path / "shallow", self.root / ".git/shallow")
        remove(self.root / ".git/index.lock")

    def local(self, commit: str) -> str:
        return commit

    def may_delete(self, path: str) -> bool:
        return True

    def discard(self, path: str, is_new: bool) -> None:
        remove(self.reach(path))

    def before_overwriting(self, paths: list[str]) -> None:
        """No file here is a person's."""

    def update_submodules(self, paths: list[str]) -> None:
        for path in paths:  # their contents do not travel
            (self.root / path).mkdir(parents=True, exist_ok=True)

    def begin_change(self) -> None:
        remove(self._state_file)

    def save(self) -> None:
        state = _SavedState(
            commit=self.commit,
            manifest=self.listing,
            edited_by_build=self.edited_by_build,
            built_for=self.toolchain,
        )
        write_json(self._state_file, state)
