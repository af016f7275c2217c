"""An interactive shell in one side's tree, under the same locks and leases as a run."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from pathlib import Path

from ..base.exit_codes import ExitCode
from ..base.files import remove
from ..base.locks import Lock
from ..protocol.layout import JobFolder
from .errors import Halt, UnusableTree
from .job.context import JobContext, open_job
from .sanitizers.table import TOOLS
from .setup import set_up


def main(path: str, commit: str, base: str, label: str) -> None:
    folder = JobFolder(Path(path))
    Lock(folder.lock).take()
    context = open_job(folder, echo=True)
    signal.signal(signal.SIGHUP, lambda *_: None)  # the checkout must still be handed back
    try:
        code = _run_shell(context, commit, base, label)
    except (Halt, UnusableTree, OSError) as error:
        print(context.journal.secrets.mask(f"Error: {error}"), file=sys.stderr)
        code = ExitCode.UNDECIDED
    except KeyboardInterrupt:
        code = ExitCode.CANCELLED
    remove(folder.path)
    sys.exit(code)


def _run_shell(context: JobContext, commit: str, base: str, label: str) -> int:
    job = context.job
    with set_up(context) as (workspace, slots):
        tree = workspace.place(commit, base, label)
        question = job.questions[0]
        env = slots.all[0].pinned(context.commands.environment(tree, question.env), question)
        if question.sanitizer:  # a build with ASan does not even load without its variables
            env |= TOOLS[question.sanitizer].variables(env, question.sanitizer_args, folder=None)
        env["PS1"] = r"(console) \w\$ "
        greeting = f"This is the {label} side of run {job.run}. Changes here are not kept."
        print(greeting, file=sys.stderr)
        signal.signal(signal.SIGINT, lambda *_: None)
        argv = ["bash", "--norc"]  # the user's start-up files could undo `activate`
        if os.isatty(0):
            argv.append("-i")
        return subprocess.call(argv, cwd=tree.root / job.host.cwd, env=env)
