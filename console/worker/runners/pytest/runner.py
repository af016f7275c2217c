"""Puts together what a task of pytest needs, and finds the tasks that can share an import."""

import contextlib
from collections import defaultdict

from ....base.files import digest
from ....model.job import Host, Question, launcher_words
from ....model.requirements import MIN_PYTEST, is_usable_pytest
from ....model.test_ids import file_of
from ....model.vocabulary import LISTINGS, TRACED, Isolation
from ....questions.table import kind_of
from ...errors import SetupFailed
from ...job.context import JobContext
from ...job.interpreter import HOSTS_PYTHON
from ...workspace.installed import pytest_version
from ..task import Runner, Task
from .agenda import Agenda
from .earlier_tests import run_after_earlier_tests
from .execution import Execution
from .pool import Lessons, Pool
from .selection import Selection, TreeFiles
from .shared_import import SharedImport, SharedTree
from .skip_list import SkipList, SkipLists
from .stable_ids import StableIds


class PytestRunner(Runner):
    """Gives each task an `Execution` and a `Pool`. Items with the same command share their pool.

    The state is what one task learns for later ones: about each command, each question's ids, and
    the files of the tree in place.
    """

    def __init__(self, context: JobContext) -> None:
        super().__init__(context)
        may_start_early = context.job.host.start_early
        self._lessons = defaultdict[str, Lessons](lambda: Lessons(may_start_early=may_start_early))
        self._ids: dict[str, StableIds] = {}
        self._files: dict[str, TreeFiles] = {}  # by the tree's commit
        self._skip_lists = SkipLists(context)

    @staticmethod
    def accepts(question: Question) -> bool:
        return not question.command

    @staticmethod
    def check_host(host: Host) -> None:
        if host.environment.build:  # it may install pytest, and the tree may be pytest's own
            return
        python, version = HOSTS_PYTHON.executable, pytest_version(HOSTS_PYTHON)
        if version is None:
            raise SetupFailed(
                f"{python} has no pytest. To install it, run `console setup {host.name}`, "
                "or add it to `packages`. Or set `python` or `activate` to an environment with it."
            )
        if not is_usable_pytest(version):
            raise SetupFailed(
                f"{python} has pytest {version}. Upgrade it to {MIN_PYTEST} or later."
            )

    def run(self, task: Task) -> None:
        host = self.context.job.host
        has_list = host.skip_list and not kind_of(task.question).is_about_a_bug
        if (skip_list := self._skip_lists.of(task) if has_list else SkipList()) is None:
            return
        forks = (task.question.isolation or host.isolation) is Isolation.FORK
        lessons = self._lessons[self._command_of(task)]
        if task.question.has_ranks:  # they set up their group as they start
            lessons.stop_point, lessons.may_start_early = None, False
        with contextlib.closing(Pool(self.context, task, lessons, forks)) as pool:
            execution = self._execution(task, pool, skip_list)
            if task.request.method.bucket in LISTINGS:
                execution.list_tests()
            elif task.request.method.after_earlier_tests:
                run_after_earlier_tests(execution)
            else:
                execution.run()

    def run_together(self, tasks: list[Task]) -> None:
        alike: dict[tuple[str, str], dict[str, Task]] = {}  # by command and base, then by question
        for task in filter(self._may_share, tasks):
            by_question = alike.setdefault((self._command_of(task), task.tree.base), {})
            by_question.setdefault(task.question.key, task)
        for (command, _), by_question in alike.items():
            if len(by_question) > 1:
                self._share_import(list(by_question.values()), self._lessons[command])

    def _share_import(self, tasks: list[Task], lessons: Lessons) -> None:
        first = tasks[0]
        with contextlib.closing(Pool(self.context, first, lessons, forks=True)) as pool:
            tree = SharedTree(first, when_written=pool.stop_starting_early)
            tasks = [task._replace(claim_tree=tree.claim) for task in tasks]
            items = [self._execution(task, pool, SkipList()) for task in tasks]
            SharedImport(items, pool, self.context.journal).run()

    def _may_share(self, task: Task) -> bool:
        host, method, question = self.context.job.host, task.request.method, task.question
        return (
            host.share_imports
            and kind_of(question).is_about_a_bug
            and not (method.alone or method.clean_tree or method.cold or method.unskip)
            and not (question.unskip or question.sanitizer or question.fail_regex)
            and not question.has_ranks
            and method.bucket not in (*TRACED, *LISTINGS)
            and not method.after_earlier_tests
            and (question.isolation or host.isolation) is not Isolation.PROCESS
            and not self.context.journal.evidence.worker_deaths  # a neighbour may have been why
        )

    def _command_of(self, task: Task) -> str:
        """Equal for tasks whose processes do the same up to the end of their collection."""
        question = task.question
        paths = self._selection(task).paths  # their order is that of the imports
        return digest(
            paths,
            question.args,
            question.env,
            question.gpus,
            task.seconds,
            launcher_words(question),
            question.ties,
        )

    def _execution(self, task: Task, pool: Pool, skips: SkipList) -> Execution:
        key, sides = task.question.key, self.context.journal.evidence.sides.copy()
        recorded = [(s.tree, list(side.tests)) for s, side in sides.items() if s.question == key]
        ids = self._ids.get(key) or self._ids.setdefault(key, StableIds(recorded))
        agenda = Agenda(self.context, task, self._selection(task), skips, ids)
        return Execution(self.context, agenda, pool)

    def _selection(self, task: Task) -> Selection:
        files = self._files.get(task.tree.commit) or TreeFiles(task.tree.root, task.git)
        self._files = {task.tree.commit: files}
        question, test_files = task.question, self.context.job.host.test_files
        entries = question.tests
        if task.lines:  # tracing slows collection, so only the files that are needed
            tests = self.context.journal.secrets.unmask(list(task.request.tests or ()))
            entries = list(dict.fromkeys(map(file_of, tests)))
        return Selection(entries, files, task.cwd, test_files, question.successors)
