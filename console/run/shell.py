"""Opens a shell on a run's host, in one side's tree."""

import contextlib
import json
import shlex
import subprocess
import sys

from console.errors import ConsoleError
from console.evidence.codec import to_plain
from console.evidence.inquiry import GREEN
from console.evidence.job import Job, Trial
from console.hosts import scripts
from console.hosts.link import HostError, Prompter
from console.hosts.process_link import openssh_command
from console.hosts.session import connect
from console.hosts.ssh_config import SshConfig
from console.recipe.checker import suggest
from console.run import store
from console.run.control import secrets_of
from console.run.driver import ship, unmasked
from console.run.state import RunState


def _choose(state: RunState, host: str, item: str, patch: str, side: str) -> tuple[Job, Trial]:
    """With several to choose from, the first that is not green."""
    choices = [(part.job, trial) for part in state.main_parts for trial in part.job.trials if trial.sides]
    for flag, wanted, names in (
        ("--host", host, lambda job, trial: [job.host.name]),
        ("--item", item, lambda job, trial: [job.unit(trial.unit).name]),
        ("--patch", patch, lambda job, trial: [trial.patch or ""]),
        ("--side", side, lambda job, trial: list(trial.sides)),
    ):
        known = list(dict.fromkeys(name for choice in choices for name in names(*choice) if name))
        if wanted and wanted not in known:
            raise ConsoleError(f"{flag}: run {state.run.id} has no {wanted!r}. {suggest(wanted, known)}")
        choices = [choice for choice in choices if not wanted or wanted in names(*choice)]
    if not choices:
        raise ConsoleError(f"No patch of run {state.run.id} applied, so it has no side to open.")
    green = {(r.unit.key, r.patch, r.host) for r in state.judgement.results if r.colour == GREEN}
    return min(choices, key=lambda choice: (choice[1].unit, choice[1].patch, choice[0].host.name) in green)


def open_shell(state: RunState, prompter: Prompter, host_name: str, item: str, patch: str, side: str) -> int:
    state.run.require_own("open a shell")
    side = {"before": "base", "after": "patched"}.get(side, side)
    stored, trial = _choose(state, host_name, item, patch, side)
    side = side or ("patched" if "patched" in trial.sides else "base")
    stored = stored._replace(units=[stored.unit(trial.unit)], trials=[trial._replace(history=None)], reuse=None)
    secrets = secrets_of(state.run)
    job, name = unmasked(stored, secrets), f"{store.new_id()}-shell"
    host = job.host
    try:
        with contextlib.closing(connect(host, prompter)) as session:
            status = session.call("status", job=name, project=job.project, wanted=job.commits())
            ship(session, state.manifest.source, job, status, lambda _: None)
            session.call("submit", job=name, spec=to_plain(stored), secrets=None)
            arguments = [status["path"], trial.sides[side], trial.sides["base"], side]
            script = scripts.module_script(host, status["library"], json.dumps(secrets.by_mask), "shell", *arguments)
            pipe = session.call("offer", job=name, script=scripts.interactive_script(host, script))["path"]
            command = f"{host.wrap if host.slurm is None else ''} bash {shlex.quote(pipe)}"
            if host.ssh == "local":
                return subprocess.call(["bash", "-c", command])
            ssh = openssh_command(host, SshConfig(host.ssh, host.ssh_config), may_ask=True)
            return subprocess.call([*ssh, "-t" if sys.stdin.isatty() else "-T", "--", host.ssh, command])
    except HostError as error:
        raise ConsoleError(f"{host.name}: {error}") from None
