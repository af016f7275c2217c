"""Runs the one process that a measure's judge asks for."""

from __future__ import annotations

import contextlib

from ....model.events import Reading, Sample
from ....model.file_kinds import matcher_of_benchmarks
from ....model.job import Host, Question
from ....model.settings import MeasureSettings
from ....model.vocabulary import Status
from ....questions.table import kind_of
from ...job.output_search import as_text
from ...job.patterns import require_quick
from ..command import CommandRun
from ..recorder import Recorder
from ..task import RawResult, Runner, Task
from . import readings
from .readings import Unreadable
from .results_file import MAX_SIZE, fresh_file

WALL_TIME = "wall time"


class MeasureRunner(Runner):
    @staticmethod
    def accepts(question: Question) -> bool:
        return kind_of(question).is_timed

    @staticmethod
    def check_host(host: Host) -> None:
        """It needs only bash, which started the worker."""

    def run(self, task: Task) -> None:
        context, step, test = self.context, task.request.method.step, task.question.name
        task.files.is_test = matcher_of_benchmarks(None, task.question.scripts, task.files.is_test)
        recorder = Recorder(task, context.job.host, context.journal, context.folder)
        recorder.launch()
        if step is None:
            self._trace(task, recorder)
            return
        sample = Sample(step.patch, step.is_after, can_swap=task.can_swap)
        if result := recorder.result_of_killer(test):
            recorder.record(result._replace(sample=sample))
            return
        recorder.began(test, context.journal.log_size)
        result, sample = self._measure(task, recorder, sample, is_watched=step.is_warm_up)
        recorder.record_reads(task.files)
        devices = task.slot.observe(task.question)
        recorder.record(result._replace(sample=sample._replace(devices=devices)))
        recorder.keep_artifacts()

    def _trace(self, task: Task, recorder: Recorder) -> None:
        """Only to see which lines run."""
        name, settings = task.question.name, task.question.settings_as(MeasureSettings)
        result = recorder.result_of_killer(name)
        recorder.began(name, self.context.journal.log_size)
        with contextlib.ExitStack() as stack:
            if settings.results:
                stack.enter_context(fresh_file(settings.results, task.tree.root))
            command = CommandRun(self.context, task, recorder, compares=True)
            result = result or command.run(name, task.files.for_command(task.env))
        recorder.record_reads(task.files)
        recorder.record(result)

    def _measure(
        self, task: Task, recorder: Recorder, sample: Sample, is_watched: bool
    ) -> tuple[RawResult, Sample]:
        """Watching a process slows it, so only one that does not count is watched."""
        settings, output = task.question.settings_as(MeasureSettings), bytearray()

        def hear(data: bytes) -> None:
            if settings.pattern and len(output) <= MAX_SIZE:
                output.extend(data)

        command = CommandRun(self.context, task, recorder, compares=True)
        env = task.files.for_command(task.env) if is_watched else task.env
        with contextlib.ExitStack() as stack:
            read = None
            if name := settings.results:
                read = stack.enter_context(fresh_file(name, task.tree.root))
            result = command.run(task.question.name, env, hear, notes_modules=is_watched)
            if result.status is not Status.PASSED:
                return result, sample._replace(problem=f"{result.error.splitlines()[0]}.")
            try:
                if read:
                    found = _from_file(settings, read())
                elif settings.pattern:
                    found = self._from_output(settings.pattern, output)
                else:
                    found = [Reading(WALL_TIME, round(command.seconds, 6), "s")]
            except Unreadable as error:
                return result, sample._replace(problem=f"`{name}`: {error}" if name else str(error))
        return result, sample._replace(readings=found)

    def _from_output(self, pattern: str, output: bytearray) -> list[Reading]:
        if len(output) > MAX_SIZE:
            raise Unreadable(f"the output is over the limit of {MAX_SIZE >> 20} MiB.")
        text = self.context.journal.secrets.mask(as_text(output))
        require_quick("pattern", [pattern], text)
        return readings.from_output(pattern, text, default_case="value")


def _from_file(settings: MeasureSettings, text: str) -> list[Reading]:
    name = settings.results.lower()
    columns, value_column = settings.case_columns, settings.value_column
    default_case = value_column or "value"
    if name.endswith(".json") or text.lstrip().startswith("{"):
        return readings.from_json(text, columns, value_column, default_case)
    return readings.from_table(text, columns, value_column, default_case)
