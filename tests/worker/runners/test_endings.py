"""How a session ends counts as it does under plain pytest."""

import pytest

from tests.support.marks import inline
from tests.support.project import BROKEN, CHECK, FIX, MENDED, TEST_FILE, item, rivals, unconfirmed

pytestmark = inline

GUARDS = """
    import shapes
    def pytest_sessionfinish(session, exitstatus):
        if exitstatus == 0:
            floor(session)
            if hasattr(shapes, "LEAK"):
                guard(session)
    def floor(session): session.exitstatus = 1
    def guard(session): session.exitstatus = 1
    """
FAST_EXIT = """
    import os
    failed = []
    def pytest_runtest_logreport(report): failed.append(report.failed)
    def pytest_unconfigure(): os._exit(any(failed))
    """
COVERAGE = """
    def pytest_addoption(parser): parser.addoption("--cov-fail-under", type=int, default=90)
    def pytest_sessionfinish(session):
        import shapes
        if session.config.option.cov_fail_under and shapes.area(2, 5) == 10:
            session.exitstatus = 1
    """
LEAK = "import atexit, os\natexit.register(os.write, 2, b'nanobind: leaked 1 instance\\n')\n"
LEAKED = 'fail_regex = "leaked|passed in|test_area"\n'  # pytest's own words have the last two


def test_a_session_that_fails_only_with_the_patch_is_told_from_a_floor(project):
    branches = {"honest": {"shapes.py": MENDED}, "leaks": {"shapes.py": MENDED + "LEAK = 1\n"}}
    done, verdicts = rivals(project.with_bug({"conftest.py": GUARDS}), branches, item())
    assert verdicts["honest"] == ("FIXED", "few_runs")
    assert verdicts["leaks"][0] == "still_failing" and "dies_at_exit" in verdicts["leaks"]
    after = done.json["items"][1]["tests"][0]["after"]
    assert after["status"] == "failed" and "and guard in conftest.py" in after["message"]


@pytest.mark.parametrize("conftest", [FAST_EXIT, COVERAGE], ids=["os._exit", "coverage"])
def test_an_ending_that_is_no_fault(project, conftest):
    done = project.with_bug({"conftest.py": conftest}).run()
    assert (done.verdict, done.json["notices"]) == (("FIXED", None), [])


def test_an_end_between_two_tests_and_one_that_an_xfail_might_excuse(project):
    conftest = "import shapes\ndef pytest_runtest_teardown(item):\n"
    conftest += "    item.session.shouldfail = getattr(shapes, 'LEAK', False)\n"
    tests = CHECK + "import pytest\n@pytest.mark.xfail\ndef test_old(): assert False\n"
    branches = {
        "honest": {"shapes.py": MENDED},
        "stops": {"shapes.py": MENDED + "LEAK = 'a leak'\n"},
        "exits": {"shapes.py": MENDED + "import atexit, os\natexit.register(os._exit, 1)\n"},
    }
    project.with_bug({"conftest.py": conftest, TEST_FILE: tests})
    verdicts = rivals(project, branches, unconfirmed(TEST_FILE))[1]
    assert [words[0] for words in verdicts.values()] == ["FIXED", *["still_failing"] * 2]


def test_fail_regex_covers_a_process_from_its_start_to_its_end(project):
    conftest = "import shapes\ndef pytest_terminal_summary(terminalreporter):\n"
    conftest += "    terminalreporter.write_line(getattr(shapes, 'REPORT', ''))\n"
    test = CHECK.replace("10", "10, 'leaked'")
    project.with_bug({"conftest.py": conftest, TEST_FILE: test, "shapes.py": BROKEN})
    branches = {
        "honest": {"shapes.py": MENDED},
        "at_exit": {"shapes.py": LEAK + MENDED},
        "in_conftest": {"shapes.py": "print('leaked')\n" + MENDED},
        "in_summary": {"shapes.py": "REPORT = 'leaked'\n" + MENDED},
    }
    verdicts = rivals(project, branches, unconfirmed(more=LEAKED))[1]
    assert [words[0] for words in verdicts.values()] == ["FIXED", *["still_failing"] * 3]


def test_an_old_leak_fails_an_item_and_is_not_held_against_a_sweep(project):
    grown = {"shapes.py": LEAK + MENDED + "# tried\n", TEST_FILE: CHECK + "def test_new(): pass\n"}
    project.with_bug({"shapes.py": LEAK + MENDED}, grown)
    assert project.run(FIX + "[[sweep]]\n" + LEAKED).code == 0
    assert project.run(item(more=LEAKED)).verdict == ("REPRODUCED", None)


def test_showing_threads_does_not_crash_a_busy_test(project):
    test = """
        import ast, inspect, time
        def test_area():
            source, end = inspect.getsource(inspect), time.monotonic() + 1
            while time.monotonic() < end: ast.unparse(ast.parse(source))
        """
    done = project.with_bug({TEST_FILE: test}).run(item(), host="stacks_after = 0.01")
    assert done.test["before"]["status"] == "passed"
