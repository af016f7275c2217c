"""Opens a shell on a run's host, in one side's tree."""

import contextlib
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from console.base.exit_codes import ExitCode
from console.errors import ConsoleError, suggest
from console.hosts import bootstrap
from console.hosts.agent_client import AgentClient, secrets_for_host
from console.hosts.connect import connect, on_machine
from console.hosts.link import HostError, Prompter, Unreachable
from console.hosts.session import Tell
from console.hosts.ssh.config import SshConfig
from console.hosts.ssh.openssh import openssh_command
from console.judge.answer import TrialKey
from console.model.job import Host, Job, Trial
from console.model.vocabulary import Colour, Side
from console.protocol.entry import Program
from console.providers.provider import Ready
from console.recipe.secrets import masked_error
from console.run.control.renting import Renter, rental_key
from console.run.control.retries import Retries
from console.run.control.shipping import ship
from console.run.store.recall import secrets_of, unmasked
from console.run.store.runs import new_id
from console.run.store.state import RunState
from console.schedulers.table import queue_of
from console.signals import handling

_OTHER_NAMES_OF_SIDES = {"before": Side.BASE.value, "after": Side.PATCHED.value}


class _Choice(NamedTuple):
    job: Job
    trial: Trial

    @property
    def key(self) -> TrialKey:
        return TrialKey(self.trial.question, self.trial.patch, self.job.host.lane)


def open_shell(
    state: RunState,
    prompter: Prompter,
    tell: Tell,
    *,
    host: str,
    variant: str,
    item: str,
    patch: str,
    side: str,
) -> int:
    """An empty name leaves the choice open. Returns the shell's exit code.

    If it has rented a machine, nothing needs that afterwards, and the caller must give it back.
    """
    state.run.refuse_if_bundle("open a shell")
    side = _OTHER_NAMES_OF_SIDES.get(side, side)
    whole_job, trial = _choose(state, host=host, variant=variant, item=item, patch=patch, side=side)
    default_side = Side.PATCHED if Side.PATCHED in trial.sides else Side.BASE
    chosen_side = Side(side or default_side)
    masked_job = whole_job._replace(
        questions=[whole_job.question(trial.question)],
        trials=[trial._replace(history=None)],
        reuse=None,
    )
    secrets = secrets_of(state.run)
    job = unmasked(masked_job, secrets)
    name = f"{new_id()}-shell"
    try:
        with contextlib.ExitStack() as stack:
            machine = None
            if job.host.machine.provider:
                renter = Renter(
                    rental_key(name, masked_job.host, 0), name, job.run, masked_job.host
                )
                stack.enter_context(renter.held_by_this_process())
                machine = renter.wait_for_machine(secrets, tell)[1]
            agent = stack.enter_context(_log_in(job.host, prompter, machine, tell))
            host_now = on_machine(job.host, machine)
            status = agent.status(name, job)
            ship(agent, state.manifest.source, job, status)
            arguments = [status.path, trial.sides[chosen_side], trial.sides[Side.BASE], chosen_side]
            told = secrets_for_host(masked_job, secrets)
            script = bootstrap.program_script(
                host_now, status.library, told, Program.SHELL, *arguments
            )
            pipe = agent.offer_shell(
                name, masked_job, bootstrap.interactive_script(host_now, script)
            )
            with (
                handling([signal.SIGINT], lambda _: None),  # Ctrl-C is for the shell
                handling([signal.SIGHUP], lambda _: sys.exit(ExitCode.CANCELLED)),
            ):
                return _run_on_terminal(host_now, machine, pipe)
    except HostError as error:
        raise ConsoleError(masked_error(f"{job.host.lane}: {error}", secrets)) from None


def _log_in(host: Host, prompter: Prompter, machine: Ready | None, tell: Tell) -> AgentClient:
    retries = Retries(host.machine.reconnect_timeout)
    retries.begin(host_has_answered=False, is_rented=True)
    while True:
        try:
            return connect(host, prompter, machine=machine, tell=tell)
        except Unreachable as error:
            if machine is None:
                raise
            tell("waiting for the machine")
            time.sleep(retries.seconds_to_wait(error, "Check the machine's provider and login."))


def _choose(
    state: RunState, *, host: str, variant: str, item: str, patch: str, side: str
) -> _Choice:
    """With several to choose from, the first that is not green."""
    choices = []
    for main in state.main_jobs:
        choices += [_Choice(main.job, trial) for trial in main.job.trials if trial.sides]

    def narrow(flag: str, wanted: str, names_of: Callable[[_Choice], list[str]]) -> list[_Choice]:
        if not wanted:
            return choices
        known = dict.fromkeys(name for choice in choices for name in names_of(choice) if name)
        if wanted not in known:
            advice = suggest(wanted, map(str, known))
            raise ConsoleError(f"{flag}: run {state.run.id} has no {wanted!r}. {advice}")
        return [choice for choice in choices if wanted in names_of(choice)]

    choices = narrow("--host", host, lambda c: [c.job.host.name])
    choices = narrow("--variant", variant, lambda c: [c.job.host.variant.name])
    choices = narrow("--item", item, lambda c: [c.job.question(c.trial.question).name])
    choices = narrow("--patch", patch, lambda c: [c.trial.patch or ""])
    choices = narrow("--side", side, lambda c: list(c.trial.sides))
    if not choices:
        raise ConsoleError(f"No patch of run {state.run.id} applied, so it has no side to open.")
    green = {answer.key for answer in state.judgement.answers if answer.colour is Colour.GREEN}
    excused = {answer.key for answer in state.judgement.answers if answer.variant and answer.excuse}
    return min(choices, key=lambda choice: (choice.key in excused, choice.key in green))


def _run_on_terminal(host: Host, machine: Ready | None, script_path: str) -> int:
    if machine and machine.command:
        enter = machine.terminal_command if sys.stdin.isatty() else machine.command
        return subprocess.call([*(enter or machine.command), "bash", script_path])
    wrap = "" if queue_of(host) else host.machine.wrap  # with a queue, the script wraps on the node
    command = f"{wrap} bash {shlex.quote(script_path)}"
    if host.machine.is_local:
        return subprocess.call(["bash", "-c", command])
    ssh = openssh_command(SshConfig(host.machine.ssh, host.machine.ssh_config), may_ask=True)
    terminal = "-t" if sys.stdin.isatty() else "-T"
    return subprocess.call([*ssh, terminal, "--", host.machine.ssh, command])
