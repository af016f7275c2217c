"""`init` on long logs, in which nearly every test passes."""

import itertools
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.rig import Rig, report
from tests.support.project import CONSOLE, Project

SIZE = 20_000_000
FILES, FUNCTIONS = 100, 50
FAILING = (7, 50_007, 90_007)  # by their places in the log
STAMP = "2026-01-02T03:04:05.6789012Z "
ERROR = "RuntimeError: the rows do not divide"


class Case(NamedTuple):
    module: str
    name: str
    fails: bool

    @property
    def id(self) -> str:
        return f"tests/{self.module}.py::TestOps::{self.name}"

    @property
    def status(self) -> str:
        return "FAILED" if self.fails else "PASSED"


def _junit(case: Case) -> str:
    failure = f'<failure message="{ERROR}"/>' if case.fails else ""
    owner = f"tests.{case.module}.TestOps"
    return f'<testcase classname="{owner}" name="{case.name}" time="0.01">{failure}</testcase>'


SHAPES: dict[str, Callable[[Case], str]] = {
    "pytest -v": lambda case: f"{case.id} {case.status}".ljust(72) + " [ 42%]\n",
    "pytest -v, coloured": lambda case: (
        f"{case.id} \x1b[32m{case.status}\x1b[0m\x1b[32m [ 42%]\x1b[0m\n"
    ),
    "pytest -v -s": lambda case: (
        f"{case.id} seed: 1234\nINFO 03:04:05 [loader.py:88] 12 layers are ready\n{case.status}\n"
    ),
    "xdist, timestamps": lambda case: (
        f"{STAMP}{case.id}\n{STAMP}[gw3] [ 42%] {case.status} {case.id}\n"
    ),
    "pytest -rA": lambda case: f"{case.status} {case.id}\n",
    "unittest -v": lambda case: (
        f"{case.name} (tests.{case.module}.TestOps.{case.name}) ... "
        f"{'FAIL' if case.fails else 'ok'}\n"
    ),
    "absl": lambda case: (
        f"[ RUN      ] TestOps.{case.name}\n"
        f"[{'  FAILED  ' if case.fails else '       OK '}] TestOps.{case.name}\n"
    ),
    "JUnit XML": _junit,
}


def _log(shape: str, failing: tuple[int, ...]) -> Iterator[str]:
    size = 0
    yield "<testsuite>" if shape == "JUnit XML" else "collected many items\n"
    for number in itertools.count():
        rest, function = divmod(number, FUNCTIONS)
        text = SHAPES[shape](
            Case(f"test_m{rest % FILES}", f"test_op{function}_{rest}", number in failing)
        )
        yield text
        if (size := size + len(text)) >= SIZE:
            break
    yield "</testsuite>" if shape == "JUnit XML" else "done\n"


def _init(project: Project, log: Path) -> tuple[float, float, int]:
    """Its CPU seconds, its peak in megabytes, and the number of items that it drafts."""
    draft = project.root / "draft.toml"
    with open(draft, "w") as file:
        process = subprocess.Popen(
            [CONSOLE, "init", str(log)],
            cwd=project.repo,
            env=project.env,
            stdout=file,
            stderr=subprocess.DEVNULL,
        )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 2):  # 2: the log has no failing test
        raise SystemExit(f"init exited with {process.returncode}")
    items = len(re.findall(r"(?m)^\[\[item", draft.read_text()))
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, items


def logs(rig: Rig) -> None:
    """console init on 20 MB of passing tests, with three failures and with none, once each"""
    project = rig.project()
    methods = "".join(f"    def test_op{number}(self): ...\n" for number in range(FUNCTIONS))
    project.commit({f"tests/test_m{n}.py": f"class TestOps:\n{methods}" for n in range(FILES)})
    log = project.root / "log.txt"
    figures = []
    for shape, failing in itertools.product(SHAPES, (FAILING, ())):
        with open(log, "w") as file:
            file.writelines(_log(shape, failing))
        seconds, peak, items = _init(project, log)
        if items != len(failing):
            raise SystemExit(f"{shape}: {items} items for {len(failing)} failures")
        print(f"  {f'{shape}, {items} failures':<42}{seconds:8.1f} s{peak:6.0f} MB", flush=True)
        figures.append((seconds, peak))
    report("most CPU time", max(seconds for seconds, _ in figures), 10, " s")
    report("most memory", max(peak for _, peak in figures), 150, " MB")


BENCHMARKS = {"logs": logs}
