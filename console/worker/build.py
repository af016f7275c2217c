"""Builds a side in place, so that no stale binary is left for its tests."""

from __future__ import annotations

import os
import re
import shutil
import time
from pathlib import Path

from ..evidence.events import Built
from ..evidence.paths import glob_matcher, is_compiled, test_matcher
from . import environment
from .bench import Bench, Stage
from .files import digest, read_json, remove, write_json
from .stop import SetupFailed, UnusableTree
from .worktree import ABSENT, Worktree

_BINARY = re.compile(r"\.(so(\.[\d.]+)?|dylib|pyd)$")


class Builder:
    def __init__(self, bench: Bench, tree: Worktree) -> None:
        self.bench, self.tree = bench, tree
        self.cache_salt = ""
        self.last_attempt = ""  # the commit that the build products in place came from
        self._clock = bench.folder.scratch / "clock"

    def wait_for_a_new_second(self) -> None:
        """Sources must be newer than what was built before, also where times are whole seconds."""
        newest = max((state[1] for state in self.tree.manifest.values() if state), default=0) // 10**9
        for _ in range(60):
            self._clock.touch()
            if self._clock.stat().st_mtime >= newest + 1:
                return
            time.sleep(0.02)

    def build(self, stage: Stage, label: str, code: str, command: str, env: dict[str, str] | None = None) -> None:
        started = time.monotonic()
        self.tree.built = ""
        changes = self.tree.git.changes(self.last_attempt, stage.commit) if self.last_attempt else {}
        is_test = test_matcher(self.bench.host.test_files)
        self._remove_orphans([path for path, (_, mode) in changes.items() if mode == ABSENT and not is_test(path)])
        sources = [path for path in changes if is_compiled(path) and not is_test(path)]
        self._touch_includers(sources)
        self.last_attempt = stage.commit
        entry = self.bench.layout.builds / digest(self.cache_salt, code, str(stage.root))
        cacheable = bool(self.bench.host.build_outputs) and self.tree.is_ours
        cached = cacheable and self._restore(entry)
        if not cached:
            installed = environment.installed_files() if cacheable else {}
            written = self._run(stage, label, command, env)
            if sources and not any(map(_BINARY.search, written)):
                self._distrust_binaries(stage, label, command, env)
            if cacheable:
                self._keep(entry, installed)
        self.tree.built = stage.commit
        self.bench.journal.emit(Built(stage.commit, label, round(time.monotonic() - started, 1), cached))

    def _run(self, stage: Stage, label: str, command: str, env: dict[str, str] | None) -> list[str]:
        bench = self.bench
        bench.journal.phase(f"build {label}")
        pointers = environment.install_pointers()
        started = time.time_ns()
        done = None
        try:
            done = bench.shell(
                command, f"build {label}", stage.root, bench.environment(stage, env), bench.host.build_timeout
            )
        finally:
            written = self.tree.note_build()
            if done is None or done.code is None:
                self._remove_half_written(written, started)
            self.tree.save()
        for name, target in environment.install_pointers().items():
            if pointers.get(name) != target:
                was = f"; it was {pointers[name]}" if name in pointers else ""
                bench.journal.notice(f"The build changed the Python environment: {name} now points to {target}{was}.")
        if "No space left on device" in done.output:
            raise SetupFailed("The host's disk is full. Free space with `console clean`, or move `workdir`.")
        if not done.ok:
            raise UnusableTree("build_failed", f"The build of {label} {done.summary(20)}")
        return written

    def _remove_half_written(self, written: list[str], started: int) -> None:
        recent = max(started, time.time_ns() - 10 * 10**9) - 10**9
        self._remove([path for path in written if self.tree.manifest[path][1] >= recent])

    def _products(self) -> list[str]:
        tracked = self.tree.tracked()
        return [path for path, state in self.tree.manifest.items() if state and path not in tracked]

    def _remove(self, paths: list[str]) -> None:
        paths = [path for path in paths if self.tree.may_delete(path) and path not in self.tree.edited_by_build]
        for path in paths:
            self.tree.discard(path, is_new=True)
        self.tree.note(paths)

    def _remove_orphans(self, deleted_sources: list[str]) -> None:
        """No build system removes what it made from a source that is gone."""
        if stems := {Path(path).name.partition(".")[0] for path in deleted_sources} - {"", "__init__"}:
            names = stems | {f"lib{stem}" for stem in stems} | {f"_{stem}" for stem in stems}
            self._remove([path for path in self._products() if Path(path).name.partition(".")[0] in names])

    def _touch_includers(self, sources: list[str]) -> None:
        """A hand-written Makefile seldom lists headers."""
        seen, found = set(sources), sources
        while found and len(found) < 500:
            names = "|".join(re.sub(r"([^\w/-])", r"[\1]", Path(path).name) for path in found)
            listing = self.tree.git.attempt("grep", "-lzE", f'include.*["</]({names})[">]') or ""
            found = [path for path in listing.split("\0") if is_compiled(path) and path not in seen]
            seen.update(found)
        for path in seen.difference(sources):
            os.utime(self.tree.root / path)
        self.tree.note(seen)

    def _distrust_binaries(self, stage: Stage, label: str, command: str, env: dict[str, str] | None) -> None:
        """Compiled sources changed and no binary did: a build can exit 0 with a broken compiler."""
        binaries = [path for path in self._products() if _BINARY.search(path)]
        if binaries and self.tree.is_ours:
            self._remove(binaries)
            self._run(stage, label, command, env)
        elif binaries:
            self.bench.journal.notice(
                f"Compiled sources changed for {label}, but its build changed no binary in the checkout."
            )

    def _outputs(self) -> list[str]:
        is_output = glob_matcher(self.bench.host.build_outputs)
        return [path for path in self._products() if is_output(path)]

    def _restore(self, entry: Path) -> bool:
        about = read_json(entry / "about.json")
        pointers = environment.install_pointers()
        if not about or any(pointers.get(name) != target for name, target in about["pointers"].items()):
            return False
        if not all(os.path.lexists(entry / "files" / path) for path in about["files"]):
            return False
        self._remove(self._outputs())
        _copy(about["files"], entry / "files", self.tree.root)
        os.utime(entry)
        self.tree.note_build()
        self.tree.save()
        return True

    def _keep(self, entry: Path, installed_before: dict[str, int]) -> None:
        outputs = self._outputs()
        if environment.installed_files() != installed_before:
            self.bench.journal.notice("The build installs outside the tree, so it is not cached.")
        elif self.tree.edited_by_build:
            self.bench.journal.notice(
                f"The build edits tracked files ({self.tree.edited_by_build[0]}), so it is not cached."
            )
        elif not outputs:
            self.bench.journal.notice("`build_outputs` matches nothing that the build made, so it is not cached.")
        else:
            remove(entry)
            _copy(outputs, self.tree.root, entry / "files")
            pointers = {n: t for n, t in environment.install_pointers().items() if self.tree.root.parent.name in t}
            write_json(entry / "about.json", {"files": outputs, "pointers": pointers})


def _copy(paths: list[str], source: Path, target: Path) -> None:
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / path, target / path, follow_symlinks=False)
        if path.endswith(".py"):
            remove((target / path).parent / "__pycache__")
