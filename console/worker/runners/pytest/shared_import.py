"""Runs several items that have the same pytest command, and imports once for each run."""

import functools
from collections.abc import Callable, Iterator

from ....judge.hangs import SPARE_SECONDS
from ....model.vocabulary import Status
from ...job.journal import Journal
from ...workspace.listing import Listing, scan
from ..task import RawResult, Task
from .execution import Execution, Way
from .pool import Pool
from .referee import END, Results, differing, due_to_shortcut, tests_of

MAX_SHARED_RUNS = 3  # more are asked for a race, which another item may warm away
SHARE_OF_TIMEOUT = 0.25
_CACHES = {".pytest_cache", ".hypothesis"}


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

    def __init__(self, items: list[Execution], pool: Pool, journal: Journal) -> None:
        self._items = items
        self._pool = pool
        self._lessons = pool.lessons
        self._journal = journal

    def run(self) -> None:
        runs = max(item.task.request.runs for item in self._items)
        for number in range(1, runs + 2):  # where only one is asked for, step 2 takes an extra one
            items = [item for item in self._items if not item.has_started_over]
            unforked = self._due_unforked(items, number)
            alone = [item for item in items if item not in unforked and _is_due(item, number)]
            self._begin_run()
            self._run_alone(alone, number, fork=len(alone) > 1, to_follow=runs - number)
            self._begin_run()
            self._run_shared(unforked, number)
            alone = [item for item in unforked if _is_due(item, number)]
            self._run_alone(alone, number, fork=False, to_follow=runs - number)

    def _begin_run(self) -> None:
        self._items[0].task.claim_tree(object())  # a parent must not import what an item wrote
        self._pool.begin_run(self._items[0].agenda.paths)

    def _due_unforked(self, items: list[Execution], number: int) -> list[Execution]:
        forked = [item for item in items if item.key in self._lessons.only_forked]
        # A hang without the patch is run again anyway, once it can get a shorter limit.
        chosen = [item for item in forked if not (item.task.hung and item.task.request.is_before)]
        for item in items:
            has_few_runs = item.task.request.runs <= MAX_SHARED_RUNS
            is_worth_it = bool(forked) or (self._lessons.collects_slowly and has_few_runs)
            is_due = item not in forked and _is_due(item, number)
            if is_due and is_worth_it and self._may_share(item, number):
                chosen.append(item)
        return chosen

    def _run_alone(self, items: list[Execution], number: int, fork: bool, to_follow: int) -> None:
        for position, item in enumerate(items, 1):
            way = Way(fork or item.forks_each_test, watched=not item.has_run)
            plain_ones = 0 if way.fork and self._lessons.allows_forks else len(items) - position
            item.run_once(number, way, to_follow + plain_ones)

    def _tests(self, item: Execution, number: int) -> list[str]:
        due = item.agenda.due(number, watched=False)
        return due.in_order or tests_of(self._lessons.alone[item.key])

    def _may_share(self, item: Execution, number: int) -> bool:
        """Only after a run alone, and not if it crashed, is flaky, or is yet to be watched."""
        alone, side = self._lessons.alone.get(item.key), item.recorder.side
        if not alone or item.task.question.key in self._lessons.loners or item.forks_each_test:
            return False
        # A bad end can be told from another item's only if each has it.
        has_own_bad_end = side.deaths and not all(i.recorder.side.deaths for i in self._items)
        if has_own_bad_end or side.wedges or item.agenda.due(number, not item.has_run).watches:
            return False
        if any(side.tally(test).status is Status.FLAKY for test in side.results):
            return False
        tests = self._tests(item, number)
        return all(test in alone and not item.device.is_alarming(alone[test]) for test in tests)

    def _run_shared(self, items: list[Execution], number: int) -> None:
        """An item that cannot share, and whose run is due, is left for a run alone."""
        owners: dict[str, Execution] = {}
        for item in filter(lambda item: self._may_share(item, number), items):
            tests = self._tests(item, number)
            if owners.keys().isdisjoint(tests):  # two runs of a test share no interpreter
                owners |= dict.fromkeys(tests, item)
        session = functools.cache(lambda _: self._share(owners))  # all items share the replays too
        for item in items:
            shared = session(0).get(item, {})
            replays = (session(replay).get(item, {}) for replay in (1, 2))
            if shared:
                self._record(item, self._refereed(item, shared, replays), number)
            elif not _is_due(item, number):
                self._record(item, item.attempt(self._tests(item, number)), number)

    def _share(self, owners: dict[str, Execution]) -> dict[Execution, Results]:
        """One ordinary session, unrecorded. The items after a crash in it get no outcome."""
        if len(set(owners.values())) < 2:
            return {}
        first = next(iter(owners.values()))
        # Only a hang alone reproduces a bug, so the whole timeout is saved for that run.
        is_before = first.task.request.is_before
        seconds = max(first.task.seconds * SHARE_OF_TIMEOUT, SPARE_SECONDS) if is_before else 0
        self._begin_run()
        first.recorder.launch()
        together = first.attempt(list(owners), seconds=seconds)
        self._begin_run()
        end = {END: together.pop(END)} if END in together else {}
        outcomes: dict[Execution, Results] = {}
        for test, result in together.items():
            if is_before and result.status is Status.TIMEOUT:
                self._lessons.loners.add(owners[test].task.question.key)
            else:
                outcomes.setdefault(owners[test], {})[test] = result
        return {item: outcome | end for item, outcome in outcomes.items()}

    def _refereed(self, item: Execution, shared: Results, replays: Iterator[Results]) -> Results:
        """The item's outcome in a shared session, less what only that session causes."""
        expected = {END: RawResult(END, Status.PASSED), **self._lessons.alone[item.key]}
        doubtful = {test: shared[test] for test in differing(shared, expected)}
        own = due_to_shortcut(doubtful, replays.__next__, lambda: item.attempt(tests_of(shared)))
        if own:
            self._lessons.loners.add(item.task.question.key)
            name = item.task.question.name
            self._journal.notice(
                f"{name} gives another result beside other items, so it ran alone."
            )
        return shared | own

    def _record(self, item: Execution, outcome: Results, number: int) -> None:
        """A result that is not due is recorded too if it differs, since it may be the bug."""
        item.check_forks(outcome)
        due = item.agenda.due(number, watched=False).tests
        has_bad_end = END in outcome and outcome[END].ending  # it is charged to the results
        odd = outcome if has_bad_end else differing(outcome, self._lessons.alone[item.key])
        if (due or odd) and not item.has_started_over:
            item.recorder.launch()
            for test in [test for test in outcome if test in due or test in odd]:
                item.record(outcome[test], is_due=test in due or test in item.recorder.side.results)


def _is_due(item: Execution, number: int) -> bool:
    is_lacking = item.agenda.must_select or bool(item.agenda.due(number, watched=False).tests)
    return is_lacking and not item.has_started_over


class SharedTree:
    """Keeps what one item writes into the tree from the next, with no cleaning if none does.

    It compares listings, so native code is seen too. The state is the last user, and the clean one.
    """

    def __init__(self, task: Task, when_written: Callable[[], None]) -> None:
        self._task = task
        self._when_written = when_written
        self._user: object = None
        self._clean: Listing | None = None

    def claim(self, user: object) -> None:
        if user == self._user:
            return
        self._user = user
        if self._clean is not None:
            if self._listing() == self._clean:
                return
            self._when_written()
        self._task.claim_tree(object())
        self._clean = self._listing()

    def _listing(self) -> Listing:
        listing = scan(self._task.tree.root)
        return {path: s for path, s in listing.items() if _CACHES.isdisjoint(path.split("/"))}
