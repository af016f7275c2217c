"""An interactive shell in one side's tree, under the same locks and leases as a run."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from pathlib import Path

from .files import remove
from .layout import JobFolder
from .locks import Lock
from .main import open_bench, set_up
from .stop import Halt, UnusableTree


def main(path: str, tree: str, base: str, label: str) -> None:
    folder = JobFolder(Path(path))
    Lock(folder.lock).take()
    bench = open_bench(folder, echo=True)
    signal.signal(signal.SIGHUP, lambda *_: None)  # the checkout must still be handed back
    try:
        with set_up(bench) as (workspace, lanes):
            stage = workspace.enter(tree, base, label)
            unit = bench.job.units[0]
            env = lanes.lanes[0].environment(bench, stage, unit.env, unit.gpus)
            print(f"This is the {label} side of run {bench.job.run}. Changes here are not kept.", file=sys.stderr)
            signal.signal(signal.SIGINT, lambda *_: None)
            # The user's start-up files could undo `activate`.
            argv = ["bash", "--norc", *(["-i"] if os.isatty(0) else [])]
            code = subprocess.call(argv, cwd=stage.root / bench.host.cwd, env={**env, "PS1": r"(console) \w\$ "})
    except (Halt, UnusableTree) as error:
        print(f"Error: {error}", file=sys.stderr)
        code = 3
    except KeyboardInterrupt:
        code = 130
    remove(folder.path)
    sys.exit(code)
