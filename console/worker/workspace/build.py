"""Builds a side in place, so that no stale binary is left for its tests."""

from __future__ import annotations

import os
import re
import time
from pathlib import Path

from ...base.git import ABSENT
from ...model.events import TreeBuilt
from ...model.file_kinds import glob_matcher, is_compiled, matcher_of_plain_tests
from ...model.job import Host
from ...model.vocabulary import Reason
from ..errors import UnusableTree, raise_if_disk_was_full
from ..job.commands import Commands, PlacedTree
from ..job.journal import Journal
from . import installed
from .build_cache import CachedBuild
from .listing import is_file, modified_ns
from .worktree import Worktree

SECOND_NS = 10**9
MAX_INCLUDERS = 500
_BINARY = re.compile(r"\.(so(\.[\d.]+)?|dylib|pyd)$")


class Builder:
    """After `build` returns, the tree's binaries come from its present sources.

    It does not rely on the project's build system to see to that. docs/builds.md lists the steps.
    A checkout's binaries are the user's and are never removed, so there a build that changes none
    of them only gets a notice.
    """

    def __init__(
        self, worktree: Worktree, host: Host, commands: Commands, journal: Journal, scratch: Path
    ) -> None:
        self.last_attempt = ""  # the commit that the build products in place came from
        self._worktree = worktree
        self._host = host
        self._commands = commands
        self._journal = journal
        self._clock = scratch / "clock"

    def wait_for_a_new_second(self) -> None:
        """Sources must be newer than what was built before, also where times are whole seconds."""
        files = filter(is_file, self._worktree.listing.values())
        newest = max(map(modified_ns, files), default=0) // SECOND_NS
        for _ in range(60):
            self._clock.touch()  # the file system's clock may not be this machine's
            if self._clock.stat().st_mtime >= newest + 1:
                return
            time.sleep(0.02)

    def build(
        self,
        tree: PlacedTree,
        label: str,
        command: str,
        env: dict[str, str],
        cached: CachedBuild | None = None,
    ) -> None:
        """Raises UnusableTree if the build fails."""
        started = time.monotonic()
        self._worktree.built_commit = ""
        changed_sources = self._prepare(tree.commit)
        was_cached = cached is not None and self._restore(cached)
        if not was_cached:
            installed_before = installed.file_times() if cached else {}
            written = self._run(tree, label, command, env)
            # A build can exit 0 with a broken compiler.
            is_suspect = changed_sources and not any(map(_BINARY.search, written))
            if is_suspect and self._remove_binaries(label):
                self._run(tree, label, command, env)
            if cached:
                self._keep(cached, installed_before)
        self._worktree.built_commit = tree.commit
        seconds = round(time.monotonic() - started, 1)
        self._journal.emit(
            TreeBuilt(tree=tree.commit, label=label, seconds=seconds, cached=was_cached)
        )

    def _prepare(self, commit: str) -> list[str]:
        """Returns the compiled sources that have changed since the last build."""
        changes = self._worktree.git.changes(self.last_attempt, commit) if self.last_attempt else {}
        needs_no_build = matcher_of_plain_tests(self._host.test_files)
        code = [path for path in changes if not needs_no_build(path)]
        self._remove_orphans([path for path in code if changes[path].new_mode == ABSENT])
        sources = list(filter(is_compiled, code))
        self._touch_includers(sources)
        self.last_attempt = commit
        return sources

    def _run(self, tree: PlacedTree, label: str, command: str, env: dict[str, str]) -> list[str]:
        """Returns the files that the build wrote."""
        self._journal.phase(f"build {label}")
        pointers = installed.pointers()
        started_ns = time.time_ns()
        has_ended_by_itself = False
        try:
            done = self._commands.run(
                command,
                label=f"build {label}",
                cwd=tree.root,
                env=self._commands.environment(tree, env),
                seconds=self._host.build_timeout,
            )
            raise_if_disk_was_full(done.output, tree.root)
            has_ended_by_itself = not done.timed_out
        finally:
            written = self._worktree.note_build()
            if not has_ended_by_itself:
                self._remove_half_written(written, started_ns)
            self._worktree.save()
        self._tell_of_moved_installs(pointers)
        if not done.ok:
            detail = f"The build of {label} {done.summary(lines=20)}"
            raise UnusableTree(Reason.BUILD_FAILED, detail)
        return written

    def _tell_of_moved_installs(self, before: dict[str, str]) -> None:
        for name, target in installed.pointers().items():
            if before.get(name) != target:
                was = f"; it was {before[name]}" if name in before else ""
                self._journal.notice(
                    f"The build changed the Python environment: {name} now points to {target}{was}."
                )

    def _products(self) -> list[str]:
        tracked, listing = self._worktree.tracked(), self._worktree.listing
        return [path for path, state in listing.items() if is_file(state) and path not in tracked]

    def _remove(self, paths: list[str]) -> None:
        worktree = self._worktree
        paths = [p for p in paths if worktree.may_delete(p) and p not in worktree.edited_by_build]
        worktree.discard(paths, are_new=True)
        worktree.note(paths)
        worktree.restore_modes()

    def _remove_half_written(self, written: list[str], started_ns: int) -> None:
        """What a build wrote just before it was killed, or ran out of space, cannot be trusted."""
        since = max(started_ns, time.time_ns() - 10 * SECOND_NS) - SECOND_NS
        listing = self._worktree.listing
        self._remove([path for path in written if modified_ns(listing[path]) >= since])

    def _remove_orphans(self, deleted_sources: list[str]) -> None:
        """No build system removes what it made from a source that is gone."""
        names = set()
        for stem in set(map(_stem, deleted_sources)) - {"", "__init__"}:
            names.update([stem, f"lib{stem}", f"_{stem}"])
        if names:
            self._remove([path for path in self._products() if _stem(path) in names])

    def _touch_includers(self, sources: list[str]) -> None:
        """A hand-written Makefile seldom lists headers."""
        seen = set(sources)
        found = sources
        while found and len(found) < MAX_INCLUDERS:
            names = "|".join(re.sub(r"([^\w/-])", r"[\1]", Path(path).name) for path in found)
            matches = self._worktree.git.attempt("grep", "-lzE", f'include.*["</]({names})[">]')
            includers = (matches or "").split("\0")
            found = [path for path in includers if is_compiled(path) and path not in seen]
            seen.update(found)
        for path in seen.difference(sources):
            os.utime(self._worktree.root / path)
        self._worktree.note(seen)

    def _remove_binaries(self, label: str) -> bool:
        """Returns whether it removed any. Those of a checkout are the user's."""
        binaries = list(filter(_BINARY.search, self._products()))
        if not binaries:
            return False
        if not self._worktree.is_ours:
            self._journal.notice(
                f"Compiled sources changed for {label}, "
                "but its build changed no binary in the checkout."
            )
            return False
        self._remove(binaries)
        return True

    def _outputs(self) -> list[str]:
        return list(filter(glob_matcher(self._host.build_outputs), self._products()))

    def _restore(self, cached: CachedBuild) -> bool:
        files = cached.usable_files()
        if files is None:
            return False
        self._remove(self._outputs())
        cached.copy_out(files, self._worktree.root)
        self._worktree.note_build()
        self._worktree.save()
        return True

    def _keep(self, cached: CachedBuild, installed_before: dict[str, int]) -> None:
        outputs, edited = self._outputs(), self._worktree.edited_by_build
        if installed.file_times() != installed_before:
            why_not = "The build installs outside the tree"
        elif edited:
            why_not = f"The build edits tracked files ({edited[0]})"
        elif not outputs:
            why_not = "`build_outputs` matches nothing that the build made"
        else:
            cached.store(outputs, self._worktree.root)
            return
        self._journal.notice(f"{why_not}, so it is not cached.")


def _stem(path: str) -> str:
    return Path(path).name.partition(".")[0]
