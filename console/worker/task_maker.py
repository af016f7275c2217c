"""Gives a request all that a runner needs for it: its environment, its audits and its limits."""

from __future__ import annotations

import functools
import time
from typing import NamedTuple

from ..judge.run_request import RunRequest
from ..model.file_kinds import matcher_of_tests
from ..model.vocabulary import LISTINGS, TRACED, Bucket
from ..questions.item.finding import with_found_tests
from ..questions.table import kind_of
from .devices.more_gpus import Skips
from .devices.slots import Slot, Slots
from .job.commands import PlacedTree
from .job.context import JobContext
from .job.disk_watch import DiskWatch
from .job.outside_caches import OutsideCaches
from .runners.file_audit import FileAudit
from .runners.file_watch import at_python_start, sitecustomize
from .runners.import_audit import ImportAudit
from .runners.line_audit import LineAudit
from .runners.partition import Partition
from .runners.task import Task
from .workspace.workspace import Workspace

MAX_WINDOWS = 50
SLOWDOWN_BY_TRACING = 3


class Work(NamedTuple):
    """A request, or one partition of it, that waits for its slot."""

    request: RunRequest
    tree: PlacedTree
    partition: Partition
    hung: set[str]
    skips: Skips


class TaskMaker:
    """For one job. The state is when each tree's tests ran, and who last ran any."""

    def __init__(
        self,
        context: JobContext,
        workspace: Workspace,
        slots: Slots,
        disks: DiskWatch,
        caches: OutsideCaches,
    ) -> None:
        self.rounds: list[tuple[str, int, int]] = []  # each one's tree, start and end
        self._context = context
        self._job = context.job
        self._workspace = workspace
        self._slots = slots
        self._disks = disks
        self._caches = caches
        self._began = time.time_ns()
        self._last_user: tuple[str, object] = ("", None)  # a tree, and who ran tests in it

    def task(self, work: Work, slot: Slot, imports: ImportAudit, wide: Slot | None = None) -> Task:
        """Made just before it runs, since its environment needs folders that a test may remove.

        `wide` has the GPUs that it gets in place of the slot's.
        """
        request, tree, partition, hung, skips = work
        host, slots = self._job.host, self._slots.all
        number = slots.index(slot)
        question = self._job.question(request.question)
        if question.find and not question.tests and request.method.bucket not in LISTINGS:
            question = with_found_tests(self._job, self._context.journal.evidence).question(
                question.key
            )
        if wide:
            slot, question = wide, question._replace(gpus=len(wide.devices))
        if request.method.bucket is Bucket.UNSANITIZED:
            question = question._replace(sanitizer=None)
        commands, git = self._context.commands, self._workspace.worktree.git
        caches = f"cold-{number}" if request.method.cold else ""
        env = commands.environment(tree, question.env, caches)
        views = self._caches.views(request.tree, env)
        env |= {name: str(view.path) for name, view in views.items()}
        if tree.overlay:
            package = str(tree.overlay / host.environment.overlay)
            env |= at_python_start(env, sitecustomize.OVERLAY_VARIABLE, package)
        windows = [(start, end) for other, start, end in self.rounds if other != request.tree]
        seconds = question.timeout or host.timeout
        is_test = matcher_of_tests(host.test_files, self._job.own_tests)
        lines = None
        if request.method.bucket in TRACED:
            scratch = self._context.folder.scratch
            lines = LineAudit(self._job, request, tree, self._workspace.worktree, scratch)
            env, seconds = lines.added_to(env), seconds * SLOWDOWN_BY_TRACING
        slot_name = f"#{number + 1}" if len(slots) > 1 else ""
        return Task(
            request=request,
            question=question,
            tree=tree,
            slot=slot,
            slot_number=number,
            partition=partition,
            label=" ".join(filter(None, [request.label, request.method.remark, slot_name])),
            cwd=tree.root / host.cwd if kind_of(question).runs_tests else tree.root,
            env=slot.pinned(env, question),
            seconds=seconds,
            git=git,
            imports=imports,
            files=FileAudit(
                self._job,
                tree,
                windows[-MAX_WINDOWS:],
                self._context.folder.scratch,
                is_test,
                tracked=lambda: set(git.fields("ls-files", "-z")),
                since=self._began,
                views=views,
            ),
            lines=lines,
            hung=hung,
            skips=skips,
            clean_tree=functools.partial(self.clean_tree, request),
            claim_tree=functools.partial(self._claim_tree, request),
            empty_caches=lambda: commands.empty_caches(caches, question.env) if caches else None,
            disks=self._disks,
            can_swap=request.method.needs_quiet and self._workspace.can_swap(request.tree),
        )

    def clean_tree(self, request: RunRequest) -> None:
        self._workspace.place(request.tree, request.base, request.label, afresh=True)
        self._context.journal.phase(request.label)

    def _claim_tree(self, request: RunRequest, user: object) -> None:
        """What one question wrote must not reach another. Several slots use the tree at once."""
        last, self._last_user = self._last_user, (request.tree, user)
        if last[0] == request.tree and last[1] != user and len(self._slots.all) == 1:
            self.clean_tree(request)
