"""The user's own built checkout: borrowed, and handed back as it was."""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from ...base.codec import to_data
from ...base.files import remove, write_json
from ...base.git import ABSENT, SUBMODULE, PathChange
from ...base.locks import Lock
from ...base.text import listed
from ...model.file_kinds import is_compiled
from ...model.masking import masked
from ...model.vocabulary import Reason
from ...protocol.layout import JobFolder
from ..errors import SetupFailed, UnusableTree
from ..job.context import JobContext
from ..job.processes import job_mark
from .borrowed_commits import BorrowedCommits
from .git import GitFailed, HostGit
from .ignored_files import IgnoredFiles, is_a_cache, is_product
from .listing import is_file, modified_ns, scan
from .loan import LOAN_FILE, Loan, own_folder, read_loan, start_of_worker
from .snapshots import SnapshotStore
from .submodule_update import SubmoduleUpdate
from .submodules import Submodules, edited_files, untracked_files
from .worktree import Worktree

_UNFINISHED_OPERATIONS = (
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "BISECT_LOG",
    "rebase-merge",
    "rebase-apply",
)


class Checkout(Worktree):
    """The loan is on disk before any file moves, so a kill at any moment can be made good.

    A file that a person may have written meanwhile is moved to `rescued/`, never deleted.
    """

    is_ours = False

    def __init__(self, context: JobContext, store: SnapshotStore) -> None:
        job = context.job
        root = Path(job.host.machine.checkout).expanduser().resolve()
        super().__init__(root, HostGit(root, is_users=True))
        self._job = job
        self._context = context
        self._journal = context.journal
        self.folder = own_folder(job.host.machine.checkout)
        self.folder.mkdir(exist_ok=True)
        self.lock = Lock(self.folder / "lock")
        self._git_dir = self.folder.parent
        self._rescued = self.folder / "rescued" / f"{job.run}-{int(time.time())}"
        self._commits = BorrowedCommits(self.git, store, job)
        self._submodules = Submodules(
            root, aside=self.folder / "submodules", rescue=self._move_to_rescued
        )
        self._ignored = IgnoredFiles(
            root, self.folder, self.reach, self._move_to_rescued, self._tell
        )
        self._users_files: set[str] = set()
        self._loan: Loan | None = None
        self._saved: Loan | None = None
        self._was_taken_over = False

    @property
    def is_borrowed(self) -> bool:
        return self._loan is not None

    @property
    def loan(self) -> Loan:
        assert self._loan is not None
        return self._loan

    # Borrowing

    def borrow(self, commits: list[str], job: JobFolder) -> None:
        self._refuse_uncommitted_work()
        self.commit = self.built_commit = self.git("rev-parse", "HEAD")
        # Entries start with H unless they are marked assume-unchanged or skip-worktree.
        hidden = {entry[2:] for entry in self.git.fields("ls-files", "-vz") if entry[0] != "H"}
        for commit in commits:
            changes = self.git.changes(self.commit, self.local(commit))
            if clashes := self._in_the_way(changes) or sorted(hidden.intersection(changes)):
                raise SetupFailed(self._clash_message(clashes))
        self._submodules.take_stock()
        self._note_users_files()
        self.may_have_test_writes = True  # its owner may write to it at any time
        host = self._job.host
        self._loan = Loan(
            head=self.commit,
            branch=self._branch(),
            build=host.environment.build,
            teardown=host.environment.teardown,
            env=host.environment.env,
            process_mark=job_mark(job),
            worker_started=start_of_worker(job),
            submodule_settings=self._submodules.settings(),
            visited=[self.commit],
            submodules=dict(self._submodules.positions),
            # Projects such as PyTorch have git ignore these, so they do not count as work.
            users_files=self._submodules.edited() + self._submodules.untracked(),
        )
        self.save()
        if self._is_behind_its_sources():
            self.built_commit = ""
        self._submodules.leave_branches()
        if self.loan.users_files:
            names = listed(self.loan.users_files, 5)
            self._journal.notice(f"Every side had the uncommitted work in the submodules: {names}.")

    def take_over(self) -> bool:
        """Picks up where a dead job left the checkout. False if there is nothing to restore."""
        self._loan = self._saved = read_loan(self.folder)
        self._was_taken_over = self._loan is not None
        if self._loan is None:
            return False
        self.commit = self.git("rev-parse", "HEAD")
        self.built_commit = ""
        self.end_guard()
        self._ignored.bring_binaries_back()
        branch = self._branch()
        if branch or self.commit not in self.loan.visited:
            # It is on a branch or a commit of the user's: only its build can still be ours.
            self._loan = self.loan._replace(head=self.commit, branch=branch, is_left=True)
        else:
            remove(self._git_dir / "index.lock")
            self.git("read-tree", "--reset", self.commit)
            self._submodules.find(self.git.submodules(self.commit))
            self._submodules.unlock()
            self._put_tracked_files_back()
        self._note_users_files()
        return True

    def _branch(self) -> str | None:
        return self.git.attempt("symbolic-ref", "-q", "HEAD")

    def _note_users_files(self) -> None:
        self.take_stock()
        self._users_files = set(self.listing)

    def _is_behind_its_sources(self) -> bool:
        """As after a `git clone` or a `git pull` with no build."""
        tracked = self.tracked()
        sources, products = [], []
        for path, state in self.listing.items():
            if is_file(state) and path in tracked and is_compiled(path):
                sources.append(modified_ns(state))
            elif is_file(state) and path not in tracked and is_product(path, state):
                products.append(modified_ns(state))
        return max(sources, default=0) > max(products, default=0)

    def _refuse_uncommitted_work(self) -> None:
        status = ["--no-optional-locks", "status", "--porcelain", "-z"]
        entries = self.git.fields(*status, "-unormal")
        # Whatever the settings hide, a submodule at another commit is other code.
        entries += self.git.fields(*status, "-uno", "--ignore-submodules=dirty")
        work = list(dict.fromkeys(entry[3:] for entry in entries))
        work += [name for name in _UNFINISHED_OPERATIONS if (self._git_dir / name).exists()]
        if work:
            raise SetupFailed(
                f"{self.root} holds uncommitted work: {listed(work, 5)}. "
                "Commit or stash it, and run again."
            )

    def _in_the_way(self, changes: dict[str, PathChange]) -> list[str]:
        """The new paths at which something untracked stands already."""
        submodules = {path for path, change in changes.items() if change.old_mode == SUBMODULE}

        def is_blocked(path: str) -> bool:
            for parent in Path(path).parents:
                stays = parent.name and str(parent) not in changes
                if stays and ((self.root / parent).is_symlink() or (self.root / parent).is_file()):
                    return True
            if not submodules.isdisjoint(map(str, Path(path).parents)):
                return False  # the submodule is set aside first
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
        return self._commits.local(commit, start=self._loan.head if self._loan else self.commit)

    def tracked(self) -> set[str]:
        return super().tracked() | self._submodules.files().difference(self.loan.users_files)

    def switch(self, commit: str, for_build: bool = False) -> None:
        self.undo_test_writes()
        if commit != self.commit:
            changes = self.git.changes(self.commit, commit)
            in_the_way = self._in_the_way(changes)
            clashes = [path for path in in_the_way if not self.may_delete(path)]
            if clashes and commit != self.loan.head:
                raise UnusableTree(Reason.SETUP_FAILED, self._clash_message(clashes))
            if in_the_way or any(c.is_submodule for c in changes.values()):
                self.end_guard()  # ignored files are about to move
            if commit not in self.loan.visited:
                self._loan = self.loan._replace(visited=[*self.loan.visited, commit])
                self.save()
        # Off the branch, before any file moves.
        self.git("update-ref", "--no-deref", "HEAD", self.commit)
        super().switch(commit, for_build)

    def undo_test_writes(self) -> None:
        if self.loan.is_left:
            self.end_guard()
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
        if self.may_have_test_writes:
            self._undo_submodule_moves()
        super().undo_test_writes()

    def _undo_submodule_moves(self) -> None:
        submodules = self._submodules
        for path in [*submodules.positions, *submodules.left_empty]:
            self.reach(f"{path}/.git")
        submodules.undo_moves(self.loan.users_files)
        for path in filter(submodules.is_present, submodules.left_empty):
            if not any(known.startswith(f"{path}/") for known in self.listing):  # not by a build
                submodules.drop(path, is_ours=False)
                submodules.unregister(but=self.loan.submodule_settings)

    def may_delete(self, path: str) -> bool:
        return path not in self._users_files

    def discard(self, paths: list[str], are_new: bool) -> None:
        tracked = set() if are_new or not paths else self.tracked()
        for path in paths:
            if are_new or path in tracked:
                self._rescue(path)
        if not (are_new or tracked.issuperset(paths)):
            self.end_guard()

    def guard(self) -> None:
        if self._ignored.are_guarded:
            return
        self.end_guard()  # it may have been cut short
        tracked = self.tracked()
        files = {p: state for p, state in self.listing.items() if state and p not in tracked}
        self.note(self._ignored.guard(files, job_mark(self._context.folder), self._context.stop))

    def end_guard(self) -> None:
        self.note(self._ignored.put_back())

    @contextlib.contextmanager
    def without(self, paths: list[str]) -> Iterator[None]:
        try:
            with self._ignored.without(paths):
                self.note(paths)
                yield
        finally:
            self.note(paths)
            self.restore_modes()

    def before_overwriting(self, paths: list[str]) -> None:
        """What changed during a build cannot be told from a person's edit."""
        if not paths:
            return
        untouched = self.tracked().difference(self._edited())
        for path in sorted(set(paths) - untouched):
            if not (self.root / path).is_dir():
                self._rescue(path)

    def remove_submodules(self, paths: list[str]) -> None:
        for path in paths:
            self._submodules.set_aside(path)

    def update_submodules(self, paths: list[str]) -> None:
        if self.commit == self.loan.head:
            for path in paths:
                self._submodules.bring_back(path)
            self._return_submodules()
            return
        of_patch = self.git.changes(self.local(self._job.origin), self.commit)
        try:
            for path in paths:
                SubmoduleUpdate(self._submodules, self._note_new_submodule, path in of_patch).move(
                    path
                )
        except GitFailed as error:
            raise UnusableTree(Reason.SETUP_FAILED, error.detail) from None
        finally:
            self._submodules.find(paths)

    def _note_new_submodule(self, path: str) -> None:
        self._loan = self.loan._replace(new_submodules=[*self.loan.new_submodules, path])
        self.save()

    def _return_submodules(self) -> None:
        self._submodules.bring_all_back(but=self.loan.new_submodules)
        for path in self.loan.new_submodules:
            # After a kill, a person may have worked in it.
            self._submodules.drop(path, is_ours=not self._was_taken_over)
        self._submodules.return_to(self.loan.submodules)

    def write_files(self, paths: list[str]) -> None:
        self._submodules.write([path for path in paths if self._submodules.owner_of(path)])
        if own := [path for path in paths if not self._submodules.owner_of(path)]:
            super().write_files(own)

    def begin_change(self) -> None:
        self.save()

    def save(self) -> None:
        """It writes only a change, so that handing back needs no space for it."""
        if self._loan != self._saved:
            data = to_data(masked(self.loan, self._journal.secrets))
            write_json(self.folder / LOAN_FILE, data, durable=True)
            self._saved = self._loan

    def _edited(self) -> list[str]:
        paths = edited_files(self.git) + self._submodules.edited()
        return sorted(set(paths).difference(self.loan.users_files))

    def _rescue(self, path: str) -> None:
        source = self.reach(path)
        if not os.path.lexists(source):
            return
        self._move_to_rescued(source, path)
        if is_a_cache(path):
            self._prune_folders([path])

    def _move_to_rescued(self, source: Path, path: str) -> None:
        if is_a_cache(path):
            remove(source)
            return
        target = self._rescued / path
        if os.path.lexists(target):
            target = self._rescued / str(time.time_ns()) / path
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(str(source), target)
        self._tell(f"Files that appeared or changed in the checkout were moved to {self._rescued}.")

    def _tell(self, text: str) -> None:
        with contextlib.suppress(OSError):  # a full work folder must not stop a move half way
            self._journal.notice(text)

    # Handing back

    def return_to_own_commit(self) -> None:
        if not self.loan.is_left:
            self.switch(self.loan.head, for_build=True)

    def return_to_own_branch(self) -> None:
        """After the last build, which may itself have edited files or moved HEAD."""
        if self.loan.is_left:
            self._leave_submodules()
            return
        self._submodules.undo_moves(self.loan.users_files)
        self.git("read-tree", "--reset", "HEAD")
        self._put_tracked_files_back()
        self._return_submodules()
        self._submodules.rejoin_branches(self.loan.submodules)
        if self.loan.new_submodules:
            self._submodules.unregister(but=self.loan.submodule_settings)
        # Only now: at another commit, other files are ignored.
        for path in untracked_files(self.git) + self._submodules.untracked():
            if path not in self.loan.users_files:
                self._rescue(path)
        self.restore_modes()
        if self.loan.branch:
            self.git("checkout", "-q", self.loan.branch.removeprefix("refs/heads/"), "--")

    def _leave_submodules(self) -> None:
        """Only those go back that still stand where a side put them."""
        loan = self.loan
        self._submodules.bring_all_back(but=loan.new_submodules)
        moved = self._submodules.left_by(loan.visited[1:], loan.submodules)
        if moved and self.commit == loan.visited[0]:
            self._submodules.return_to(moved)
        elif moved:
            self._journal.notice(
                f"{listed(list(moved), 5)} in the checkout may still be as a side had it. "
                "Run `git submodule update` there."
            )
        self._submodules.rejoin_branches(loan.submodules)

    def end_loan(self) -> None:
        remove(self.folder / LOAN_FILE)
        self._loan = self._saved = None
        self._was_taken_over = False

    def _put_tracked_files_back(self) -> None:
        edited = self._edited()
        for path in edited:
            self._rescue(path)
        self._write(sorted(self.tracked().intersection(edited)))
