"""Finds out, by runs alone and by replays, whether a result is an item's own or due to sharing."""

from __future__ import annotations

from typing import NamedTuple

from .....base.text import listed
from .....model.vocabulary import FAILURES
from ....job.journal import Journal
from .interpreters import Interpreters
from .lessons import Lessons
from .member import Member
from .sighting import Sighting, Way

INTERPRETERS_FOR_PASSES = 6  # where nothing can fork: so many items pass with none before them
REPLAYS = 2


class Death(NamedTuple):
    """A process died after its last test."""

    how: str
    output: str
    fork: bool
    held: dict[Member, list[Sighting]]  # what its turns gave, in their order


class Doubts:
    def __init__(
        self, members: list[Member], interpreters: Interpreters, journal: Journal, lessons: Lessons
    ) -> None:
        self._members = members
        self._task = members[0].task
        self._interpreters = interpreters
        self._journal = journal
        self._lessons = lessons

    def settle(self, fork_obstacle: str) -> None:
        """Records or drops every result that is still held."""
        doubtful = [member for member in self._members if member.held]
        doubtful.sort(key=lambda member: member.holds_in_any_order)
        by_order = []
        for member in doubtful:
            has_had_enough = fork_obstacle and self._interpreters.count >= INTERPRETERS_FOR_PASSES
            is_order_sound = Way.LATER not in self._lessons.misleading
            if member.holds_in_any_order and has_had_enough and is_order_sound:
                member.release(trusting=True)
                by_order.append(member.task.question.name)
            else:
                self._check_alone(member)
        if by_order:
            self._journal.notice(
                f"On {self._task.request.label}, these items ran only after others in the same "
                f"interpreter, in both orders, since collection {fork_obstacle}: "
                f"{listed(by_order, 5)}. `share_imports = false` gives each its own."
            )

    def _check_alone(self, member: Member) -> None:
        member.run_alone(self._interpreters.run_alone)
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
            self._lessons.dismiss(member)
        member.held = {}

    def trace(self, death: Death) -> None:
        """It is an item's own if that dies alone, and sharing's if it comes back each time."""
        request = self._task.request
        names = listed([member.task.question.name for member in death.held], 5)
        what = f"On {request.label}, pytest {death.how} after its last test when it ran {names}."
        self._journal.notice(f"{what} Each then ran alone.")
        if request.is_before:  # a death that is charged in doubt must not pass for the bug
            return
        for member in death.held:
            self._interpreters.run_alone(member.task)
        if any(member.recorder.side.deaths for member in death.held):
            return
        if all(self._dies_again(death) for _ in range(REPLAYS)):
            return
        self._journal.notice(f"{what} That happens only now and then, so it counts against each.")
        for member, sightings in death.held.items():
            member.record_death(sightings, death.how, death.output)

    def _dies_again(self, death: Death) -> bool:
        with self._interpreters.replay(list(death.held), death.fork, watches=[]) as (process, _):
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
        with self._interpreters.replay([*earlier, member], fork, watches) as (_, seen):
            test = sighting.result.test
            return any(s.result.test == test and s.likeness == sighting.likeness for s in seen)
