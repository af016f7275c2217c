"""Writes what one batch observes into the journal."""

from __future__ import annotations

import contextlib
import re
import time

from ..evidence import events as ev
from ..evidence import texts
from ..evidence.inquiry import Want
from ..evidence.paths import glob_matcher
from ..evidence.tally import FAILURES, PASSES
from .bench import Bench, Stage
from .interpreter import Report
from .lanes import Lane, kernel_lines
from .loaded import Loads
from .stop import DeviceLost
from .worktree import scan

TRACE_LIMIT = 12_000
ARTIFACTS_LIMIT = 2 * 1024**3


class Recorder:
    def __init__(self, bench: Bench, want: Want, stage: Stage, lane: Lane, label: str, loads: Loads) -> None:
        self.bench, self.want, self.stage, self.lane, self.label = bench, want, stage, lane, label
        self.loads = loads
        self.unit = bench.job.unit(want.unit)
        self.process = 0
        self._has_new_failure = False

    def launch(self) -> None:
        self.process = self.bench.journal.launch(
            self.want.unit, self.want.tree, self.label, self.want.mode, self.lane.name
        )

    def began(self, test: str, log_from: int) -> None:
        self.bench.journal.emit(ev.Began(self.process, test, time.time(), log_from), flush=False)

    def record(self, report: Report) -> None:
        result = ev.Result(
            self.process, report.test, report.status, report.ms, report.log_from, report.log_to,
            failed_parts=report.failed_parts, skipped_parts=report.skipped_parts,
        )  # fmt: skip
        if report.status not in PASSES:
            result = self._explain(result, report)
        self.bench.journal.emit(result, flush=False)

    def _explain(self, result: ev.Result, report: Report) -> ev.Result:
        secrets = self.bench.journal.secrets
        error = texts.without_footer(texts.plain(report.error))
        # Masked before it is cut, since half a secret would no longer be found.
        message = texts.headline(secrets.mask(error), self.unit)
        if report.status not in FAILURES and report.status != "uncollectable":
            return result._replace(message=message)
        self._has_new_failure = True
        trace = texts.plain(report.trace or report.error)
        if hint := self.loads.shadow_hint(error, trace):
            self.bench.journal.notice(hint)
            message = f"{message} ({hint})"
        rules = [rule for rule in self.unit.rules if re.search(rule.name, self.bench.host.name)]
        matching = [r for r in rules if r.captures and all(re.search(c, f"{report.test}\n{error}") for c in r.captures)]
        return result._replace(
            message=message,
            trace=texts.cut_middle(secrets.mask(trace), TRACE_LIMIT),
            shows=texts.shows_expect(self.unit, error),
            shows_after=texts.holds(error, self.unit.expect_after),
            starved=report.status == "timeout" or texts.is_out_of_memory(error),
            rule=f"the rule {matching[0].name}: {', '.join(matching[0].captures)}" if matching else "",
        )

    def record_modules(self, reported: list[list[str]]) -> None:
        series = self.bench.ledger.series(self.want.unit, self.want.tree, self.want.mode)
        known = set(series.modules.values())
        if modules := [module for module in dict.fromkeys(self.loads.judge(reported)) if module not in known]:
            self.bench.journal.emit(ev.Loaded(self.process, modules))

    def record_wedge(self, culprit: str, error: str, victim: str = "") -> None:
        message = texts.headline(self.bench.journal.secrets.mask(texts.plain(error)), self.unit)
        self.bench.journal.emit(ev.Wedged(self.process, culprit, message, victim))

    def is_fault(self, report: Report) -> bool:
        faults = texts.DEVICE_FAULTS + self.bench.host.fault_texts
        return bool(report.wedged) or (report.status in FAILURES and texts.holds_any(report.error, faults))

    def is_alarming(self, report: Report) -> bool:
        if report.status in PASSES:
            return bool(report.wedged)
        gone = report.status in FAILURES and texts.holds_any(report.error, texts.DEVICE_GONE)
        return (
            report.status in ("crashed", "timeout")
            or self.is_fault(report)
            or (gone and self.lane.can_check(self.bench))
        )

    def check_health(self, report: Report) -> None:
        if sickness := self.lane.sickness(self.bench, self.stage):
            device = f"GPU {self.lane.name}" if self.lane.devices else "The device"
            error = texts.headline(texts.plain(report.wedged or report.error), self.unit)
            detail = f"{device} was lost while {report.test} ran on {self.want.label} ({error}): {sickness}"
            raise DeviceLost(self.unit.key, f"{detail}\n{kernel_lines()}".strip())

    def keep_artifacts(self) -> None:
        """Copies them out of the tree, which the next side will wipe."""
        bench, root = self.bench, self.stage.root
        if not (self._has_new_failure and bench.host.artifacts):
            return
        self._has_new_failure = False
        is_wanted = glob_matcher(bench.host.artifacts)
        side = re.sub(r"[^\w.-]+", "-", self.want.label)
        for path, state in scan(root).items():
            kept = f"artifacts/{side}/{path}"
            if not state or not is_wanted(path) or (root / path).is_symlink() or not (root / path).is_file():
                continue
            if sum(bench.ledger.artifacts.values()) + state[0] > ARTIFACTS_LIMIT:
                bench.journal.notice(
                    f"{path} was not kept: a run keeps {ARTIFACTS_LIMIT >> 30} GiB of artifacts at most."
                )
                continue
            with contextlib.suppress(OSError):
                target = bench.folder.path / kept
                target.parent.mkdir(parents=True, exist_ok=True)
                with open(root / path, "rb") as source, open(target, "wb") as copy:
                    bench.journal.secrets.blot(source, copy)
                bench.journal.emit(ev.Kept(kept, target.stat().st_size))
