"""Follows a run from a command, and ends with its summary and exit code."""

import signal
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from console.cli.live import LiveLog
from console.cli.terminal import TerminalPrompter, say
from console.errors import ConsoleError
from console.evidence.secrets import Secrets
from console.recipe.model import Options
from console.report import export
from console.run.control import Controller
from console.run.plan import Plan
from console.run.state import RunState
from console.run.store import StoredRun

TICK_SECONDS = 0.03
UNDECIDED, CANCELLED = 3, 130


class Outputs(NamedTuple):
    json: Path | None = None
    markdown: Path | None = None
    junit: Path | None = None
    quiet: bool = False
    detach: bool = False


def read_flags(flags: dict[str, Any]) -> tuple[Options, Outputs]:
    candidates = [
        {"file": str(Path(c).absolute())} if Path(c).is_file() else {"branch": c} for c in flags.get("candidates", ())
    ]
    options = Options(
        hosts=list(flags.get("hosts", ())), items=list(flags.get("items", ())), patches=list(flags.get("patches", ())),
        base=flags.get("base", ""), runs=flags.get("runs") or 0, fetch=flags.get("fetch", False), candidates=candidates,
    )  # fmt: skip
    outputs = Outputs(**{name: flags[name] for name in Outputs._fields if name in flags})
    if outputs.detach and (outputs.json or outputs.markdown or outputs.junit):
        raise ConsoleError(
            "With --detach there is no summary yet. Give --json, --markdown or --junit to `console attach`."
        )
    return options, outputs


def start(plan: Plan, outputs: Outputs) -> int:
    run = plan.save()
    if outputs.detach:
        return _dispatch(run, plan.secrets)
    if not outputs.quiet:
        say(f"Run {run.id}: {run.manifest.title}", err=True)
    return finish(follow(run, outputs.quiet, plan.secrets), outputs)


def _dispatch(run: StoredRun, secrets: Secrets) -> int:
    controller = Controller(run, TerminalPrompter(), secrets).start(follow=False)
    while controller.active:
        controller.wait(TICK_SECONDS)
    state = RunState(run)
    state.remember_outcome()
    say(run.id)
    failed = [part for part in state.parts if part.contact.reason]
    for part in failed:
        say(f"{part.name}: {part.contact.detail}", err=True)
    return UNDECIDED if failed else 0


def follow(
    run: StoredRun, quiet: bool, secrets: Secrets | None = None, owns_run: bool = True, cancel: bool = False,
    from_start: bool = True,
) -> RunState:  # fmt: skip
    """Ctrl-C cancels a run that this command owns, and otherwise only stops following it."""
    state, prompter = RunState(run), TerminalPrompter()
    live = LiveLog(state, quiet, from_start)
    prompter.pause = live.paused
    controller = Controller(run, prompter, secrets)
    interrupts: list[int] = []
    handlers = {
        number: signal.signal(number, lambda n, _: interrupts.append(n)) for number in (signal.SIGINT, signal.SIGTERM)
    }
    if cancel:
        controller.cancel()
    controller.start()
    try:
        state.refresh()
        while not state.over:
            live.update()
            if not controller.active:
                state.refresh()
                if not state.over:
                    raise ConsoleError(
                        f"The results could not be stored. Free some space, then `console attach {run.id}`."
                    )
            controller.wait(TICK_SECONDS)
            if interrupts and not owns_run:
                controller.leave()
                live.say(f"Run {run.id} goes on. `console attach {run.id}` follows it again.")
                sys.exit(CANCELLED)
            if interrupts and not cancel:
                cancel = True
                live.say("Stopping on the hosts. Ctrl-C again stops waiting for them.")
                controller.cancel()
                time.sleep(0.2)
                interrupts.clear()  # a terminal or a supervisor may deliver one interrupt twice
            elif interrupts:
                controller.abandon()
            state.refresh()
    finally:
        live.close()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    state.remember_outcome()
    return state


def finish(state: RunState, outputs: Outputs) -> int:
    problems = []
    for form in ("json", "markdown", "junit"):
        if path := getattr(outputs, form):
            try:
                export.to_file(state, form, path, [])
            except ConsoleError as error:
                problems.append(str(error))
    export.to_stream(state, "markdown", sys.stdout.buffer, [])
    sys.stdout.flush()
    for problem in problems:
        say(f"Error: {problem}", err=True)
    code = UNDECIDED if state.exit_code is None else state.exit_code
    return code or (UNDECIDED if problems else 0)
