"""The app in a real terminal, on a very large run."""

import contextlib
import os
import re
import statistics
import threading
import time
from pathlib import Path

import pexpect

from benchmarks.peers import SWEEP
from benchmarks.rig import Rig, own_peak, report
from console.base.locks import Lock
from console.base.secrets import Secrets
from console.judge.run_request import RunRequest
from console.model import events as ev
from console.model.vocabulary import Status
from console.recipe.load import load_recipe
from console.run.planning.plan import make_plan
from console.run.store.jobs import Contact
from console.run.store.runs import StoredRun
from console.worker.job.journal import Journal
from tests.support.project import CONSOLE

TESTS, LINES, LINES_A_SECOND = 50_000, 1_000_000, 20_000
ESCAPES = re.compile(r"\x1b\[[0-9;?]*[a-zA-Z]")


def _name(number: int) -> str:
    return f"tests/test_ops_{number // 500}.py::TestOps::test_op_{number:05}"


def _chatter(journal: Journal, count: int) -> None:
    journal.write_lines(
        "patched",
        "\n".join(
            f"step {n}: loss 0.1234 \x1b[32mok\x1b[0m in a line of common length"
            for n in range(count)
        ),
    )
    journal.flush()


def _large_run(recipe: Path) -> tuple[StoredRun, Journal]:
    """Written through the worker's own journal; running it for real would only take longer."""
    run = make_plan(load_recipe(recipe)).save()
    folder = run.jobs()[0]
    journal, trial = Journal(folder, Secrets()), folder.job().trials[0]
    for side, tree in trial.sides.items():
        process = journal.launch(RunRequest(trial.question, tree, side, tree, 1), side)
        journal.emit(ev.Collected(process, [_name(number) for number in range(TESTS)]))
        for number in range(TESTS):
            journal.emit(
                ev.Result(process, _name(number), Status.PASSED, 3, 1000, 1100), flush=False
            )
    for _ in range(LINES // 10_000):
        _chatter(journal, 10_000)
    folder.save_contact(Contact(is_submitted=True))
    return run, journal


def _answer_times(app: pexpect.spawn, steps: list[tuple[str, str]]) -> list[float]:
    """From each key to the first sight of what only that key brings onto the screen."""
    times = []
    for key, sign in steps:
        pause_ends = time.monotonic() + 0.11
        while (pause := pause_ends - time.monotonic()) > 0:
            with contextlib.suppress(pexpect.TIMEOUT):
                app.read_nonblocking(1 << 20, pause)
        started = time.perf_counter()
        app.send(key)
        seen = ""
        while sign not in ESCAPES.sub("", seen):
            seen = seen[-2000:] + app.read_nonblocking(1 << 20, 30)
        times.append(1000 * (time.perf_counter() - started))
    return times


def app(rig: Rig) -> None:
    """50,000 tests and 1,000,000 lines at 200x50, with 20,000 more lines each second"""
    project = rig.project().with_bug()
    os.environ["CONSOLE_HOME"] = project.env["CONSOLE_HOME"]
    run, journal = _large_run(project.recipe(SWEEP))
    following = Lock(run.jobs()[0].lock)
    following.take()  # as another console would, so that the app only reads

    def open_run(from_home: bool = False) -> tuple[pexpect.spawn, float]:
        started = time.perf_counter()
        env = project.env | {"TERM": "xterm-256color"}
        child = pexpect.spawn(
            CONSOLE,
            [] if from_home else ["tui", run.id],
            env=env,
            cwd=project.root,
            dimensions=(50, 200),
            encoding="utf-8",
            maxread=1 << 20,
        )
        child.delaybeforesend = None
        if from_home:
            child.expect(f"run {run.id}")
            started = time.perf_counter()
            child.send("\r")
        child.expect("test_op_00001", timeout=60)
        return child, time.perf_counter() - started

    def open_and_close(from_home: bool) -> float:
        child, seconds = open_run(from_home)
        child.close(force=True)
        return seconds

    opening = rig.race(
        {"from Home": lambda: open_and_close(True), "from the shell": lambda: open_and_close(False)}
    )
    for start, seconds in opening.items():
        report(f"opening the run {start}", seconds, 2, " s")
    child, _ = open_run()
    stop = threading.Event()

    def pour() -> None:
        started = time.monotonic()
        for tick in range(1, 10**9):
            if stop.wait(started + tick / 20 - time.monotonic()):
                return
            _chatter(journal, LINES_A_SECOND // 20)

    threading.Thread(target=pour).start()
    try:
        table = _answer_times(child, [("j", f"▶  {_name(number)}") for number in range(100)])
        _answer_times(child, [("2", "following")])
        log = _answer_times(child, [("k", "G follows"), ("G", "following")] * 50)
        peak = own_peak(child.pid)
    finally:
        stop.set()
        child.close(force=True)
    for view, times in (("table", table), ("log", log)):
        report(
            f"a key in the {view}, 95th percentile",
            statistics.quantiles(times, n=20)[-1],
            100,
            " ms",
        )
    report("memory", peak, 250, " MB")


BENCHMARKS = {"app": app}
