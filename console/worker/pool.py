"""Hands out interpreters that have collected, and starts the next ones early on spare cores."""

from __future__ import annotations

import contextlib
import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from ..evidence.job import Unit
from ..evidence.texts import DEVICE_FAULTS, DEVICE_GONE
from .bench import Bench, Stage
from .interpreter import Collection, Interpreter, Report
from .lanes import Lane
from .loaded import Loads

MOST_WAITING = 3
CONFIG_MARKS = {"pytest.ini": "", ".pytest.ini": "", "pytest.toml": "", "pyproject.toml": "[tool.pytest",
                "tox.ini": "[pytest]", "setup.cfg": "[tool:pytest]"}  # fmt: skip


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _has_config(folder: Path) -> bool:
    for name, mark in CONFIG_MARKS.items():
        with contextlib.suppress(OSError):
            if mark in (folder / name).read_text(errors="replace"):
                return True
    return False


class Pool:
    """`overlaps` remembers for each unit whether its imports may run beside its tests."""

    def __init__(
        self, bench: Bench, unit: Unit, stage: Stage, lane: Lane, label: str, loads: Loads, overlaps: dict[str, bool]
    ) -> None:
        self.bench, self.unit, self.stage, self.label = bench, unit, stage, label
        self.loads, self.overlaps = loads, overlaps
        self.cwd = stage.root / bench.host.cwd
        self.seconds = unit.timeout or bench.host.timeout
        self.env = lane.environment(bench, stage, unit.env, unit.gpus)
        self.stop_texts = DEVICE_FAULTS + bench.host.fault_texts + (DEVICE_GONE if lane.can_check(bench) else [])
        self.paths: list[str] | None = None
        self.left_out: list[str] = []  # files that other lanes run
        self._fatal: dict[str, Report] = {}  # files whose import ends the process
        self._waiting: deque[Interpreter] = deque()

    def aim(self, paths: list[str] | None) -> None:
        """Starts a run, in which every file gets a new chance."""
        paths = paths and [path for path in paths if path not in self.left_out]
        if paths != self.paths or self._fatal:
            self.discard()
        self.paths, self._fatal = paths, {}

    def discard(self) -> None:
        while self._waiting:
            self._waiting.pop().end(gently=False)

    def _start(self, watch_side_effects: bool = False) -> Interpreter:
        host, root = self.bench.host, self.stage.root
        paths = [root / path for path in self.paths or [] if path not in self._fatal]
        # Uncaptured output is live, and survives a crash.
        args = ["-v", "--capture=no", "--color=yes", "--code-highlight=no", *self._fence(paths)]
        args += [*host.args, *self.unit.args, *(f"--ignore={root / path}" for path in self._fatal)]
        spec = {
            "args": args + [os.path.join(".", os.path.relpath(path, self.cwd)) for path in paths],
            "root": os.path.realpath(root),
            "overlay": [host.overlay, str(self.stage.overlay)] if self.stage.overlay else None,
            "modules": list(self.loads.watched),
            "binaries": bool(self.bench.job.patches),
            "left_out": self.left_out,
            "stop_texts": self.stop_texts,
            "watch_side_effects": watch_side_effects,
        }
        return Interpreter(self.bench, self.label, self.cwd, self.env, spec)

    def _fence(self, paths: list[Path]) -> list[str]:
        """Keeps pytest from taking the settings of a project that the work folder happens to lie in."""
        root = self.stage.root
        if self.bench.host.checkout or not any(map(_has_config, root.parents)):
            return []
        inside = {folder for path in [self.cwd, *paths] for folder in (path, *path.parents)} - set(root.parents)
        if any(map(_has_config, inside)):
            return []
        return ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}"]

    def _start_early(self, more: int) -> None:
        if self.overlaps.get(self.unit.key):
            while len(self._waiting) < min(more, MOST_WAITING, _cores() if _cores() > 1 else 0):
                self._waiting.append(self._start())

    @contextlib.contextmanager
    def take(self, more: int = 0) -> Iterator[tuple[Interpreter | None, Collection]]:
        """`more` says how many interpreters are expected to follow. None if no test can be collected."""
        key = self.unit.key
        while self.paths is None or set(self.paths) - set(self._fatal):
            watch = bool(more) and key not in self.overlaps and self.bench.host.start_early
            interpreter = self._waiting.popleft() if self._waiting else self._start(watch)
            try:
                self._start_early(more)
                crowded = self.overlaps.get(key, False)
                found = interpreter.collect(self.seconds)
                troubled = bool(found.death) or any(r.status != "skipped" for r in found.broken.values())
                if troubled and crowded:  # it may be the crowd's doing, so try alone
                    self.overlaps[key] = False
                    self.discard()
                    continue
                if found.death and found.death.test and found.death.test not in self._fatal:
                    self._fatal[found.death.test] = found.death
                    continue
                if watch:
                    self.overlaps[key] = not (troubled or found.side_effect)
                    self._start_early(more)
                if found.death:
                    self._fatal.update({path: found.death._replace(test=path) for path in self.paths or ["."]})
                    break
                yield interpreter, found._replace(broken={**found.broken, **self._fatal})
                return
            finally:
                interpreter.end()
        yield None, Collection([], dict(self._fatal))
