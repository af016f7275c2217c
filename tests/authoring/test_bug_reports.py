import pytest
import tomli

from console.authoring.bug_reports import failing_tests
from console.authoring.drafts import items_for
from console.authoring.toml_writer import to_toml


def drafted(text):
    return tomli.loads(to_toml({"item": items_for(failing_tests(text))})).get("item", [])


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        ("see `test/test_a.py::TestA::test_x`.", "test/test_a.py::TestA::test_x"),
        (
            "2026-01-02T03:04:05.6Z test_a.py::TestA::test_x FAILED [0.1s] [ 10%]",
            "test_a.py::TestA::test_x",
        ),
        ("FAILED [0.09s] test_a.py::test_x[a b-1] - oops", "test_a.py::test_x[a b-1]"),
        ("[gw4] [ 93%] FAILED test_a.py::TestA::test_x_xpu", "test_a.py::TestA::test_x_xpu"),
        ("FAILED CONSISTENTLY: test/test_a.py::TestA::test_x", "test/test_a.py::TestA::test_x"),
        ("ERROR [0.010s]: test_x (__main__.SomeTest)", "SomeTest.test_x"),
        ("DISABLED test_x_cuda (TestFooCUDA)", "TestFooCUDA.test_x_cuda"),
        ("TestFooCUDA.test_x_cuda", "TestFooCUDA.test_x_cuda"),
        ("python test\\reg\\test_a.py TestA.test_x", "test/reg/test_a.py::TestA::test_x"),
        ("pytest -v test/test_a.py -k test_x", "test/test_a.py::test_x"),
        (
            "Cases:\nop_ut,third_party.a-b.test.test_a.TestA,test_x",
            "op_ut,third_party.a-b.test.test_a.TestA,test_x",
        ),
    ],
)
def test_each_spelling(line, entry):
    assert [item["tests"] for item in drafted(line)] == [[entry]]


def test_passing_struck_and_repeated_tests_are_left_out():
    text = """
        test_a.py::TestA::test_ok PASSED [0.1s]
        test_a.py::TestA::test_skip SKIPPED
        ~~op_ut,test.test_a.TestA,test_mended~~
        FAILED test_a.py::TestA::test_mended
        DISABLED test_bad (__main__.TestA)
        FAILED test/test_a.py::TestA::test_bad - RuntimeError: shape mismatch at 0x7f00 for "x"
        SLOW=1 DB_PASSWORD=short CUDA_VISIBLE_DEVICES=3 python test/test_a.py TestA.test_bad
        """
    wanted = {
        "name": "test_bad",
        "tests": ["test/test_a.py::TestA::test_bad"],
        "expect": "shape mismatch at",
        "env": {"SLOW": "1"},
    }
    assert drafted(text) == [wanted]


def test_each_test_gets_its_own_error():
    text = """
        test_a.py::test_one FAILED
        test_a.py::test_two FAILED
        ________ test_one ________
        >   raise ValueError: not this
        E   ValueError: the first problem
        ________ test_two ________
        E   KeyError: 'k'
        FAIL: test_three (__main__.TestB)
        AssertionError: the third problem
        """
    assert [item["expect"] for item in drafted(text)] == [
        "the first problem",
        "KeyError",
        "the third problem",
    ]


def test_keywords_that_are_no_name_stay_keywords():
    (found,) = drafted('pytest test_a.py -k "pad and not half"')
    assert (found["tests"], found["args"]) == (["test_a.py"], ["-k", "pad and not half"])
