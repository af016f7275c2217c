"""The user's own built checkout: borrowed, and handed back as it was."""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path
from typing import Any

from .bench import Bench
from .files import read_json, remove, write_json
from .gitstore import Git, GitFailed, Store
from .locks import Lock
from .stop import SetupFailed, UnusableTree
from .worktree import ABSENT, Worktree, scan

_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG", "rebase-merge", "rebase-apply")


def own_folder(checkout: str) -> Path:
    """The lock and the record lie in the checkout's git folder, where every work folder finds them."""
    root = Path(checkout).expanduser()
    found = (
        Git(root, users_own=True).attempt("rev-parse", "--show-cdup", "--absolute-git-dir") if root.is_dir() else None
    )
    if not found or "\n" in found:
        raise SetupFailed(f"checkout {root} is not the top of a git work tree. Correct `checkout`.")
    return Path(found) / "patch-console"


def awaits_restoring(checkout: str) -> bool:
    folder = own_folder(checkout)
    return (folder / "restore.json").exists() and not Lock(folder / "lock").is_held()


def _listed(paths: list[str]) -> str:
    return ", ".join(paths[:5]) + (f" and {len(paths) - 5} more" if len(paths) > 5 else "")


class Checkout(Worktree):
    is_ours = False

    def __init__(self, bench: Bench, store: Store) -> None:
        root = Path(bench.host.checkout).expanduser().resolve()
        super().__init__(root, Git(root, users_own=True))
        self._bench, self._store = bench, store
        self._folder = own_folder(bench.host.checkout)
        self._folder.mkdir(exist_ok=True)
        self._record_path = self._folder / "restore.json"
        self._rescued = self._folder / "rescued" / f"{bench.job.run}-{int(time.time())}"
        self._locals: dict[str, str] = {}
        self._original: set[str] = set()
        self.lock = Lock(self._folder / "lock")
        self.record: dict[str, Any] = {}

    def borrow(self, commits: list[str]) -> None:
        git_dir = self._folder.parent
        work = [entry[3:] for entry in self.git.paths("--no-optional-locks", "status", "--porcelain", "-z", "-unormal")]
        work += [name for name in _UNFINISHED if (git_dir / name).exists()]
        if work:
            raise SetupFailed(
                f"{self.root} holds uncommitted work: {_listed(work)}. Commit or stash it, and run again."
            )
        self.commit = self.built = self.git("rev-parse", "HEAD")
        hidden = {entry[2:] for entry in self.git.paths("ls-files", "-vz") if entry[0] != "H"}
        for commit in commits:
            changes = self.git.changes(self.commit, self.local(commit))
            if clash := self._in_the_way(changes) or sorted(hidden.intersection(changes)):
                raise SetupFailed(self._clash_message(clash))
        host = self._bench.host
        self.manifest = scan(self.root)
        self._original, self.tested = set(self.manifest), True  # its owner may write to it at any time
        self.record = {
            "head": self.commit,
            "branch": self.git.attempt("symbolic-ref", "-q", "HEAD"),
            "build": host.build,
            "teardown": host.teardown,
            "env": host.env,
            "mark": self._bench.nursery.job_mark,
            "visited": [self.commit],
        }
        self.save()

    def _clash_message(self, paths: list[str]) -> str:
        return f"A side tracks {_listed(paths)}, which {self.root} holds and ignores. Move that away, and run again."

    def _in_the_way(self, changes: dict[str, tuple[str, str]]) -> list[str]:
        def blocks(path: str) -> bool:
            parents = [str(parent) for parent in Path(path).parents if parent.name and str(parent) not in changes]
            if any((self.root / p).is_symlink() or (self.root / p).is_file() for p in parents):
                return True
            found = self.root / path
            if found.is_dir() and not found.is_symlink():
                return any(f"{path}/{name}" not in changes for name, state in scan(found).items() if state)
            return os.path.lexists(found)

        return [path for path, (old, _) in changes.items() if old == ABSENT and blocks(path)]

    def take_over(self) -> bool:
        """Picks up where a dead job left the checkout. False if there is nothing to restore."""
        self.record = read_json(self._record_path) or {}
        if not self.record:
            return False
        self.record = self._bench.journal.secrets.unmask(self.record)
        self.commit, branch = self.git("rev-parse", "HEAD"), self.git.attempt("symbolic-ref", "-q", "HEAD")
        self.built = ""
        if self.commit not in self.record["visited"] or branch:
            # It is on a branch or a commit of the user's: only its build can still be ours.
            self.record.update(head=self.commit, branch=branch, left_alone=True)
        else:
            remove(self._folder.parent / "index.lock")
            self.git("read-tree", "--reset", self.commit)
            self._put_tracked_files_back()
        self.manifest = scan(self.root)
        self._original = set(self.manifest)
        return True

    def _put_tracked_files_back(self) -> None:
        edited = self._edited()
        for path in edited:
            self._rescue(path)
        self._write(edited)
        for path in self.git.paths("ls-files", "--others", "--exclude-standard", "-z"):
            self._rescue(path)

    def _rescue(self, path: str) -> None:
        """A person may have written it while the checkout was borrowed, so it is kept."""
        source = self.reach(path)
        if not os.path.lexists(source):
            return
        if {"__pycache__", ".pytest_cache"}.intersection(Path(path).parts):
            remove(source)
            self._prune_folders([path])
            return
        target = self._rescued / str(time.time_ns()) if os.path.lexists(self._rescued / path) else self._rescued
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(str(source), target / path)
        self._bench.journal.notice(f"Files that appeared or changed in the checkout were moved to {self._rescued}.")

    def discard(self, path: str, is_new: bool) -> None:
        if is_new or self.git.attempt("ls-files", "--error-unmatch", "--", path):
            self._rescue(path)

    def _edited(self) -> list[str]:
        return self.git.paths("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules", "HEAD")

    def spare(self, paths: list[str]) -> None:
        # What changed during a build cannot be told from a person's edit.
        if paths:
            for path in sorted(set(paths).difference(self.tracked().difference(self._edited()))):
                if not (self.root / path).is_dir():
                    self._rescue(path)

    def undo_test_writes(self) -> None:
        if self.record.get("left_alone"):
            return
        if (head := self.git("rev-parse", "HEAD")) != self.commit:
            self.record.update(head=head, left_alone=True)
            self.commit, self.built = head, ""
            self.save()
            raise SetupFailed(
                f"Someone moved HEAD in {self.root} during the run, so it is left where it is. Run again."
            )
        super().undo_test_writes()

    def may_delete(self, path: str) -> bool:
        return path not in self._original

    def local(self, commit: str) -> str:
        """A commit whose parent the checkout lacks would break `git gc` there, so it gets another."""
        if commit not in self._locals:
            self._locals[commit] = commit if self._has(commit) else self._bring(commit)
        return self._locals[commit]

    def _has(self, commit: str) -> bool:
        return self.git.attempt("cat-file", "-e", commit) is not None

    def _bring(self, commit: str) -> str:
        head, _, message = self._store.git.raw("cat-file", "commit", commit).partition(b"\n\n")
        tree_line, *lines = head.split(b"\n")
        start = self.record.get("head", self.commit)
        env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{self._store.path / "objects"}"'}
        wanted = self.git.raw("rev-list", "--objects", tree_line[5:].decode(), f"^{start}^{{tree}}", env=env)
        self.git("unpack-objects", "-q", stdin=self._store.git.raw("pack-objects", "-q", "--stdout", stdin=wanted))
        for number, line in enumerate(lines):
            if line.startswith(b"parent "):
                parent = line[7:].decode()
                known = parent in self._bench.job.commits() and commit != self._bench.job.origin
                usable = parent if self._has(parent) else self.local(parent) if known else start
                lines[number] = f"parent {usable}".encode()
        text = b"\n".join([tree_line, *lines]) + b"\n\n" + message
        return self.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)

    def switch(self, commit: str, for_build: bool = False) -> None:
        self.undo_test_writes()
        if commit != self.commit:
            clash = self._in_the_way(self.git.changes(self.commit, commit))
            if commit != self.record["head"] and (users := [path for path in clash if not self.may_delete(path)]):
                raise UnusableTree("setup_failed", self._clash_message(users))
            self.record["visited"].append(commit)
            self.save()
        self.git("update-ref", "--no-deref", "HEAD", self.commit)  # off the branch before any file moves
        super().switch(commit, for_build)

    def move_submodules(self, paths: list[str]) -> None:
        if paths:
            try:
                self.git("submodule", "update", "--init", "--recursive", "--", *paths)
            except GitFailed as error:
                raise UnusableTree("setup_failed", error.detail) from None

    def go_home(self) -> None:
        if not self.record.get("left_alone"):
            self.switch(self.record["head"], for_build=True)

    def finish(self) -> None:
        """After the last build, which may itself have edited files or moved HEAD."""
        if not self.record.get("left_alone"):
            self._put_tracked_files_back()
            if self.record["branch"]:
                self.git("checkout", "-q", self.record["branch"].removeprefix("refs/heads/"), "--")

    def forget(self) -> None:
        remove(self._record_path)
        self.record = {}

    def save(self, busy: bool = False) -> None:
        write_json(self._record_path, self._bench.journal.secrets.mask(self.record), durable=True)
