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
    class TestOnTwoCards(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise unittest.SkipTest("one card")
        def test_two(self): pass
    """
GTEST = "[==========] {} from 1 test suite ran. (0 ms total)\n[  PASSED  ] {}.\n"
CTEST = "100% tests passed, 0 tests failed out of 2\n\nThe following tests did not run:\n"
BRIEF = GTEST.format("1 test", "0 tests") + "[  SKIPPED ] 1 test.\n"


def counts(text):
    reader = ReportReader()
    reader.feed(text)
    return reader.counts


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("unittest test_it", (1, 2)),
        ("unittest -v test_it", (1, 2)),
        ("unittest test_it.TestIt.test_skips", (0, 1)),
        ("unittest test_it -k nothing", (0, 0)),
        ("pytest", (1, 2)),
        ("pytest -qq -k skips", (0, 1)),
        ("pytest -q -k skips", (0, 1)),
        ("pytest --color=yes -k nothing", (0, 0)),
    ],
)
@pytest.mark.parametrize("fails", ["", "1"])
def test_python(project, command, expected, fails):
    if fails and expected[0]:
        project.env["FAILS"], expected = fails, (2, 2)
    write(project.repo, {"test_it.py": TESTS})
    done = subprocess.run(
        [sys.executable, "-m", *command.split()],
        cwd=project.repo,
        env=project.env,
        capture_output=True,
        text=True,
    )
    found = counts(done.stdout + done.stderr)
    assert (found[:2], found.failed > 0) == (expected, done.returncode == 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (GTEST.format("2 tests", "2 tests"), (2, 0)),
        (GTEST.format("1 test", "0 tests") + "[  SKIPPED ] 1 test, listed below:\n", (0, 1)),
        ("[==========] 0 tests from 0 test suites ran. (0 ms total)\n", (0, 0)),
        (CTEST + "\t  2 - gpu (Skipped)\n", (1, 1)),
        (BRIEF, (0, 1)),
        ("".join(f"2: {line}\n" for line in BRIEF.splitlines()) + CTEST, (1, 1)),
        ("No tests were found!!!\n", (0, 0)),
        ("Ran 1 test in 0.1s\nOK (skipped=1)\nRan 2 tests in 0.1s\nOK\n", (2, 1)),
        ("3 files skipped in 0.2s\nall tests passed\n", None),
    ],
)
def test_others(text, expected):
    found = counts(text)
    assert (found and found[:2]) == expected and not (found and found.failed)


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        (GTEST.format("3 tests", "1 test"), 2),
        (
            GTEST.format("3 tests", "1 test")
            + "[  SKIPPED ] 1 test.\n[  FAILED  ] 1 test, listed below:\n",
            1,
        ),
        ("50% tests passed, 1 tests failed out of 2\n", 1),
        ("[rank1]: ===== 2 passed, 1 error in 0.10s =====\n", 1),
        (".F                    [100%]\n", 1),
        ("Ran 2 tests in 0.1s\n\nOK (expected failures=1)\n", 0),
    ],
)
def test_failures(text, failed):
    assert counts(text).failed == failed
