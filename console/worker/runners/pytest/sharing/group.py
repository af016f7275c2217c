"""Takes items that share an import through their runs on one tree."""

from __future__ import annotations

from collections.abc import Callable

from ....job.journal import Journal
from ...task import Task
from ..agenda import Due
from ..pool import PytestPool
from ..process import Collection, PytestProcess
from .doubts import Death, Doubts
from .interpreters import Interpreters
from .lessons import Lessons
from .member import Member
from .sighting import Sighting, Way
from .tree_watch import TreeWatch
from .turns import Turns, without_exit

UNFORKED_EVERY = 3  # runs. Only those show a death at the interpreter's exit
MAX_UNFORKED_RUNS = 3  # more are asked for a race, and another item's turn may warm it away


class Group:
    """Each round gives every item one run, in one process. Items that leave are finished alone."""

    def __init__(
        self,
        members: list[Member],
        pool: PytestPool,
        journal: Journal,
        lessons: Lessons,
        run_alone: Callable[[Task], None],
    ) -> None:
        self._members = members
        self._task = members[0].task  # for what they have in common
        self._interpreters = Interpreters(members[0], pool, journal.secrets, run_alone)
        self._journal = journal
        self._lessons = lessons
        self._rounds = 0
        self._fork_obstacle = ""
        self._deaths: list[Death] = []

    def run(self) -> None:
        try:
            while len(lacking := [one for one in self._members if one.lacks_runs]) > 1:
                self._run_round(lacking)
            if len(unsure := list(filter(self._gains_from_extra_turn, self._members))) > 1:
                self._run_round(unsure, is_extra=True)
            self._interpreters.discard()
            doubts = Doubts(self._members, self._interpreters, self._journal, self._lessons)
            doubts.settle(self._fork_obstacle)
            for death in self._deaths:
                doubts.trace(death)
        finally:
            self._interpreters.discard()
            self._journal.flush()

    @property
    def _can_fork(self) -> bool:
        return not (self._fork_obstacle or Way.FORK in self._lessons.misleading)

    def _gains_from_extra_turn(self, member: Member) -> bool:
        if member.has_left or not member.held:
            return False
        return self._can_fork or not (member.holds_failure or member.holds_in_any_order)

    def _run_round(self, members: list[Member], is_extra: bool = False) -> None:
        # Every other round runs backwards, and items with no result yet come first.
        waiting = members[::-1] if self._rounds % 2 else list(members)
        waiting.sort(key=lambda member: bool(member.recorder.side.results))
        all_ran_unforked = all(one.has_been_seen(Way.FIRST, Way.LATER) for one in members)
        wants_fork = all_ran_unforked and bool(self._rounds % UNFORKED_EVERY)
        self._rounds += 1
        while waiting := [member for member in waiting if not member.has_left]:
            waiting = self._use_process(waiting, wants_fork, is_extra)
            for member in self._members:
                member.release()

    def _use_process(self, members: list[Member], wants_fork: bool, is_extra: bool) -> list[Member]:
        """Returns those that are still to have their turn."""
        to_follow = max(max(one.task.request.runs - one.runs_made for one in members) - 1, 0)
        with self._interpreters.take(to_follow) as (process, found):
            if found.broken:  # a full disk may be why, and a file's tests would then be lost
                members[0].recorder.require_space_left()
            self._fork_obstacle = self._fork_obstacle or found.fork_obstacle
            planned = {member: self._plan(member, found, is_extra) for member in members}
            planned = {member: turn for member, turn in planned.items() if turn.tests}
            for member in members:
                if process and member.recorder.process and member not in planned:  # has no turn
                    member.recorder.record_modules(process.modules)
                    member.recorder.record_reads()
            if not (process and planned):
                return []
            return self._take_turns(process, planned, wants_fork and self._can_fork)

    def _plan(self, member: Member, found: Collection, is_extra: bool) -> Due:
        """Records what the collection alone tells, and returns what is left to run."""
        names = member.naming.learn(found) if found.tests else {}
        if names is None:
            self._lessons.dismiss(member)
            return Due([])
        found = member.naming.applied(found, names)
        if member.agenda.must_select:
            member.recorder.launch()
            member.agenda.select(found)
        turn = member.next_turn(is_extra)
        needs_fork = member.forks_each_test or member.task.request.runs > MAX_UNFORKED_RUNS
        if (needs_fork and not self._can_fork) or (
            member.forks_each_test and len(turn.in_order) > 1
        ):
            self._lessons.dismiss(member)
            return Due([])
        if not found.unstable.union(names.values()).isdisjoint(turn.in_order):
            self._lessons.dismiss(member)  # each item has its own names for ids that vary
            return Due([])
        if not set(turn.in_order) <= set(found.tests):
            member.recorder.launch()
        settled = member.agenda.settle_unrunnable(turn.in_order, set(turn.tests), found)
        return turn._replace(
            tests=[test for test in turn.tests if test not in settled],
            sequence=[test for test in turn.sequence if test not in settled],
        )

    def _take_turns(
        self, process: PytestProcess, planned: dict[Member, Due], fork: bool
    ) -> list[Member]:
        turns = Turns(
            process, fork, [w for turn in planned.values() for w in turn.watches.values()]
        )
        reads = self._task.files.reads()
        # Each item has had a turn with no fork before any with one, so writers are known by then.
        tree = TreeWatch(self._task.tree.root) if self._lessons.writes_in_tree or not fork else None
        served: dict[Member, list[Sighting]] = {}
        for member, turn in planned.items():
            if not turns.admits(turn):
                continue
            member.recorder.launch()
            member.last_turn = turn
            served[member] = turns.take(member, turn)
            for sighting in served[member]:
                member.hold(sighting)
            if tree and self._lessons.writes_in_tree and tree.has_changed():
                self._lessons.dismiss(member)
                turns.is_open = False
            member.has_left |= not turns.is_open or len(served[member]) < len(turn.tests)
        self._interpreters.is_tree_clean = turns.is_open
        if tree and not self._lessons.writes_in_tree and tree.has_changed():
            self._lessons.writes_in_tree = True
            self._interpreters.is_tree_clean = False
            for member in list(served)[1:]:
                member.distrust_last_turn()

        if process.awaits_turn and not fork:
            process.finish()
        elif not fork:
            for member in served:
                member.revise(member.recorder.process, without_exit)
        if process.bad_exit:
            in_it = dict(list(served.items())[-1:]) if fork else served
            self._deaths.append(Death(process.bad_exit, process.last_output, fork, in_it))
            self._disband(list(served))
        elif process.has_watch_problem or self._task.files.reads() != reads:
            self._disband(list(served))  # it matters which item is why
        else:
            for member in served:
                member.recorder.record_reads()
        return [member for member in planned if member not in served]

    def _disband(self, served: list[Member]) -> None:
        """For something that cannot be traced to one item."""
        for member in served:
            member.distrust_last_turn()
        for member in self._members:
            self._lessons.dismiss(member)
