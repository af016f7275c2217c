"""A run's output on standard error: with a progress bar on a terminal, and plain lines in a pipe."""

import contextlib
import os
import re
import shutil
import sys
import threading
import time
from collections.abc import Iterator

from rich.cells import set_cell_size

from console.evidence.texts import only_colours, plain
from console.run.log import Tail
from console.run.pace import Pace, clock
from console.run.state import Part, RunState

ERASE_LINE, DIM, RESET = "\r\x1b[2K", "\x1b[2m", "\x1b[0m"
BAR_WIDTH = 20
_LABEL = re.compile(r"^([^\t\n]*)\t", re.MULTILINE)


def format_lines(host: str, data: bytes, colour: bool) -> str:
    text = data.decode(errors="replace")
    host = plain(host).replace("\\", r"\\")
    if colour:
        return _LABEL.sub(rf"{RESET}{DIM}[{host} \1]{RESET} ", only_colours(text)) + RESET
    return _LABEL.sub(rf"[{host} \1] ", plain(text))


def wants_colour(stream: object) -> bool:
    is_terminal = bool(getattr(stream, "isatty", bool)()) and os.environ.get("TERM") != "dumb"
    return is_terminal and not os.environ.get("NO_COLOR")


class LiveLog:
    def __init__(self, state: RunState, quiet: bool, from_start: bool = True) -> None:
        self._state, self._quiet = state, quiet
        self._tail, self._pace = Tail(state, from_start), Pace()
        self._has_bar = sys.stderr.isatty() and os.environ.get("TERM") != "dumb" and not quiet
        self._colour = wants_colour(sys.stderr)
        self._phases: dict[Part, str] = {}
        self._told = set() if from_start else set(state.notices())
        self._bar = ""
        self._screen = threading.RLock()

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):  # a closed pipe must not end the run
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
        for part, data in self._tail.read():
            self._write(format_lines(part.name, data, self._colour))
        for part in self._state.parts:
            phase = part.phase.partition(" (")[0] if part.phase.startswith("ship") else part.phase
            if self._phases.get(part) != phase and phase != "start" and not part.contact.complete:
                self._phases[part] = phase
                self.say(f"[{part.name}] {phase}")
        halts = [f"{part.name}: {part.halt.detail}" for part in self._state.parts if part.halt and part.halt.detail]
        for notice in self._state.notices() + halts:
            if notice not in self._told:
                self._told.add(notice)
                self.say(f"Note: {notice}")

    def _draw_bar(self) -> None:
        state = self._state
        # ssh may be asking for a password on this terminal.
        if state.over or any(part.phase in ("connect", "reconnect") for part in state.parts):
            self._write("")
            return
        done, total = state.progress
        filled = BAR_WIDTH * done // max(total, 1)
        now = [f"{began.test} {clock(time.time() - began.at)}" for _, _, began in state.running()]
        doing = (
            now[0] if now else ", ".join(f"{part.name}: {part.phase}" for part in state.parts if not part.contact.over)
        )
        text = f"{'█' * filled}{'░' * (BAR_WIDTH - filled)} {done}/{total} {self._pace.time_left(done, total)} {doing}"
        bar = set_cell_size(" ".join(plain(text).split()), shutil.get_terminal_size().columns - 1).rstrip()
        if bar != self._bar:
            self._write(bar)
            self._bar = bar

    def close(self) -> None:
        self.update()
        self._write("")
