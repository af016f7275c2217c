"""What a terminal shows of a run, and what a pipe and the stored log get."""

import contextlib
import re

import pexpect
import pytest

from console.base.text import plain
from tests.support.marks import inline
from tests.support.project import AREA, CONSOLE, FIX, TEST_FILE, item

pytestmark = inline

HEADER = "test session starts"
TESTS = """
    import shapes
    def test_area(): assert shapes.area(2, 5) == 10
    def test_same(): assert shapes.area(2, 5) == 10
    def test_other(): {7: 1}[shapes.area(2, 5) - 3]
    """


@contextlib.contextmanager
def terminal(project, *flags):
    """Standard output goes elsewhere, so the screen holds only the live log."""
    command = f"exec {CONSOLE} run recipe.toml {' '.join(flags)} >/dev/null"
    env = project.env | {"TERM": "xterm"}
    child = pexpect.spawn("sh", ["-c", command], env=env, encoding="utf-8", timeout=90)
    with contextlib.closing(child):
        yield child


def screen_of(project, *flags):
    with terminal(project, *flags) as child:
        return plain(re.sub(r"\r(?!\n)", "\n", child.read()))


def test_a_terminal_shows_results_and_each_failure_once(project):
    project.with_bug({TEST_FILE: TESTS}).recipe(FIX + item(TEST_FILE, runs=3))
    screen = screen_of(project)
    assert HEADER not in screen
    assert screen.count(f"[box base] FAILED {AREA}") == screen.count(f"PASSED {AREA}") == 1
    assert screen.count("assert 7 == 10") == screen.count("KeyError: 4") == 1
    assert f"test_same (the same error as {AREA})" in screen
    assert project.console("logs", "last").stdout.count(HEADER) == 6


def test_bare_assertions_differ_by_place_and_keep_their_own_words(project):
    tests = """
        def test_a():
            print("draining...", end="")
            assert False
        def test_b(): assert False
        """
    project.with_bug({TEST_FILE: tests}).recipe(item(TEST_FILE))
    screen = screen_of(project)
    assert "the same error" not in screen and "def test_b" in screen
    assert re.search(r"draining\.\.\.\s*\n", screen)


def test_verbose_and_a_pipe_get_everything(project):
    project.with_bug().recipe()
    piped = project.console("run", "recipe.toml").stderr
    assert screen_of(project, "--verbose").count(HEADER) == piped.count(HEADER) == 3


@pytest.mark.parametrize("args", ["", "-s"])
def test_a_running_tests_output_is_live(project, args):
    test = """
        import memo, time
        def test_area():
            print("step 1 \\x1b]0;title\\x07of 2", flush=True)
            while not (memo.HOME / "seen").exists():
                time.sleep(0.05)
            print("step 2 of 2")
        """
    project.with_bug({TEST_FILE: test}).recipe(item(), host=f'args = "{args}"')
    with terminal(project) as child:
        child.expect_exact("step 1 of 2")
        (project.memo / "seen").touch()
        rest = plain(child.read())
    assert (rest.count("step 1"), rest.count("step 2 of 2")) == (0, 1)
    assert f"PASSED {AREA}" in rest


def test_quiet_and_verbose_exclude_each_other(project):
    done = project.console("run", project.with_bug().recipe(), "-q", "-v")
    assert done.returncode == 2 and "--quiet or --verbose, not both" in done.stderr
