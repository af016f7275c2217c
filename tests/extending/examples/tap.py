"""An example of a runner: a command that starts with `tap ` prints `ok NAME` or `not ok NAME`."""

from __future__ import annotations

import re

from ...judge.tally import needs_run
from ...model.events import Collected
from ...model.job import Host, Question
from ...model.vocabulary import Status
from .recorder import Recorder
from .task import RawResult, Runner, Task


class TapRunner(Runner):
    @staticmethod
    def accepts(question: Question) -> bool:
        return question.command.startswith("tap ")

    @staticmethod
    def check_host(host: Host) -> None:
        """It needs only bash."""

    def run(self, task: Task) -> None:
        context = self.context
        recorder = Recorder(task, context.job.host, context.journal, context.folder)
        command = task.question.command.removeprefix("tap ")
        for _ in range(task.request.runs):
            recorder.launch()
            done = context.commands.run(
                command, label=task.label, cwd=task.cwd, env=task.env, seconds=task.seconds
            )
            lines = re.findall(r"^(ok|not ok) (.+)$", done.output, re.MULTILINE)
            context.journal.emit(Collected(recorder.process, tests=[test for _, test in lines]))
            for word, test in lines:
                if needs_run(recorder.side.results_of(test), task.request.runs):
                    status = Status.PASSED if word == "ok" else Status.FAILED
                    recorder.record(RawResult(test, status, error=f"{word} {test}"))
