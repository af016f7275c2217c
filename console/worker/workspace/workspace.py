"""Puts each side in place: the tree, its build or overlay, and the locks that guard them."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from pathlib import Path

from ...base.files import digest, is_disk_full
from ...base.locks import Lock, lock_beside, shared_folder
from ...base.secrets import masks_in
from ...model.file_kinds import code_key, matcher_of_tests
from ...model.job import EditedTree, OldTree, tree_of
from ...model.vocabulary import Reason
from .. import upkeep
from ..errors import SetupFailed, UnusableTree
from ..job.commands import PlacedTree
from ..job.context import JobContext
from ..job.interpreter import HOSTS_PYTHON
from ..job.processes import kill_all, marked
from .build import Builder
from .build_cache import CachedBuild
from .cached_tree import CachedTree
from .checkout import Checkout
from .host_python import HostPython
from .kept_kernels import KeptKernels
from .layer import Layer
from .loan import Loan, living_borrower
from .overlay import apply_overlay, find_installed
from .package_copy import PackageCopy
from .snapshots import SnapshotStore
from .tags import set_tags
from .worktree import Worktree

TEARDOWN_SECONDS = 3600


class Workspace:
    """One folder, which no other job uses from `open` to `close`, and one side in it at a time.

    A side is built only if its code differs from that of the build in place.
    """

    def __init__(self, context: JobContext) -> None:
        self.store = SnapshotStore(context.work_folder.store(context.job.project))
        self._context = context
        self._job = context.job
        self._host = context.job.host
        self._journal = context.journal
        self._worktree: Worktree | None = None
        self._placed: PlacedTree | None = None  # what is in the folder, ready or not
        self._is_ready = False
        self._placed_key = ""  # that tree, as the job names it, once it is ready
        self._kernels: KeptKernels | None = None
        self._host_python = HostPython(context)
        self._layer: Layer | None = None
        self._locks: list[Lock] = []
        self._cache_salt = ""
        self._failed_builds: dict[str, UnusableTree] = {}  # by code key
        self._commit_of = functools.cache(self._make_commit)
        self._code_key = functools.cache(self._find_code_key)

    @property
    def worktree(self) -> Worktree:
        assert self._worktree is not None
        return self._worktree

    @functools.cached_property
    def _builder(self) -> Builder:
        return Builder(self.worktree, self._context, self._host_python, self._layer)

    @functools.cached_property
    def _package_copy(self) -> PackageCopy:
        original = find_installed(self._host.environment.overlay)
        name = f"overlay-{digest(str(original))}"
        return PackageCopy(original, self._lock_free_folder(self._context.work_folder.builds, name))

    def open(self) -> PlacedTree:
        """Takes the locks, always in the same order, and returns the tree as it stands."""
        self._lock_python_environment()
        self._host_python.restore()
        self._journal.phase("prepare the tree")
        if self._host.machine.checkout:
            self._borrow_checkout()
        else:
            cached = CachedTree(self._lock_tree_folder(), self.store, self._job)
            self._worktree = cached
            cached.open(self._job.origin)
            if self._host.environment.build:
                self._layer = Layer(cached.root.with_name("layer"))
        commit = self.worktree.commit
        self._builder.last_attempt = commit
        self._placed = PlacedTree(self.worktree.root, commit=commit, base=commit)
        return self._placed

    def use_toolchain(self, toolchain: str, packages: list[str]) -> None:
        """Wipes a cached tree whose build products came from another toolchain."""
        if not self._host.environment.build:
            return
        self._cache_salt = digest(toolchain, packages)
        if isinstance(self.worktree, CachedTree):
            if self.worktree.toolchain not in ("", toolchain):
                self.worktree.start_over(self.worktree.commit)
            self.worktree.toolchain = toolchain
        if self._layer and self._placed:
            self._layer.prepare(made_for=self._cache_salt)
            self._placed = self._placed._replace(python=self._layer.python)

    def reuse_kernels(self, setting: str) -> None:
        """Without this, a side's compiler caches start empty and go with the job."""
        self._kernels = KeptKernels(self._context, self.worktree, setting)

    def keep_kernels(self) -> None:
        """For a job that has all its results. They stand even if nothing can be kept."""
        with contextlib.suppress(OSError):
            self._leave_side()
            if self._kernels:
                self._kernels.keep()

    def _leave_side(self) -> None:
        if self._kernels and self._is_ready:
            self._kernels.note_times(self._placed_key)
        self._is_ready = False

    def is_built(self, tree: str) -> bool:
        """Whether a tree could be put in place with no build."""
        if not self._host.environment.build:
            return True
        if not self.worktree.built_commit:
            return False
        try:
            return self._has_build_for(self.worktree.local(self._commit_of(tree)))
        except UnusableTree:
            return True  # placing it fails at once

    def can_swap(self, tree: str) -> bool:
        """Whether a tree needs no build to be put in place after any other."""
        if not self._host.environment.build:
            return True
        try:
            cached = self._cached_build(self.worktree.local(self._commit_of(tree)))
        except UnusableTree:
            return True  # placing it fails at once
        return cached is not None and cached.usable_files() is not None

    def place(self, tree: str, base: str, label: str, afresh: bool = False) -> PlacedTree:
        """`afresh` undoes what tests wrote even if the tree is in place. Raises UnusableTree."""
        worktree = self.worktree
        commit = worktree.local(self._commit_of(tree))
        placed = PlacedTree(worktree.root, commit=commit, base=worktree.local(base))
        if self._layer:
            placed = placed._replace(python=self._layer.python)
        if self._placed and self._placed.commit == commit and self._is_ready and not afresh:
            return self._placed._replace(base=placed.base)
        if self._host.environment.build and self._code_key(commit) in self._failed_builds:
            raise self._failed_builds[self._code_key(commit)]

        self._leave_side()
        if self._kernels:
            placed = placed._replace(caches=self._kernels.folder_for(tree, commit))
        self._placed, self._placed_key = placed, tree
        worktree.begin_change()
        worktree.undo_test_writes()
        self._set_tags(tree)
        if self.is_built(tree):
            worktree.switch(commit)
            worktree.save()
        else:
            self._switch_and_build(placed, label)
        if self._kernels:
            self._kernels.restore_times(tree)
        if self._host.environment.overlay:
            self._placed = placed._replace(overlay=self._overlay(tree, label))
        worktree.guard()
        worktree.may_have_test_writes = True
        self._is_ready = True
        return self._placed

    def _overlay(self, tree: str, label: str) -> Path:
        self._journal.phase(f"overlay {self._host.environment.overlay} for {label}")
        copy = self._package_copy
        if copy.reset():
            upkeep.ask_for_trim(self._context.work_folder)
        apply_overlay(self._job, self.store.git, self._commit_of(tree), copy, self._journal.notice)
        return copy.files

    def close(self) -> None:
        """Runs however the job ends, and is not cut short by a cancel."""
        try:
            if isinstance(self._worktree, Checkout):
                if self._worktree.is_borrowed:
                    self._hand_back(self._worktree)
            elif self._placed:
                self._tear_down(self._host.environment.teardown, self._placed, env={})
        except (SetupFailed, UnusableTree, OSError) as error:  # the results stand
            if is_disk_full(error):  # the job stays unfinished, and the summary says what is left
                raise
            if isinstance(self._worktree, Checkout):
                self._journal.notice(
                    f"The checkout {self._worktree.root} is still borrowed: it could not be handed "
                    f"back. The next run there, or `console hosts`, tries again. {error}"
                )
        finally:
            with contextlib.suppress(OSError):  # the next job tries again
                self._host_python.restore()
            if self._layer:
                self._layer.close()
            if self._kernels:
                self._kernels.close()
            for lock in reversed(self._locks):  # whoever comes next must find the tree free
                lock.release()

    def _lock_python_environment(self) -> None:
        """A build may install into it until its job ends, and so change what other runs test."""
        prefix = os.path.realpath(sys.prefix)
        # Where it is read-only, each user installs into a home of their own. Its owner's build
        # changes it for everybody.
        installs_for = None if os.access(prefix, os.W_OK) else os.getuid()
        what = f"the Python environment {prefix}"
        for user in dict.fromkeys([None, installs_for]):
            name = f"python-{digest(prefix, user)}.lock"
            for_other_users = Lock(shared_folder(self._host.machine.lock_dir) / name, public=True)
            for_hosts_with_this_home = Lock(self._context.work_folder.root / name)
            for lock in (for_other_users, for_hosts_with_this_home):
                may_install = bool(self._host.environment.build) and user == installs_for
                self._context.waiter.take(lock, what, shared=not may_install)
                self._locks.append(lock)

    def _lock_tree_folder(self) -> Path:
        """Runs that build alike take the same folder, so that their builds are incremental."""
        host, trees = self._host, self._context.work_folder.trees
        flavour = "plain"
        if host.environment.build:
            flavour = digest(
                host.environment.build,
                host.environment.activate,
                host.environment.env,
                HOSTS_PYTHON.executable,
            )[:8]
        return self._lock_free_folder(trees, f"{self._job.project}-{flavour}")

    def _lock_free_folder(self, parent: Path, name: str) -> Path:
        parent.mkdir(parents=True, exist_ok=True)
        number = 0
        while True:
            folder = parent / f"{name}-{number}"
            lock = lock_beside(folder)
            if lock.take():
                self._locks.append(lock)
                folder.mkdir(exist_ok=True)
                os.utime(folder)  # the least recently used go first
                return folder
            number += 1

    def _make_commit(self, key: str) -> str:
        tree = tree_of(key)
        if isinstance(tree, EditedTree):
            return self.store.commit_edited_tree(tree._replace(commit=self._commit_of(tree.commit)))
        if isinstance(tree, OldTree):
            is_test = matcher_of_tests(self._host.test_files, self._job.own_tests)
            return self.store.commit_old_tree(tree, self._job.origin, is_test)
        return tree

    def _set_tags(self, tree: str) -> None:
        """A checkout has its own. In a bisection, the oldest commit's serve for the others."""
        if not self.worktree.is_ours:
            return
        job, old = self._job, tree_of(tree)
        commit, tags = job.origin, job.tags.get(job.origin, [])
        if isinstance(old, OldTree):
            commit, tags = old.code, job.tags.get(old.code, [[], *job.tags.values()][-1])
        set_tags(self.worktree.git, self.worktree.root / ".git", commit, tags)

    def _find_code_key(self, local_commit: str) -> str:
        return code_key(self.worktree.git, local_commit, self._host.test_files)

    def _has_build_for(self, local_commit: str) -> bool:
        built = self.worktree.built_commit
        return bool(built) and self._code_key(built) == self._code_key(local_commit)

    def _cached_build(self, local_commit: str) -> CachedBuild | None:
        if not (self._host.environment.build_outputs and self._layer):  # a checkout has none
            return None
        name = digest(self._cache_salt, self._code_key(local_commit), str(self.worktree.root))
        return CachedBuild(self._context.work_folder.builds / name, self._layer)

    def _switch_and_build(self, tree: PlacedTree, label: str) -> None:
        code = self._code_key(tree.commit)
        if cached := self._cached_build(tree.commit):
            cached.folder.parent.mkdir(exist_ok=True)
            in_use = lock_beside(cached.folder)  # keeps `clean` off it
            in_use.take_within(float("inf"), shared=True)
            self._locks.append(in_use)
        self.worktree.end_guard()
        self._builder.wait_for_a_new_second()
        self.worktree.switch(tree.commit, for_build=True)
        try:
            self._builder.build(tree, label, self._host.environment.build, env={}, cached=cached)
        except UnusableTree as failure:
            self._failed_builds[code] = failure
            raise

    def _borrow_checkout(self) -> None:
        job = self._job
        checkout = Checkout(self._context, self.store)
        self._context.waiter.take(checkout.lock, str(checkout.root))
        self._locks.append(checkout.lock)
        borrower = functools.partial(living_borrower, checkout.folder)
        self._context.waiter.until(
            lambda: not borrower(),
            why=lambda: f"waiting for {checkout.root}, held by {borrower()}",
            seconds=2,
        )
        self._worktree = checkout
        if checkout.take_over():
            self._restore_after_dead_job(checkout)
        if job.trials or job.is_explanation:  # a job with neither only restores
            commits = [self._commit_of(t) for trial in job.trials for t in trial.sides.values()]
            checkout.borrow(commits, self._context.folder)

    def _restore_after_dead_job(self, checkout: Checkout) -> None:
        loan = checkout.loan
        kill_all(lambda: marked(loan.process_mark))
        sides = [commit for commit in loan.visited if commit != loan.head]
        self._builder.last_attempt = sides[-1] if sides else checkout.commit
        self._hand_back(checkout)
        self._journal.notice(
            f"An earlier run had left {checkout.root} borrowed; it was restored first."
        )

    def _hand_back(self, checkout: Checkout) -> None:
        with contextlib.suppress(OSError):  # a full work folder must not keep it from its owner
            self._journal.phase("hand the checkout back")
        self._context.stop.is_ignored = True
        try:
            checkout.undo_test_writes()
        except SetupFailed as error:
            self._journal.notice(error.detail)
        checkout.end_guard()
        loan = self._with_secrets(checkout.loan)
        own = PlacedTree(checkout.root, commit=loan.head, base=loan.head)
        needs_build = bool(loan.build) and not self._has_build_for(loan.head)
        if needs_build:
            self._builder.wait_for_a_new_second()
        checkout.return_to_own_commit()
        if needs_build:
            try:
                self._builder.build(own, "the checkout's own commit", loan.build, loan.env)
            except UnusableTree as failure:
                if failure.reason is Reason.BUILD_FAILED:
                    self._journal.notice(
                        f"{checkout.root} is back on its commit, but must be built again. "
                        f"{failure.detail}"
                    )
        checkout.return_to_own_branch()
        self._tear_down(loan.teardown, own, loan.env)
        self._host_python.restore()
        checkout.end_loan()
        self._context.stop.is_ignored = False

    def _with_secrets(self, loan: Loan) -> Loan:
        """Another recipe's secrets may be unknown here, and a mask must never be run."""
        unmask = self._journal.secrets.unmask
        commands = {"build": unmask(loan.build), "teardown": unmask(loan.teardown)}
        for name, command in commands.items():
            if masks_in(command):
                self._journal.notice(
                    f"The checkout's `{name}` needs a secret that this run lacks. Run it by hand."
                )
                commands[name] = ""
        env = {name: value for name, value in unmask(loan.env).items() if not masks_in(value)}
        return loan._replace(build=commands["build"], teardown=commands["teardown"], env=env)

    def _tear_down(self, command: str, tree: PlacedTree, env: dict[str, str]) -> None:
        if not command:
            return
        commands = self._context.commands
        self._context.stop.is_ignored = True
        self._journal.phase("teardown")
        with contextlib.ExitStack() as stack:
            if self._host.environment.build:  # it may uninstall what that has installed
                stack.enter_context(self._host_python.watching_a_build())
            done = commands.run(
                command,
                label="teardown",
                cwd=tree.root,
                env=commands.environment(tree, env),
                seconds=TEARDOWN_SECONDS,
            )
        if not done.ok:
            self._journal.notice(f"`teardown` {done.summary(lines=3)}")
