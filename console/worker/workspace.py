"""Puts each side in place: the tree, its build or overlay, and the locks that guard them."""

from __future__ import annotations

import itertools
import os
import sys
from pathlib import Path

from ..evidence.history import PAST
from ..evidence.paths import test_matcher
from .bench import Bench, Stage
from .build import Builder
from .checkout import Checkout
from .files import digest
from .gitstore import Store, tree_code_key
from .locks import Lock, shared_folder
from .overlay import lay_overlay
from .processes import kill_all, marked
from .stop import SetupFailed, UnusableTree
from .worktree import OwnWorktree, Worktree

TEARDOWN_SECONDS = 3600


class Workspace:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.store = Store(bench.layout.store(bench.job.project))
        self.stage: Stage | None = None
        self._ready = ""  # the commit that is in place and built
        self._tree: Worktree | None = None
        self._builder: Builder | None = None
        self._locks: list[Lock] = []
        self._commits: dict[str, str] = {}
        self._code_keys: dict[str, str] = {}
        self._failed_builds: dict[str, UnusableTree] = {}

    @property
    def tree(self) -> Worktree:
        assert self._tree is not None
        return self._tree

    @property
    def builder(self) -> Builder:
        self._builder = self._builder or Builder(self.bench, self.tree)
        return self._builder

    def open(self) -> Stage:
        """Takes the locks, always in the same order, and returns the tree as it stands."""
        job = self.bench.job
        self._lock_environment()
        self.bench.journal.phase("prepare the tree")
        if self.bench.host.checkout:
            self._borrow_checkout()
        else:
            tree = self._tree = OwnWorktree(self._take_place(), self.store, job.object_format)
            tree.open(job.origin)
            self.builder.last_attempt = tree.commit
        self.stage = Stage(self.tree.root, self.tree.commit, self.tree.commit)
        return self.stage

    def _lock_environment(self) -> None:
        """A build may install into the Python environment, and so change what other runs test."""
        host = self.bench.host
        prefix = os.path.realpath(sys.prefix)
        name = f"python-{digest(prefix, None if os.access(prefix, os.W_OK) else os.getuid())}.lock"
        # One lock reaches the host's other users; the other, hosts that share this home.
        for lock in (Lock(shared_folder(host.lock_dir) / name, public=True), Lock(self.bench.layout.root / name)):
            self.bench.take(lock, f"the Python environment {prefix}", shared=not host.build)
            self._locks.append(lock)

    def _take_place(self) -> Path:
        host = self.bench.host
        kind = digest(host.build, host.activate, host.env, sys.executable)[:8] if host.build else "plain"
        self.bench.layout.places.mkdir(parents=True, exist_ok=True)
        for number in itertools.count():
            place = self.bench.layout.places / f"{self.bench.job.project}-{kind}-{number}"
            lock = Lock(place.with_name(place.name + ".lock"))
            if lock.take():
                self._locks.append(lock)
                place.mkdir(exist_ok=True)
                os.utime(place)
                return place
        raise AssertionError

    def _borrow_checkout(self) -> None:
        job = self.bench.job
        checkout = Checkout(self.bench, self.store)
        self.bench.take(checkout.lock, str(checkout.root))
        self._locks.append(checkout.lock)
        self._tree = checkout
        if checkout.take_over():
            kill_all(lambda: marked(checkout.record["mark"]))
            self.bench.journal.notice(f"An earlier run had left {checkout.root} borrowed; it was restored first.")
            self.builder.last_attempt = [
                checkout.commit,
                *(c for c in checkout.record["visited"] if c != checkout.record["head"]),
            ][-1]
            self._hand_back(checkout)
        if job.trials or job.targets:
            checkout.borrow([commit for trial in job.trials for commit in trial.sides.values()])
            self.builder.last_attempt = checkout.commit

    def settle_toolchain(self, toolchain: str, packages: list[str]) -> None:
        if not self.bench.host.build:
            return
        self.builder.cache_salt = digest(toolchain, packages)
        if isinstance(self.tree, OwnWorktree):
            if self.tree.built_for not in ("", toolchain):
                self.tree.start_over(self.tree.commit)
            self.tree.built_for = toolchain

    def _commit(self, key: str) -> str:
        if key not in self._commits:
            commit = key
            if PAST in key:
                old, today, base = key.split(PAST)
                is_test = test_matcher(self.bench.host.test_files, self.bench.job.own_tests)
                commit = self.store.in_the_past(old, today, base, self.bench.job.origin, is_test)
            self._commits[key] = commit
        return self._commits[key]

    def _code(self, local_commit: str) -> str:
        if local_commit not in self._code_keys:
            self._code_keys[local_commit] = tree_code_key(self.tree.git, local_commit, self.bench.host.test_files)
        return self._code_keys[local_commit]

    def is_built(self, key: str) -> bool:
        """Whether a tree could be put in place with no build."""
        if not self.bench.host.build:
            return True
        try:
            return bool(self.tree.built) and self._code(self.tree.local(self._commit(key))) == self._code(
                self.tree.built
            )
        except UnusableTree:
            return True  # it fails at once

    def enter(self, key: str, base: str, label: str, afresh: bool = False) -> Stage:
        host, tree = self.bench.host, self.tree
        commit = tree.local(self._commit(key))
        stage = Stage(tree.root, commit, tree.local(base))
        if self.stage and self._ready == commit and not afresh:
            return self.stage._replace(base=stage.base)
        if host.build and self._code(commit) in self._failed_builds:
            raise self._failed_builds[self._code(commit)]
        self.stage, self._ready = stage, ""
        tree.save(busy=True)
        tree.undo_test_writes()
        if self.is_built(key):
            tree.switch(commit)
            tree.save()
        else:
            self.builder.wait_for_a_new_second()
            tree.switch(commit, for_build=True)
            try:
                self.builder.build(stage, label, self._code(commit), host.build)
            except UnusableTree as failure:
                self._failed_builds[self._code(commit)] = failure
                raise
        if host.overlay:
            self.stage = stage._replace(overlay=lay_overlay(self.bench, self.store, self._commit(key)))
        tree.tested, self._ready = True, commit
        return self.stage

    def close(self) -> None:
        """Runs however the job ends, and is not cut short by a cancel."""
        try:
            if isinstance(self._tree, Checkout):
                if self._tree.record:
                    self._hand_back(self._tree)
            elif self.stage:
                self._tear_down(self.bench.host.teardown, self.stage, {})
        except SetupFailed as error:  # the results stand, but the reader must hear of it
            self.bench.journal.notice(f"The checkout could not be handed back; the next contact tries again. {error}")
        finally:
            for lock in self._locks:
                lock.release()

    def _hand_back(self, checkout: Checkout) -> None:
        bench, record = self.bench, checkout.record
        bench.journal.phase("hand the checkout back")
        bench.may_stop = False
        try:
            checkout.undo_test_writes()
        except SetupFailed as error:
            bench.journal.notice(error.detail)
        home = Stage(checkout.root, record["head"], record["head"])
        stale = bool(record["build"]) and (not checkout.built or self._code(checkout.built) != self._code(home.commit))
        if stale:
            self.builder.wait_for_a_new_second()
        checkout.go_home()
        if stale:
            try:
                self.builder.build(home, "the checkout's own commit", "", record["build"], record["env"])
            except UnusableTree as failure:
                bench.journal.notice(
                    f"{checkout.root} is back on its commit, but must be built again. {failure.detail}"
                )
        checkout.finish()
        self._tear_down(record["teardown"], home, record["env"])
        checkout.forget()
        bench.may_stop = True

    def _tear_down(self, command: str, stage: Stage, env: dict[str, str]) -> None:
        if command:
            bench = self.bench
            bench.may_stop = False
            bench.journal.phase("teardown")
            done = bench.shell(command, "teardown", stage.root, bench.environment(stage, env), TEARDOWN_SECONDS)
            if not done.ok:
                bench.journal.notice(f"`teardown` {done.summary(3)}")
