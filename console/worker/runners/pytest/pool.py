"""Hands out sessions of pytest that have collected, and makes that cheap."""

from __future__ import annotations

import contextlib
import os
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ....model.vocabulary import Status
from ...job.context import JobContext
from ...workspace.listing import scan, state_at
from ..loaded_file import LoadedFile
from ..task import RawResult, Task
from .messages import AFTER_COLLECTION, Stopped
from .process import PytestProcess
from .ranks import Ranks
from .referee import Results
from .session import EXIT_SECONDS, Collection, Session
from .spec import spec_for

MAX_WAITING = 3
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Lessons:
    """What a job has learnt about one pytest command, on any tree.

    It lives in the worker's memory. A worker that takes over after a crash shares no import.
    """

    stop_point: str | None = AFTER_COLLECTION  # None: there is no sound one
    is_inspected: bool = False  # a process has shown where it may stop
    may_start_early: bool = True
    may_fork: bool = True
    collects_slowly: bool = False  # after the stop point
    loners: set[str] = field(default_factory=set)  # questions that share no session
    ending_badly: set[str] = field(default_factory=set)  # questions, on any tree
    # These two are by question and tree.
    alone: dict[tuple[str, str], Results] = field(default_factory=dict)  # its last results alone
    only_forked: set[tuple[str, str]] = field(default_factory=set)

    @property
    def allows_forks(self) -> bool:
        return self.may_fork and self.stop_point is not None


class Pool:
    """For one pytest command on one tree. Every process runs up to its stop point, and waits there.

    - A plain session is a process that goes on by itself. The next ones start early, on spare
      cores. One that is about to change what another process could use ends there, and no more do.
    - A forked session comes from the parent, a process that stays at its stop point. A parent
      serves one run, so two runs of a test share no hash seed or random state.

    A process that holds something at its stop point goes on plainly, and later ones stop earlier.
    The state is the waiting processes, the parent, and the files whose import ends a process.
    """

    def __init__(self, context: JobContext, task: Task, lessons: Lessons, forks: bool) -> None:
        self._context = context
        self._task = task
        self.lessons = lessons
        self._forks = forks
        self._paths: list[str] | None = None  # None leaves the choice to pytest
        self._fatal_files: dict[str, RawResult] = {}
        self._waiting: deque[Session] = deque()
        self._parent: Parent | None = None

    def begin_run(self, paths: list[str] | None) -> None:
        """Says what to collect. Every file gets a new chance."""
        of_others = set(self._task.partition.files_of_others)
        paths = paths and [path for path in paths if path not in of_others]
        if paths != self._paths or self._fatal_files:
            self.close()
        self.end_parent()
        self._paths = paths
        self._fatal_files = {}

    def end_parent(self) -> None:
        if self._parent:
            self._parent.session.process.end(gently=False)
        self._parent = None

    def stop_starting_early(self) -> None:
        self.lessons.may_start_early = False
        self._end_waiting()

    def close(self) -> None:
        """Ends every process. A later `take` starts new ones."""
        self._end_waiting()
        self.end_parent()

    def _end_waiting(self) -> None:
        while self._waiting:
            self._waiting.pop().process.end(gently=False)

    @contextlib.contextmanager
    def take(
        self, named: Callable[[Collection], Collection | None], fork: bool, to_follow: int
    ) -> Iterator[tuple[Session | None, Collection]]:
        """`to_follow` more processes are expected. The session is None if none could collect."""
        modules: list[LoadedFile] = []
        while self._paths is None or self._collectable_paths():
            had_company = self.lessons.may_start_early and bool(to_follow or self._waiting)
            with self._session(fork, to_follow) as session:
                found = session.collection
                assert found
                if had_company and _went_wrong(found):  # the others may be why, so try alone
                    self.stop_starting_early()
                    self.end_parent()
                    continue
                if death := found.death:
                    self.close()
                    modules += found.modules
                    if death.test and death.test not in self._fatal_files:
                        self._fatal_files[death.test] = death  # try again without that file
                        continue
                    for path in self._paths or ["."]:  # no one file is to blame
                        self._fatal_files[path] = death._replace(test=path)
                    break
                session.collection = found = named(found)
                if found:
                    yield session, found._replace(broken=found.broken | self._fatal_files)
                    return
                self.end_parent()  # another interpreter must show which ids vary
        yield None, Collection(tests=[], broken=dict(self._fatal_files), modules=modules)

    @contextlib.contextmanager
    def _session(self, fork: bool, to_follow: int) -> Iterator[Session]:
        if fork and self._parent and not self._parent.is_sound(self.lessons):
            self.close()
        fork = fork and self.lessons.stop_point is not None
        if not (fork and self._parent):
            session = self._waiting.popleft() if self._waiting else self._start(to_follow)
            try:
                if self.lessons.is_inspected or not self._task.slot.devices:  # it may open one
                    self._start_early(min(to_follow, CORES - 1))
                session.reach_stop()
                if session.stop:
                    self._learn(session.stop, to_follow)
                if not (fork and session.stop and not session.stop.has_obstacle):
                    yield session.go_on(fork=False)
                    return
                self._parent = Parent(session, session.stop)
            finally:
                if not (self._parent and self._parent.session is session):
                    session.process.end()
        parent = self._parent.session
        parent.files.rewind(self._parent.notes_size)
        yield parent.go_on(fork=True)
        parent.process.end_fork(EXIT_SECONDS)

    def _learn(self, stop: Stopped, to_follow: int) -> None:
        lessons = self.lessons
        lessons.is_inspected |= bool(to_follow)
        if stop.has_obstacle:
            lessons.stop_point = stop.earlier_point
            self._end_waiting()  # they have gone too far as well
        if stop.affects_others or lessons.stop_point is None:
            self.stop_starting_early()
        self._start_early(to_follow)

    def _collectable_paths(self) -> list[str]:
        return [path for path in self._paths or [] if path not in self._fatal_files]

    def _start(self, to_follow: int, is_early: bool = False) -> Session:
        task = self._task._replace(files=self._task.files.anew())
        spec = spec_for(self._context, task, self._collectable_paths(), list(self._fatal_files))
        point = self.lessons.stop_point
        may_fork = self._forks and point is not None
        spec = spec._replace(stop_point=point or AFTER_COLLECTION, may_fork=may_fork)
        spec = spec._replace(inspects=may_fork or bool(to_follow), is_early=is_early)
        start = Ranks if task.question.has_ranks else PytestProcess
        return Session(start(self._context, task, spec), task, self._context.journal)

    def _start_early(self, to_follow: int) -> None:
        if self.lessons.may_start_early and CORES > 1:
            while len(self._waiting) < min(to_follow, MAX_WAITING, CORES):
                self._waiting.append(self._start(to_follow, is_early=True))


class Parent:
    """A session that stays at its stop point.

    A plain process would write its import's files anew. So a fork stands for one only while those
    are as the import left them, and their state at the stop is kept to compare with.
    """

    def __init__(self, session: Session, stop: Stopped) -> None:
        self.session = session
        self.notes_size = session.files.size
        self._point_before = stop.written
        self._written = {path: _state_of(path) for path in stop.written}

    def is_sound(self, lessons: Lessons) -> bool:
        """If a test has changed such a file, later processes stop before they write it."""
        for path, state in self._written.items():
            if _state_of(path) != state:
                lessons.stop_point = self._point_before[path]
                return False
        return self.session.process.is_alive


def _state_of(path: str) -> object:
    return state_at(Path("/"), path), scan(Path(path))


def _went_wrong(found: Collection) -> bool:
    return bool(found.death) or any(r.status is not Status.SKIPPED for r in found.broken.values())
