"""Runs a check, or an item that is a command, as one test."""

from __future__ import annotations

import time

from ..evidence.events import Collected
from ..evidence.tally import needs_run
from ..evidence.texts import last_error_line, without_source_lines
from .interpreter import Report
from .recorder import Recorder


def run_command(recorder: Recorder) -> None:
    bench, unit, want, stage = recorder.bench, recorder.unit, recorder.want, recorder.stage
    test = bench.journal.secrets.mask(unit.command)
    cwd = stage.root / bench.host.cwd if unit.kind == "item" else stage.root
    is_base = want.mode == "base"
    env = recorder.lane.environment(bench, stage._replace(base=stage.commit) if is_base else stage, unit.env, unit.gpus)
    seconds = unit.timeout or bench.host.timeout
    for _ in range(want.runs):
        series = bench.ledger.series(want.unit, want.tree, want.mode)
        if not needs_run(series.results_of(test), want.runs):
            break
        recorder.launch()
        if not series.collected:
            bench.journal.emit(Collected(recorder.process, [test]))
        if absent := [script for script in unit.scripts if not (stage.root / script).exists()]:
            recorder.record(Report(test, "missing", f"{absent[0]} is not on this side"))
            continue
        recorder.began(test, bench.journal.offset)
        log_from, started = bench.journal.offset, time.monotonic()
        done = bench.shell(unit.command, recorder.label, cwd, env, seconds)
        said = without_source_lines(done.output)
        status = "passed" if done.ok else "timeout" if done.code is None else "failed"
        error = f"{last_error_line(said) or done.how}\n{said}\n{done.how}"
        ms = int((time.monotonic() - started) * 1000)
        report = Report(test, status, error, done.output, ms, log_from, bench.journal.offset)
        if not done.ok and (recorder.is_alarming(report) or not 0 < (done.code or 0) < 128):
            recorder.check_health(report)
        recorder.record(report)
        recorder.keep_artifacts()
