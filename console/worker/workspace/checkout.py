"""The user's own built checkout: borrowed, and handed back as it was."""

from __future__ import annotations

import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple, Optional

from ...base.codec import from_data, stored, to_data
from ...base.files import read_json, remove, write_json
from ...base.git import ABSENT, PathChange
from ...base.locks import Lock
from ...base.text import listed
from ...model.job import Job
from ...model.vocabulary import Reason
from ..errors import SetupFailed, UnusableTree
from ..job.journal import Journal
from .git import GitFailed, HostGit
from .listing import is_file, scan
from .snapshots import SnapshotStore
from .worktree import Worktree

_UNFINISHED_OPERATIONS = (
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_LOG",
    "rebase-merge",
    "rebase-apply",
)


@stored("Loan", "head branch build teardown env visited", process_mark="mark", is_left="left_alone")
class Loan(NamedTuple):
    """The file `restore.json`: all that any later job needs in order to hand the checkout back."""

    head: str
    branch: Optional[str]
    build: str
    teardown: str
    env: dict[str, str]
    process_mark: str  # finds the borrower's processes
    visited: list[str]  # the commits that the console has put there
    is_left: bool = False  # its owner has moved HEAD, so its files are no longer ours to touch


def _own_folder(checkout: str) -> Path:
    """It lies in the checkout's git folder, where the jobs of every work folder find it."""
    root = Path(checkout).expanduser()
    found = None
    if root.is_dir():
        # Below the top, --show-cdup adds a line.
        git = HostGit(root, is_users=True)
        found = git.attempt("rev-parse", "--show-cdup", "--absolute-git-dir")
    if not found or "\n" in found:
        raise SetupFailed(f"checkout {root} is not the top of a git work tree. Correct `checkout`.")
    return Path(found) / "patch-console"


def awaits_restoring(checkout: str) -> bool:
    folder = _own_folder(checkout)
    return (folder / "restore.json").exists() and not Lock(folder / "lock").is_held()


class Checkout(Worktree):
    """The loan is on disk before any file moves, so a kill at any moment can be made good.

    A file that a person may have written meanwhile is moved to `rescued/`, never deleted.
    """

    is_ours = False

    def __init__(self, job: Job, store: SnapshotStore, journal: Journal) -> None:
        root = Path(job.host.checkout).expanduser().resolve()
        super().__init__(root, HostGit(root, is_users=True))
        self._job = job
        self._store = store
        self._journal = journal
        self._folder = _own_folder(job.host.checkout)
        self._folder.mkdir(exist_ok=True)
        self._git_dir = self._folder.parent
        self._loan_file = self._folder / "restore.json"
        self._rescued = self._folder / "rescued" / f"{job.run}-{int(time.time())}"
        self._local_commits: dict[str, str] = {}
        self._users_files: set[str] = set()
        self._loan: Loan | None = None
        self.lock = Lock(self._folder / "lock")

    @property
    def is_borrowed(self) -> bool:
        return self._loan is not None

    @property
    def loan(self) -> Loan:
        assert self._loan is not None
        return self._loan

    # Borrowing

    def borrow(self, commits: list[str], process_mark: str) -> None:
        self._refuse_uncommitted_work()
        self.commit = self.built_commit = self.git("rev-parse", "HEAD")
        # Entries start with H unless they are marked assume-unchanged or skip-worktree.
        hidden = {entry[2:] for entry in self.git.fields("ls-files", "-vz") if entry[0] != "H"}
        for commit in commits:
            changes = self.git.changes(self.commit, self.local(commit))
            if clashes := self._in_the_way(changes) or sorted(hidden.intersection(changes)):
                raise SetupFailed(self._clash_message(clashes))
        self._note_users_files()
        self.may_have_test_writes = True  # its owner may write to it at any time
        host = self._job.host
        self._loan = Loan(
            head=self.commit,
            branch=self._branch(),
            build=host.build,
            teardown=host.teardown,
            env=host.env,
            process_mark=process_mark,
            visited=[self.commit],
        )
        self.save()

    def take_over(self) -> bool:
        """Picks up where a dead job left the checkout. False if there is nothing to restore."""
        stored_loan = read_json(self._loan_file)
        if not stored_loan:
            return False
        self._loan = from_data(Loan, self._journal.secrets.unmask(stored_loan))
        self.commit = self.git("rev-parse", "HEAD")
        self.built_commit = ""
        branch = self._branch()
        if branch or self.commit not in self.loan.visited:
            # It is on a branch or a commit of the user's: only its build can still be ours.
            self._loan = self.loan._replace(head=self.commit, branch=branch, is_left=True)
        else:
            remove(self._git_dir / "index.lock")
            self.git("read-tree", "--reset", self.commit)
            self._put_tracked_files_back()
        self._note_users_files()
        return True

    def _branch(self) -> str | None:
        return self.git.attempt("symbolic-ref", "-q", "HEAD")

    def _note_users_files(self) -> None:
        self.listing = scan(self.root)
        self._users_files = set(self.listing)

    def _refuse_uncommitted_work(self) -> None:
        status = self.git.fields("--no-optional-locks", "status", "--porcelain", "-z", "-unormal")
        work = [entry[3:] for entry in status]
        work += [name for name in _UNFINISHED_OPERATIONS if (self._git_dir / name).exists()]
        if work:
            raise SetupFailed(
                f"{self.root} holds uncommitted work: {listed(work, 5)}. "
                "Commit or stash it, and run again."
            )

    def _in_the_way(self, changes: dict[str, PathChange]) -> list[str]:
        """The new paths at which something untracked stands already."""

        def is_blocked(path: str) -> bool:
            for parent in Path(path).parents:
                stays = parent.name and str(parent) not in changes
                if stays and ((self.root / parent).is_symlink() or (self.root / parent).is_file()):
                    return True
            found = self.root / path
            if found.is_dir() and not found.is_symlink():
                inside = [name for name, state in scan(found).items() if is_file(state)]
                return any(f"{path}/{name}" not in changes for name in inside)
            return os.path.lexists(found)

        return [path for path in changes if changes[path].old_mode == ABSENT and is_blocked(path)]

    def _clash_message(self, paths: list[str]) -> str:
        return (
            f"A side tracks {listed(paths, 5)}, which {self.root} holds and ignores. "
            "Move that away, and run again."
        )

    # While it is borrowed

    def local(self, commit: str) -> str:
        if commit not in self._local_commits:
            self._local_commits[commit] = commit if self._has(commit) else self._bring(commit)
        return self._local_commits[commit]

    def _has(self, commit: str) -> bool:
        return self.git.attempt("cat-file", "-e", commit) is not None

    def _bring(self, commit: str) -> str:
        """A parent that the checkout lacks would break `git gc` there, so it is replaced."""
        header, _, message = self._store.git.raw("cat-file", "commit", commit).partition(b"\n\n")
        lines = header.split(b"\n")
        start = self._loan.head if self._loan else self.commit
        self._bring_objects(lines[0].removeprefix(b"tree ").decode(), known=start)
        for number, line in enumerate(lines):
            if not line.startswith(b"parent "):
                continue
            parent = line.removeprefix(b"parent ").decode()
            was_shipped = parent in self._job.commits() and commit != self._job.origin
            usable = self.local(parent) if was_shipped or self._has(parent) else start
            lines[number] = f"parent {usable}".encode()
        text = b"\n".join(lines) + b"\n\n" + message
        return self.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text)

    def _bring_objects(self, tree: str, known: str) -> None:
        env = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": f'"{self._store.path / "objects"}"'}
        wanted = self.git.raw("rev-list", "--objects", tree, f"^{known}^{{tree}}", env=env)
        pack = self._store.git.raw("pack-objects", "-q", "--stdout", stdin=wanted)
        self.git("unpack-objects", "-q", stdin=pack)

    def switch(self, commit: str, for_build: bool = False) -> None:
        self.undo_test_writes()
        if commit != self.commit:
            in_the_way = self._in_the_way(self.git.changes(self.commit, commit))
            clashes = [path for path in in_the_way if not self.may_delete(path)]
            if clashes and commit != self.loan.head:
                raise UnusableTree(Reason.SETUP_FAILED, self._clash_message(clashes))
            self._loan = self.loan._replace(visited=[*self.loan.visited, commit])
            self.save()
        # Off the branch, before any file moves.
        self.git("update-ref", "--no-deref", "HEAD", self.commit)
        super().switch(commit, for_build)

    def undo_test_writes(self) -> None:
        if self.loan.is_left:
            return
        head = self.git("rev-parse", "HEAD")
        if head != self.commit:
            self._loan = self.loan._replace(head=head, is_left=True)
            self.commit = head
            self.built_commit = ""
            self.save()
            raise SetupFailed(
                f"Someone moved HEAD in {self.root} during the run, so it is left where it is. "
                "Run again."
            )
        super().undo_test_writes()

    def may_delete(self, path: str) -> bool:
        return path not in self._users_files

    def discard(self, path: str, is_new: bool) -> None:
        if is_new or self.git.attempt("ls-files", "--error-unmatch", "--", path):
            self._rescue(path)

    def before_overwriting(self, paths: list[str]) -> None:
        """What changed during a build cannot be told from a person's edit."""
        if not paths:
            return
        untouched = self.tracked().difference(self._edited())
        for path in sorted(set(paths) - untouched):
            if not (self.root / path).is_dir():
                self._rescue(path)

    def update_submodules(self, paths: list[str]) -> None:
        try:
            self.git("submodule", "update", "--init", "--recursive", "--", *paths)
        except GitFailed as error:
            raise UnusableTree(Reason.SETUP_FAILED, error.detail) from None

    def begin_change(self) -> None:
        self.save()

    def save(self) -> None:
        write_json(self._loan_file, self._journal.secrets.mask(to_data(self.loan)), durable=True)

    def _edited(self) -> list[str]:
        options = ["--name-only", "-z", "--no-renames", "--ignore-submodules"]
        return self.git.fields("diff", *options, "HEAD")

    def _rescue(self, path: str) -> None:
        source = self.reach(path)
        if not os.path.lexists(source):
            return
        if {"__pycache__", ".pytest_cache"}.intersection(Path(path).parts):
            remove(source)
            self._prune_folders([path])
            return
        target = self._rescued / path
        if os.path.lexists(target):
            target = self._rescued / str(time.time_ns()) / path
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(str(source), target)
        self._journal.notice(
            f"Files that appeared or changed in the checkout were moved to {self._rescued}."
        )

    # Handing back

    def return_to_own_commit(self) -> None:
        if not self.loan.is_left:
            self.switch(self.loan.head, for_build=True)

    def return_to_own_branch(self) -> None:
        """After the last build, which may itself have edited files or moved HEAD."""
        if self.loan.is_left:
            return
        self._put_tracked_files_back()
        if self.loan.branch:
            self.git("checkout", "-q", self.loan.branch.removeprefix("refs/heads/"), "--")

    def end_loan(self) -> None:
        remove(self._loan_file)
        self._loan = None

    def _put_tracked_files_back(self) -> None:
        edited = self._edited()
        for path in edited:
            self._rescue(path)
        self._write(edited)
        for path in self.git.fields("ls-files", "--others", "--exclude-standard", "-z"):
            self._rescue(path)
