"""A machine from the user's own commands, `acquire` and `release`."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path

from console.base.files import read_json, size_of, write_json
from console.base.locks import Lock
from console.base.text import plain
from console.model import values
from console.model.job import Machine
from console.model.values import Key
from console.protocol.entry import RUN_SCRIPT, SCRIPT_VARIABLE
from console.providers.provider import (
    HostTable,
    Lost,
    Order,
    Provider,
    ProviderError,
    Ready,
    Waiting,
)

RELEASE_SECONDS = 900
STOP_SECONDS = 5
_DESTINATION = re.compile(r"\w([\w.@:/%\[\]+-]*[\w\]])?")
# It outlives a console that is killed. Its standard input is a lock, which shows that it lives.
_ACQUIRE = f"""
echo $$ >"$1/pid"
trap : INT TERM
bash -ec '{RUN_SCRIPT}' acquire </dev/null >"$1/stdout" 2>"$1/stderr"
echo $? >"$1/status"
"""
# A line that fails must not keep a later one from ending the machine, and must not go unseen.
_RELEASE = f"""set -o pipefail; trap 'console_status=$?' ERR; \\
{RUN_SCRIPT}; exit "${{console_status:-0}}"
"""
_NOTE_STATUS = "console_last=$?; [ $console_last = 0 ] || console_status=$console_last\n"


class Commands(Provider):
    """`acquire` runs once, detached. Once it has ended, `outcome.json` replaces its raw output."""

    key = "acquire"
    keys = {
        "acquire": Key(
            values.WORD,
            "Bash that [rents a machine](../how-to/use-containers-and-clouds.md). It runs on "
            "your own machine. If `ssh` is not set, the last line of its output is the SSH "
            "destination.",
        ),
        "release": Key(
            values.WORD, "Bash that releases the machine from `acquire`, however the run ends."
        ),
    }

    def __init__(self, order: Order) -> None:
        super().__init__(order)
        self._lock = Lock(order.folder / "acquire.lock")  # the file also shows that it was started
        self._pid, self._status, self._stdout, self._stderr, self._outcome = (
            order.folder / name for name in ("pid", "status", "stdout", "stderr", "outcome.json")
        )

    @classmethod
    def read(cls, host: HostTable) -> None:
        own = host.values["provider"]
        if "release" not in own:
            host.complain(
                'acquire needs release. If the machine ends by itself, write release = "true".'
            )
        # Not the project's root, where a branch that is checked out could replace a script.
        if host.is_in_recipe("acquire") and host.is_in_recipe("release"):
            own["folder"] = str(host.recipe_folder)

    @classmethod
    def may_be_one(cls, machine: Machine, other: Machine) -> bool:
        is_alike = machine.provider["release"] == other.provider.get("release")
        return is_alike and not _goes_by_name(machine) and other.ssh in ("", machine.ssh)

    def advance(self) -> Ready | Waiting:
        if not self._lock.path.exists():
            self._start_acquire()
        if self._lock.is_held():
            newest = max(self._stdout, self._stderr, key=_changed_at)
            return Waiting(": ".join(["acquire", *_last_lines(newest, 1)]))
        if not (self._status.exists() or self._outcome.exists()):
            raise Lost("`acquire` was killed")
        destination, problem = self._conclude()
        if problem:
            raise ProviderError(problem)
        return Ready(ssh=f"ssh://{destination}" if _has_bare_port(destination) else destination)

    def give_back(self, tell: Callable[[str], None]) -> str | None:
        if not self._lock.path.exists():
            return None
        needs_output = not (self.order.machine.ssh or _goes_by_name(self.order.machine))
        if needs_output and self._lock.is_held():
            tell("`acquire` must finish first, since `release` needs the last line that it prints.")
            _wait_while(self._lock.is_held, self.order.machine.max_time)
        self._stop_acquire()
        destination, problem = self._conclude()
        self._release(destination)
        for file in (self._lock.path, self._pid, self._status, self._outcome):
            file.unlink(missing_ok=True)
        if not (needs_output and problem):
            return None
        return (
            f"`acquire` failed, and `release` ran with CONSOLE_MACHINE={destination!r}. "
            "Ask the provider whether a machine is left."
        )

    def _start_acquire(self) -> None:
        lock = Lock(self._lock.path)
        lock.take_within(float("inf"))
        try:
            process = subprocess.Popen(
                ["bash", "-c", _ACQUIRE, "acquire", self.order.folder],
                cwd=self._working_folder(),
                env=self._environment(self.settings["acquire"], self.order.machine.ssh),
                stdin=lock.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        finally:
            lock.release()
        threading.Thread(target=process.wait, daemon=True).start()

    def _stop_acquire(self) -> None:
        """Or it could bring the machine up after `release`."""
        _wait_while(lambda: self._lock.is_held() and not size_of(self._pid), STOP_SECONDS)
        if not self._lock.is_held():  # only the lock shows that the id is still its own
            return
        group = int(self._pid.read_text())
        for number in (signal.SIGINT, signal.SIGTERM):  # at Ctrl-C, a tool may undo its request
            _signal(group, number)
            _wait_while(lambda: _signal(group, 0), STOP_SECONDS)
        _signal(group, signal.SIGKILL)

    def _destination(self) -> str:
        """Empty if there is none. `release` must never get a sentence in place of a name."""
        last = "".join(_last_lines(self._stdout, 1))
        return self.order.machine.ssh or (last if _DESTINATION.fullmatch(last) else "")

    def _conclude(self) -> tuple[str, str]:
        """The destination, and what went wrong."""
        if not self._outcome.exists():
            outcome = [self._destination(), self.order.mask(self._problem())]
            write_json(self._outcome, outcome, durable=True)
        for file in (self._stdout, self._stderr):  # they may hold secrets
            file.unlink(missing_ok=True)
        destination, problem = read_json(self._outcome)
        return destination, problem

    def _problem(self) -> str:
        printed = _last_lines(self._stdout, 5)
        if (status := read_json(self._status)) != 0:
            said = " ".join(_last_lines(self._stderr, 5) or printed) or "no output"
            return f"`acquire` exited with code {status}: {said.rstrip('.')}."
        if self._destination():
            return ""
        if not printed:
            problem = "`acquire` printed no SSH destination. Print one, or give the host `ssh`."
            return " It said: ".join([problem, *_last_lines(self._stderr, 1)])
        return (
            f"The last line that `acquire` printed is no SSH destination: {printed[-1]!r}. "
            "End it with one, such as `echo ubuntu@$ip`, or give the host `ssh`."
        )

    def _release(self, destination: str) -> None:
        # A file, since a daemon that it starts would keep a pipe open.
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                ["bash", "-c", _RELEASE, "release"],
                cwd=self._working_folder(),
                env=self._environment(_noting_each_status(self.settings["release"]), destination),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C must not cut it short
            )
            try:
                code = process.wait(RELEASE_SECONDS)
            except subprocess.TimeoutExpired:
                _signal(process.pid, signal.SIGKILL)
                process.wait()
                raise ProviderError(f"`release` did not end in {RELEASE_SECONDS} s.") from None
            output.seek(0)
            said = " ".join(_lines_of(output.read())[-5:]) or "no output"
        if code:
            raise ProviderError(f"`release` exited with code {code}: {said.rstrip('.')}.")

    def _working_folder(self) -> Path:
        """A recipe's folder may be gone by the time of `release`."""
        wanted = Path(self.settings.get("folder") or Path.home())
        return wanted if wanted.is_dir() else self.order.folder

    def _environment(self, script: str, destination: str) -> dict[str, str]:
        """Without the host's `env`, which a bundle can set."""
        return dict(os.environ) | {
            SCRIPT_VARIABLE: script,
            "CONSOLE_NAME": self.order.name,
            "CONSOLE_MACHINE": destination,
            "CONSOLE_MAX_SECONDS": str(round(self.order.machine.max_time)),
        }


def _goes_by_name(machine: Machine) -> bool:
    return "CONSOLE_NAME" in machine.provider["release"]


def _noting_each_status(script: str) -> str:
    """The trap misses `a && b`, so each whole command is followed by a look at its status."""
    noted, pending = "", ""
    for line in script.splitlines():
        pending += f"{line}\n"
        parsed = subprocess.run(["bash", "-n"], input=pending.encode(), capture_output=True)
        if not (parsed.returncode or parsed.stderr or line.endswith("\\")):
            noted, pending = noted + pending + _NOTE_STATUS, ""
    return f"{noted}{pending}\n{_NOTE_STATUS}"


def _has_bare_port(destination: str) -> bool:
    """ssh takes a port only in a URL."""
    return bool(re.fullmatch(r"[^:]+:\d+", destination))


def _changed_at(file: Path) -> float:
    return file.stat().st_mtime if size_of(file) else 0


def _lines_of(output: bytes) -> list[str]:
    lines = (plain(line.decode(errors="replace")).strip() for line in output.splitlines())
    return [line for line in lines if line]


def _last_lines(file: Path, count: int) -> list[str]:
    return _lines_of(file.read_bytes())[-count:] if file.exists() else []


def _signal(group: int, number: int) -> bool:
    """Returns whether the group still has a process."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False


def _wait_while(condition: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while condition() and time.monotonic() < deadline:
        time.sleep(0.05)
