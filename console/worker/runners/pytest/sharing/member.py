"""One item in a group. It holds results back, and records only those that it would give alone."""

from __future__ import annotations

from collections.abc import Callable

from .....judge.hangs import limit_after_hang
from .....judge.tally import is_failure
from .....model.events import Result
from .....model.vocabulary import FAILURES, PASSES, PROCESS_DEATHS, Bucket, Status
from ....job.journal import Journal
from ...device_watch import DeviceWatch
from ...recorder import Recorder
from ...task import Task
from ..agenda import Agenda, Due
from ..selection import Selection
from ..stable_ids import Naming
from .sighting import Sighting, Way, are_alike, hold_in_any_order, likeness, stand_for_alone


class Member:
    """Nothing doubtful reaches the journal, so a worker that takes over inherits no doubt."""

    def __init__(
        self,
        task: Task,
        journal: Journal,
        *,
        recorder: Recorder,
        watch: DeviceWatch,
        selection: Selection,
        naming: Naming,
        forks_each_test: bool,
    ) -> None:
        self.task = task
        self.key = task.question.key
        self.recorder = recorder
        self.watch = watch
        self.selection = selection
        self.naming = naming
        self.forks_each_test = forks_each_test
        self.agenda = Agenda(task, journal, recorder, selection)
        self.held: dict[str, list[Sighting]] = {}  # by test, as the journal names it
        self.last_turn = Due([])
        self.has_left = False  # its remaining runs are made alone
        self._journal = journal

    def next_turn(self, is_extra: bool = False) -> Due:
        """An extra turn adds no run. It only shows the held results in one more way."""
        if is_extra:
            return self.last_turn
        held = {test: [one.result for one in some] for test, some in self.held.items()}
        # Every turn is watched, since a neighbour may be why a check is made.
        return self.agenda.due(self.task.request.runs, watched=True, held=held)

    @property
    def runs_made(self) -> int:
        results = self.recorder.side.results
        counts = [
            len(results.get(t, ())) + len(self.held.get(t, ())) for t in {*results, *self.held}
        ]
        return max(counts, default=0)

    @property
    def lacks_runs(self) -> bool:
        return not self.has_left and (self.agenda.must_select or bool(self.next_turn().tests))

    @property
    def is_steady(self) -> bool:
        """Whether its results so far allow sharing. Flaky tests and deaths need their own."""
        evidence = self._journal.evidence
        for side in [side for key, side in evidence.sides.items() if key.question == self.key]:
            if side.hung or any(len(set(map(is_failure, r))) > 1 for r in side.results.values()):
                return False
        side = evidence.side(self.key, self.task.request.tree)
        has_died = any(results[0].status in PROCESS_DEATHS for results in side.results.values())
        return not (has_died or side.wedges or side.deaths)

    def hold(self, sighting: Sighting) -> None:
        self.held.setdefault(sighting.result.test, []).append(sighting)

    def revise(self, process: int, change: Callable[[Sighting], Sighting | None]) -> None:
        """Changes or drops what one turn gave."""
        for test, sightings in list(self.held.items()):
            revised = [change(s) if s.result.process == process else s for s in sightings]
            self._keep(test, [one for one in revised if one])

    def distrust_last_turn(self) -> None:
        """Its passes are dropped. Its failures stay, so that a flaky one is not lost."""

        def distrusted(one: Sighting) -> Sighting | None:
            has_failed = one.result.status in FAILURES or one.device_error
            return one._replace(is_suspect=True) if has_failed else None

        self.revise(self.recorder.process, distrusted)

    def _keep(self, test: str, sightings: list[Sighting]) -> None:
        self.held[test] = sightings
        if not sightings:
            del self.held[test]

    def has_been_seen(self, *ways: Way) -> bool:
        return all(
            any(one.way in ways and not one.is_suspect for one in sightings)
            for sightings in self.held.values()
        ) and bool(self.held or self.recorder.side.results)

    @property
    def holds_failure(self) -> bool:
        return any(s.result.status in FAILURES for some in self.held.values() for s in some)

    @property
    def holds_in_any_order(self) -> bool:
        return not self.has_left and all(map(hold_in_any_order, self.held.values()))

    def recorded(self, test: str) -> list[Result]:
        request = self.task.request
        buckets = dict.fromkeys([Bucket.MAIN, request.method.bucket])
        sides = [self._journal.evidence.side(self.key, request.tree, one) for one in buckets]
        return [result for side in sides for result in side.results.get(test, ())]

    def _is_known(self, sighting: Sighting) -> bool:
        test = sighting.result.test
        wedges = test in self.recorder.side.wedges
        return any(sighting.likeness == likeness(one, wedges) for one in self.recorded(test))

    def release(self, trusting: bool = False) -> None:
        """Records what can be trusted, or else all. An item whose results differ leaves."""
        for test, sightings in list(self.held.items()):
            is_new = not self.recorded(test)
            if trusting or (is_new and stand_for_alone(sightings)):
                doubted = []
                for sighting in sightings:
                    self.record(sighting)
            else:
                for sighting in filter(_was_alone, sightings):
                    self.record(sighting)
                others = [one for one in sightings if not _was_alone(one)]
                doubted = [one for one in others if not self._is_known(one)]
                for sighting in others:
                    if sighting not in doubted:
                        self.record(sighting)
            self._keep(test, doubted)
            if doubted and (self.recorded(test) or not are_alike(doubted)):
                self.has_left = True
        self.has_left |= not self.is_steady
        self.recorder.keep_artifacts()

    def record(self, sighting: Sighting) -> None:
        """A result past the number of runs is dropped only if it says nothing new."""
        result = sighting.result
        is_spare = len(self.recorder.side.results.get(result.test, ())) >= self.task.request.runs
        # Of two timeouts, the held one took the whole time.
        if is_spare and self._is_known(sighting) and result.status is not Status.TIMEOUT:
            return
        if sighting.device_error:
            self.recorder.record_wedge(result.test, sighting.device_error, process=result.process)
        self.recorder.emit(result)

    def record_death(self, sightings: list[Sighting], how: str, output: str) -> None:
        """Adds a run: the passes of a turn, and then the death of its process."""
        self.recorder.launch()
        for sighting in sightings:
            if sighting.result.status in PASSES:
                self.recorder.emit(sighting.result._replace(process=self.recorder.process))
        self.recorder.record_death_at_exit(how, output)

    def limits_for_checks(self) -> dict[str, float]:
        """A hang has taken the whole timeout, and checking it must not take that again."""
        limits = {}
        for test, sightings in self.held.items():
            has_hung = any(one.result.status is Status.TIMEOUT for one in sightings)
            if has_hung and (limit := limit_after_hang(self._journal.evidence, self.key, test)):
                limits[test] = limit
        return limits

    def run_alone(self, run: Callable[[Task], None]) -> None:
        """One ordinary run of the tests that have no result yet."""
        tests = tuple(test for test in self.held if not self.recorded(test))
        if not tests:
            return
        request = self.task.request
        method = request.method._replace(
            sequence=tuple(self.last_turn.in_order), limits=tuple(self.limits_for_checks().items())
        )
        request = request._replace(runs=1, tests=tests, method=method)
        run(self.task._replace(request=request))


def _was_alone(sighting: Sighting) -> bool:
    return sighting.way is Way.FIRST and not sighting.is_suspect
