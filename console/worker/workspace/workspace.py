"""Puts each side in place: the tree, its build or overlay, and the locks that guard them."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from pathlib import Path

from ...base.files import digest, is_disk_full
from ...base.locks import Lock, lock_beside, shared_folder
from ...model.file_kinds import code_key, matcher_of_tests
from ...model.job import EditedTree, OldTree, ReleaseTree, tree_of
from ...model.vocabulary import Side
from .. import upkeep
from ..errors import SetupFailed, UnusableTree
from ..job.commands import PlacedTree
from ..job.context import JobContext
from ..job.interpreter import HOSTS_PYTHON, Interpreter
from ..packages.found import refuse_if_replaced, tell_of_packages
from ..packages.projects import Projects
from ..packages.supply import Supply, TreePackages
from .build import Builder
from .build_cache import CachedBuild
from .cached_tree import CachedTree
from .checkout import Checkout
from .cleanup import Cleanup
from .host_python import HostPython
from .kept_kernels import KeptKernels
from .layer import Layer
from .loan import living_borrower
from .overlay import apply_overlay, find_installed
from .package_copy import PackageCopy
from .snapshots import SnapshotStore
from .tags import set_tags
from .worktree import Worktree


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
        self._supply = Supply(context, self.store) if self._job.has_packages else None
        self._packages: TreePackages | None = None  # those that the layer lies over
        self._locks: list[Lock] = []
        self._toolchain = self._hosts_software = ""
        self._failed_builds: dict[str, UnusableTree] = {}  # by build key
        self._commit_of = functools.cache(self._make_commit)
        self._code_key = functools.cache(self._find_code_key)
        self._package_copy = functools.cache(self._take_package_copy)

    @property
    def worktree(self) -> Worktree:
        assert self._worktree is not None
        return self._worktree

    @property
    def python(self) -> Interpreter:
        return self._layer.python if self._layer else HOSTS_PYTHON

    @property
    def packages_key(self) -> list[str]:
        """Of those in place. Empty if there are none, so that it changes no hash."""
        return [self._packages.key] if self._packages else []

    @functools.cached_property
    def _builder(self) -> Builder:
        return Builder(self.worktree, self._context, self._host_python, self._layer)

    @functools.cached_property
    def _cleanup(self) -> Cleanup:
        return Cleanup(self._context, self._builder, self._host_python)

    def _serves_the_owner(self, local_commit: str) -> bool:
        """What was built over `packages` may not work with the host's own."""
        return not self._packages and self._has_build_for(local_commit)

    def _take_package_copy(self, original: Path) -> PackageCopy:
        name = f"overlay-{digest(str(original))}"
        return PackageCopy(original, self._lock_free_folder(self._context.work_folder.builds, name))

    def open(self) -> PlacedTree:
        """Takes the locks, always in the same order, and returns the tree as it stands."""
        self._lock_python_environment()
        self._host_python.restore()
        self._journal.phase("prepare the tree")
        if self._host.machine.checkout:
            self._borrow_checkout()
            if self._supply:
                name = f"checkout-{digest(str(self.worktree.root))}"
                folder = self._lock_free_folder(self._context.work_folder.trees, name)
                self._layer = Layer(folder / "layer")
        else:
            cached = CachedTree(self._lock_tree_folder(), self.store, self._job)
            self._worktree = cached
            cached.open(self._job.origin)
            if self._host.environment.build or self._supply:
                self._layer = Layer(cached.root.with_name("layer"))
        commit = self.worktree.commit
        self._builder.last_attempt = commit
        self._placed = PlacedTree(self.worktree.root, commit=commit, base=commit)
        if self._supply:
            bases = (trial.sides[Side.BASE] for trial in self._job.trials if trial.sides)
            self._packages = self._supply.open(self._commit_of(next(bases, self._job.origin)))
            tell_of_packages(self._context, "", Side.BASE, self._packages.python, self._packages)
            self._placed = self._placed._replace(python=self._packages.python)
        return self._placed

    def use_toolchain(self, toolchain: str, packages: list[str]) -> None:
        self._toolchain, self._hosts_software = toolchain, digest(toolchain, packages)
        self._use(self._packages, is_first=True)
        if self._placed:
            self._placed = self._placed._replace(python=self.python)

    def _use(self, packages: TreePackages | None, is_first: bool = False) -> None:
        """Wipes a cached tree whose build products came from another toolchain or other layers."""
        before, self._packages = self.packages_key, packages
        if self.packages_key == before and not is_first:
            return
        worktree = self.worktree
        if isinstance(worktree, CachedTree):
            made_with = " ".join([self._toolchain, *self.packages_key])
            if self._host.environment.build or (packages and packages.side.projects):
                if worktree.toolchain not in ("", made_with):
                    worktree.start_over(worktree.commit)
                worktree.toolchain = made_with
        elif packages:
            worktree.built_commit = ""
        if self._layer:
            below = packages.layers if packages else ()
            pip = self._supply.pip.folder if self._supply else None
            self._layer.prepare(self._software_key(), below, pip)

    def _software_key(self, *more: str) -> str:
        return digest(self._hosts_software, *self.packages_key, *more)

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
        if self._placed and self._placed.commit == commit and self._is_ready and not afresh:
            return self._placed._replace(base=placed.base)
        packages = None
        if self._supply:
            packages = self._supply.for_commit(self._commit_of(tree), _release(tree))

        self._leave_side()
        self._use(packages)
        if self._failed_builds and (failure := self._failed_builds.get(self._key_of_build(commit))):
            raise failure
        placed = placed._replace(python=self.python)
        if self._kernels:
            caches = self._kernels.folder_for(tree, commit, *self.packages_key)
            placed = placed._replace(caches=caches)
        self._placed, self._placed_key = placed, tree
        worktree.begin_change()
        worktree.undo_test_writes()
        self._set_tags(tree)
        projects = self._projects_to_install()
        if self.is_built(tree) and not projects:
            worktree.switch(commit)
            worktree.save()
        else:
            self._switch_and_build(placed, label, projects)
        tell_of_packages(self._context, tree, label, self.python, packages)
        if self._kernels:
            self._kernels.restore_times(tree)
        if self._host.environment.overlay:
            self._placed = placed._replace(overlay=self._overlay(tree, label))
        worktree.guard()
        worktree.may_have_test_writes = True
        self._is_ready = True
        return self._placed

    def _projects_to_install(self) -> Projects | None:
        if not (self._packages and self._layer):
            return None
        projects = Projects(self._packages.side, self.worktree, self._layer, self._host.test_files)
        return None if projects.are_installed else projects

    def _overlay(self, tree: str, label: str) -> Path:
        self._journal.phase(f"overlay {self._host.environment.overlay} for {label}")
        copy = self._package_copy(find_installed(self._host.environment.overlay, self.python))
        if copy.reset():
            upkeep.ask_for_trim(self._context.work_folder)
        apply_overlay(self._job, self.store.git, self._commit_of(tree), copy, self._journal.notice)
        return copy.files

    def close(self) -> None:
        """Runs however the job ends, and is not cut short by a cancel."""
        try:
            if isinstance(self._worktree, Checkout):
                if self._worktree.is_borrowed:
                    self._cleanup.hand_back(self._worktree, self._serves_the_owner)
            elif self._placed:
                self._cleanup.tear_down(self._host.environment.teardown, self._placed, env={})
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
            if self._supply:
                self._supply.close()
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
                may_install = self._host.environment.has_own_build and user == installs_for
                self._context.waiter.take(lock, what, shared=not may_install)
                self._locks.append(lock)

    def _lock_tree_folder(self) -> Path:
        """Runs that build alike take the same folder, so that their builds are incremental."""
        host, trees = self._host, self._context.work_folder.trees
        flavour = "plain"
        if host.environment.build or self._supply:
            flavour = digest(
                host.environment.build,
                host.environment.activate,
                host.environment.env,
                HOSTS_PYTHON.executable,
                *host.environment.packages,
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
        if isinstance(tree, ReleaseTree):
            # A commit of its own, since whatever is kept by commit must not serve two releases.
            commit = self._commit_of(tree.tree)
            return self.store.git("commit-tree", f"{commit}^{{tree}}", "-p", commit, "-m", key)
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

    def _key_of_build(self, local_commit: str) -> str:
        return self._software_key(self._code_key(local_commit), str(self.worktree.root))

    def _has_build_for(self, local_commit: str) -> bool:
        built = self.worktree.built_commit
        return bool(built) and self._code_key(built) == self._code_key(local_commit)

    def _cached_build(self, local_commit: str) -> CachedBuild | None:
        if not (self._host.environment.build_outputs and self._layer and self.worktree.is_ours):
            return None
        name = self._key_of_build(local_commit)
        return CachedBuild(self._context.work_folder.builds / name, self._layer)

    def _switch_and_build(self, tree: PlacedTree, label: str, projects: Projects | None) -> None:
        if cached := None if projects else self._cached_build(tree.commit):  # that has no install
            cached.folder.parent.mkdir(exist_ok=True)
            in_use = lock_beside(cached.folder)  # keeps `clean` off it
            in_use.take_within(float("inf"), shared=True)
            self._locks.append(in_use)
        self.worktree.end_guard()
        self._builder.wait_for_a_new_second()
        self.worktree.switch(tree.commit, for_build=True)
        try:
            install = projects.begin(self._supply.pip) if projects and self._supply else None
            self._builder.build(tree, label, self._host.environment.build, {}, cached, install)
            if self._packages:
                refuse_if_replaced(self.python, self._packages)
            if projects:
                projects.end()
        except UnusableTree as failure:
            self.worktree.built_commit = ""
            self._failed_builds[self._key_of_build(tree.commit)] = failure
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
            self._cleanup.restore_after_dead_job(checkout)
        if job.trials or job.is_explanation:  # a job with neither only restores
            commits = [self._commit_of(t) for trial in job.trials for t in trial.sides.values()]
            checkout.borrow(commits, self._context.folder)


def _release(key: str) -> str:
    tree = tree_of(key)
    return tree.release if isinstance(tree, ReleaseTree) else ""
