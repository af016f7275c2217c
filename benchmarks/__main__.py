"""Times the console beside its peers, in turns, over loopback SSH. Prints medians and ratios."""

import argparse
import contextlib
import os
import platform
import tempfile
from pathlib import Path

from benchmarks import app, environments, history, items, limits, logs, peers, pods, verify
from benchmarks.rig import Rig
from tests.support import sshd

BENCHMARKS = {
    **peers.BENCHMARKS,
    **items.BENCHMARKS,
    **verify.BENCHMARKS,
    **environments.BENCHMARKS,
    **pods.BENCHMARKS,
    **limits.BENCHMARKS,
    **logs.BENCHMARKS,
    **app.BENCHMARKS,
    **history.BENCHMARKS,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument(
        "--environments",
        type=Path,
        default=Path(".venv/benchmarks"),
        help="keeps the hosts' Pythons",
    )
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}")
    if not sshd.PROGRAM:
        parser.error("sshd is not installed. Install the OpenSSH server, or run .ci/run once.")
    machine = f"{platform.platform()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}; medians of {options.turns}")
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), options.environments.absolute(), options.turns)
        with contextlib.closing(rig):
            for name in options.names or BENCHMARKS:
                print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
                BENCHMARKS[name](rig)


main()
