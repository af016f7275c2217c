"""How many tests a command ran, from the closing reports of four programs."""

import subprocess
import sys

import pytest

from console.worker.runners.command_reports import ReportReader
from tests.support.marks import inline
from tests.support.project import write

pytestmark = inline

TESTS = """
    import os, unittest
    class TestIt(unittest.TestCase):
        def test_runs(self): pass
        def fails_twice(self):
            for n in (1, 2):
                with self.subTest(n=n): self.fail()
        test_fails = fails_twice if os.environ.get("FAILS") else None
        @unittest.skip("no GPU")
        def test_skips(self): pass
    """
GTEST = "[==========] {} from 1 test suite ran. (0 ms total)\n[  PASSED  ] {}.\n"
CTEST = "100% tests passed, 0 tests failed out of 2\n\nThe following tests did not run:\n"


def counts(text):
    reader = ReportReader()
    reader.feed(text)
    return reader.counts


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("unittest test_it", (1, 1)),
        ("unittest test_it.TestIt.test_skips", (0, 1)),
        ("unittest test_it -k nothing", (0, 0)),
        ("pytest", (1, 1)),
        ("pytest -q -k skips", (0, 1)),
        ("pytest --color=yes -k nothing", (0, 0)),
    ],
)
@pytest.mark.parametrize("fails", ["", "1"])
def test_python(project, command, expected, fails):
    if fails and expected[0]:
        project.env["FAILS"], expected = fails, (2, 1)
    write(project.repo, {"test_it.py": TESTS})
    done = subprocess.run(
        [sys.executable, "-m", *command.split()],
        cwd=project.repo,
        env=project.env,
        capture_output=True,
        text=True,
    )
    assert counts(done.stdout + done.stderr) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GTEST.format("2 tests", "2 tests"), (2, 0)),
        (GTEST.format("1 test", "0 tests") + "[  SKIPPED ] 1 test, listed below:\n", (0, 1)),
        ("[==========] 0 tests from 0 test suites ran. (0 ms total)\n", (0, 0)),
        (CTEST + "\t  2 - gpu (Skipped)\n", (1, 1)),
        ("No tests were found!!!\n", (0, 0)),
        ("Ran 1 test in 0.1s\nOK (skipped=1)\nRan 2 tests in 0.1s\nOK\n", (2, 1)),
        ("3 files skipped in 0.2s\nall tests passed\n", None),
    ],
)
def test_others(text, expected):
    assert counts(text) == expected
