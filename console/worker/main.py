"""The worker: does a job from wherever its journal stands, and leaves the host in order."""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from ..base.files import is_disk_full, remove, require_space
from ..base.locks import Lock
from ..model import events as ev
from ..model.vocabulary import Reason
from ..protocol.layout import JobFolder
from . import upkeep
from .errors import Halt
from .job.context import JobContext, open_job
from .job.journal import Journal
from .job.processes import (
    adopt_orphans,
    job_mark,
    kill_all,
    marked,
    own_children,
    stop_ignoring_signals,
)
from .job.turn import in_turn
from .loop import JobLoop
from .setup import set_up

LOCK_SECONDS = 30


def main(path: str) -> None:
    gc.set_threshold(100_000)  # results are many objects, with no cycles
    folder = JobFolder(Path(path))
    lock = Lock(folder.lock)
    if lock.take_within(LOCK_SECONDS) and not folder.done.exists():
        folder.started.touch()
        _guard(folder, lambda: _work(folder))


def _guard(folder: JobFolder, task: Callable[[], None]) -> None:
    """Runs the task in a child and, however that ends, kills all that it left."""

    def leftovers() -> list[int]:
        return [*marked(job_mark(folder)), *own_children()]  # tests go before their files' keeper

    kill_all(leftovers)  # of a worker that was killed along with its guard
    adopt_orphans()
    pid = os.fork()
    if pid == 0:
        try:
            adopt_orphans()
            stop_ignoring_signals()
            task()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: os.kill(pid, signal.SIGKILL))
    os.waitpid(pid, 0)
    kill_all(leftovers)


def _work(folder: JobFolder) -> None:
    """On a full disk the job is left unfinished, so that a later worker can go on."""
    try:
        _finish_job(open_job(folder))
    except OSError as error:
        if not is_disk_full(error):
            raise
        remove(folder.scratch)
        folder.full.touch()


def _finish_job(context: JobContext) -> None:
    journal = context.journal
    if not journal.evidence.is_finished:
        if context.folder.was_full.exists():  # the test that was running is not to blame
            journal.phase("going on after a full disk")
            context.folder.was_full.unlink()
        _note_restart(journal, context.folder.moved)
        if halt := _run(context):
            journal.emit(halt)
        remove(context.folder.scratch)
        with contextlib.suppress(OSError):
            has_built = bool(journal.evidence.builds)
            upkeep.trim(context.work_folder, context.job.host.machine.keep, has_built)
        journal.drain()  # the log is whole before the journal says that the job has ended
        journal.emit(ev.JobFinished(at=time.time()))
        journal.drain()
    context.folder.done.touch()


def _run(context: JobContext) -> ev.JobHalted | None:
    try:
        with in_turn(context), set_up(context, reuses_kernels=True) as (workspace, slots):
            JobLoop(context, workspace, slots).run()
            workspace.keep_kernels()
    except Halt as halt:
        if halt.reason is not Reason.CANCELLED:
            require_space(context.folder.path)
        return ev.JobHalted(halt.reason, halt.detail)
    except OSError as error:
        if is_disk_full(error):
            raise
        return ev.JobHalted(Reason.SETUP_FAILED, f"{error}. Check `workdir` and `lock_dir`.")
    except Exception:
        require_space(context.folder.path)
        detail = f"A bug in the console's worker; please report it.\n{traceback.format_exc()}"
        return ev.JobHalted(Reason.SETUP_FAILED, detail)
    return None


def _note_restart(journal: Journal, moved: Path) -> None:
    evidence = journal.evidence
    if moved.exists():  # the test that was running is not to blame
        journal.phase("going on from the copy of the journal")
        journal.emit(ev.WorkerRestarted(tests=[]))
        journal.notice(f"{moved.read_text()}. The run went on in a new one.")
        if not all((moved.parent / path).exists() for path in evidence.artifacts):
            journal.notice("The artifacts from before that are lost.")
        moved.unlink()
        return
    if evidence.described is None:  # this is the first worker
        return
    running = list(evidence.running.values())
    journal.emit(ev.WorkerRestarted(tests=[began.test for began in running]))
    when = "between tests"
    if running:
        tests = [f"{began.test} on {evidence.launches[began.process].label}" for began in running]
        when = f"while {', '.join(tests)} ran"
    journal.notice(f"The worker or its host stopped {when}. The run went on from there.")
