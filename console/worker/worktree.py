"""A folder that holds one side at a time, and forgets what tests wrote into it."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from .files import read_json, remove, write_json
from .gitstore import Git, GitFailed, Store, format_option, nul_joined

Manifest = dict[str, list[int]]
ABSENT, SUBMODULE = "000000", "160000"


def _entry(found: os.stat_result) -> list[int]:
    return [] if stat.S_ISDIR(found.st_mode) else [found.st_size, found.st_mtime_ns, found.st_mode]


def scan(root: Path) -> Manifest:
    manifest: Manifest = {}
    folders = [""]
    while folders:
        prefix = folders.pop()
        with contextlib.suppress(OSError), os.scandir(root / prefix) as entries:
            for entry in entries:
                if entry.name not in (".git", "__pycache__"):
                    manifest[prefix + entry.name] = state = _entry(entry.stat(follow_symlinks=False))
                    if not state:
                        folders.append(f"{prefix}{entry.name}/")
    return manifest


class Worktree:
    """Only files that differ are written, so a build that goes by file times stays incremental."""

    is_ours = True

    def __init__(self, root: Path, git: Git) -> None:
        self.root, self.git = root, git
        self.commit = ""
        self.manifest: Manifest = {}  # the folder as the last build left it
        self.edited_by_build: list[str] = []
        self.built = ""  # the commit whose build is in place
        self.tested = False

    def local(self, commit: str) -> str:
        """The commit's name in this folder's repository."""
        return commit

    def discard(self, path: str, is_new: bool) -> None:
        remove(self.reach(path))

    def reach(self, path: str) -> Path:
        """A test or a build may have turned a folder into a link, and what lies behind that is not ours."""
        for parent in reversed(list(Path(path).parents)[:-1]):
            if (self.root / parent).is_symlink():
                (self.root / parent).unlink()
        return self.root / path

    def spare(self, paths: list[str]) -> None:
        """These are about to be overwritten."""

    def tracked(self) -> set[str]:
        return set(self.git.files(self.commit))

    def undo_test_writes(self) -> None:
        if not self.tested:
            return
        now = scan(self.root)
        new = [path for path in now if path not in self.manifest]
        altered = [path for path, state in self.manifest.items() if now.get(path, []) != state]
        for path in sorted(new):
            self.discard(path, is_new=True)
        tracked = self.tracked() if altered else set()
        for path in sorted(altered):
            self.discard(path, is_new=not self.manifest[path])
            if self.manifest[path] and (path not in tracked or path in self.edited_by_build):
                self.built = ""
        self._purge_bytecode(new)
        self._write([path for path in altered if path in tracked])
        self.note(altered)
        self.tested = False

    def switch(self, commit: str, for_build: bool = False) -> None:
        self.undo_test_writes()
        changes = self.git.changes(self.commit, commit) if commit != self.commit else {}
        files = {path: new for path, (old, new) in changes.items() if SUBMODULE not in (old, new)}
        restored = [path for path in self.edited_by_build if path not in changes] if for_build else []
        self.spare([*files, *restored])
        if commit != self.commit:
            self.git("read-tree", "--reset", commit)
            self.git("update-ref", "--no-deref", "HEAD", commit)
            self.commit = commit
        gone = [path for path, mode in files.items() if mode == ABSENT]
        for path in gone:
            remove(self.reach(path))
        self._purge_bytecode(gone)
        self._prune_folders(gone)
        self._write([path for path, mode in files.items() if mode != ABSENT] + restored)
        self.move_submodules([path for path, (_, new) in changes.items() if new == SUBMODULE])
        self.note([*changes, *restored])
        if for_build:
            self.edited_by_build = []

    def move_submodules(self, paths: list[str]) -> None:
        for path in paths:
            (self.root / path).mkdir(parents=True, exist_ok=True)

    def _write(self, paths: list[str]) -> None:
        if paths:
            self._purge_bytecode(paths)
            for path in paths:
                remove(self.reach(path))
            self.git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=nul_joined(paths))

    def _purge_bytecode(self, paths: Iterable[str]) -> None:
        """Python trusts a .pyc whose source has the same size and the same second."""
        for source in (self.reach(path) for path in paths if path.endswith(".py")):
            cache = source.parent / "__pycache__"
            with contextlib.suppress(OSError):
                for cached in [] if cache.is_symlink() else cache.iterdir():
                    if cached.name.startswith(source.stem + "."):
                        cached.unlink()

    def _prune_folders(self, gone: list[str]) -> None:
        """An empty folder would still import, as a namespace package."""
        for folder in sorted({parent for path in gone for parent in Path(path).parents if parent.name}, reverse=True):
            with contextlib.suppress(OSError):
                if set(os.listdir(self.root / folder)) <= {"__pycache__"}:
                    shutil.rmtree(self.root / folder)

    def note(self, paths: Iterable[str]) -> None:
        """Brings the manifest up to date for these paths, without a scan."""
        for name in {str(part) for path in paths for part in (Path(path), *Path(path).parents) if part.name}:
            try:
                self.manifest[name] = _entry((self.root / name).lstat())
            except OSError:
                self.manifest.pop(name, None)

    def note_build(self) -> list[str]:
        """Takes in what a build did, and returns the files that it wrote."""
        before, self.manifest = self.manifest, scan(self.root)
        written = [path for path, state in self.manifest.items() if state and before.get(path) != state]
        self.edited_by_build = sorted(self.tracked().intersection([*written, *(before.keys() - self.manifest.keys())]))
        return written

    def may_delete(self, path: str) -> bool:
        return True

    def save(self, busy: bool = False) -> None:
        """Records the state for the next job. `busy`: it is about to change."""


class OwnWorktree(Worktree):
    """A tree in the console's work folder, kept between runs."""

    def __init__(self, place: Path, store: Store, object_format: str) -> None:
        super().__init__(place / "tree", Git(place / "tree"))
        self._state = place / "state.json"
        self._store, self._object_format = store, object_format
        self.built_for = ""  # the toolchain and `record` outputs that its build products belong to

    def open(self, commit: str) -> None:
        """A tree from an earlier run stays at its commit; a new one starts at this one."""
        state = read_json(self._state)
        if state:
            self.commit, self.manifest = state["commit"], state["manifest"]
            self.edited_by_build, self.built_for = state["edited_by_build"], state["built_for"]
            self.tested = True
            with contextlib.suppress(GitFailed, OSError):
                self._link_store()
                self.git("read-tree", "--reset", self.commit)
                self.undo_test_writes()
                return
        self.start_over(commit)

    def start_over(self, commit: str) -> None:
        self.save(busy=True)
        remove(self.root)
        self.root.mkdir()
        self.git("init", "-q", "--template=", *format_option(self._object_format))
        self._link_store()
        self.git("read-tree", "--reset", "-u", commit)
        self.git("update-ref", "--no-deref", "HEAD", commit)
        self.commit, self.manifest = commit, scan(self.root)
        self.edited_by_build, self.built, self.tested = [], "", False

    def _link_store(self) -> None:
        (self.root / ".git/objects/info/alternates").write_text(f"{self._store.path / 'objects'}\n")
        shutil.copyfile(self._store.path / "shallow", self.root / ".git/shallow")
        remove(self.root / ".git/index.lock")

    def save(self, busy: bool = False) -> None:
        # A tree that was left in the middle of a change or a build may hold half-written files.
        if busy:
            remove(self._state)
        else:
            fields = ("commit", "manifest", "edited_by_build", "built_for")
            write_json(self._state, {name: getattr(self, name) for name in fields})
