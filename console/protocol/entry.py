"""Which packages travel to a host, and how one of their modules is started there."""

from __future__ import annotations

import os

from ..base.enums import StrEnum

TRAVELLING_PACKAGES = ("base", "model", "protocol", "judge", "questions", "schedulers", "worker")
# On a host they lie under this name, so that a project may have a `console` of its own.
PACKAGE_ON_HOST = "_patch_console"
# The folder that holds this package: on a host, the one that the code was uploaded to.
LIBRARY = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

SECRETS_VARIABLE = "CONSOLE_SECRETS"  # hands a worker the values behind its job's masks
OWN_PYTHON_VARIABLE = "CONSOLE_OWN_PYTHON"  # set where the console's interpreter stands in
IMAGE_VARIABLE = "CONSOLE_IMAGE"  # what tells this container's image from any other
NODE_VARIABLE = "CONSOLE_NODE"  # the machine below a pod
GPUS_VARIABLE = "CONSOLE_GPUS"  # how many a provider has given to this machine
TOOLS_VARIABLE = "CONSOLE_HOST_TOOLS"  # the GPU vendors' tools outside this container
SETUP_FAILED = "patch-console setup failed:"  # starts a script's last words
# Bash that runs a script from a variable, so that its secrets never show in the list of processes.
SCRIPT_VARIABLE = "CONSOLE_SCRIPT"
RUN_SCRIPT = f'console_script=${SCRIPT_VARIABLE}; unset {SCRIPT_VARIABLE}; eval "$console_script"'

# `-c` puts the current folder on sys.path, where an unbuilt ./torch would shadow the installed one.
# Imports make many objects and little garbage, so the collector rests until they are done.
_STARTER = (
    "import gc, sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; gc.disable(); "
    "main = __import__(sys.argv[2], fromlist=['main']).main; gc.enable(); "
    "del sys.path[0]; main(*sys.argv[3:])"
)


class Program(StrEnum):
    """The modules that are started as processes. Each has a function `main`."""

    AGENT = f"{PACKAGE_ON_HOST}.worker.agent"
    WORKER = f"{PACKAGE_ON_HOST}.worker.main"
    SHELL = f"{PACKAGE_ON_HOST}.worker.shell"
    KEEPER = f"{PACKAGE_ON_HOST}.worker.workspace.keeper"
    PYTEST = f"{PACKAGE_ON_HOST}.worker.runners.pytest.inside.main"
    RANK = f"{PACKAGE_ON_HOST}.worker.runners.pytest.inside.rank"


def python_arguments(library: str, program: Program, *arguments: str) -> list[str]:
    # A recipe is UTF-8 in any locale. Tests keep the mode that the user's shell would give them.
    mode = [] if program is Program.PYTEST else ["-X", "utf8"]
    if program is Program.RANK:  # it has the tests' environment, and must run none of their code
        mode += ["-I", "-S"]
    return [*mode, "-c", _STARTER, library, program.value, *arguments]


def command(python: str, program: Program, *arguments: str) -> list[str]:
    """On a host: starts a program with this process's code."""
    return [python, *python_arguments(LIBRARY, program, *arguments)]
