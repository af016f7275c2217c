"""The job's loop: ask the judges what they lack, put a tree in place, run, and ask again."""

from __future__ import annotations

import functools
import threading

from ..evidence import events as ev
from ..evidence.inquiry import Want
from ..evidence.judge import Judgement, judge_job
from ..evidence.tally import needs_run
from .batch import Batch
from .bench import Bench, Stage
from .lanes import Lane, Lanes
from .loaded import Loads
from .pool import Pool
from .recorder import Recorder
from .scripts import run_command
from .selection import Selection
from .shares import Share, deal_files
from .stop import DeviceLost, Halt, SetupFailed, UnusableTree
from .workspace import Workspace

Task = tuple[Want, Share]
RECHECK_MODES = ("alone", "order")


class Schedule:
    def __init__(self, bench: Bench, workspace: Workspace, lanes: Lanes) -> None:
        self.bench, self.workspace, self.lanes = bench, workspace, lanes
        self._owners = functools.cache(self._deal)
        self._visited: list[str] = []
        self._overlaps: dict[str, bool] = {}
        self._unforkable: set[str] = set()
        self._device_killers: set[str] = set()

    def _judge(self) -> Judgement:
        return judge_job(self.bench.job, self.bench.ledger)

    def run(self) -> None:
        while wants := self._judge().wants:
            self.bench.check_stop()
            self._announce(wants)
            first = self._choose(wants)
            self._visited.append(first.tree)
            try:
                stage = self.workspace.enter(first.tree, first.base, first.label)
            except UnusableTree as failure:
                self.bench.journal.emit(ev.TreeFailed(first.tree, failure.reason, failure.detail))
                continue
            if not (stage.root / self.bench.host.cwd).is_dir():
                raise SetupFailed(f"`cwd` is {self.bench.host.cwd}, but the tree has no such folder.")
            self.bench.journal.phase(first.label)
            before = self._progress()
            self._run_on_lanes([want for want in wants if want.tree == first.tree], stage)
            if self._progress() == before:  # a loop without end would hold the device for ever
                raise SetupFailed(f"The console made no progress on {first.unit}. Please report this.")

    def _progress(self) -> object:
        ledger = self.bench.ledger
        return ledger.results_seen, len(ledger.launches), list(self.lanes.lanes)

    def _choose(self, wants: list[Want]) -> Want:
        """First what needs no build; then new trees, so that repeats gather before a tree is built again."""
        current = self._visited[-1:]
        return min(
            wants,
            key=lambda want: (
                want.tree not in current,
                bool(current) and not self.workspace.is_built(want.tree),
                want.tree in self._visited,
                want.tree != want.base,
            ),
        )

    def _announce(self, wants: list[Want]) -> None:
        results = 0
        unsized: dict[str, int] = {}
        for want in {(w.unit, w.tree, w.mode, w.tests): w for w in wants}.values():
            series = self.bench.ledger.series(want.unit, want.tree, want.mode)
            if want.tests is None and not series.collected:
                unsized[want.unit] = unsized.get(want.unit, 0) + want.runs
                continue
            had = (series.results.get(test, ()) for test in want.tests or series.tests)
            results += sum(want.runs - len(some) for some in had if needs_run(some, want.runs))
        self.bench.journal.emit(ev.Planned(results, unsized))

    def _deal(self, unit_key: str) -> dict[str, int]:
        job, lanes = self.bench.job, len(self.lanes.lanes)
        # Shards could have unlike numbers of lanes, and only the hash gives each test one shard then.
        if lanes == 1 or job.host.shards > 1:
            return {}
        return deal_files(self.workspace.store.git, job.origin, job.unit(unit_key).tests, lanes)

    def _places(self, unit_key: str) -> list[tuple[Lane, Share]]:
        job, lanes = self.bench.job, self.lanes.lanes
        if job.unit(unit_key).kind == "sweep":
            shards, owners = job.host.shards, self._owners(unit_key)
            return [(lane, Share(n, len(lanes), job.shard, shards, owners)) for n, lane in enumerate(lanes)]
        return [(lanes[[unit.key for unit in job.units].index(unit_key) % len(lanes)], Share())]

    def _run_on_lanes(self, wants: list[Want], stage: Stage) -> None:
        tasks: dict[Lane, list[Task]] = {}
        for want in wants:
            for lane, share in self._places(want.unit):
                tasks.setdefault(lane, []).append((want, share))
        errors: dict[Lane, BaseException] = {}
        loads = Loads(self.bench, stage)
        bases = {want.base: self.workspace.tree.local(want.base) for want in wants}

        def work(lane: Lane) -> None:
            try:
                if not lane.checked and self.bench.host.health and (sickness := lane.sickness(self.bench, stage)):
                    raise DeviceLost("", f"Before any test, {sickness}")
                lane.checked = True
                for want, share in tasks[lane]:
                    self._run_task(want, share, lane, stage._replace(base=bases[want.base]), loads)
            except BaseException as error:
                errors[lane] = error
                if not isinstance(error, DeviceLost):
                    self.bench.aborted.set()

        threads = [threading.Thread(target=work, args=(lane,)) for lane in tasks]
        for thread in threads:
            thread.start()
            if any(want.mode in RECHECK_MODES for want in wants):  # they clean the tree, which the lanes share
                thread.join()
        for thread in threads:
            thread.join()
        for lane, error in errors.items():  # the first error comes first, before the cancels that it caused
            if not isinstance(error, DeviceLost):
                raise error
            self._move_work(lane, error)

    def _run_task(self, want: Want, share: Share, lane: Lane, stage: Stage, loads: Loads) -> None:
        bench, lanes = self.bench, self.lanes.lanes
        label = want.label + (f" #{lanes.index(lane) + 1}" if len(lanes) > 1 else "")
        recorder = Recorder(bench, want, stage, lane, label, loads)
        unit = recorder.unit
        if unit.command:
            run_command(recorder)
            return
        pool = Pool(bench, unit, stage, lane, label, loads, self._overlaps)
        selection = Selection(unit.tests, stage.root, pool.cwd, self.workspace.tree.git, bench.host.test_files)
        # A regression that shows only on a fresh tree must show in its rechecks too.
        clean_tree = functools.partial(self.workspace.enter, want.tree, want.base, want.label, afresh=True)
        Batch(recorder, pool, selection, share, self._unforkable).run(
            clean_tree if want.mode in RECHECK_MODES else None
        )

    def _move_work(self, lane: Lane, loss: DeviceLost) -> None:
        journal = self.bench.journal
        journal.notice(loss.detail)
        unfinished = [u for u in self.unfinished_units() if any(place is lane for place, _ in self._places(u))]
        if not self.lanes.replace(lane):
            raise Halt("device_lost", loss.detail)
        if loss.unit in self._device_killers:  # it must not take the host's devices down one by one
            journal.emit(ev.Blocked(loss.unit, "device_lost", loss.detail))
        if loss.unit:
            self._device_killers.add(loss.unit)
        for unit in unfinished:
            journal.emit(ev.Discarded(unit))
        self._visited.clear()
        if described := self.bench.ledger.described:
            journal.emit(described._replace(devices=self.lanes.devices))

    def unfinished_units(self) -> list[str]:
        return list(dict.fromkeys(want.unit for want in self._judge().wants))
