"""Keeps a run's state fresh in a thread, and hands the screen finished views of it."""

import functools
import gc
import queue
import threading
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from textual.message import Message
from textual.widget import Widget

from console.judge.answer import Answer, TrialKey
from console.model.job import Lane
from console.model.vocabulary import Colour, Outcome, Reason
from console.report import headline, wording
from console.report.next_steps import lacks_root_cause, next_step
from console.report.reach_text import on_unreached, unexplained
from console.report.views.log_index import LogIndex
from console.report.views.pace import Pace
from console.report.views.table import Table
from console.run.store.runs import StoredRun
from console.run.store.state import JobState, RunningTest, RunState
from console.tui import advice
from console.tui.background import attempt
from console.tui.last_read import LastRead

TICK_SECONDS = 0.04
BUNDLE_HINT = "This is a bundle. r repeats it on a host of yours."
T = TypeVar("T")


class JobView(NamedTuple):
    lane: Lane
    name: str  # with its shard
    is_explanation: bool
    phase: str
    devices: list[str]
    running: list[RunningTest]


class Overview(NamedTuple):
    status: Colour
    verdict: str
    findings: list[str]  # none until it is over
    is_over: bool
    jobs: list[JobView]
    done: int
    total: int
    time_left: str
    notices: list[str]
    next_steps: dict[TrialKey, str]
    advice: str  # the most urgent of them, or what else to do
    hosts_to_set_up: list[str]
    lacks_root_cause: bool
    table: Table

    @property
    def names_hosts(self) -> bool:
        return len({job.name for job in self.jobs}) > len({job.lane.variant for job in self.jobs})

    @property
    def running(self) -> set[tuple[Lane, str]]:
        return {(job.lane, test.began.test) for job in self.jobs for test in job.running}


class Feed(threading.Thread):
    """Only this thread touches the run's state, so the screen never waits for a large one.

    The screen sets `log` and `needle` to say what it wants indexed and shown.
    """

    class Changed(Message):
        def __init__(self, overview: Overview | None) -> None:
            super().__init__()
            self.overview = overview  # None: only the log has grown

    def __init__(
        self, run: StoredRun, last_read: LastRead, screen: Widget, failed: Callable[[str], object]
    ) -> None:
        super().__init__(daemon=True)
        self.log = LogIndex()
        self.needle = ""
        self._run = run
        self._last_read = last_read
        self._screen = screen
        self._failed = failed
        self._requests: queue.Queue[Callable[[RunState], None] | None] = queue.Queue()
        self._pace = Pace()
        self._shown_needle: str | None = None  # None before the first overview
        self._next_look = 0.0

    def ask(self, question: Callable[[RunState], T], then: Callable[[T], object]) -> None:
        """`question` runs on this thread, and `then` on the app's."""

        def answer(state: RunState) -> None:
            attempt(self._screen, functools.partial(question, state), then, self._failed)

        self._requests.put(answer)

    def stop(self) -> None:
        self._requests.put(None)

    def run(self) -> None:
        attempt(self._screen, self._serve, then=lambda _: None, failed=self._failed)

    def _serve(self) -> None:
        state = self._last_read.take(self._run.hold())
        shown_log = (self.log, -1)  # with its length
        while True:
            log = self.log
            if self._shown_needle is not None:  # the table is shown before the log is indexed
                log.extend(state)
            overview = self._new_overview(state)
            if overview or shown_log != (log, len(log)):
                shown_log = (log, len(log))
                self._screen.post_message(self.Changed(overview))
            is_quiet = state.is_over and not overview
            try:
                request = self._requests.get(timeout=TICK_SECONDS * (5 if is_quiet else 1))
            except queue.Empty:
                continue
            if request is None:
                return
            request(state)

    def _new_overview(self, state: RunState) -> Overview | None:
        needle = self.needle
        is_stale = needle != self._shown_needle
        started = time.monotonic()
        if started < self._next_look and not is_stale:
            return None
        overview = None
        if state.refresh() or is_stale:
            self._shown_needle = needle
            overview = overview_of(state, self._pace, needle)
        spent = time.monotonic() - started
        self._next_look = time.monotonic() + 3 * spent  # a large run must leave time for the keys
        if spent > TICK_SECONDS:
            gc.freeze()  # or each full collection would walk all its results, and stall the screen
        return overview


def overview_of(state: RunState, pace: Pace, needle: str = "") -> Overview:
    done, total = state.progress
    steps = {
        answer.key: _step_for(state, answer)
        for answer in sorted(
            state.judgement.answers, key=lambda a: headline.WORST_FIRST.index(a.colour)
        )
        if answer.colour is not Colour.PENDING
    }
    return Overview(
        status=state.colour,
        verdict=headline.verdict(state),
        findings=headline.findings(state) if state.is_over else [],
        is_over=state.is_over,
        jobs=[_view_of(job, state) for job in state.jobs],
        done=done,
        total=total,
        time_left=pace.time_left(state),
        notices=([BUNDLE_HINT] if state.run.is_bundle else [])
        + ([] if state.is_over else state.halt_details())
        + state.notices(),
        next_steps=steps,
        advice=next(filter(None, steps.values()), "") or _advice_without_steps(state),
        hosts_to_set_up=list(
            dict.fromkeys(
                a.host for a in state.judgement.answers if a.reason is Reason.SETUP_FAILED
            )
        ),
        lacks_root_cause=lacks_root_cause(state),
        table=Table(state.judgement.answers, needle),
    )


def _step_for(state: RunState, answer: Answer) -> str:
    step = next_step(state, answer, advice.for_run)
    if step and answer.reason in (Reason.SETUP_FAILED, Reason.HOST_UNREACHABLE):
        step += " To change the host's settings, press H."
    return step


def _advice_without_steps(state: RunState) -> str:
    if patches := unexplained(state):
        return on_unreached(state, patches[0])
    if not state.manifest.patches and any(
        item.outcome is Outcome.NOT_REPRODUCED for item in state.judgement.items
    ):
        return "The bug may need other hardware or versions. To try another host, add it on Home."
    return "To export the summary for a reviewer, press E. To read it, press 5."


def _view_of(job: JobState, state: RunState) -> JobView:
    devices = job.evidence.described.devices if job.evidence.described else []
    return JobView(
        lane=job.job.host.lane,
        name=job.name,
        is_explanation=job.job.is_explanation,
        phase=job.phase_with_progress,
        devices=[wording.describe_device(device) for device in devices],
        running=[test for test in state.running() if test.job is job],
    )
