"""Runs several items that have the same pytest command, and imports once for each run."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ....judge.hangs import SPARE_SECONDS
from ....model.vocabulary import Status
from ...job.journal import Journal
from .execution import PLAIN, Execution, Way
from .lessons import Lessons
from .pool import Pool
from .referee import END, Outcome, differing, due_to_shortcut, tests_of

MAX_SHARED_RUNS = 3  # more are asked for a race, which another item may warm away
SHARE_OF_TIMEOUT = 0.25


class SharedImport:
    """Takes the items through their runs on one tree, a run at a time.

    1. In its first run each item is alone, in a fork.
    2. Its second run is in no fork, which shows whether the fork has misled. To save imports, the
       items share one ordinary session for it.
    3. Further runs are alone again, in forks. Only if collection after the stop point is slow,
       as where it opens a GPU, do they share a session too.

    An item whose results in a shared session differ from those alone goes to the referee.
    The state is in `Lessons`, since a tree may be visited again.
    """

    def __init__(
        self,
        items: list[Execution],
        pool: Pool,
        lessons: Lessons,
        paths: list[str] | None,
        journal: Journal,
    ) -> None:
        self._items = items
        self._pool = pool
        self._lessons = lessons
        self._paths = paths
        self._journal = journal

    def run(self) -> None:
        runs = max(item.task.request.runs for item in self._items)
        for number in range(1, runs + 1):
            due = [item for item in self._items if _is_due(item, number)]
            unforked = [
                item for item in due if self._is_only_forked(item) or self._gains(item, number)
            ]
            self._run_alone([item for item in due if item not in unforked], number, runs - number)
            self._run_unforked(unforked, number, runs - number)
        # With one run, an extra one must show it. A hang without the patch is run again anyway.
        left = [item for item in self._items if self._is_only_forked(item)]
        left = [item for item in left if not (item.task.hung and item.task.request.is_before)]
        self._run_unforked(left, number=0, to_follow=0)

    def _is_only_forked(self, item: Execution) -> bool:
        return item.key in self._lessons.only_forked and not item.has_started_over

    def _gains(self, item: Execution, number: int) -> bool:
        """Whether a shared session is worth the run alone that it replaces."""
        is_worth_it = self._lessons.collects_slowly and item.task.request.runs <= MAX_SHARED_RUNS
        return is_worth_it and bool(self._tests_to_share(item, number))

    def _run_alone(self, items: list[Execution], number: int, to_follow: int) -> None:
        self._pool.begin_run(self._paths)
        for position, item in enumerate(items, 1):
            fork = len(items) > 1 or item.forks_each_test
            plain_ones = 0 if self._lessons.allows_forks else len(items) - position
            item.run_once(number, Way(fork, watched=not item.has_run), to_follow + plain_ones)

    def _run_unforked(self, items: list[Execution], number: int, to_follow: int) -> None:
        """With the number 0, nothing is due, and only what differs is recorded."""
        self._pool.begin_run(self._paths)
        plan: dict[Execution, list[str]] = {}
        taken: set[str] = set()
        for item in items:
            tests = self._tests_to_share(item, number)
            if tests and taken.isdisjoint(tests):  # two runs of a test share no interpreter
                plan[item] = tests
                taken.update(tests)
        seen = self._share(plan, to_follow) if len(plan) > 1 else {}
        replay = functools.cache(lambda _: self._share(plan, to_follow=0))
        for position, item in enumerate(items, 1):
            outcome = self._refereed(item, seen.get(item, {}), replay)
            if not (outcome or number):
                outcome = item.attempt(tests_of(self._lessons.alone[item.key]))
            if outcome:
                self._record(item, outcome, number)
            if _is_due(item, number):
                plain_ones = 0 if seen else len(items) - position
                item.run_once(number, Way(watched=not item.has_run), to_follow + plain_ones)

    def _tests_to_share(self, item: Execution, number: int) -> list[str]:
        """Empty if it must run alone. So it must until it has, and if it crashed or is flaky."""
        alone = self._lessons.alone.get(item.key, {})
        due = item.agenda.due(number, watched=not item.has_run)
        tests = due.in_order if number else tests_of(alone)
        if item.task.question.key in self._lessons.loners or item.forks_each_test or due.watches:
            return []
        if any(test not in alone or item.device.is_alarming(alone[test]) for test in tests):
            return []
        side = item.recorder.side
        is_flaky = any(side.tally(test).status is Status.FLAKY for test in side.results)
        # A bad end can be told from another item's only if each has it.
        has_own_bad_end = side.deaths and not all(i.recorder.side.deaths for i in self._items)
        return [] if is_flaky or side.wedges or has_own_bad_end else tests

    def _share(self, plan: dict[Execution, list[str]], to_follow: int) -> dict[Execution, Outcome]:
        """One ordinary session, unrecorded. The items after a crash in it get no outcome."""
        first = next(iter(plan))
        task = first.task
        owners = {test: item for item, tests in plan.items() for test in tests}

        def began(test: str, log_from: int) -> None:
            owners[test].recorder.launch()
            owners[test].recorder.began(test, log_from)

        # Only a hang alone reproduces a bug, so the whole timeout is saved for that run.
        seconds = max(task.seconds * SHARE_OF_TIMEOUT, SPARE_SECONDS)
        limits = dict.fromkeys(owners, seconds) if task.request.is_before else {}
        task.claim_tree(object())
        with self._pool.take(naming=None, to_follow=to_follow) as (session, found):
            collected = set(found.tests)  # an id that differs in each process is not among them
            owners = {t: item for t, item in owners.items() if collected.issuperset(plan[item])}
            results = (
                list(session.run(list(owners), began, limits=limits)) if session and owners else []
            )
        if results and first.device.is_alarming(results[-1]):
            owners[results[-1].test].device.check_health(results[-1])
            if limits and results[-1].status is Status.TIMEOUT:
                self._lessons.loners.add(owners[results.pop().test].task.question.key)
        outcomes: dict[Execution, Outcome] = {}
        for result in results:
            outcomes.setdefault(owners[result.test], {})[result.test] = result
        end = session.end if session else {}
        return {item: outcome | end for item, outcome in outcomes.items()}

    def _refereed(
        self,
        item: Execution,
        shared: Outcome,
        replay: Callable[[int], dict[Execution, Outcome]],
    ) -> Outcome:
        """The item's outcome in a shared session, less what only that session causes."""
        alone = self._lessons.alone[item.key]
        doubtful = {test: shared[test] for test in differing(shared, alone)}
        if END in shared and shared[END].ending and END not in alone:
            doubtful[END] = shared[END]
        replays = (replay(number).get(item, {}) for number in range(2))  # all items share them
        own = due_to_shortcut(
            doubtful, lambda: next(replays), lambda: item.attempt(tests_of(shared), PLAIN)
        )
        if own:
            name = item.task.question.name
            self._lessons.loners.add(item.task.question.key)
            self._journal.notice(
                f"{name} gives another result beside other items than alone, so it ran alone."
            )
        return shared | own

    def _record(self, item: Execution, outcome: Outcome, number: int) -> None:
        """A result that is not due is recorded too if it differs, since it may be the bug."""
        alone = self._lessons.alone[item.key]
        item.check_forks(outcome)
        if item.has_started_over:
            return
        due = item.agenda.due(number, watched=False).tests if number else []
        counting = {*due, *differing(outcome, alone)}
        if END in outcome and outcome[END].ending:
            counting.update(outcome)  # a bad end is charged to the results of its process
        if counting:
            item.recorder.launch()
        for result in outcome.values():
            if result.test in counting:
                item.record(
                    result, is_due=result.test in due or result.test in item.recorder.side.results
                )


def _is_due(item: Execution, number: int) -> bool:
    if item.has_started_over or not 0 < number <= item.task.request.runs:
        return False
    return item.agenda.must_select or bool(item.agenda.due(number, watched=False).tests)
