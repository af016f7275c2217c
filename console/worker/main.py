"""The worker: does a job from wherever its journal stands, and leaves the host in order."""

from __future__ import annotations

import contextlib
import errno
import gc
import json
import os
import signal
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from ..evidence import events as ev
from ..evidence.codec import from_plain
from ..evidence.job import Job
from ..evidence.secrets import Secrets
from . import describe, environment, upkeep
from .bench import Bench
from .files import digest, read_json, remove
from .gitstore import LOCATORS
from .journal import Journal
from .lanes import Lanes
from .layout import JobFolder
from .locks import Lock
from .processes import adopt_orphans, kill_all, marked, own_children
from .schedule import Schedule
from .stop import Halt
from .workspace import Workspace

SECRETS = "CONSOLE_SECRETS"
LOCK_SECONDS = 30


def main(path: str) -> None:
    gc.set_threshold(100_000)  # results are many objects, with no cycles
    folder = JobFolder(Path(path))
    lock = Lock(folder.lock)
    if lock.take_within(LOCK_SECONDS) and not folder.done.exists():
        folder.started.touch()
        guard(folder, lambda: work(open_bench(folder)))


def guard(folder: JobFolder, task: Callable[[], None]) -> None:
    """Runs the task in a child and, however that ends, kills all that it left."""

    def leftovers() -> list[int]:
        return [*own_children(), *marked(f"{folder.path}/")]

    kill_all(leftovers)  # of a worker that was killed along with its guard
    adopt_orphans()
    pid = os.fork()
    if pid == 0:
        try:
            adopt_orphans()
            task()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: os.kill(pid, signal.SIGKILL))
    os.waitpid(pid, 0)
    kill_all(leftovers)


def open_bench(folder: JobFolder, echo: bool = False) -> Bench:
    secrets = Secrets(json.loads(os.environ.pop(SECRETS, "{}")))
    stored = read_json(folder.spec)
    job, clear = from_plain(Job, stored), from_plain(Job, secrets.unmask(stored))
    # Names stay masked: they are the keys that the controller reads the events by.
    job = job._replace(host=clear.host, units=[c._replace(name=u.name) for c, u in zip(clear.units, job.units)])
    secrets.learn(os.environ.items())
    for name in LOCATORS:
        os.environ.pop(name, None)
    remove(folder.scratch)
    folder.scratch.mkdir()
    return Bench(job, folder, Journal(folder, secrets, echo))


@contextlib.contextmanager
def set_up(bench: Bench) -> Iterator[tuple[Workspace, Lanes]]:
    workspace, lanes = Workspace(bench), Lanes(bench)
    try:
        describe.require_pytest(bench)
        stage = workspace.open()
        if bench.job.units:
            lanes.open()
        record = describe.record_outputs(bench, stage)
        toolchain, packages = environment.toolchain(bench.host, record), environment.installed_packages(stage.root)
        workspace.settle_toolchain(toolchain, packages)
        earlier = bench.ledger.described
        described = describe.describe(bench, stage, lanes.devices, record, digest(toolchain, packages))
        bench.journal.emit(described)
        if earlier is None:
            _reuse(bench, described)
        elif [d[:5] for d in earlier.devices] != [d[:5] for d in described.devices] or (
            earlier.hostname != described.hostname
        ):
            for unit in Schedule(bench, workspace, lanes).unfinished_units():  # both sides need the same device
                bench.journal.emit(ev.Discarded(unit))
        yield workspace, lanes
    finally:
        lanes.close()
        workspace.close()


def _reuse(bench: Bench, described: ev.Described) -> None:
    reuse = bench.job.reuse
    if reuse and reuse.fingerprint == described.fingerprint:
        for event in filter(None, map(ev.decode, reuse.events)):
            bench.journal.emit(event, flush=False)
        bench.journal.notice(
            f"The base's results are reused from run {reuse.run}: tree, host and environment are the same."
        )


def _note_interruption(bench: Bench) -> None:
    ledger = bench.ledger
    if ledger.described is None:
        return
    running = [f"{began.test} on {ledger.launches[n].label}" for n, began in ledger.running.items()]
    bench.journal.emit(ev.Interrupted([began.test for began in ledger.running.values()]))
    during = f"while {', '.join(running)} ran" if running else "between tests"
    bench.journal.notice(f"The worker or its host stopped {during}. The run went on from there.")


def work(bench: Bench) -> None:
    journal = bench.journal
    if bench.ledger.finished is None:
        _note_interruption(bench)
        try:
            with set_up(bench) as (workspace, lanes):
                Schedule(bench, workspace, lanes).run()
        except Halt as halt:
            journal.emit(ev.Halted(halt.reason, halt.detail))
        except OSError as error:
            remove(bench.folder.scratch)
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            advice = (
                "Free space with `console clean`, or move `workdir`." if full else "Check `workdir` and `lock_dir`."
            )
            journal.emit(ev.Halted("setup_failed", f"{error}. {advice}"))
        except Exception:
            journal.emit(
                ev.Halted("setup_failed", f"A bug in the console's worker; please report it.\n{traceback.format_exc()}")
            )
        remove(bench.folder.scratch)
        with contextlib.suppress(OSError):
            upkeep.trim(bench.layout, bench.host.keep, bool(bench.ledger.builds))
        journal.emit(ev.Finished(time.time()))
    bench.folder.done.touch()
