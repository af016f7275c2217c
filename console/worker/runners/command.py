"""Runs a question's `command` as one test, judged by its exit code."""

from __future__ import annotations

import time

from ...judge.tally import needs_run
from ...model.error_texts import last_error_line, without_source_lines
from ...model.events import Collected
from ...model.job import Host, Question
from ...model.vocabulary import Status
from ...questions.table import kind_of
from .command_reports import ReportReader
from .device_watch import DeviceWatch
from .recorder import Recorder
from .task import RawResult, Runner, Task

_ORDINARY_EXIT_CODES = range(128)  # bash gives higher ones for a signal
_CODES_FOR_NO_TEST = (0, 5)  # pytest gives 5, and so does unittest from Python 3.12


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
            if recorder.waits_for_limit(test):
                break
            task.claim_tree(task.question.key)
            recorder.launch()
            if not recorder.side.is_collected:
                context.journal.emit(Collected(recorder.process, tests=[test]))
            absent = [s for s in task.question.scripts if not (task.tree.root / s).exists()]
            if absent:
                recorder.record(RawResult(test, Status.MISSING, f"{absent[0]} is not on this side"))
                continue
            if result := recorder.result_of_killer(test):
                recorder.record(result)
                continue
            task.empty_caches()
            recorder.began(test, context.journal.log_size)
            recorder.record(self._run_once(task, test, recorder))
            recorder.record_reads()
            recorder.keep_artifacts()

    def _run_once(self, task: Task, test: str, recorder: Recorder) -> RawResult:
        context = self.context
        log_from = context.journal.log_size
        started = time.monotonic()
        reports = ReportReader()
        is_about_a_bug = kind_of(task.question).is_about_a_bug
        done = context.commands.run(
            task.question.command,
            label=task.label,
            cwd=task.cwd,
            env=task.files.for_command(task.env) if is_about_a_bug else task.env,
            seconds=min(task.seconds, dict(task.request.method.limits).get(test, task.seconds)),
            listener=reports.feed,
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
            tests_run=reports.counts and reports.counts.ran,
        )
        if reports.counts and reports.counts.skipped:
            recorder.note_skip()
        if reports.counts and not reports.counts.ran and done.code in _CODES_FOR_NO_TEST:
            if reports.counts.skipped:
                return result._replace(status=Status.SKIPPED, error="it skipped its tests")
            return result._replace(status=Status.MISSING, error="it ran no test")
        watch = DeviceWatch(task, context.job.host, context.commands)
        if watch.is_alarming(result) or done.code not in _ORDINARY_EXIT_CODES:
            watch.check_health(result)
        return result
