"""The job's loop: ask the judges what they lack, put a tree in place, run, and ask again."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..base.text import counted
from ..judge.run_request import RunRequest
from ..judge.tally import needs_run
from ..model import events as ev
from ..model.vocabulary import Reason, Side
from ..questions.judgement import Judgement, judge_job
from ..questions.table import kind_of
from .devices.more_gpus import Skips
from .devices.slots import Slot, Slots
from .errors import (
    DeviceLost,
    DiskWasFull,
    Halt,
    LaunchFailed,
    SetupFailed,
    SlowPattern,
    UnusableTree,
)
from .job.commands import PlacedTree
from .job.context import JobContext
from .job.disk_watch import DiskWatch
from .job.outside_caches import OutsideCaches
from .job.quiet import QuietHost
from .runners.import_audit import ImportAudit
from .runners.launcher import missing_launcher
from .runners.partition import Partition, deal_files
from .runners.table import RUNNERS, runner_type_for
from .runners.task import Task
from .sanitizers.table import TOOLS
from .task_maker import TaskMaker, Work
from .workspace.workspace import Workspace


class _Place(NamedTuple):
    """Where a question, or one partition of it, runs."""

    slot: Slot
    partition: Partition


class JobLoop:
    """Runs until no judge asks for more. It holds no rule about verdicts.

    What to run next follows from the journal alone. What the loop and the runners remember besides
    (the trees visited, which question took a device down, where a process may stop) is lost when a
    worker dies, and the next worker finds it out again.
    """

    def __init__(self, context: JobContext, workspace: Workspace, slots: Slots) -> None:
        self._context = context
        self._job = context.job
        self._journal = context.journal
        self._workspace = workspace
        self._slots = slots
        self._runners = {runner_type: runner_type(context) for runner_type in RUNNERS}
        self._file_owners = functools.cache(self._deal_files)
        self._visited_trees: list[str] = []
        self._took_a_device_down: set[str] = set()  # questions
        folders = [
            context.folder.scratch,
            workspace.worktree.root,
            Path(os.getenv("TMPDIR", "/tmp")),
        ]
        self._disks = DiskWatch(folders)
        context.stop.watches.append(self._disks.look)
        envs = {question.key: question.env for question in self._job.questions}
        self._caches = OutsideCaches(self._journal, context.folder.scratch, envs)
        self._lasting_skips: dict[str, set[tuple[str, str]]] = {}  # by question
        self._needs_more_gpus = False
        self._tasks = TaskMaker(context, workspace, slots, self._disks, self._caches)
        self._quiet = QuietHost(self._job.host.machine.lock_dir, context.waiter)

    def run(self) -> None:
        self._block_questions_without_their_tools()
        with contextlib.closing(self._caches):
            self._serve_requests()
        self._caches.tell_of_caches()
        # The lock ends with the worker, since these two may build. A cancel does not wait for it.
        if self._job.host.machine.checkout or self._job.host.environment.teardown:
            self._quiet.share_from_now()
        else:
            self._quiet.release()

    def _block_questions_without_their_tools(self) -> None:
        for question in self._job.questions:
            tool, env = question.sanitizer and TOOLS[question.sanitizer], os.environ | question.env
            lack = tool.lack(env) if tool else ""
            if lack := lack or missing_launcher(
                question, self._job, env, self._workspace.store.git, self._workspace.python
            ):
                self._journal.emit(ev.QuestionBlocked(question.key, Reason.SETUP_FAILED, lack))

    def _serve_requests(self) -> None:
        while (judgement := self._judge_afresh()).requests:
            self._context.stop.check()
            self._journal.emit(self._work_left(judgement))
            requests = self._most_urgent(judgement.requests)
            first = self._choose(requests)
            self._visited_trees.append(first.tree)
            try:
                self._visit(first, [request for request in requests if request.tree == first.tree])
            except UnusableTree as failure:  # cleaning it between questions may build it again
                self._journal.emit(ev.TreeFailed(first.tree, failure.reason, failure.detail))

    def _most_urgent(self, requests: list[RunRequest]) -> list[RunRequest]:
        """Items are decided first, unless that would take further builds."""
        job = self._job
        if not job.host.environment.build:
            items = [r for r in requests if kind_of(job.question(r.question)).is_about_a_bug]
            requests = items or requests
        requests = [r for r in requests if not r.method.needs_quiet] or requests[:1]
        return [request for request in requests if not request.method.comes_last] or requests

    def _visit(self, first: RunRequest, requests: list[RunRequest]) -> None:
        tree = self._place(first)
        cwd = self._job.host.cwd
        if not (tree.root / cwd).is_dir():
            raise SetupFailed(f"`cwd` is {cwd}, but the tree has no such folder.")
        self._journal.phase(first.label)
        progress = self._progress()
        started = time.time_ns()
        try:
            self._run_round(requests, tree)
        finally:
            self._tasks.rounds.append((first.tree, started, time.time_ns()))
        if self._progress() == progress:  # a loop without end would hold the device for ever
            raise SetupFailed(
                f"The console made no progress on {first.question}. Please report this."
            )

    def _place(self, request: RunRequest) -> PlacedTree:
        """Other jobs need not wait while a request that needs quiet is built."""
        workspace, needs_quiet = self._workspace, request.method.needs_quiet
        if not (
            needs_quiet and (workspace.is_built(request.tree) or workspace.can_swap(request.tree))
        ):
            self._quiet.share()
        tree = workspace.place(request.tree, request.base, request.label, afresh=needs_quiet)
        if needs_quiet:
            self._quiet.take_alone()
        return tree

    def _judge(self) -> Judgement:
        return judge_job(self._job, self._journal.evidence)

    def _judge_afresh(self) -> Judgement:
        """Without the results that rest on a cache outside the tree."""
        while self._caches.review((judgement := self._judge()).unfinished_questions):
            pass
        return judgement

    def _progress(self) -> object:
        evidence = self._journal.evidence
        setbacks = len(evidence.blocked), len(self._disks.second_tries), list(self._slots.all)
        return evidence.results_seen, evidence.collections_seen, setbacks

    def _choose(self, requests: list[RunRequest]) -> RunRequest:
        """The request whose tree comes next."""
        current = self._visited_trees[-1] if self._visited_trees else None
        job = self._job
        if job.starts_with_patch and not (current and job.host.environment.build):
            patched = {trial.sides.get(Side.PATCHED) for trial in job.trials}
            requests = [request for request in requests if request.tree in patched] or requests

        def cost(request: RunRequest) -> tuple[bool, ...]:
            needs_switch = request.tree != current
            needs_build = current is not None and not self._workspace.is_built(request.tree)
            # New trees come first, so that repeats gather before a tree is built again.
            is_a_return = request.tree in self._visited_trees
            is_not_base = request.tree != request.base
            return needs_switch, needs_build, is_a_return, is_not_base

        return min(requests, key=cost)

    def _work_left(self, judgement: Judgement) -> ev.WorkLeft:
        requests = judgement.requests
        results = 0
        uncollected_runs: dict[str, int] = {}
        # Several trials may ask for the same runs, as of a base that they share.
        distinct = {(r.question, r.tree, r.method.bucket, r.tests): r for r in requests}
        for request in distinct.values():
            question = request.question
            side = self._journal.evidence.side(question, request.tree, request.method.bucket)
            if request.tests is None and not side.is_collected:
                uncollected_runs[question] = uncollected_runs.get(question, 0) + request.runs
                continue
            for test in request.tests or side.tests:
                done = side.results.get(test, ())
                if needs_run(done, request.runs):
                    results += request.runs - len(done)
        return ev.WorkLeft(results, uncollected_runs, judgement.unfinished_questions)

    def _places(self, question_key: str) -> list[_Place]:
        """A question keeps its places, so that a test's before and after share a device."""
        job, slots = self._job, self._slots.all
        question = job.question(question_key)
        if not kind_of(question).is_split:
            return [_Place(slots[job.questions.index(question) % len(slots)], Partition())]
        first = Partition(
            slots=len(slots),
            shard=job.shard,
            shards=job.host.machine.shards,
            file_owners=self._file_owners(question_key),
        )
        return [_Place(slot, first._replace(slot=number)) for number, slot in enumerate(slots)]

    def _deal_files(self, question_key: str) -> dict[str, int]:
        job, slots = self._job, len(self._slots.all)
        # Shards could have unlike numbers of slots. Only the hash gives each test one shard then.
        if slots == 1 or job.host.machine.shards > 1:
            return {}
        entries = job.question(question_key).tests
        return deal_files(self._workspace.store.git, job.origin, entries, slots)

    def _assign(self, requests: list[RunRequest], tree: PlacedTree) -> dict[Slot, list[Work]]:
        assigned: dict[Slot, list[Work]] = {}
        for request in requests:
            with_base = tree._replace(base=self._workspace.worktree.local(request.base))
            for slot, partition in self._places(request.question):
                question = self._job.question(request.question)
                may_wait = self._slots.may_offer_more(slot, question)
                lasting = self._lasting_skips.setdefault(request.question, set())
                skips = Skips(lasting, may_wait and not kind_of(question).is_timed)
                work = Work(request, with_base, partition, set(), skips)
                assigned.setdefault(slot, []).append(work)
        return assigned

    def _run_round(self, requests: list[RunRequest], tree: PlacedTree) -> None:
        """Fulfils all the requests for one tree, with a thread for each slot."""
        assigned = self._assign(requests, tree)
        imports = ImportAudit(self._job.patches, tree, self._context.commands.import_roots(tree))
        errors: dict[Slot, BaseException] = {}

        def run_all(slot: Slot) -> None:
            self._check_before_first_use(slot, tree)
            self._run_together(assigned[slot], slot, imports)
            for work in assigned[slot]:
                self._run_task(self._tasks.task(work, slot, imports))

        def run_skipped(slot: Slot) -> None:
            for work in assigned[slot]:
                if work.skips.waiting:
                    self._run_with_more_gpus(work, slot, imports)

        def serve(slot: Slot, step: Callable[[Slot], None] = run_all) -> None:
            try:
                step(slot)
            except (DeviceLost, UnusableTree, DiskWasFull) as loss:
                errors[slot] = loss
            except BaseException as error:
                errors[slot] = error
                self._context.stop.abort()

        # The slots share the tree, so they take turns if any of them will clean it.
        must_take_turns = any(request.method.clean_tree for request in requests)
        threads = [threading.Thread(target=serve, args=(slot,)) for slot in assigned]
        for thread in threads:
            thread.start()
            if must_take_turns:
                thread.join()
        for thread in threads:
            thread.join()
        for slot in assigned:
            if not errors:
                serve(slot, run_skipped)
        # The first error comes first, before the cancels that it caused.
        for slot, error in errors.items():
            if isinstance(error, DeviceLost):
                self._move_work(slot, error)
            elif not isinstance(error, DiskWasFull):
                raise error
        if any(isinstance(error, DiskWasFull) for error in errors.values()):
            self._journal.notice("A test ran again, since a full disk may have spoilt its result.")
            self._context.commands.forget_caches(tree)  # half a file there would fail every try
            self._tasks.clean_tree(requests[0])

    def _run_with_more_gpus(self, work: Work, slot: Slot, imports: ImportAudit) -> None:
        """GPUs that a test turns out to need are kept, so that every side gets them."""
        question, wide = self._job.question(work.request.question), self._slots.with_all_free(slot)
        has_more = len(wide.devices) > question.gpus
        again = work._replace(skips=work.skips.for_second_try(has_more))
        self._run_task(self._tasks.task(again, slot, imports, wide))
        if has_more and work.skips.have_gained:
            self._needs_more_gpus = True
            self._journal.notice(
                f"Tests of {question.name} that skip themselves with "
                f"{counted(question.gpus, 'GPU')} ran with {len(wide.devices)}."
            )
        if not self._needs_more_gpus:
            self._slots.return_borrowed()

    def _run_task(self, task: Task) -> None:
        try:
            self._runners[runner_type_for(task.question)].run(task)
        except (SlowPattern, LaunchFailed) as error:
            self._journal.emit(
                ev.QuestionBlocked(task.question.key, Reason.SETUP_FAILED, str(error))
            )

    def _run_together(self, works: list[Work], slot: Slot, imports: ImportAudit) -> None:
        tasks = [self._tasks.task(work, slot, imports) for work in works] if len(works) > 1 else []
        for runner_type, runner in self._runners.items():
            own = [task for task in tasks if runner_type_for(task.question) is runner_type]
            with contextlib.suppress(SlowPattern):  # it shows again when its question runs alone
                runner.run_together(own)

    def _check_before_first_use(self, slot: Slot, tree: PlacedTree) -> None:
        """Only the user's own `health` is run. The vendor's tool has just listed the device."""
        is_due = slot.health_command and not slot.is_in_use
        if is_due and (problem := slot.health_problem(self._context.commands, tree)):
            raise DeviceLost(f"Before any test, {problem}")
        slot.is_in_use = True

    def _move_work(self, lost: Slot, loss: DeviceLost) -> None:
        journal = self._journal
        journal.notice(loss.detail)
        starting_over = []
        for question in self._judge().unfinished_questions:
            if any(place.slot is lost for place in self._places(question)):
                starting_over.append(question)
        if not self._slots.replace(lost):
            raise Halt(Reason.DEVICE_LOST, loss.detail)
        if loss.question in self._took_a_device_down:  # it must not take them down one by one
            journal.emit(ev.QuestionBlocked(loss.question, Reason.DEVICE_LOST, loss.detail))
        if loss.question:
            self._took_a_device_down.add(loss.question)
        for question in starting_over:
            journal.emit(ev.ResultsDiscarded(question))
        self._visited_trees.clear()
        if described := journal.evidence.described:
            journal.emit(described._replace(devices=self._slots.devices))
