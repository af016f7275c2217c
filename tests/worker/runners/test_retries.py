"""A test that needs a second try has failed. The plugins and libraries are the real ones."""

import pytest

from tests.support.marks import inline
from tests.support.project import TEST_FILE, item, with_plugins

pytestmark = inline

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

def call_until_it_passes(test):
    while True:
        try:
            return test()
        except AssertionError:
            continue

def through_a_helper(test):
    return functools.wraps(test)(lambda: call_until_it_passes(test))

@through_a_helper
def test_helper(): second_time("helper")

class TestSetUp(unittest.TestCase):
    @retry
    def setUp(self): second_time("setUp")
    def test_it(self): pass

@pytest.fixture
@retry
def server(): second_time("fixture")

def test_fixture(server): pass

def for_each_dtype(test):
    def test_dtypes():
        for bits in (32, 16, 8):
            try:
                test([bits])
            except NotImplementedError:
                continue
    return test_dtypes

@for_each_dtype
def test_dtypes(bits):
    if bits == [8]:
        raise NotImplementedError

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
    assert statuses(project, DECORATED, with_plugins())[0] == {
        "test_tenacity": "failed",
        "TestOwn::test_retried": "failed",
        "TestOwn::test_steady": "passed",
        "test_helper": "failed",
        "TestSetUp::test_it": "failed",
        "test_fixture": "failed",
        "test_dtypes": "passed",
        "test_of_a_retrying_function": "passed",
    }
