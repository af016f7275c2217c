"""A test that needs a second try has failed. The plugins and libraries are the real ones."""

import pytest

from tests.support.project import TEST_FILE, item, with_plugins

START = """
import functools, unittest, flaky, pytest, tenacity
tries = {}

def second_time(name):
    tries[name] = tries.get(name, 0) + 1
    assert tries[name] > 1, "first try"

@pytest.fixture
def slow_server():
    second_time("server")
"""
MARKED = """
@{0}
def test_retried(): second_time("call")
@{0}
def test_set_up_again(slow_server): pass
@{0}
def test_steady(): pass
"""
DECORATED = """
def retry(test):
    @functools.wraps(test)
    def wrapper(*args):
        for _ in range(2):
            try:
                return test(*args)
            except AssertionError:
                pass
        return test(*args)
    return wrapper

@tenacity.retry(stop=tenacity.stop_after_attempt(3))
def test_tenacity(): second_time("tenacity")

class TestOwn(unittest.TestCase):
    @retry
    def test_retried(self): second_time("own")
    @retry
    def test_steady(self): pass

def test_of_a_retrying_function():
    retry(second_time)("code")
"""


def statuses(project, tests, plugins=""):
    project.commit({TEST_FILE: START + tests})
    done = project.run(item(TEST_FILE), host=plugins)
    return {name: test["before"]["status"] for name, test in done.tests.items()}, done


@pytest.mark.parametrize(
    ("plugin", "mark"),
    [
        ("pytest_rerunfailures", "pytest.mark.flaky(reruns=2)"),
        ("flaky.flaky_pytest_plugin", "flaky.flaky(max_runs=3)"),
        ("pytest_retry.retry_plugin", "pytest.mark.flaky(retries=2)"),
    ],
)
def test_plugins(project, plugin, mark):
    found, done = statuses(project, MARKED.format(mark), with_plugins(plugin))
    assert found == {
        "test_retried": "failed",
        "test_set_up_again": "error",
        "test_steady": "passed",
    }
    assert "first try" in done.test["before"]["message"]


def test_decorators(project):
    assert statuses(project, DECORATED)[0] == {
        "test_tenacity": "failed",
        "TestOwn::test_retried": "failed",
        "TestOwn::test_steady": "passed",
        "test_of_a_retrying_function": "passed",
    }
