"""A run's output on standard error: its results and a bar on a terminal, and all in a pipe."""

import contextlib
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator
from typing import TextIO

from rich.cells import set_cell_size

from console.base.files import last_line
from console.base.text import one_line, only_colours, plain
from console.cli.results_feed import ResultsFeed
from console.judge.wording import MARKS
from console.report import headline
from console.report.views.log import Tail, split_lines
from console.report.views.pace import Pace, clock, first_estimate
from console.run.store.state import JobState, RunState

ERASE_LINE = "\r\x1b[2K"
DIM = "\x1b[2m"
RESET = "\x1b[0m"
BAR_WIDTH = 20
MIN_ESTIMATE = 10  # seconds. A shorter wait needs no word
MAX_DRIFT = 120
_LABEL = re.compile(r"^([^\t\n]*)\t", re.MULTILINE)


def format_lines(host: str, data: bytes, colour: bool) -> str:
    text = data.decode(errors="replace")
    host = plain(host).replace("\\", r"\\")
    if colour:
        return _LABEL.sub(rf"{RESET}{DIM}[{host} \1]{RESET} ", only_colours(text)) + RESET
    return _LABEL.sub(rf"[{host} \1] ", plain(text))


def _latest(job: JobState) -> str:
    """The last line of a build, which shows that it is alive."""
    lines = split_lines(last_line(job.folder.output)) if job.phase.startswith("build ") else []
    return "".join(f": {text}" for label, text in lines if label == job.phase)


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def wants_colour(stream: TextIO) -> bool:
    return _is_terminal(stream) and not os.environ.get("NO_COLOR")


class _Followed:
    """What has been told of one run."""

    def __init__(self, recipe: str, state: RunState, from_start: bool) -> None:
        self.recipe = recipe  # empty for a lone run
        self.state = state
        self.has_ended = False
        self.pace = Pace()
        self._is_at_start = not any(job.evidence.results for job in state.jobs)
        self._end = float("-inf")  # of the run, by the last estimate that was told
        self._tail = Tail(state, from_start)
        errors: dict[str, str] = {}
        self._feeds = {job: ResultsFeed(job, errors, from_start) for job in state.jobs}
        self._phases_told = {job: len(job.evidence.phases) for job in state.jobs}
        self._untold_items = {job: {q.key for q in job.job.questions} for job in state.jobs}
        self._phases: dict[JobState, str] = {}
        self._told = set() if from_start else set(state.notices())

    def name_of(self, job: JobState) -> str:
        return f"{self.recipe} {job.name}" if self.recipe else job.name

    def output(self, shows_all: bool) -> Iterator[tuple[JobState, bytes]]:
        if shows_all:
            yield from self._tail.read()
            return
        for job, feed in self._feeds.items():
            for label, text in feed.news():
                yield job, f"{one_line(label)}\t{text}\n".encode(errors="replace")

    def remarks(self) -> Iterator[str]:
        state = self.state
        for job in state.jobs:
            phases = job.evidence.phases[self._phases_told.get(job, 0) :]  # some are very short
            self._phases_told[job] = len(job.evidence.phases)
            if not job.contact.is_complete:
                phases.append(job.phase)
            for phase in phases:
                if phase and phase != self._phases.get(job):
                    self._phases[job] = phase
                    yield f"[{self.name_of(job)}] {phase}"
            yield from self._decided_items(job)
        prefix = f"[{self.recipe}] " if self.recipe else ""
        for notice in state.notices() + state.halt_details():
            if notice not in self._told:
                self._told.add(notice)
                yield f"{prefix}Note: {notice}"
        if not self.recipe:  # in a batch, it waits for the others
            yield from self._new_estimate()
        if self.recipe and state.is_over:
            self.has_ended = True
            yield prefix + headline.in_one_line(state)

    def _new_estimate(self) -> Iterator[str]:
        """At the start, and whenever the end has moved by minutes."""
        state = self.state
        if self._is_at_start and not state.is_over:
            jobs = [job.job for job in state.main_jobs]
            yield from filter(None, [first_estimate(jobs, self.pace.stored(state))])
        seconds = self.pace.seconds_left(state) or 0
        end = time.monotonic() + seconds
        if seconds > MIN_ESTIMATE and abs(end - self._end) > max(MAX_DRIFT, seconds / 2):
            if not self._is_at_start:
                yield f"Estimate: about {clock(seconds)} more, based on the tests so far."
            self._end = end
        self._is_at_start = False

    def _decided_items(self, job: JobState) -> Iterator[str]:
        """While other work goes on. The summary tells of the last ones."""
        untold = self._untold_items.get(job, set())
        decided = {key for key in untold if job.evidence.has_decided(key)}
        untold -= decided
        for answer in job.judgement.items if decided else ():
            if answer.question.key in decided:
                what = f"{answer.question.name} with {answer.patch}"
                what = one_line(what if answer.patch else answer.question.name)
                yield f"[{self.name_of(job)}] {MARKS[answer.colour]} {answer.headline}: {what}"


def _activity(runs: list[_Followed]) -> str:
    for run in runs:
        if test := next(run.state.running(), None):
            return f"{run.recipe} {test.began.test} {clock(time.time() - test.began.at)}"
    return ", ".join(
        f"{run.name_of(job)}: {job.phase_with_progress}{_latest(job)}"
        for run in runs
        for job in run.state.jobs
        if not job.contact.is_over
    )


class LiveLog:
    """Each line of output, phase and notice is written once. The bar stays below them."""

    def __init__(
        self, states: dict[str, RunState], quiet: bool, verbose: bool, from_start: bool
    ) -> None:
        """`states` are by their recipe. A lone run's is empty."""
        self._runs = [_Followed(recipe, state, from_start) for recipe, state in states.items()]
        self._quiet = quiet
        self._has_bar = _is_terminal(sys.stderr) and not quiet
        self._shows_all = verbose or not self._has_bar
        self._colour = wants_colour(sys.stderr)
        self._bar = ""
        self._screen = threading.RLock()

    def _write(self, text: str) -> None:
        sys.stderr.write((ERASE_LINE if self._bar else "") + text)
        sys.stderr.flush()
        self._bar = ""

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with self._screen:
            self._write("")
            yield

    def say(self, text: str) -> None:
        self._write(plain(text) + "\n")

    def update(self) -> None:
        if self._quiet or not self._screen.acquire(blocking=False):
            return
        try:
            self._tell_news()
            if self._has_bar:
                self._draw_bar()
        finally:
            self._screen.release()

    def _tell_news(self) -> None:
        for run in [run for run in self._runs if not run.has_ended]:
            for job, data in run.output(self._shows_all):
                self._write(format_lines(run.name_of(job), data, self._colour))
            for remark in run.remarks():
                self.say(remark)

    def _draw_bar(self) -> None:
        going = [run for run in self._runs if not run.state.is_over]
        # ssh may be asking for a password on this terminal.
        is_connecting = any(job.contact.is_connecting for run in going for job in run.state.jobs)
        if is_connecting or not going:
            self._write("")
            return
        if len(self._runs) == 1:
            done, total = going[0].state.progress
            counts = f"{done}/{total} {going[0].pace.time_left(going[0].state)}"
        else:
            done, total = len(self._runs) - len(going), len(self._runs)
            counts = f"{done}/{total} runs"
        filled = BAR_WIDTH * done // max(total, 1)
        gauge = "█" * filled + "░" * (BAR_WIDTH - filled)
        width = shutil.get_terminal_size().columns - 1
        bar = set_cell_size(one_line(plain(f"{gauge} {counts} {_activity(going)}")), width).rstrip()
        if bar != self._bar:
            self._write(bar)
            self._bar = bar

    def close(self) -> None:
        self.update()
        self._write("")
