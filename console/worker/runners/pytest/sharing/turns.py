"""Gives items their turns in one process of pytest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .....judge.hangs import SPARE_SECONDS
from .....judge.run_request import Watch
from .....model.vocabulary import FAILURES, Status
from ..agenda import Due
from ..process import PytestProcess
from .member import Member
from .sighting import Sighting, Way

SHARE_OF_TIMEOUT = 0.25


class Turns:
    """It records no result. A turn whose process or fork dies is the last."""

    def __init__(self, process: PytestProcess, fork: bool, watches: Sequence[Watch]) -> None:
        self.is_open = True
        self.earlier: list[str] = []  # the questions that have had their turn
        self._process = process
        self._fork = fork
        self._watches = watches  # of all the turns, since a function can be changed only once
        self._tests_run: set[str] = set()
        self._modules_of_collection = list(process.modules)

    def admits(self, turn: Due) -> bool:
        """Two items may name the same test, and two runs of a test share no interpreter."""
        return self.is_open and self._tests_run.isdisjoint(turn.in_order)

    def take(self, member: Member, turn: Due, limits: Mapping[str, float] = {}) -> list[Sighting]:
        """Raises DeviceLost."""
        process, recorder = self._process, member.recorder
        way = Way.FORK if self._fork else Way.LATER if self.earlier else Way.FIRST
        earlier, follows_change = tuple(self.earlier), process.changed_globals
        watches = [] if earlier else self._watches
        # Only a hang alone reproduces a bug, so the whole timeout is saved for that run.
        is_cut_short = member.task.request.is_before and way is not Way.FIRST
        if is_cut_short:
            seconds = max(member.task.seconds * SHARE_OF_TIMEOUT, SPARE_SECONDS)
            limits = dict.fromkeys(turn.in_order, seconds)
        modules_before = len(process.modules)
        results = list(process.run(turn.in_order, self._fork, recorder.began, watches, limits))
        self.earlier.append(member.key)
        self._tests_run.update(turn.in_order)
        self.is_open = process.awaits_turn and not process.bad_exit
        if self._fork:
            recorder.record_modules(self._modules_of_collection + process.modules[modules_before:])
        else:  # it may use what an earlier turn imported
            recorder.record_modules(process.modules)

        victim = None  # of a fault that another of the item's tests may have caused
        if results and member.watch.is_alarming(results[-1]):
            self.is_open = False
            process.end()
            member.watch.check_health(results[-1])
            if len(results) > 1 and member.watch.is_fault(results[-1]):
                victim = results[-1]
            if is_cut_short and results[-1].status is Status.TIMEOUT:
                results.pop()
        return [
            Sighting(
                result=recorder.result_of(member.watch.as_it_counts(raw)),
                way=way,
                earlier=earlier,
                device_error=raw.device_error,
                follows_change=follows_change,
                is_suspect=raw is victim
                or member.agenda.may_mind_watching(raw, turn.watches.get(raw.test)),
            )
            for raw in results
            if raw.test in turn.tests
        ]


def without_exit(sighting: Sighting) -> Sighting:
    """A pass counts for less if its interpreter was killed, since its exit might have failed."""
    return sighting if sighting.result.status in FAILURES else sighting._replace(is_suspect=True)
