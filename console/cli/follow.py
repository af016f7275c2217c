"""Follows a run from a command, and ends with its summary and exit code."""

import contextlib
import signal
import sys
import time
from collections.abc import Iterator

from console.base.exit_codes import ExitCode
from console.base.secrets import Secrets
from console.cli.flags import Outputs
from console.cli.live import LiveLog
from console.cli.terminal import TerminalPrompter, say
from console.errors import ConsoleError, Interrupted
from console.report import export
from console.report.formats import Format
from console.run.control.controller import Controller
from console.run.planning.plan import Plan
from console.run.store.runs import StoredRun
from console.run.store.state import RunState

TICK_SECONDS = 0.03


def start(plan: Plan, outputs: Outputs) -> ExitCode:
    run = plan.save()
    if outputs.detach:
        return _dispatch(run, plan.secrets)
    if not outputs.quiet:
        say(f"Run {run.id}: {run.manifest.title}", err=True)
    state = follow(run, quiet=outputs.quiet, verbose=outputs.verbose, secrets=plan.secrets)
    return finish(state, outputs)


def _dispatch(run: StoredRun, secrets: Secrets) -> ExitCode:
    controller = Controller(run, TerminalPrompter(), secrets).start(follow=False)
    while controller.is_active:
        controller.wait(TICK_SECONDS)
    state = RunState(run)
    state.save_brief()
    say(run.id)
    if not all(job.contact.is_submitted or job.contact.is_over for job in state.jobs):
        raise _not_stored(run)
    failed = [job for job in state.jobs if job.contact.reason]
    for job in failed:
        say(f"{job.name}: {job.contact.detail}", err=True)
    return ExitCode.UNDECIDED if failed else ExitCode.GREEN


def follow(
    run: StoredRun,
    *,
    quiet: bool,
    verbose: bool = False,
    secrets: Secrets | None = None,
    owns_run: bool = True,
    cancel: bool = False,
    from_start: bool = True,
) -> RunState:
    """Ctrl-C cancels a run that this command owns, and otherwise only stops following it."""
    state = RunState(run)
    live = LiveLog(state, quiet, verbose, from_start)
    controller = Controller(run, TerminalPrompter(pause=live.paused), secrets)
    with _noting_interrupts() as interrupts, contextlib.closing(live):
        is_cancelling = cancel
        if cancel:
            controller.cancel()
        controller.start()
        state.refresh()
        while not state.is_over:
            live.update()
            if not controller.is_active:
                _refuse_unless_stored(state)
            controller.wait(TICK_SECONDS)
            if interrupts and not owns_run:
                controller.leave()
                live.say(f"Run {run.id} goes on. `console attach {run.id}` follows it again.")
                sys.exit(ExitCode.CANCELLED)
            if interrupts and is_cancelling:
                controller.abandon()
            elif interrupts:
                is_cancelling = True
                live.say("Stopping on the hosts. Ctrl-C again stops waiting for them.")
                controller.cancel()
                time.sleep(0.2)
                interrupts.clear()  # a terminal or a supervisor may deliver one interrupt twice
            state.refresh()
    state.save_brief()
    return state


@contextlib.contextmanager
def _noting_interrupts() -> Iterator[list[int]]:
    interrupts: list[int] = []
    earlier_handlers = {}
    for number in (signal.SIGINT, signal.SIGTERM):
        earlier_handlers[number] = signal.signal(number, lambda n, _: interrupts.append(n))
    try:
        yield interrupts
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def _refuse_unless_stored(state: RunState) -> None:
    """Every driver has ended, so the run is over unless one could not even write that down."""
    state.refresh()
    if not state.is_over:
        raise _not_stored(state.run)


def _not_stored(run: StoredRun) -> Interrupted:
    return Interrupted(
        f"The results could not be stored in {run.path}. "
        f"Free some space there. Then `console attach {run.id}` goes on."
    )


def finish(state: RunState, outputs: Outputs) -> ExitCode:
    problems = []
    for form, path in outputs.files.items():
        try:
            export.to_file(state, form, path)
        except ConsoleError as error:
            problems.append(str(error))
    export.to_stream(state, Format.MARKDOWN, sys.stdout.buffer)
    sys.stdout.flush()
    for problem in problems:
        say(f"Error: {problem}", err=True)
    if state.exit_code is None or (problems and state.exit_code is ExitCode.GREEN):
        return ExitCode.UNDECIDED
    return state.exit_code
