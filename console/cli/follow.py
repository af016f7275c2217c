"""Follows a run from a command, and ends with its summary and exit code."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from console.base.exit_codes import ExitCode
from console.base.secrets import Secrets
from console.cli.flags import Outputs
from console.cli.live import LiveLog
from console.cli.machines import outliving_terminal, settle
from console.cli.terminal import TerminalPrompter, approve_settings, noting_interrupts, say
from console.errors import ConsoleError, Interrupted
from console.report import export
from console.report.formats import Format
from console.report.next_steps import lacks_root_cause
from console.run.control.controller import Controller, conclude
from console.run.planning.plan import Plan, unapproved_edits
from console.run.store.runs import StoredRun, find_by_id
from console.run.store.state import RunState

TICK_SECONDS = 0.03


def start(plan: Plan, outputs: Outputs) -> ExitCode:
    run = save(plan, outputs)
    secrets = {run.id: plan.secrets}
    if outputs.detach:
        return dispatch({"": run}, run.id, secrets, outputs.quiet)
    state = RunState(run)
    follow({"": state}, run.id, quiet=outputs.quiet, verbose=outputs.verbose, secrets=secrets)
    return finish(state, outputs)


def save(plan: Plan, outputs: Outputs) -> StoredRun:
    for edit in unapproved_edits([plan]):
        approve_settings(edit, outputs.yes)
    run = plan.save()
    if not (outputs.quiet or outputs.detach):
        say(f"Run {run.id}: {run.manifest.heading}", err=True)
    return run


def dispatch(
    runs: dict[str, StoredRun], name: str, secrets: dict[str, Secrets], quiet: bool
) -> ExitCode:
    """`runs` are by their recipe, where there are several. `name` is what `attach` takes."""
    if any(job.job().host.machine.provider for run in runs.values() for job in run.jobs()):
        # A shard may get its machine only once another has ended and given its own back.
        states = {recipe: RunState(run) for recipe, run in runs.items()}
        if follow(states, name, quiet=quiet, secrets=secrets, until_dispatched=True):
            return ExitCode.CANCELLED
    else:
        with contextlib.closing(Controller(TerminalPrompter())) as controller:
            controller.start(runs.values(), secrets, follow=False)
            controller.wait_for_all()
    say(name)
    code = ExitCode.GREEN
    for recipe, run in runs.items():
        state = RunState(run)
        state.save_brief()
        if not all(job.contact.is_submitted or job.contact.is_over for job in state.jobs):
            raise _not_stored(run, name)
        for job in state.jobs:
            if job.contact.reason:
                say(f"{recipe} {job.name}: {job.contact.detail}".lstrip(), err=True)
                code = ExitCode.UNDECIDED
    return code


def follow(
    states: dict[str, RunState],
    name: str,
    *,
    quiet: bool,
    secrets: Mapping[str, Secrets] = {},
    verbose: bool = False,
    owns_run: bool = True,
    cancel: bool = False,
    from_start: bool = True,
    until_dispatched: bool = False,
    is_outdated: Callable[[], bool] = lambda: False,
) -> bool:
    """`states` are by their recipe; a lone run's is empty. Returns whether Ctrl-C was pressed.

    That cancels runs which this command owns, and otherwise only stops following them.
    """
    live = LiveLog(states, quiet, verbose, from_start)
    controller = Controller(TerminalPrompter(pause=live.paused))
    was_interrupted = False
    runs = [state.run.id for state in states.values()]
    with noting_interrupts() as interrupts, contextlib.ExitStack() as ending:
        if any(state.rents_machines for state in states.values()):
            ending.enter_context(outliving_terminal())
        ending.callback(settle, controller.returns, runs, quiet)
        ending.callback(live.close)
        ending.callback(controller.close)
        is_cancelling = cancel
        controller.start([state.run for state in states.values()], secrets, cancel=cancel)
        going = _still_going(states.values(), controller, name)
        while going:
            live.update()
            controller.returns.look()
            for line in () if quiet else controller.returns.take_news():
                live.say(line)
            controller.wait(TICK_SECONDS * min(len(going), 10))
            was_interrupted |= bool(interrupts)
            if interrupts and not owns_run:
                controller.leave()
                what = "Run" if "" in states else "Batch"
                live.say(f"{what} {name} goes on. `console attach {name}` follows it again.")
                sys.exit(ExitCode.CANCELLED)
            if interrupts and is_cancelling:
                controller.abandon()
            elif interrupts:
                is_cancelling = True
                live.say("Stopping on the hosts. Ctrl-C again stops waiting for them.")
                controller.cancel()
                time.sleep(0.2)
                interrupts.clear()  # a terminal or a supervisor may deliver one interrupt twice
            elif not is_cancelling and is_outdated():
                is_cancelling = True
                controller.cancel()
            elif not is_cancelling and until_dispatched and controller.is_dispatched:
                controller.leave()
                controller.wait_for_all()
                break
            going = _still_going(going, controller, name)
    return was_interrupted or bool(interrupts)


def _still_going(states: Iterable[RunState], controller: Controller, name: str) -> list[RunState]:
    has_drivers = controller.running  # read first, so that the states cover all that they stored
    going = []
    for state in states:
        state.refresh()
        if state.is_over:
            conclude(state)
        elif has_drivers:
            going.append(state)
        else:  # a driver could not even write down that it gave up
            raise _not_stored(state.run, name)
    return going


def _not_stored(run: StoredRun, name: str) -> Interrupted:
    return Interrupted(
        f"The results could not be stored in {run.path}. "
        f"Free some space there. Then `console attach {name}` goes on."
    )


def finish(state: RunState, outputs: Outputs) -> ExitCode:
    if state.stands_for:
        with contextlib.suppress(ConsoleError):  # `clean` has removed it
            state = RunState(find_by_id(state.stands_for))
        say(
            f"Everything in run {state.run.id} is green and nothing has changed, so nothing ran. "
            "This is its summary.",
            err=True,
        )
    code = end_with(
        state.exit_code,
        outputs,
        to_file=lambda form, path: export.to_file(state, form, path),
        to_stdout=lambda: export.to_stream(state, Format.MARKDOWN, sys.stdout.buffer),
    )
    if not outputs.quiet:
        ask_for_root_cause(state)
    return code


def ask_for_root_cause(state: RunState) -> None:
    """On standard error, since the summary is for the reviewer."""
    if lacks_root_cause(state):
        say(
            "A reviewer will ask why the bug happened. To add the root cause to the summary:\n"
            f"  console export {state.run.id} --notes 'The cause was ...'",
            err=True,
        )


def end_with(
    code: ExitCode | None,
    outputs: Outputs,
    to_file: Callable[[Format, Path], object],
    to_stdout: Callable[[], object],
) -> ExitCode:
    """Writes the summaries. One that was asked for and is lacking keeps the code from green."""
    problems = []
    for form, path in outputs.files.items():
        try:
            to_file(form, path)
        except ConsoleError as error:
            problems.append(str(error))
    to_stdout()
    sys.stdout.flush()
    for problem in problems:
        say(f"Error: {problem}", err=True)
    if code is None or (problems and code is ExitCode.GREEN):
        return ExitCode.UNDECIDED
    return code
