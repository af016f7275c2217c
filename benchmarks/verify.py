"""`verify` in the edit loop: each run follows a one-line edit."""

import itertools
import subprocess
import time
from collections.abc import Callable

from benchmarks.peers import trivial_tests
from benchmarks.rig import Rig, report
from tests.support.project import AREA, CHECK, CONSOLE, MENDED, TEST_FILE, Project, over


def _after_an_edit(rig: Rig, project: Project, *tests: str) -> Callable[[], tuple[float, float]]:
    """The function returns the seconds to the first result with the patch, and to the end."""
    project.save_host("box", over(rig.sshd.config))
    hosts = project.home / "hosts.toml"
    hosts.write_text(hosts.read_text().replace('env.PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1"', ""))
    edits = itertools.count()

    def verify() -> tuple[float, float]:
        (project.repo / "shapes.py").write_text(MENDED.replace("h\n", f"h + 0 * {next(edits)}\n"))
        started = time.perf_counter()
        with subprocess.Popen(
            [CONSOLE, "verify", *tests, "--host", "box"],
            cwd=project.repo,
            env=project.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            assert process.stderr
            passes = [
                time.perf_counter() - started
                for line in process.stderr
                if line.startswith("[box patched]") and "PASSED" in line
            ]
        if process.returncode:
            raise SystemExit(f"verify exited with {process.returncode}")
        return passes[0], time.perf_counter() - started

    return verify


def verify(rig: Rig) -> None:
    """verify after a one-line edit, for a test that imports torch"""
    project = rig.project("torch").with_bug({TEST_FILE: "import torch\n" + CHECK})
    run = _after_an_edit(rig, project, AREA)
    times = rig.race(
        {
            "the first result": lambda: run()[0],
            "the whole proof": lambda: run()[1],
            "ssh host pytest": rig.ssh(project, rig.sides(project)[1:], AREA),
        }
    )
    report("the first result", times["the first result"] / times["ssh host pytest"], 1.5)
    report("the whole proof", times["the whole proof"] / times["ssh host pytest"], 2.5)


def resweep(rig: Rig) -> None:
    """a second verify, whose sweep has 5,000 tests"""
    use = "import shapes\ndef test_use():\n    assert shapes.area(2, 2) == 4\n"
    files = {path: text and use + text for path, text in trivial_tests(5000).items()}
    project = rig.project().with_bug(files)
    run = _after_an_edit(rig, project)
    times = rig.race(
        {"console": lambda: run()[1], "ssh": rig.ssh(project, rig.sides(project), "-v", "tests")}
    )
    report("against two calls", times["console"] / times["ssh"], 0.7)


BENCHMARKS = {task.__name__: task for task in (verify, resweep)}
