"""Keeps a run's state fresh in a thread, and hands the screen finished views of it."""

import gc
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from textual.message import Message
from textual.widget import Widget

from console.errors import ConsoleError
from console.evidence.events import Began
from console.report import wording
from console.report.markdown_context import describe_device
from console.run.log_index import LogIndex
from console.run.pace import Pace
from console.run.state import RunState
from console.run.store import StoredRun
from console.run.table import Table

TICK_SECONDS = 0.04


class HostView(NamedTuple):
    name: str
    phase: str
    devices: list[str]
    running: list[tuple[str, Began]]


class Overview(NamedTuple):
    status: str
    verdict: str
    headline: str
    over: bool
    hosts: list[HostView]
    done: int
    total: int
    time_left: str
    notices: list[str]
    table: Table


class Feed(threading.Thread):
    class Changed(Message):
        def __init__(self, overview: Overview | None) -> None:
            super().__init__()
            self.overview = overview  # None: only the log has grown

    class Answered(Message):
        def __init__(self, deliver: Callable[[], object]) -> None:
            super().__init__()
            self.deliver = deliver

    class Failed(Message):
        def __init__(self, text: str) -> None:
            super().__init__()
            self.text = text

    def __init__(self, run: StoredRun, screen: Widget) -> None:
        super().__init__(daemon=True)
        self._run, self._screen = run, screen
        self._requests: queue.Queue[Callable[[RunState], None] | None] = queue.Queue()
        self._pace = Pace()
        self.log = LogIndex()
        self.needle = ""

    def ask(self, question: Callable[[RunState], Any], then: Callable[[Any], object]) -> None:
        """Only this thread reads the state. `then` runs on the app's."""

        def answer(state: RunState) -> None:
            value = question(state)
            self._screen.post_message(self.Answered(lambda: then(value)))

        self._requests.put(answer)

    def stop(self) -> None:
        self._requests.put(None)

    def run(self) -> None:
        try:
            self._serve(RunState(self._run))
        except (ConsoleError, OSError) as error:
            self._screen.post_message(self.Failed(str(error)))

    def _serve(self, state: RunState) -> None:
        stale, needle, seen, next_look = True, "", (self.log, -1), 0.0
        while True:
            log = self.log
            if not stale:  # the table is shown before the log is indexed
                log.extend(state)
            overview = None
            if time.monotonic() >= next_look or needle != self.needle:
                started = time.monotonic()
                if state.refresh() or stale or needle != self.needle:
                    stale, needle = False, self.needle
                    overview = self._overview(state, needle)
                spent = time.monotonic() - started
                next_look = time.monotonic() + 3 * spent  # a large run must leave time for the keys
                if spent > TICK_SECONDS:
                    gc.freeze()  # or each full collection would walk all its results, and stall the screen
            if overview or seen != (log, len(log)):
                seen = (log, len(log))
                self._screen.post_message(self.Changed(overview))
            try:
                request = self._requests.get(timeout=TICK_SECONDS * (5 if state.over and not overview else 1))
                if request is None:
                    return
                request(state)
            except queue.Empty:
                pass
            except (ConsoleError, OSError) as error:
                self._screen.post_message(self.Failed(str(error)))

    def _overview(self, state: RunState, needle: str) -> Overview:
        hosts = [
            HostView(
                part.name + " (explain)" * part.is_explanation,
                part.phase,
                [describe_device(device) for device in part.ledger.described.devices] if part.ledger.described else [],
                [(label, began) for where, label, began in state.running() if where is part],
            )
            for part in state.parts
        ]
        done, total = state.progress
        halts = [f"{part.name}: {part.halt.detail}" for part in state.parts if part.halt and part.halt.detail]
        return Overview(
            state.status, wording.verdict(state), wording.overview(state), state.over, hosts, done, total,
            self._pace.time_left(done, total), halts + state.notices(), Table(state, needle),
        )  # fmt: skip
