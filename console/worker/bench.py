"""What every part of a running job shares, and how it runs a shell command."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ..evidence.job import Job
from .journal import Channel, Journal
from .layout import JobFolder, Layout
from .locks import Lock, user_name
from .processes import Nursery, describe_exit
from .stop import Halt

POLL_SECONDS = 0.05
KERNEL_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "PYTORCH_KERNEL_CACHE_PATH")


class Stage(NamedTuple):
    """A tree as it stands on the host, ready for commands."""

    root: Path
    commit: str
    base: str
    overlay: Path | None = None


class Finished(NamedTuple):
    code: int | None  # None: killed at its limit
    output: str

    @property
    def ok(self) -> bool:
        return self.code == 0

    @property
    def how(self) -> str:
        return "timed out" if self.code is None else describe_exit(self.code)

    def summary(self, lines: int = 12) -> str:
        return f"{self.how}\n" + "\n".join(self.output.splitlines()[-lines:])


class Bench:
    def __init__(self, job: Job, folder: JobFolder, journal: Journal) -> None:
        self.job, self.folder, self.journal = job, folder, journal
        self.host = job.host
        self.ledger = journal.ledger
        self.layout = Layout()
        self.nursery = Nursery(f"{folder.path}/")
        self.aborted = threading.Event()
        self.may_stop = True  # False while the host is put back in order
        self.holder = f"{user_name()} (run {job.run})"
        self._next_look = 0.0

    def check_stop(self) -> None:
        if not self.may_stop:
            return
        if time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + POLL_SECONDS
            if self.folder.cancel.exists():
                self.aborted.set()
        if self.aborted.is_set():
            raise Halt("cancelled")

    def wait_until(self, attempt: Callable[[], bool], why: Callable[[], str]) -> None:
        while not attempt():
            self.journal.phase(why())
            self.check_stop()
            time.sleep(0.1)

    def take(self, lock: Lock, what: str, shared: bool = False) -> None:
        self.wait_until(lambda: lock.take(self.holder, shared), lambda: f"waiting for {what}, held by {lock.holder()}")

    def import_roots(self, root: Path) -> list[Path]:
        named = self.host.pythonpath
        if named is None:
            named = [] if self.host.overlay else [name for name in (".", "src") if (root / name).is_dir()]
        return [Path(os.path.normpath(root / os.path.expanduser(name))) for name in named]

    def environment(self, stage: Stage, extra: dict[str, str] | None = None) -> dict[str, str]:
        env = {**os.environ, **(extra or {})}
        roots = [*filter(None, [stage.overlay]), *self.import_roots(stage.root)]
        if paths := [*map(str, roots), *filter(None, [env.get("PYTHONPATH")])]:
            env["PYTHONPATH"] = os.pathsep.join(paths)
        for name in KERNEL_CACHES:
            env[name] = str(self.folder.scratch / "kernels" / stage.commit[:16] / name.lower())
            os.makedirs(env[name], exist_ok=True)
        env.update(CONSOLE_TREE=str(stage.root), CONSOLE_COMMIT=stage.commit, CONSOLE_BASE=stage.base)
        env.update(CONSOLE_PYTHON=sys.executable, PYTHONUNBUFFERED="1")
        return env

    def shell(self, command: str, label: str, cwd: Path, env: dict[str, str], seconds: float) -> Finished:
        channel = Channel(self.journal, label)
        child = self.nursery.start(["bash", "-c", command], cwd, env)
        self.nursery.set_busy(child)
        deadline = time.monotonic() + seconds
        code = None
        try:
            while time.monotonic() < deadline:
                data = child.read(POLL_SECONDS)
                if data:
                    channel.feed(data)
                else:
                    channel.end_line(more_may_come=data is not None)
                self.journal.flush()
                if data is None:
                    break
                self.check_stop()
            code = child.popen.poll()
        finally:
            self.nursery.end(child)
            channel.end_line()
            self.journal.flush()
        return Finished(code, channel.tail)
