"""A tree in the console's own work folder, kept between runs."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from ...base.files import read_json, remove, write_json
from ...base.git import init_variables
from ...model.job import Job
from .git import GitFailed, HostGit
from .listing import Listing
from .snapshots import SnapshotStore
from .stand_ins import StandIns
from .worktree import Worktree


class _SavedState(TypedDict):
    """The file `state.json`. One of another shape is not trusted."""

    commit: str
    manifest: Listing
    edited_by_build: list[str]
    built_for: str
    folder_modes: dict[str, int]


class CachedTree(Worktree):
    """One that was left in the middle of a change or a build is never trusted, but made anew."""

    is_ours = True

    def __init__(self, folder: Path, store: SnapshotStore, job: Job) -> None:
        super().__init__(folder / "tree", HostGit(folder / "tree"))
        self.toolchain = ""  # the one that its build products came from
        self._state_file = folder / "state.json"
        self._store = store
        self._object_format = job.object_format
        self._stand_ins = StandIns(self, store.path / "objects", job.object_format, job.submodules)

    def open(self, commit: str) -> None:
        """A tree from an earlier run stays at its commit. A new one starts at this one."""
        state: _SavedState | None = read_json(self._state_file)
        if state and state.keys() == _SavedState.__annotations__.keys():
            self.commit = state["commit"]
            self.listing = state["manifest"]
            self.edited_by_build = state["edited_by_build"]
            self.toolchain = state["built_for"]
            self.folder_modes = state["folder_modes"]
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
        self.git("init", "-q", "--template=", env=init_variables(self._object_format))
        self._link_store()
        self._stand_ins.shield(commit)
        self.git("read-tree", "--reset", "-u", commit)
        self.git("update-ref", "--no-deref", "HEAD", commit)
        self.commit = commit
        self.built_commit = ""
        self.take_stock()
        self.edited_by_build = []
        self.may_have_test_writes = False

    def switch(self, commit: str, for_build: bool = False) -> None:
        self._stand_ins.remove_those_not_in(commit)
        self._stand_ins.shield(commit)
        super().switch(commit, for_build)
        self._stand_ins.place()

    def _link_store(self) -> None:
        (self.root / ".git/objects/info/alternates").write_text(f"{self._store.path / 'objects'}\n")
        shutil.copyfile(self._store.path / "shallow", self.root / ".git/shallow")
        remove(self.root / ".git/index.lock")

    def local(self, commit: str) -> str:
        return commit

    def may_delete(self, path: str) -> bool:
        return True

    def discard(self, paths: list[str], are_new: bool) -> None:
        for path in paths:
            remove(self.reach(path))

    @contextlib.contextmanager
    def without(self, paths: list[str]) -> Iterator[None]:
        self.discard(paths, are_new=True)
        self.note(paths)
        self.restore_modes()
        yield

    def undo_test_writes(self) -> None:
        if self.may_have_test_writes and not os.access(self.root / ".git", os.W_OK):
            for folder, _, _ in os.walk(self.root / ".git"):  # as after `chmod -R a-w .`
                os.chmod(folder, 0o700)
        super().undo_test_writes()

    def before_overwriting(self, paths: list[str]) -> None:
        """No file here is a person's."""

    def remove_submodules(self, paths: list[str]) -> None:
        self.discard(paths, are_new=True)

    def update_submodules(self, paths: list[str]) -> None:
        for path in paths:  # their files could not be had
            (self.root / path).mkdir(parents=True, exist_ok=True)

    def begin_change(self) -> None:
        remove(self._state_file)

    def save(self) -> None:
        state = _SavedState(
            commit=self.commit,
            manifest=self.listing,
            edited_by_build=self.edited_by_build,
            built_for=self.toolchain,
            folder_modes=self.folder_modes,
        )
        write_json(self._state_file, state)
