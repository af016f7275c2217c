"""Runs a question's `command` as one test, judged by its exit code."""

from __future__ import annotations

import time

from ...judge.tally import needs_run
from ...model.error_texts import last_error_line, without_source_lines
from ...model.events import Collected
from ...model.job import Host, Question
from ...model.vocabulary import Status
from .device_watch import DeviceWatch
from .recorder import Recorder
from .task import RawResult, Runner, Task

_ORDINARY_EXIT_CODES = range(128)  # bash gives higher ones for a signal


class CommandRunner(Runner):
    @staticmethod
    def accepts(question: Question) -> bool:
        return bool(question.command)

    @staticmethod
    def check_host(host: Host) -> None:
        """It needs only bash, which started the worker."""

    def run(self, task: Task) -> None:
        context = self.context
        recorder = Recorder(task, context.job.host, context.journal, context.folder)
        test = context.journal.secrets.mask(task.question.command)
        for _ in range(task.request.runs):
            if not needs_run(recorder.side.results_of(test), task.request.runs):
                break
            recorder.launch()
            if not recorder.side.is_collected:
                context.journal.emit(Collected(recorder.process, tests=[test]))
            absent = [s for s in task.question.scripts if not (task.tree.root / s).exists()]
            if absent:
                recorder.record(RawResult(test, Status.MISSING, f"{absent[0]} is not on this side"))
                continue
            recorder.began(test, context.journal.log_size)
            recorder.record(self._run_once(task, test))
            recorder.keep_artifacts()

    def _run_once(self, task: Task, test: str) -> RawResult:
        context = self.context
        log_from = context.journal.log_size
        started = time.monotonic()
        done = context.commands.run(
            task.question.command,
            label=task.label,
            cwd=task.cwd,
            env=task.env,
            seconds=task.seconds,
        )
        if done.ok:
            status = Status.PASSED
        elif done.timed_out:
            status = Status.TIMEOUT
        else:
            status = Status.FAILED
        said = without_source_lines(done.output)
        result = RawResult(
            test=test,
            status=status,
            error=f"{last_error_line(said) or done.how}\n{said}\n{done.how}",
            trace=done.output,
            ms=int((time.monotonic() - started) * 1000),
            log_from=log_from,
            log_to=context.journal.log_size,
            was_killed=done.was_killed,
        )
        watch = DeviceWatch(task, context.job.host, context.commands)
        if watch.is_alarming(result) or done.code not in _ORDINARY_EXIT_CODES:
            watch.check_health(result)
        return result
