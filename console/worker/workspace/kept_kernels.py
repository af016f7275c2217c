"""Keeps each side's compiler caches for the next run of the same tests on the same tree."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import TypedDict

from ...base.codec import to_data
from ...base.files import digest, file_sha256, read_json, remove, write_json
from ...base.locks import lock_beside
from ...judge.tally import charged_with, is_failure
from ...model.events import Result
from ...model.vocabulary import Status
from ...questions.table import kind_of
from .. import upkeep
from ..job.context import JobContext
from .listing import is_file, modified_ns, scan, state_of
from .worktree import Worktree

_NINJA_FILES = ("build.ninja", ".ninja_deps")
_NUMBA_INDEX = ".nbi"

Times = dict[str, tuple[str, int]]  # a source's hash and time, by its path in the tree


class _About(TypedDict):
    """The file `about.json`, beside a side's caches."""

    times: Times


class KeptKernels:
    """A job moves the caches out of `builds/` to use them, and back only if it ends in order.

    They hold their own paths, so each is always used in the same place.
    """

    def __init__(self, context: JobContext, worktree: Worktree, setting: str) -> None:
        """`setting` covers the host's installed code, devices and variables."""
        self._context = context
        self._worktree = worktree
        self._builds = context.work_folder.builds
        self._in_use = self._builds / f"in-use-{digest(str(worktree.root))}"
        self._lock = lock_beside(self._in_use)  # keeps `clean` off it
        # Other tests could find that a kernel they have never compiled is already there.
        tests = [
            to_data(question._replace(runs=0, max_runs=0, timeout=0))
            for question in context.job.questions
        ]
        overlaid_from = context.job.origin if context.job.host.environment.overlay else ""
        self._key = digest(setting, str(worktree.root), tests, overlaid_from)
        self._folders: dict[str, Path] = {}  # by tree
        self._times: dict[str, Times] = {}
        self._reused: set[str] = set()
        self._builds.mkdir(parents=True, exist_ok=True)
        self._lock.take_within(float("inf"))
        remove(self._in_use)
        self._in_use.mkdir()

    def folder_for(self, tree: str, commit: str, *packages: str) -> Path:
        if tree not in self._folders:
            content = self._worktree.git("rev-parse", f"{commit}^{{tree}}")
            folder = self._in_use / f"kernels-{digest(self._key, content, *packages)}"
            if folder in self._folders.values():  # two sides with the same files
                folder = folder.with_name(f"{folder.name}-{len(self._folders)}")
            self._folders[tree] = folder
            self._take_out(tree, folder)
        return self._folders[tree]

    def _take_out(self, tree: str, folder: Path) -> None:
        try:
            (self._builds / folder.name).rename(folder)
        except OSError:
            return
        about: _About | None = read_json(folder / "about.json")
        if not about:
            remove(folder)
            return
        self._times[tree] = about["times"]
        self._reused.add(tree)
        self._context.journal.notice(
            "Compiled kernels are reused from an earlier run of the same tests on the same tree."
        )

    def note_times(self, tree: str) -> None:
        """As a side is left. ninja and Numba go by a source's time, which a switch changes."""
        root, listing = self._worktree.root, self._worktree.listing
        self._times[tree] = times = {}
        # A `build` would take a backdated source for older than another side's object.
        if self._context.job.host.environment.build or not self._worktree.is_ours:
            return
        for path in self._sources_named_in(self._folders[tree]):
            with contextlib.suppress(OSError):
                if state_of((root / path).lstat()) == listing[path]:  # no test has changed it
                    times[path] = file_sha256(root / path), modified_ns(listing[path])

    def _sources_named_in(self, folder: Path) -> list[str]:
        root, listing = self._worktree.root, self._worktree.listing
        texts, modules = [], set()
        for parent, _, names in os.walk(folder):
            for name in names:
                if name in _NINJA_FILES:
                    texts.append(os.fsdecode(Path(parent, name).read_bytes()).replace("$ ", " "))
                elif name.endswith(_NUMBA_INDEX):
                    modules.add(f"{name.partition('.')[0]}.py")
        paths = re.findall(rf"{re.escape(str(root))}/([^\s\0]*?\.\w+)\b(?![./])", "\n".join(texts))
        named = set(map(os.path.normpath, paths))
        if modules:
            named.update(path for path in listing if os.path.basename(path) in modules)
        return [path for path in named if is_file(listing.get(path, []))]

    def restore_times(self, tree: str) -> None:
        worktree = self._worktree
        restored = []
        for path, (sha256, time) in self._times.get(tree, {}).items():
            state, source = worktree.listing.get(path), worktree.root / path
            was_rewritten = state and modified_ns(state) != time and not source.is_symlink()
            if was_rewritten and file_sha256(source) == sha256:
                os.utime(source, ns=(time, time))
                restored.append(path)
        if restored:
            worktree.note(restored)
            worktree.save()

    def keep(self) -> None:
        for tree, folder in self._folders.items():
            has_kernels = any(
                not (folder / path).is_symlink()
                for path, state in scan(folder).items()
                if is_file(state)
            )
            if has_kernels and self._is_same_when_warm(tree):
                about = _About(times=self._times.get(tree, {}))
                write_json(folder / "about.json", about)  # which also marks it as recently used
                remove(self._builds / folder.name)
                folder.rename(self._builds / folder.name)
                if tree not in self._reused:
                    upkeep.ask_for_trim(self._context.work_folder)

    def _is_same_when_warm(self, tree: str) -> bool:
        """A bug in compiling shows only with empty caches, so the next run must not hide it."""
        job, evidence = self._context.job, self._context.journal.evidence
        runs: dict[tuple[str, str], list[Result]] = {}
        failed_elsewhere = set()
        for key, side in evidence.sides.items():
            # What tests open bears on the verdict, and with a kernel at hand they may not open it.
            if any(opened.by_tests or opened.shared for opened in side.opened):
                return False
            for test, results in side.results.items():
                if key.tree == tree:
                    if test in side.wedges and not all(map(is_failure, results)):
                        return False
                    charged = [charged_with(side.deaths.get(r.process), r) for r in results]
                    runs.setdefault((key.question, test), []).extend(charged)
                elif any(map(is_failure, results)):
                    failed_elsewhere.add((key.question, test))
        for (question, test), results in runs.items():
            if len({(is_failure(result), result.shows_expect) for result in results}) > 1:
                return False
            if any(result.status is Status.TIMEOUT for result in results):
                return False  # it may have been compiling
            if len(results) == 1 and is_failure(results[0]):
                is_about_a_bug = kind_of(job.question(question)).is_about_a_bug
                if is_about_a_bug or (question, test) not in failed_elsewhere:
                    return False
        return True

    def close(self) -> None:
        with contextlib.suppress(OSError):
            remove(self._in_use)
        self._lock.release()
