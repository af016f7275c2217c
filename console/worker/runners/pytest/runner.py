"""Puts together what one task of pytest needs."""

from __future__ import annotations

import sys

from ....model.job import Host, Question
from ...errors import SetupFailed
from ...job.context import JobContext
from ...workspace.installed import pytest_version
from ..device_watch import DeviceWatch
from ..recorder import Recorder
from ..task import Runner, Task
from .batch import Batch
from .forks import ForkCheck
from .launcher import Launcher
from .pool import PytestPool
from .selection import Selection
from .stable_ids import StableIds

MIN_PYTEST = 7


class PytestRunner(Runner):
    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        # What one task learns about a question serves its later ones.
        self._may_start_early: dict[str, bool] = {}
        self._unforkable: set[str] = set()
        self._ids: dict[str, StableIds] = {}
        if not context.job.host.start_early:
            self._may_start_early = {question.key: False for question in context.job.questions}

    @staticmethod
    def accepts(question: Question) -> bool:
        return not question.command

    @staticmethod
    def check_host(host: Host) -> None:
        if host.build:  # it may install pytest, and the tree may be pytest's own
            return
        version = pytest_version()
        if version is None:
            raise SetupFailed(
                f"{sys.executable} has no pytest. "
                "Install it there, or point `python` or `activate` at an environment that has it."
            )
        major = version.partition(".")[0]
        if major.isdigit() and int(major) < MIN_PYTEST:
            raise SetupFailed(
                f"{sys.executable} has pytest {version}. Upgrade it to {MIN_PYTEST} or later."
            )

    def run(self, task: Task) -> None:
        context = self.context
        host, journal = context.job.host, context.journal
        recorder = Recorder(task, host, journal, context.folder)
        watch = DeviceWatch(task, host, context.commands)
        launcher = Launcher(context, task, watch.alarming_texts)
        question = task.question
        selection = Selection(
            question.tests, task.tree.root, task.cwd, task.git, host.test_files, question.successors
        )
        ids = self._ids_of(question)
        batch = Batch(
            task=task,
            isolation=task.question.isolation or host.isolation,
            journal=journal,
            recorder=recorder,
            watch=watch,
            pool=PytestPool(task, launcher, self._may_start_early, ids, selection),
            selection=selection,
            forks=ForkCheck(task.question, journal, self._unforkable),
        )
        batch.run()

    def _ids_of(self, question: Question) -> StableIds:
        sides = list(self.context.journal.evidence.sides.items())
        recorded = [(key.tree, list(s.tests)) for key, s in sides if key.question == question.key]
        return self._ids.get(question.key) or self._ids.setdefault(
            question.key, StableIds(recorded)
        )
