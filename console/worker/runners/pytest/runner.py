"""Puts together what a task of pytest needs, and finds the tasks that can share an import."""

from __future__ import annotations

import sys
from collections import defaultdict

from ....base.files import digest
from ....model.job import Host, Question
from ....model.vocabulary import Bucket, Isolation
from ....questions.table import kind_of
from ...errors import SetupFailed
from ...job.context import JobContext
from ...workspace.installed import pytest_version
from ..device_watch import DeviceWatch
from ..recorder import Recorder
from ..task import Runner, Task
from .batch import Batch
from .disturbances import Disturbances
from .forks import ForkCheck
from .launcher import Launcher
from .pool import PytestPool
from .selection import Selection, TreeFiles
from .sharing.group import Group
from .sharing.lessons import Lessons
from .sharing.member import Member
from .skip_list import SkipList, SkipLists
from .stable_ids import Naming, StableIds

MIN_PYTEST = 7


class PytestRunner(Runner):
    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        # What one task learns about a question serves its later ones.
        self._may_start_early: dict[str, bool] = {}
        self._unforkable: set[str] = set()
        self._ids: dict[str, StableIds] = {}
        self._lessons: dict[str, Lessons] = defaultdict(Lessons)  # by a group's settings
        self._disturbances: dict[str, Disturbances] = defaultdict(Disturbances)  # by tree
        self._files: dict[str, TreeFiles] = {}  # of the tree in place, by its commit
        self._skip_lists = SkipLists(context)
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
        skip_list: SkipList | None = SkipList()
        if host.skip_list and not kind_of(task.question).is_about_a_bug:
            skip_list = self._skip_lists.of(task)
        if skip_list is None:
            return
        watch = DeviceWatch(task, host, context.commands)
        launcher = self._launcher(task, watch)
        selection = self._selection(task)
        naming = Naming(self._ids_of(task.question), selection, task.request.tree)
        batch = Batch(
            task=task,
            isolation=task.question.isolation or host.isolation,
            journal=journal,
            recorder=Recorder(task, host, journal, context.folder),
            watch=watch,
            pool=PytestPool(task, launcher, self._may_start_early, naming),
            selection=selection,
            skip_list=skip_list,
            forks=ForkCheck(task.question, journal, self._unforkable),
        )
        batch.run()

    def run_together(self, tasks: list[Task]) -> None:
        alike: dict[str, dict[str, Task]] = {}  # by settings and question
        for task in filter(self._may_share, tasks):
            paths = self._selection(task).paths  # their order is that of the imports
            own_env = task.question.env, task.question.gpus
            settings = digest(paths, task.question.args, own_env, task.seconds, task.tree.base)
            alike.setdefault(settings, {}).setdefault(task.question.key, task)
        for settings, by_question in alike.items():
            self._run_group(list(by_question.values()), self._lessons[settings])

    def _may_share(self, task: Task) -> bool:
        host, method = self.context.job.host, task.request.method
        is_usual = not (method.alone or method.clean_tree or method.cold or method.unskip)
        return (
            host.share_imports
            and kind_of(task.question).is_about_a_bug
            and is_usual
            and not (task.question.unskip or task.question.sanitizer or task.question.fail_regex)
            and method.bucket in (Bucket.MAIN, Bucket.AGAIN)
            and (task.question.isolation or host.isolation) is not Isolation.PROCESS
            and not self.context.journal.evidence.worker_deaths  # a neighbour may have been why
        )

    def _run_group(self, tasks: list[Task], lessons: Lessons) -> None:
        context = self.context
        # A process has one set of notes on the files that it opens.
        members = [self._member(task._replace(files=tasks[0].files)) for task in tasks]
        members = [one for one in members if one.key not in lessons.loners and one.is_steady]
        if len(members) > 1:
            first = members[0]
            launcher = self._launcher(first.task, first.watch, is_shared=True)
            pool = PytestPool(first.task, launcher, self._may_start_early, naming=None)
            Group(members, pool, context.journal, lessons, self.run).run()

    def _launcher(self, task: Task, watch: DeviceWatch, is_shared: bool = False) -> Launcher:
        disturbances = self._disturbances[task.request.tree]
        return Launcher(self.context, task, watch.alarming_texts, disturbances, is_shared)

    def _member(self, task: Task) -> Member:
        context, selection = self.context, self._selection(task)
        return Member(
            task,
            context.journal,
            recorder=Recorder(task, context.job.host, context.journal, context.folder),
            watch=DeviceWatch(task, context.job.host, context.commands),
            selection=selection,
            naming=Naming(self._ids_of(task.question), selection, task.request.tree),
            forks_each_test=(task.question.isolation or context.job.host.isolation)
            is Isolation.FORK,
        )

    def _selection(self, task: Task) -> Selection:
        files = self._files.get(task.tree.commit) or TreeFiles(task.tree.root, task.git)
        self._files = {task.tree.commit: files}
        question, test_files = task.question, self.context.job.host.test_files
        return Selection(question.tests, files, task.cwd, test_files, question.successors)

    def _ids_of(self, question: Question) -> StableIds:
        sides = list(self.context.journal.evidence.sides.items())
        recorded = [(key.tree, list(s.tests)) for key, s in sides if key.question == question.key]
        return self._ids.get(question.key) or self._ids.setdefault(
            question.key, StableIds(recorded)
        )
