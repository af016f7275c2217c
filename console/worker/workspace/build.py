"""Builds a side in place, so that no stale binary is left for its tests."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ...base.git import ABSENT
from ...model.events import TreeBuilt
from ...model.file_kinds import glob_matcher, is_compiled, matcher_of_plain_tests, matcher_of_tests
from ...model.job import ONLY_INSTALL
from ...model.vocabulary import Reason
from ..errors import UnusableTree, raise_if_disk_was_full
from ..job.commands import PlacedTree
from ..job.context import JobContext
from ..packages.pip import Call, lacks_build_tools, require_success
from .binaries import Binaries
from .build_cache import CachedBuild
from .host_python import HostPython
from .layer import Layer
from .listing import is_file, modified_ns, state_at
from .worktree import Worktree

SECOND_NS = 10**9
MAX_INCLUDERS = 500
LONG_AGO_NS = 946_684_800 * SECOND_NS  # a zip file, and so a wheel, holds no time before 1980


class Builder:
    """After `build` returns, the tree's binaries come from its present sources.

    It does not rely on the project's build system for that. docs/reference/builds.md has the steps.
    """

    def __init__(
        self, worktree: Worktree, context: JobContext, host_python: HostPython, layer: Layer | None
    ) -> None:
        self.last_attempt = ""  # the commit that the build products in place came from
        self._worktree = worktree
        self._host = context.job.host
        self._commands = context.commands
        self._journal = context.journal
        self._host_python = host_python
        self._layer = layer
        self._clock = context.folder.scratch / "clock"

    def wait_for_a_new_second(self) -> None:
        """Sources must be newer than what was built before, also where times are whole seconds."""
        files = filter(is_file, self._worktree.listing.values())
        newest = max(map(modified_ns, files), default=0) // SECOND_NS
        for _ in range(60):
            self._clock.touch()  # the file system's clock may not be this machine's
            if self._clock.stat().st_mtime >= newest + 1:
                return
            time.sleep(0.02)

    def _dated_ahead(self) -> list[str]:
        """As after the clock was set back. No source that is written now would be newer."""
        now, listing = self._clock.stat().st_mtime_ns, self._worktree.listing
        return [path for path in self._worktree.products() if modified_ns(listing[path]) > now]

    @contextlib.contextmanager
    def _backdated(self, paths: list[str]) -> Iterator[None]:
        """Makes a build take them for outdated. Those that it leaves get their times back."""
        root, listing = self._worktree.root, self._worktree.listing
        times = {path: modified_ns(listing[path]) for path in paths if path in listing}

        def set_time(path: str, when: int) -> None:
            with contextlib.suppress(OSError):
                os.utime(root / path, ns=(when, when), follow_symlinks=False)

        for path in times:
            set_time(path, LONG_AGO_NS)
        self._worktree.note(times)
        try:
            yield
        finally:
            for path, when in times.items():
                if (state := state_at(root, path)) and modified_ns(state) == LONG_AGO_NS:
                    set_time(path, when)
            self._worktree.note(times)

    def build(
        self,
        tree: PlacedTree,
        label: str,
        command: str,
        env: dict[str, str],
        cached: CachedBuild | None = None,
        install: Call | None = None,
    ) -> None:
        """`install` runs before the command. Raises UnusableTree if either fails."""
        started = time.monotonic()
        self._worktree.built_commit = ""
        changed_sources = self._prepare(tree.commit)
        was_cached = cached is not None and self._restore(cached)
        if not was_cached:
            installed_before = cached.installed_code() if cached else ""
            run = functools.partial(self._run, tree, label, command, env, install)
            with self._backdated(self._dated_ahead()):
                written = run()
            # A build can exit 0 with a broken compiler, or with a rule that forgets a source.
            if changed_sources and command.strip() not in ("true", ""):
                self._renew_binaries(changed_sources, written, run, label)
            self._worktree.save()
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

    def _run(
        self, tree: PlacedTree, label: str, command: str, env: dict[str, str], install: Call | None
    ) -> list[str]:
        """Returns the files that the build wrote."""
        self._journal.phase(f"build {label}")
        started_ns = time.time_ns()
        has_ended_by_itself = False
        try:
            with contextlib.ExitStack() as stack:
                if command not in ("", ONLY_INSTALL):
                    stack.enter_context(self._host_python.watching_a_build())
                if self._layer:
                    stack.enter_context(self._layer.being_changed())
                done = self._commands.run(
                    f"{install.command} || exit\n{command}" if install else command,
                    label=f"build {label}",
                    cwd=tree.root,
                    env=self._commands.environment(tree, env | (install.env if install else {})),
                    seconds=self._host.environment.build_timeout,
                )
                raise_if_disk_was_full(done.output, tree.root)
            has_ended_by_itself = not done.timed_out
        finally:
            written = self._worktree.note_build()
            if not has_ended_by_itself:
                self._remove_half_written(written, started_ns)
            self._worktree.save()
        if not done.ok and install and (not command or lacks_build_tools(done.output)):
            require_success(done)  # no compiler has found fault with the patch
        if not done.ok:
            detail = f"The build of {label} {done.summary(lines=20)}"
            raise UnusableTree(Reason.BUILD_FAILED, detail)
        return written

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
            self._remove([path for path in self._worktree.products() if _stem(path) in names])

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

    def _renew_binaries(
        self, sources: list[str], written: list[str], run: Callable[[], list[str]], label: str
    ) -> None:
        """Builds without the stale ones. A checkout gets back those that are not made anew."""
        binaries = Binaries(self._worktree, sources, matcher_of_tests(self._host.test_files))
        if not (stale := binaries.to_renew(written)):
            return
        try:
            with self._worktree.without(stale):
                written = written + run()
        except UnusableTree:
            if self._worktree.is_ours:
                raise
            with self._backdated(stale):  # it needs some of them, such as a downloaded library
                written = written + run()
        if not self._worktree.is_ours and (stale := binaries.left_behind(written)):
            raise UnusableTree(
                Reason.NOT_BUILT,
                f"Compiled sources changed for {label}, but `build` does not make the checkout's "
                f'{stale[0]}. Mend `build`, or give `build = "true"` if they do not go into it.',
            )

    def _outputs(self) -> list[str]:
        """With the notes of `--coverage`, which fit only the binaries of their own build."""
        products = self._worktree.products()
        outputs = list(filter(glob_matcher(self._host.environment.build_outputs), products))
        notes = [path for path in products if path.endswith(".gcno") and outputs]
        return list(dict.fromkeys(outputs + notes))

    def _restore(self, cached: CachedBuild) -> bool:
        files = cached.usable_files()
        if files is None:
            return False
        self._remove(self._outputs())
        cached.copy_out(files, self._worktree.root)
        self._worktree.note_build()
        self._worktree.save()
        return True

    def _keep(self, cached: CachedBuild, installed_before: str) -> None:
        outputs, edited = self._outputs(), self._worktree.edited_by_build
        if cached.installed_code() != installed_before:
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
