"""The server, the hosts' Pythons and the stopwatch that the benchmarks share."""

import itertools
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from tests.support.project import CONSOLE, Project, over
from tests.support.sshd import Sshd

PACKAGES = {
    "plain": ["pytest"],
    "xdist": ["pytest", "pytest-xdist"],
    "torch": ["pytest", "torch==2.13.0", "numpy", "expecttest", "ninja"],
    "isolate": ["pytest-isolate"],
    "forked": ["pytest<9", "pytest-forked"],
}


class Rig:
    def __init__(self, folder: Path, environments: Path, turns: int) -> None:
        self.folder, self.environments, self.turns = folder, environments, turns
        self.sshd = Sshd(folder / "sshd")
        self.shared = self.sshd.write_config(
            folder / "shared_config", ControlPath=folder / "master"
        )
        self._master = subprocess.Popen(["ssh", "-F", self.shared, "-MN", "gpu"])
        self._numbers = itertools.count()

    def close(self) -> None:
        self._master.terminate()
        self.sshd.close()

    def python(self, name: str) -> str:
        """Each peer has an environment of its own, so that no plugin slows another."""
        home = self.environments / name
        ready, packages_wanted = home / "ready", " ".join(PACKAGES[name])
        if not ready.exists() or ready.read_text() != packages_wanted:
            subprocess.run([sys.executable, "-m", "venv", home], check=True)
            subprocess.run([home / "bin/pip", "install", "-q", *PACKAGES[name]], check=True)
            if name in ("isolate", "forked"):
                self.python("torch")
                packages = next((self.environments / "torch").glob("lib/*/site-packages"))
                (next(home.glob("lib/*/site-packages")) / "torch.pth").write_text(f"{packages}\n")
            ready.write_text(packages_wanted)
        return str(home / "bin/python")

    def project(self, environment: str = "plain") -> Project:
        project = Project(self.folder / f"project{next(self._numbers)}", self.python(environment))
        del project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]
        return project

    def console(
        self, project: Project, body: str, host: str = "", config: Path | None = None, code: int = 0
    ) -> Callable[[], None]:
        recipe = project.recipe(
            body, over(config or self.sshd.config) + host, name=f"recipe{next(self._numbers)}.toml"
        )
        recipe.write_text(
            recipe.read_text().replace('env.PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1"', "")
        )
        return lambda: call([CONSOLE, "run", str(recipe)], project, code)

    def sides(self, project: Project) -> list[Path]:
        """The peers get their trees for nothing."""
        for name in ("main", "fix"):
            if not (project.root / name).exists():
                project.git("worktree", "add", "-q", "--detach", project.root / name, name)
        return [project.root / "main", project.root / "fix"]

    def ssh(
        self,
        project: Project,
        trees: list[Path],
        *pytest: str,
        shared: bool = False,
        python: str = "",
    ) -> Callable[[], None]:
        def run() -> None:
            for tree in trees:
                command = f"cd {tree} && {python or project.python} -m pytest {shlex.join(pytest)}"
                call(
                    ["ssh", "-F", str(self.shared if shared else self.sshd.config), "gpu", command],
                    project,
                    0,
                    1,
                )

        return run

    def race(self, contenders: dict[str, Callable[[], object]]) -> dict[str, float]:
        """One turn to warm the caches, then the timed ones. A contender may return its own time."""
        times: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(self.turns + 1):
            for name, contender in contenders.items():
                started = time.perf_counter()
                own = contender()
                times[name].append(own if isinstance(own, float) else time.perf_counter() - started)
        medians = {name: statistics.median(some[1:]) for name, some in times.items()}
        for name, seconds in medians.items():
            print(f"  {name:<42}{seconds:8.3f} s", flush=True)
        return medians


def call(argv: list[str], project: Project, *codes: int, cwd: Path | None = None) -> None:
    done = subprocess.run(
        argv,
        cwd=cwd or project.root,
        env=project.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode not in codes:
        raise SystemExit(
            f"{argv} exited with {done.returncode}:\n{(done.stdout + done.stderr).decode()[-3000:]}"
        )


def peak_megabytes(argv: list[str], project: Project) -> tuple[float, float]:
    """The seconds and the peak memory of one process, without its children."""
    started, peak = time.perf_counter(), 0.0
    with subprocess.Popen(
        argv,
        cwd=project.root,
        env=project.env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None:
            peak = max(peak, own_peak(process.pid))
            time.sleep(0.05)
    if process.returncode:
        raise SystemExit(f"{argv} exited with {process.returncode}")
    return time.perf_counter() - started, peak


def own_peak(pid: int | None = None) -> float:
    lines = Path(f"/proc/{pid or os.getpid()}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0.0)


def report(what: str, value: float, goal: float | None = None, unit: str = "") -> None:
    verdict = (
        ""
        if goal is None
        else f"  (goal {goal:g}{unit}: {'reached' if value <= goal else 'NOT reached'})"
    )
    print(f"  => {what}: {value:.2f}{unit}{verdict}", flush=True)
