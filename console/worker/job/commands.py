"""The environment that a job's commands get, and how a bash command is run."""

from __future__ import annotations

import os
import shlex
import signal
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...base.files import remove
from ...model.job import Host
from ...protocol.layout import JobFolder
from ..errors import SetupFailed
from .interpreter import HOSTS_PYTHON, Interpreter
from .journal import Journal
from .kernel_caches import caches_in
from .output import Listener, OutputWriter, Tap
from .processes import ProcessTracker, describe_exit, job_mark
from .stopping import POLL_SECONDS, StopSignal


class PlacedTree(NamedTuple):
    """A side as it stands on the host, ready for commands."""

    root: Path
    commit: str
    base: str
    overlay: Path | None = None  # the folder with this side's copy of an installed package
    caches: Path | None = None  # holds its compilers' caches, if they outlast the job
    python: Interpreter = HOSTS_PYTHON  # its layer is where its build installs


class FinishedCommand(NamedTuple):
    code: int | None  # None: it was killed at its limit
    output: str  # the end of it
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def timed_out(self) -> bool:
        return self.code is None

    @property
    def was_killed(self) -> bool:
        return self.code == -signal.SIGKILL

    @property
    def how(self) -> str:
        return "timed out" if self.timed_out else describe_exit(self.code)

    def summary(self, lines: int) -> str:
        return f"{self.how}\n" + "\n".join(self.output.splitlines()[-lines:])


class Commands:
    """A command's output goes to the log, a cancel ends it, and no process of it is left."""

    def __init__(self, host: Host, folder: JobFolder, journal: Journal, stop: StopSignal) -> None:
        self.processes = ProcessTracker(job_mark(folder))
        self._host = host
        self._scratch = folder.scratch
        self._journal = journal
        self._stop = stop

    def import_roots(self, tree: PlacedTree) -> list[Path]:
        """The tree's folders that come first on PYTHONPATH."""
        if self._host.environment.pythonpath is not None:
            names = self._host.environment.pythonpath
        elif self._host.environment.overlay:
            names = []
        else:
            names = [name for name in (".", "src") if (tree.root / name).is_dir()]
        return [Path(os.path.normpath(tree.root / os.path.expanduser(name))) for name in names]

    def environment(
        self, tree: PlacedTree, extra: dict[str, str], caches: str = ""
    ) -> dict[str, str]:
        """`caches` names a set of compiler caches to use in place of the side's own."""
        env = tree.python.activated({**os.environ, **extra})
        paths = [tree.overlay, *self.import_roots(tree), env.get("PYTHONPATH")]
        if bad := [path for path in paths[:-1] if os.pathsep in str(path)]:
            raise SetupFailed(
                f"PYTHONPATH cannot hold {bad[0]}, which has a colon. "
                "Choose a `workdir` or `checkout` without one."
            )
        if any(paths):
            env["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
        for_this_job = self._scratch / "kernels" / (caches or tree.commit[:16])
        env |= caches_in(for_this_job if caches else tree.caches or for_this_job, env)
        env["CONSOLE_TREE"] = str(tree.root)
        env["CONSOLE_COMMIT"] = tree.commit
        env["CONSOLE_BASE"] = tree.base
        env["PYTHONUNBUFFERED"] = "1"
        return env

    def forget_caches(self, tree: PlacedTree) -> None:
        remove(tree.caches or self._scratch / "kernels" / tree.commit[:16])

    def empty_caches(self, caches: str, extra: dict[str, str]) -> None:
        remove(self._scratch / "kernels" / caches)
        caches_in(self._scratch / "kernels" / caches, {**os.environ, **extra})

    def run(
        self,
        command: str,
        *,
        label: str,
        cwd: Path,
        env: dict[str, str],
        seconds: float,
        listener: Listener | None = None,
        tap: Tap | None = None,
        prefix: Sequence[str] = (),
        stdout: Path | None = None,
    ) -> FinishedCommand:
        """`prefix` starts bash. With `stdout`, that goes there, and to the log at the end."""
        output = OutputWriter(self._journal, label, listener, tap)
        if stdout:
            command = f"exec >>{shlex.quote(str(stdout))}; {command}"
        started = time.monotonic()
        child = self.processes.start([*prefix, "bash", "-c", command], cwd, env)
        self.processes.set_busy(child)
        try:
            while time.monotonic() < started + seconds:
                data = child.read(POLL_SECONDS)
                if data is None:
                    break
                if data:
                    output.feed(data)
                else:
                    output.end_line(more_may_come=True)
                self._journal.flush()
                self._stop.check()
            code, took = child.popen.poll(), time.monotonic() - started
            if stdout:
                with stdout.open("rb") as file:
                    while data := file.read(1 << 16):
                        output.feed(data)
        finally:
            self.processes.end(child)
            output.end_line()
            self._journal.flush()
        return FinishedCommand(code=code, output=output.tail, seconds=took)
