"""What a job runs on, for the summary and for telling whether earlier results still hold."""

from __future__ import annotations

import os
import re
import socket
import sys

from ..evidence.events import Described, Device
from . import environment
from .bench import Bench, Stage
from .files import digest
from .stop import SetupFailed

RECORD_SECONDS = 300
OWN_PYTHON = "CONSOLE_OWN_PYTHON"
_OF_THE_SESSION = re.compile(
    r"(_|PWD|OLDPWD|SHLVL|DISPLAY|COLUMNS|LINES|WINDOWID|PYTEST_CURRENT_TEST)$|SSH_|SLURM|TERM|TMUX|XDG_SESSION|DBUS_"
)


def python_version() -> str:
    return ".".join(map(str, sys.version_info[:3]))


def require_pytest(bench: Bench) -> None:
    """A build may still install it, and the tree may be pytest's own."""
    needed = any(not unit.command for unit in bench.job.units) and not bench.host.build
    version = environment.pytest_version()
    if needed and version is None:
        raise SetupFailed(
            f"{sys.executable} has no pytest. "
            "Install it there, or point `python` or `activate` at an environment that has it."
        )
    if needed and version and version[0].isdigit() and int(version.partition(".")[0]) < 7:
        raise SetupFailed(f"{sys.executable} has pytest {version}. Upgrade it to 7 or later.")
    if os.environ.pop(OWN_PYTHON, None):
        bench.journal.notice("python3 has no pytest, so the console's own interpreter ran the tests.")


def record_outputs(bench: Bench, stage: Stage) -> dict[str, str]:
    outputs = {}
    for name, command in bench.host.record.items():
        env = bench.environment(stage, {"PYTHONSAFEPATH": "1"})
        done = bench.shell(command, f"record {name}", stage.root, env, RECORD_SECONDS)
        outputs[name] = done.output if done.ok else done.summary(2)
    return outputs


def describe(bench: Bench, stage: Stage, devices: list[Device], record: dict[str, str], setting: str) -> Described:
    variables = {**os.environ, **{name: value for unit in bench.job.units for name, value in unit.env.items()}}
    steady = {name: value for name, value in os.environ.items() if not _OF_THE_SESSION.match(name)}
    hardware = [(device.model, device.driver, device.number) for device in devices]
    return Described(
        hostname=socket.gethostname(),
        python=python_version(),
        executable=sys.executable,
        pytest=environment.pytest_version() or "",
        system=f"{os.uname().sysname} {os.uname().machine}",
        workdir=str(bench.layout.root),
        tree=str(stage.root),
        devices=devices,
        record=record,
        variables={name: value for name, value in sorted(variables.items()) if name.startswith("PYTORCH_TEST")},
        fingerprint=digest(socket.gethostname(), bench.host, hardware, setting, steady),
    )
