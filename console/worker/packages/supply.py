"""Gives each tree of a job its packages."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...base.files import digest, remove
from ...base.text import listed
from ...model import events as ev
from ...model.job import Question
from ...model.requirements import MIN_PYTEST, is_usable_pytest, split_release
from ..errors import SetupFailed, UnusableTree
from ..job.context import JobContext
from ..job.interpreter import Interpreter
from ..job.quiet import QuietHost
from ..workspace.cached_tree import CachedTree
from ..workspace.snapshots import SnapshotStore
from ..workspace.tags import set_tags
from .side import SideRequirements
from .stacks import PackageStack, PackageStacks


class TreePackages(NamedTuple):
    side: SideRequirements
    layers: tuple[Path, ...]  # the topmost first
    asked: frozenset[str]  # the packages that a line names

    @property
    def key(self) -> str:
        """What was built with one is not valid with another."""
        return digest([layer.name for layer in self.layers], list(self.side.projects))

    @property
    def python(self) -> Interpreter:
        """For commands that run before any tree is in place."""
        return Interpreter(self.layers[0], self.layers[1:]) if self.layers else Interpreter()


class Supply:
    """The base's packages come first, since each other side keeps as many of them as it can."""

    def __init__(self, context: JobContext, store: SnapshotStore) -> None:
        self._context = context
        self._job = context.job
        self._store = store
        self._stacks = PackageStacks(context, self._copy_of)
        self._side = functools.cache(functools.partial(SideRequirements, self._job, store.git))
        self._base: tuple[SideRequirements, PackageStack] | None = None
        self._bad_release = ""
        self.pip = self._stacks.pip

    def open(self, base: str) -> TreePackages:
        quiet = QuietHost(self._job.host.machine.lock_dir, self._context.waiter)
        try:
            quiet.share()  # an install would disturb another run's measure
            side = self._side(base)
            self._base = side, self._stacks.of_side(side)
            if question := self._job.bisected:
                releases = self._context.journal.evidence.releases or self._releases(question, base)
                self._bad_release = releases[-1]
                self._context.journal.emit(ev.ReleasesListed(releases))
            return self.for_commit(base)
        except UnusableTree as failure:
            raise SetupFailed(failure.detail) from None
        finally:
            quiet.release()

    def close(self) -> None:
        self._stacks.close()

    def for_commit(self, commit: str, release: str = "") -> TreePackages:
        """Raises UnusableTree."""
        assert self._base
        side, (of_base, stack) = self._side(commit), self._base
        if side.key != of_base.key:
            stack = self._stacks.of_side(side, base=stack)
        if "pytest" in stack.chosen and not is_usable_pytest(pinned := stack.chosen["pytest"][0]):
            stack = self._stacks.with_release(stack, side, f"pytest>={MIN_PYTEST}")
            self._context.journal.notice(
                f"`packages` asks for pytest {pinned}. The tests ran with a later one, since the "
                f"console needs {MIN_PYTEST}."
            )
        if release := release or self._bad_release:
            stack = self._stacks.with_release(stack, side, release)
        return TreePackages(side, self._stacks.folders(stack), frozenset(stack.asked))

    def _releases(self, question: Question, base: str) -> list[str]:
        """From the good one to the bad one. By default that is the newest one that installs."""
        name, good = split_release(question.worked_at)
        bad = split_release(question.broken_at)[1]
        self._context.journal.phase(f"list the releases of {name}")
        versions = self._stacks.releases(self._side(base), name)
        first = _position(good, versions, name)
        last = _position(bad, versions, name) if bad else len(versions) - 1
        if last <= first:
            raise SetupFailed(
                f"{name} {good} is not older than {versions[last]}"
                f"{'' if bad else ', the newest release'}. Choose an older one as the good one."
            )
        releases = [f"{name}=={version}" for version in versions[first : last + 1]]
        while True:
            try:
                self.for_commit(base, releases[-1])
                return releases
            except UnusableTree:
                if bad or len(releases) == 2:
                    raise
                self._context.journal.notice(f"`{releases.pop()}` does not install.")

    @contextlib.contextmanager
    def _copy_of(self, commit: str) -> Iterator[Path]:
        job, folder = self._job, self._context.folder.scratch / "copy"
        folder.mkdir()
        try:
            copy = CachedTree(folder, self._store, job)
            copy.start_over(commit)
            copy.switch(commit)  # which makes its submodules look like ones
            set_tags(copy.git, copy.root / ".git", job.origin, job.tags.get(job.origin, []))
            yield copy.root
        finally:
            remove(folder)


def _position(version: str, versions: list[str], name: str) -> int:
    """`2.11` stands for `2.11.0` and for `2.11.0+cpu`, as it does for pip."""

    def plain(text: str) -> str:
        return re.sub(r"^v|(\.0)*(\+.*)?$", "", text.lower())

    alike = [one for one in versions if plain(one) == plain(version) and "+" not in version]
    if found := next((one for one in (version, *alike) if one in versions), None):
        return versions.index(found)
    near = [one for one in versions if one.partition(".")[0] == version.partition(".")[0]]
    raise SetupFailed(
        f"The indexes offer no {name} {version} for this Python. "
        f"Choose one of {listed((near or versions)[::-1], 20)}."
    )
