"""Runs a question's `command` as one test, judged by its exit code and by what it reports."""

from __future__ import annotations

import re
from pathlib import Path

from ...base.files import file_sha256
from ...base.text import counted
from ...judge.tally import needs_run
from ...model.error_texts import last_error_line, without_source_lines
from ...model.events import Collected, Printed
from ...model.job import Host, Question
from ...model.settings import CheckSettings
from ...model.vocabulary import PASSES, Status
from ...questions.table import kind_of
from ..job.commands import FinishedCommand
from ..job.context import JobContext
from ..job.memory_file import MemoryFile
from ..job.output import Tap
from ..job.output_search import OutputSearch
from .child_checks import ChildChecks, failed_in_child
from .command_reports import ReportReader
from .device_watch import DeviceWatch
from .fail_regex import failed_by_output
from .launcher import launcher_command
from .module_notes import noted_modules, noting_modules
from .pytest.referee import Results, due_to_shortcut
from .quoted_output import judged_by_output
from .recorder import Recorder
from .sanitized_run import SanitizedRun
from .task import RawResult, Runner, Task

MAX_KEPT_OUTPUT = 256 << 10  # to show how two differ
_ORDINARY_EXIT_CODES = range(128)  # bash gives higher ones for a signal
_UNAWAITED = re.compile(r"coroutine '([\w.<>]+)' was never awaited")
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
            if recorder.must_wait(test):
                break
            task.claim_tree(task.question.key)
            recorder.launch()
            if not recorder.side.is_collected:
                context.journal.emit(Collected(recorder.process, tests=[test]))
            absent = [s for s in task.question.scripts if not (task.tree.root / s).exists()]
            if absent:
                recorder.record(
                    RawResult(
                        test, Status.MISSING, f"{absent[0]} is not on this side", is_left_out=True
                    )
                )
                continue
            if result := recorder.result_of_killer(test):
                recorder.record(result)
                continue
            task.empty_caches()
            recorder.began(test, context.journal.log_size)
            recorder.record(self._run_once(task, recorder, test))
            recorder.record_reads(task.files)
            recorder.keep_artifacts()

    def _run_once(self, task: Task, recorder: Recorder, test: str) -> RawResult:
        is_about_a_bug = kind_of(task.question).is_about_a_bug
        env = task.files.for_command(task.env) if is_about_a_bug else task.env
        compares = task.question.settings_as(CheckSettings).same_output

        def attempt(env: dict[str, str]) -> Results:
            command = CommandRun(self.context, task, recorder, compares)
            return {test: command.run(test, env, notes_modules=compares)}

        earlier, watches = recorder.side.results_of(test), task.request.method.watches
        is_last = len(earlier) + 1 == task.request.runs
        if not (watches and is_last and all(result.status in PASSES for result in earlier)):
            return attempt(env)[test]
        children = ChildChecks(watches, str(task.tree.root), self.context.folder.scratch)
        traced = children.added_to(env)
        result = attempt(traced)[test]
        if result.status is Status.PASSED:
            return result._replace(missed=[*(result.missed or []), *children.missed(test)])
        # Tracing slows a script, which may check its own time.
        own = due_to_shortcut({test: result}, lambda: attempt(traced), lambda: attempt(env))
        return own[test]._replace(missed=[]) if own else result


class CommandRun:
    """One process of a question's command. It `compares` if its time or its output counts."""

    def __init__(self, context: JobContext, task: Task, recorder: Recorder, compares: bool) -> None:
        # What crashes early in a pipe would be quick, and would print the same on both sides.
        command = task.question.command
        self._command = f"set -o pipefail; {command}" if compares else command
        self.seconds = 0.0
        self._context = context
        self._task = task
        self._recorder = recorder
        self._reports = ReportReader()

    def run(
        self, test: str, env: dict[str, str], tap: Tap | None = None, notes_modules: bool = False
    ) -> RawResult:
        context, task, question = self._context, self._task, self._task.question
        log_from = context.journal.log_size
        search = (
            OutputSearch(question.fail_regex, key="fail_regex") if question.fail_regex else None
        )
        sanitizer = None
        if question.sanitizer:
            sanitizer = SanitizedRun(task, env, context.journal, context.folder.scratch)

        def hear(data: bytes) -> None:
            if tap:
                tap(data)
            if search:
                search.feed(data)
            if sanitizer:
                sanitizer.hear(data)

        same_output = question.settings_as(CheckSettings).same_output
        keeps_stdout = same_output or question.is_judged_by_output
        stdout = MemoryFile(context.folder.scratch) if keeps_stdout else None
        notes = MemoryFile(context.folder.scratch)
        is_noted = notes_modules or kind_of(question).is_about_a_bug  # for its frameworks
        if is_noted:
            env = noting_modules(env, list(task.imports.watched) if notes_modules else [], notes)
        launcher = launcher_command(question, env, task.tree.python.executable)
        done = context.commands.run(
            self._command,
            label=task.label,
            cwd=task.cwd,
            env=sanitizer.env if sanitizer else env,
            seconds=min(task.seconds, dict(task.request.method.limits).get(test, task.seconds)),
            listener=self._reports.feed,
            tap=hear,
            prefix=[*launcher, *(sanitizer.prefix if sanitizer else ())],
            stdout=Path(stdout.path) if stdout else None,
        )
        result = self._result(test, done)._replace(
            log_from=log_from,
            log_to=context.journal.log_size,
            printed=self._printed(Path(stdout.path)) if stdout else None,
        )
        if question.is_judged_by_output:
            result = judged_by_output(result, question, done.output)
        if is_noted:
            self._recorder.record_modules(noted_modules(notes))
        self.seconds = done.seconds
        if search:
            result = failed_by_output(result, search.finish())
        if sanitizer:
            result = sanitizer.conclude(result)
            sanitizer.close()
        watch = DeviceWatch(task, context.job.host, context.commands)
        if watch.is_alarming(result) or done.code not in _ORDINARY_EXIT_CODES:
            watch.check_health(result)
        return result

    def _printed(self, stdout: Path) -> Printed:
        with stdout.open("rb") as file:
            start = file.read(2 * MAX_KEPT_OUTPUT).decode(errors="backslashreplace")
        # Masked before it is cut, since half a secret would no longer be found.
        start = self._context.journal.secrets.mask(start)[:MAX_KEPT_OUTPUT]
        return Printed(file_sha256(stdout), start.replace("\r", "\\r"))

    def _with_causes(self, failure: RawResult) -> RawResult:
        task = self._task
        return failure._replace(
            lacks=task.files.lacking("", failure.error, failure.trace),
            failed_in_child=failed_in_child(failure.trace, "", task.tree.root, task.files.is_test),
        )

    def _result(self, test: str, done: FinishedCommand) -> RawResult:
        if done.ok:
            status = Status.PASSED
        elif done.timed_out:
            status = Status.TIMEOUT
        else:
            status = Status.FAILED
        said, counts = without_source_lines(done.output), self._reports.counts
        result = RawResult(
            test=test,
            status=status,
            error=f"{last_error_line(said) or done.how}\n{said}\n{done.how}",
            trace=done.output,
            ms=int(done.seconds * 1000),
            was_killed=done.was_killed,
            tests_run=counts and counts.ran,
            skipped_tests=counts.skipped if counts else 0,
        )
        if done.ok and counts and counts.failed:
            error = f"it exits with 0, but reports {counted(counts.failed, 'failure')}\n{said}"
            result = result._replace(status=Status.FAILED, error=error)
        if result.status is not Status.PASSED:
            result = self._with_causes(result)
        elif unawaited := self._task.imports.never_awaited(_UNAWAITED.findall(done.output)):
            result = result._replace(missed=unawaited)
        if counts and not (counts.ran or counts.failed) and done.code in _CODES_FOR_NO_TEST:
            if counts.skipped:
                return result._replace(status=Status.SKIPPED, error="it skipped its tests")
            return result._replace(status=Status.MISSING, error="it ran no test")
        return result
