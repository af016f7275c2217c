"""Takes items that share an import through their runs on one tree."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from .....base.text import listed
from .....judge.run_request import Watch
from .....model.vocabulary import FAILURES
from ....job.journal import Journal
from ...task import Task
from ..agenda import Due
from ..pool import PytestPool
from ..process import Collection, PytestProcess
from .member import Member
from .sighting import Sighting, Way
from .tree_watch import TreeWatch
from .turns import Turns, without_exit

UNFORKED_EVERY = 3  # runs. Only those show a death at the interpreter's exit
INTERPRETERS_FOR_PASSES = 6  # where nothing can fork: so many items pass with none before them
MAX_UNFORKED_RUNS = 3  # more are asked for a race, and another item's turn may warm it away
REPLAYS = 2


@dataclass
class Lessons:
    """What a job has learnt about the items with one set of files and settings."""

    loners: set[str] = field(default_factory=set)  # questions that run alone on every tree
    misleading: set[Way] = field(default_factory=set)  # ways that have bent a result
    writes_in_tree: bool = False  # so the tree is looked at after every turn, to find out who


class _Death(NamedTuple):
    """A process died after its last test."""

    how: str
    output: str
    fork: bool
    held: dict[Member, list[Sighting]]  # what its turns gave, in their order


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
        self._pool = pool
        self._journal = journal
        self._lessons = lessons
        self._run_alone = run_alone
        self._rounds = 0
        self._interpreters = 0
        self._fork_obstacle = ""
        self._is_tree_clean = False
        self._deaths: list[_Death] = []

    def run(self) -> None:
        try:
            while len(lacking := [one for one in self._members if one.lacks_runs]) > 1:
                self._run_round(lacking)
            if len(unsure := list(filter(self._gains_from_extra_turn, self._members))) > 1:
                self._run_round(unsure, is_extra=True)
            self._pool.discard()
            self._settle()
            for death in self._deaths:
                self._trace(death)
        finally:
            self._pool.discard()
            self._journal.flush()

    @property
    def _can_fork(self) -> bool:
        return not (self._fork_obstacle or Way.FORK in self._lessons.misleading)

    def _gains_from_extra_turn(self, member: Member) -> bool:
        if member.has_left or not member.held:
            return False
        return self._can_fork or not (member.holds_failure or member.holds_in_any_order)

    # Running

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

    def _prepare(self) -> None:
        if not self._is_tree_clean:
            self._pool.discard()
            self._task.claim_tree(object())
            self._is_tree_clean = True
        self._pool.begin_run(self._members[0].selection.paths)
        self._interpreters += 1

    def _use_process(self, members: list[Member], wants_fork: bool, is_extra: bool) -> list[Member]:
        """Returns those that are still to have their turn."""
        self._prepare()
        to_follow = max(max(one.task.request.runs - one.runs_made for one in members) - 1, 0)
        with self._pool.take(to_follow, runs_long=True) as (process, found):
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
            self._dismiss(member)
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
            self._dismiss(member)
            return Due([])
        if not found.unstable.union(names.values()).isdisjoint(turn.in_order):
            self._dismiss(member)  # each item has its own names for ids that vary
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
                self._dismiss(member)
                turns.is_open = False
            member.has_left |= not turns.is_open or len(served[member]) < len(turn.tests)
        self._is_tree_clean = turns.is_open
        if tree and not self._lessons.writes_in_tree and tree.has_changed():
            self._lessons.writes_in_tree = True
            self._is_tree_clean = False
            for member in list(served)[1:]:
                member.distrust_last_turn()

        if process.awaits_turn and not fork:
            process.finish()
        elif not fork:
            for member in served:
                member.revise(member.recorder.process, without_exit)
        if process.bad_exit:
            in_it = dict(list(served.items())[-1:]) if fork else served
            self._deaths.append(_Death(process.bad_exit, process.last_output, fork, in_it))
            self._disband(list(served))
        elif process.has_watch_problem or self._task.files.reads() != reads:
            self._disband(list(served))  # it matters which item is why
        else:
            for member in served:
                member.recorder.record_reads()
        return [member for member in planned if member not in served]

    def _dismiss(self, member: Member) -> None:
        member.has_left = True
        self._lessons.loners.add(member.key)

    def _disband(self, served: list[Member]) -> None:
        """For something that cannot be traced to one item."""
        for member in served:
            member.distrust_last_turn()
        for member in self._members:
            self._dismiss(member)

    # Settling what is still held

    def _settle(self) -> None:
        doubtful = [member for member in self._members if member.held]
        doubtful.sort(key=lambda member: member.holds_in_any_order)
        by_order = []
        for member in doubtful:
            has_had_enough = self._fork_obstacle and self._interpreters >= INTERPRETERS_FOR_PASSES
            is_order_sound = Way.LATER not in self._lessons.misleading
            if member.holds_in_any_order and has_had_enough and is_order_sound:
                member.release(trusting=True)
                by_order.append(member.task.question.name)
            else:
                self._check_alone(member)
        if by_order:
            self._journal.notice(
                f"On {self._task.request.label}, these items ran only after others in the same "
                f"interpreter, in both orders, since collection {self._fork_obstacle}: "
                f"{listed(by_order, 5)}. `share_imports = false` gives each its own."
            )

    def _check_alone(self, member: Member) -> None:
        self._interpreters += 1
        self._is_tree_clean = False
        member.run_alone(self._run_alone)
        member.release()
        for sightings in list(member.held.values()):
            is_bent: dict[str, bool] = {}
            for sighting in sightings:
                if sighting.is_suspect and member.recorder.side.wedges:
                    continue  # alone, the fault has been traced to the test that causes it
                case = repr((sighting.likeness, sighting.way))
                if case not in is_bent:
                    is_bent[case] = self._is_bent(member, sighting)
                if not is_bent[case]:  # it is flaky wherever it runs, so the result stands
                    member.record(sighting)
            self._dismiss(member)
        member.held = {}

    def _trace(self, death: _Death) -> None:
        """It is an item's own if that dies alone, and sharing's if it comes back each time."""
        request = self._task.request
        names = listed([member.task.question.name for member in death.held], 5)
        what = f"On {request.label}, pytest {death.how} after its last test when it ran {names}."
        self._journal.notice(f"{what} Each then ran alone.")
        if request.is_before:  # a death that is charged in doubt must not pass for the bug
            return
        self._is_tree_clean = False
        for member in death.held:
            self._run_alone(member.task._replace(files=member.task.files.anew()))
        if any(member.recorder.side.deaths for member in death.held):
            return
        if all(self._dies_again(death) for _ in range(REPLAYS)):
            return
        self._journal.notice(f"{what} That happens only now and then, so it counts against each.")
        for member, sightings in death.held.items():
            member.record_death(sightings, death.how, death.output)

    def _dies_again(self, death: _Death) -> bool:
        with self._replay(list(death.held), death.fork, watches=[]) as (process, _):
            if process and process.awaits_turn and not death.fork:
                process.finish()
            return process is not None and process.bad_exit == death.how

    def _is_bent(self, member: Member, sighting: Sighting) -> bool:
        """Whether a result that differs from the one alone is due to how it was run.

        It must come back each time. Otherwise a flaky test's failure could be explained away.
        """
        has_failed = sighting.result.status in FAILURES
        if sighting.way is Way.FIRST and not (has_failed and member.last_turn.watches):
            return False
        could_hide_a_bug = has_failed and not self._task.request.is_before
        is_known = sighting.way in self._lessons.misleading and not could_hide_a_bug
        alone = sighting._replace(way=Way.FIRST, earlier=())
        for _ in range(1 if is_known else REPLAYS):
            if not self._comes_back(member, sighting, watched=True):
                return False
            # A failure that only watching causes is no more the item's own than one from a fork.
            if not is_known and self._comes_back(member, alone, watched=not has_failed):
                return False
        if sighting.way is not Way.FIRST:
            self._lessons.misleading.add(sighting.way)
            where = "in a fork" if sighting.way is Way.FORK else "after other items"
            self._journal.notice(
                f"{sighting.result.test} gives another result {where} than alone, "
                f"so {member.task.question.name} ran alone."
            )
        return True

    def _comes_back(self, member: Member, sighting: Sighting, watched: bool) -> bool:
        by_key = {one.key: one for one in self._members}
        fork = sighting.way is Way.FORK
        earlier = [] if fork else [by_key[key] for key in sighting.earlier]
        watches = list(member.last_turn.watches.values()) if watched else []
        with self._replay([*earlier, member], fork, watches) as (_, seen):
            test = sighting.result.test
            return any(s.result.test == test and s.likeness == sighting.likeness for s in seen)

    @contextlib.contextmanager
    def _replay(
        self, members: list[Member], fork: bool, watches: list[Watch]
    ) -> Iterator[tuple[PytestProcess | None, list[Sighting]]]:
        """Repeats their turns, unrecorded. Gives the process, and what the last turn gave."""
        unmask = self._journal.secrets.unmask
        limits = {unmask(test): limit for test, limit in members[-1].limits_for_checks().items()}
        self._is_tree_clean = False
        self._prepare()
        with self._pool.take() as (process, found):
            seen: list[Sighting] = []
            turns = process and Turns(process, fork, watches)
            for one in members:
                turn = one.last_turn
                if not (turns and turns.admits(turn) and {*turn.in_order} <= {*found.tests}):
                    seen = []
                    break
                one.recorder.launch()
                seen = turns.take(one, turn, limits)
            yield process, seen
