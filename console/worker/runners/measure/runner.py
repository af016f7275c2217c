"""Runs the one process that a measure's judge asks for."""

from __future__ import annotations

import json
import os
import tempfile
from pathlib import Path

from ....base.files import file_sha256
from ....model.events import Reading, Sample
from ....model.job import Host, Question
from ....model.vocabulary import Status
from ....questions.table import kind_of
from ...job.output_search import as_text
from ..command import CommandRun
from ..file_watch import sitecustomize
from ..loaded_file import LoadedFile
from ..recorder import Recorder
from ..task import RawResult, Runner, Task
from . import readings
from .readings import Unreadable
from .results_file import MAX_SIZE, ResultsFile

WALL_TIME = "wall time"


class MeasureRunner(Runner):
    @staticmethod
    def accepts(question: Question) -> bool:
        return kind_of(question).shares_benchmark

    @staticmethod
    def check_host(host: Host) -> None:
        """It needs only bash, which started the worker."""

    def run(self, task: Task) -> None:
        context, step, test = self.context, task.request.method.step, task.question.name
        assert step is not None
        recorder = Recorder(task, context.job.host, context.journal, context.folder)
        recorder.launch()
        sample = Sample(step.patch, step.is_after, can_swap=task.can_swap)
        if result := recorder.result_of_killer(test):
            recorder.record(result._replace(sample=sample))
            return
        recorder.began(test, context.journal.log_size)
        # Watching a process slows it, so only one that does not count is watched.
        with tempfile.NamedTemporaryFile(dir=context.folder.scratch) as notes:
            env = _watching(task, notes.name) if step.is_warm_up else task.env
            result, sample = self._measure(task, recorder, env, sample)
            recorder.record_modules(_modules_in(Path(notes.name)))
        recorder.record_reads()
        devices = task.slot.observe(task.question)
        recorder.record(result._replace(sample=sample._replace(devices=devices)))
        recorder.keep_artifacts()

    def _measure(
        self, task: Task, recorder: Recorder, env: dict[str, str], sample: Sample
    ) -> tuple[RawResult, Sample]:
        settings = task.question.settings
        file = None
        if "results" in settings:
            file = ResultsFile(settings["results"], task.tree.root, task.git)
        output = bytearray()

        def hear(data: bytes) -> None:
            if "pattern" in settings and len(output) <= MAX_SIZE:
                output.extend(data)

        command = CommandRun(self.context, task, recorder)
        result = command.run(task.question.name, env, hear)
        if result.status is not Status.PASSED:
            return result, sample._replace(problem=f"{result.error.splitlines()[0]}.")
        try:
            if file:
                found = _from_file(task.question, file)
            elif len(output) > MAX_SIZE:
                raise Unreadable(f"the output is over the limit of {MAX_SIZE >> 20} MiB.")
            elif "pattern" in settings:
                text = self.context.journal.secrets.mask(as_text(output))
                found = readings.from_output(settings["pattern"], text, default_case="value")
            else:
                found = [Reading(WALL_TIME, round(command.seconds, 6), "s")]
        except Unreadable as error:
            about = f"`{settings['results']}`: " if file else ""
            return result, sample._replace(problem=f"{about}{error}")
        return result, sample._replace(readings=found)


def _from_file(question: Question, file: ResultsFile) -> list[Reading]:
    name, text = question.settings["results"].lower(), file.fresh_text()
    columns = question.settings.get("case_columns", [])
    value_column = question.settings.get("value_column", "")
    default_case = value_column or "value"
    if name.endswith(".json") or text.lstrip().startswith("{"):
        return readings.from_json(text, columns, value_column, default_case)
    delimiter = "\t" if name.endswith(".tsv") else ","
    return readings.from_table(text, delimiter, columns, value_column, default_case)


def _watching(task: Task, notes: str) -> dict[str, str]:
    env = task.files.for_command(task.env)
    folder = os.path.dirname(sitecustomize.__file__)
    if folder not in env.get("PYTHONPATH", ""):
        env = env | {"PYTHONPATH": os.pathsep.join(filter(None, [folder, env.get("PYTHONPATH")]))}
    orders = {"notes": notes, "names": list(task.imports.watched)}
    return env | {sitecustomize.MODULES_VARIABLE: json.dumps(orders)}


def _modules_in(notes: Path) -> list[LoadedFile]:
    found = [json.loads(line) for line in dict.fromkeys(notes.read_text().split("\n")[:-1])]
    return [LoadedFile(name=name, path=path, sha256=file_sha256(path)) for name, path in found]
