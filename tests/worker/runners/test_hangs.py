"""Tests that hang or fall silent, in the real pytest."""

import re

import pytest

from tests.support.marks import inline
from tests.support.project import AREA, FIX, TEST_FILE, item

pytestmark = inline

HANGS = "import time\n\ndef area(w, h):\n    time.sleep(600)\n"


@pytest.mark.parametrize(
    "what", [f'tests = "{AREA}"', "command = \"python -c 'import shapes; shapes.area(2, 5)'\""]
)
def test_a_hang_takes_the_whole_timeout_once(project, what):
    project.with_bug({"shapes.py": HANGS})
    done = project.run(f"{FIX}[[item]]\n{what}\nruns = 3\ntimeout = 7")
    assert (done.verdict, done.test["before"]["failures"]) == (("FIXED", None), 3)
    assert len(done.test["before"]["errors"]) == 1
    assert "took the whole `timeout` once on base" in done.markdown
    journal = next(project.home.glob("runs/*/parts/*/events.jsonl")).read_text()
    waits = [int(ms) for ms in re.findall(r'"status":"timeout","ms":(\d+)', journal)]
    assert waits[0] > 6500 > max(waits[1:])


def test_a_silent_tests_threads_are_shown_and_are_not_its_output(project):
    test = """
        import threading, time
        def wait_for_peer(): time.sleep(60)
        def test_area():
            threading.Thread(target=wait_for_peer, daemon=True).start()
            time.sleep(1.9)
        """
    project.with_bug({TEST_FILE: test})
    done = project.run(item(), host="stacks_after = 1")
    assert (done.code, done.test["before"]["status"]) == (0, "passed")
    assert f"{AREA} has been silent for 1 s." in done.stderr
    for place in ("3 in wait_for_peer", "6 in test_area"):
        assert f"test_shapes.py:{place}" in done.stderr


def test_showing_threads_does_not_end_a_hang(project):
    """`pause` returns at any signal that has a handler."""
    project.with_bug({TEST_FILE: "import signal\ndef test_area(): signal.pause()\n"})
    done = project.run(item(), host="stacks_after = 1\ntimeout = 2")
    assert done.test["before"]["status"] == "timeout"
    assert "stuck in a driver" not in done.stderr


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("assert memo.count('runs') > 1 or threading.Event().wait(1.3)", "failed"),
        ("assert ctypes.CDLL(None).poll(None, 0, 2000) == 0", "passed"),
    ],
    ids=["its own", "the signal's"],
)
def test_a_failure_just_after_threads_are_shown(project, body, status):
    project.with_bug({TEST_FILE: f"import ctypes, memo, threading\ndef test_area(): {body}\n"})
    assert project.run(item(), host="stacks_after = 1").test["before"]["status"] == status


def test_the_timeout_flag_replaces_the_recipes(project):
    project.with_bug({"shapes.py": HANGS})
    done = project.run(item(more="timeout = 600"), "--timeout", "1s")
    assert done.test["before"]["message"].startswith("timed out after 1 s")
    assert "--timeout 1" in done.json["command"]
    refused = project.console("verify", "--timeout", "soon", cwd=project.repo)
    assert refused.returncode == 2 and "--timeout " in refused.stderr
