"""Start-up, the delay of live output, and growth with the size of a run."""

import statistics
import sys
import time

from benchmarks.peers import SWEEP, trivial_tests
from benchmarks.rig import Rig, call, peak_megabytes, report
from tests.support.project import CONSOLE, TEST_FILE, item, over


def startup(rig: Rig) -> None:
    """console --help"""
    project = rig.project()
    times = rig.race(
        {
            "console --help": lambda: call([CONSOLE, "--help"], project, 0),
            "import click": lambda: call([sys.executable, "-c", "import click"], project, 0),
        }
    )
    report("ratio", times["console --help"] / times["import click"], 3)


def delay(rig: Rig) -> None:
    """from a test's print to the console's standard error, over 100 lines"""
    test = """
        import time
        def test_talk():
            for _ in range(100):
                time.sleep(0.037); print('at', time.time())
        """
    project = rig.project().with_bug({TEST_FILE: test})
    with project.start(
        "run", project.recipe(item(TEST_FILE), over(rig.sshd.config)).name
    ) as process:
        assert process.stderr
        delays = [
            1000 * (time.time() - float(line.split()[-1]))
            for line in process.stderr
            if " at 1" in line
        ]
    report("median", statistics.median(delays), None, " ms")
    report("95th percentile", statistics.quantiles(delays, n=20)[-1], 100, " ms")


def growth(rig: Rig) -> None:
    """a sweep of 5,000 tests and one of 50,000, once each"""
    figures = []
    for count in (5000, 50_000):
        project = rig.project().with_bug(trivial_tests(count))
        figures.append(
            peak_megabytes(
                [CONSOLE, "run", str(project.recipe(SWEEP, over(rig.sshd.config)))], project
            )
        )
        print(f"  {count} tests: {figures[-1][0]:.1f} s, {figures[-1][1]:.0f} MB in the controller")
    report("time, for ten times the tests", figures[1][0] / figures[0][0], 11)
    report("memory, for ten times the tests", figures[1][1] / figures[0][1], 11)


def flood(rig: Rig) -> None:
    """1 GB of output, once"""
    test = r"""
        import os
        def test_flood():
            for _ in range(10_000):
                os.write(1, (b'x' * 99 + b'\n') * 1000)
        """
    project = rig.project().with_bug({TEST_FILE: test})
    seconds, peak = peak_megabytes(
        [CONSOLE, "run", str(project.recipe(item(TEST_FILE), over(rig.sshd.config)))], project
    )
    report("time", seconds, None, " s")
    report("memory in the controller", peak, 150, " MB")


BENCHMARKS = {task.__name__: task for task in (startup, delay, growth, flood)}
