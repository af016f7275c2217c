"""Hands out processes of pytest that have collected, and starts the next ones on spare cores."""

from __future__ import annotations

import contextlib
import os
from collections import deque
from collections.abc import Iterator

from ....model.vocabulary import Status
from ..task import RawResult, Task
from .launcher import Launcher
from .process import Collection, PytestProcess
from .stable_ids import Naming

MAX_WAITING = 3


class PytestPool:
    """Each process is handed out once. A file whose import ends pytest costs no other its tests.

    Processes start early only if the question's first one wrote no file, bound no port and opened
    no GPU while importing. `may_start_early` remembers that for each question.
    """

    def __init__(
        self,
        task: Task,
        launcher: Launcher,
        may_start_early: dict[str, bool],
        naming: Naming | None,
    ) -> None:
        """With no `naming`, tests go by their ids."""
        self._naming = naming
        self._task = task
        self._question = task.question.key
        self._launcher = launcher
        self._may_start_early = may_start_early
        self._paths: list[str] | None = None  # None leaves the choice to pytest
        self._fatal_files: dict[str, RawResult] = {}  # importing one ends the process
        self._waiting: deque[PytestProcess] = deque()

    def begin_run(self, paths: list[str] | None) -> None:
        """Says what to collect. Every file gets a new chance."""
        if paths:
            of_others = set(self._task.partition.files_of_others)
            paths = [path for path in paths if path not in of_others]
        if paths != self._paths or self._fatal_files:
            self.discard()
        self._paths = paths
        self._fatal_files = {}

    def discard(self) -> None:
        """Ends the processes that were started early."""
        while self._waiting:
            self._waiting.pop().end(gently=False)

    @contextlib.contextmanager
    def take(
        self, to_follow: int = 0, runs_long: bool = False
    ) -> Iterator[tuple[PytestProcess | None, Collection]]:
        """`to_follow` more are expected after it. The process is None if none could collect.

        If its tests run long, it keeps a core while it imports, and the rest import beside them.
        """
        while self._paths is None or self._collectable_paths():
            is_first = bool(to_follow) and self._question not in self._may_start_early
            process = self._waiting.popleft() if self._waiting else self._start(is_first)
            try:
                self._start_early(min(to_follow, _cores() - 1) if runs_long else to_follow)
                had_company = self._may_start_early.get(self._question, False)
                found = process.collect()
                if had_company and _went_wrong(found):  # the others may be why, so try alone
                    self._may_start_early[self._question] = False
                    self.discard()
                    continue
                if found.holds_gpu:  # each that waited would take memory from the tests
                    self._may_start_early[self._question] = False
                    self.discard()
                death = found.death
                if death and death.test and death.test not in self._fatal_files:
                    self._fatal_files[death.test] = death  # try again without that file
                    continue
                if is_first:
                    is_safe = not (_went_wrong(found) or found.side_effect or found.holds_gpu)
                    self._may_start_early[self._question] = is_safe
                if not death:
                    self._start_early(to_follow)
                if death:  # no one file is to blame
                    for path in self._paths or ["."]:
                        self._fatal_files[path] = death._replace(test=path)
                    break
                if self._naming:
                    names = self._naming.learn(found)
                    if names is None:
                        continue
                    process.names = names
                    found = self._naming.applied(found, names)
                found = found._replace(broken=found.broken | self._fatal_files)
                yield process, found
                return
            finally:
                process.end()
        yield None, Collection(tests=[], broken=dict(self._fatal_files))

    def _collectable_paths(self) -> list[str]:
        return [path for path in self._paths or [] if path not in self._fatal_files]

    def _start(self, watch_side_effects: bool = False) -> PytestProcess:
        ignored = list(self._fatal_files)
        return self._launcher.start(self._collectable_paths(), ignored, watch_side_effects)

    def _start_early(self, to_follow: int) -> None:
        cores = _cores()
        if self._may_start_early.get(self._question) and cores > 1:
            while len(self._waiting) < min(to_follow, MAX_WAITING, cores):
                self._waiting.append(self._start())


def _went_wrong(found: Collection) -> bool:
    return bool(found.death) or any(r.status is not Status.SKIPPED for r in found.broken.values())


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
