"""Brings a job's commits into the repository of a checkout."""

from __future__ import annotations

from ...model.job import Job
from .git import HostGit
from .snapshots import SnapshotStore


class BorrowedCommits:
    """`start` is the checkout's own commit."""

    def __init__(self, git: HostGit, store: SnapshotStore, job: Job) -> None:
        self._git = git
        self._store = store
        self._job = job
        self._known: dict[str, str] = {}

    def local(self, commit: str, start: str) -> str:
        """The name that the commit has there."""
        if commit not in self._known:
            self._known[commit] = commit if self._is_whole(commit) else self._bring(commit, start)
        return self._known[commit]

    def _is_whole(self, commit: str) -> bool:
        """A commit is written last, so a full disk cannot leave one without its files."""
        return self._git.attempt("cat-file", "-e", commit) is not None

    def _bring(self, commit: str, start: str) -> str:
        """A parent that the checkout lacks would break `git gc` there, so it is replaced."""
        header, _, message = self._store.git.raw("cat-file", "commit", commit).partition(b"\n\n")
        lines = header.split(b"\n")
        self._bring_objects(lines[0].removeprefix(b"tree ").decode(), known=start)
        for number, line in enumerate(lines):
            if not line.startswith(b"parent "):
                continue
            parent = line.removeprefix(b"parent ").decode()
            was_shipped = parent in self._job.commits() and commit != self._job.origin
            usable = self.local(parent, start) if was_shipped or self._is_whole(parent) else start
            lines[number] = f"parent {usable}".encode()
        text = b"\n".join(lines) + b"\n\n" + message
        return self._git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)

    def _bring_objects(self, tree: str, known: str) -> None:
        env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{self._store.path / "objects"}"'}
        wanted = self._git.raw("rev-list", "--objects", tree, f"^{known}^{{tree}}", env=env)
        pack = self._store.git.raw("pack-objects", "-q", "--stdout", stdin=wanted)
        self._git("unpack-objects", "-q", stdin=pack)
