"""`unskip` and `skip_list`."""

import pytest

from console.worker.runners.pytest.skip_list import SkipList, whole_path
from tests.support.marks import inline
from tests.support.project import BROKEN, CHECK, FIX, MENDED, TEST_FILE, unconfirmed, write

pytestmark = inline

TEST = "test/xpu/test_a.py::TestAXPU::test_pad_xpu_half[1]"


@pytest.mark.parametrize(
    ("line", "holds"),
    [
        (TEST, True),
        ("\ufefftest_pad_xpu_half \r", True),
        ("test_pad", True),
        ("TestA.test_pad_xpu_half", True),
        ("op_ut,third_party.x.test.xpu.test_a.TestAXPU,test_pad_xpu_half", True),
        ("xpu/test_a.py", True),
        ("test_a.py::TestA", True),
        ("test_a.py::*_xpu_*", True),
        ("*half*", True),
        ("# test_pad\n\n", False),
        ("test_pa", False),
        ("test_pad_xpu_half[2]", False),
        ("TestB.test_pad", False),
        ("test_b.py::*pad*", False),
        ("a.py", False),
        ("pad*", False),
    ],
)
def test_each_spelling_in_a_list(line, holds):
    assert SkipList(line).holds(TEST, {}, lambda path: {"test_pad"}) is holds


def test_a_name_does_not_skip_a_longer_one_that_is_written_out():
    assert not SkipList("test_pad").holds(TEST, {}, lambda path: {"test_pad", "test_pad_xpu"})


SKIPPED = """
    import functools, unittest, pytest, shapes
    def skip_on_this_gpu(test):
        @functools.wraps(test)
        def wrapper(*args, **kwargs):
            raise unittest.SkipTest("issue 1")
        return wrapper
    @pytest.mark.skipif(True, reason="issue 1")
    def test_mark(): assert shapes.area(2, 5) == 10
    @unittest.skip("issue 1")
    class TestAll(unittest.TestCase):
        @skip_on_this_gpu
        def test_wrapped(self): assert shapes.area(2, 5) == 10
    def for_each_width(test):
        @functools.wraps(test)
        def wrapper(self):
            if test.__name__:
                self.skipTest("issue 1")
            else:
                for self.width in (2, 3):
                    test(self)
        return wrapper
    def only_on_gpu(test):
        @functools.wraps(test)
        def wrapper(self):
            if not test.__name__:
                return test(self)
            pytest.skip("issue 1")
        return wrapper
    class TestLoop(unittest.TestCase):
        width = 2
        @only_on_gpu
        @for_each_width
        def test_each(self): assert shapes.area(self.width, 5) == 10
    def test_call(): pytest.skip("no GPU")
    """


def test_unskip_lifts_marks_and_decorators_for_its_item_alone(project):
    plain = unconfirmed(TEST_FILE).replace('"bug"', '"as it is"')
    done = project.with_bug({TEST_FILE: SKIPPED}).run(
        FIX + unconfirmed(TEST_FILE, more="unskip = true") + plain
    )
    assert {name: test["reason"] or test["outcome"] for name, test in done.tests.items()} == {
        "test_mark": "FIXED",
        "TestAll::test_wrapped": "FIXED",
        "TestLoop::test_each": "still_failing",
        "test_call": "skipped",
    }
    assert "unskipped" in done.item["flags"] and "decorators were ignored" in done.markdown
    assert done.json["items"][1]["reason"] == "skipped"


def test_each_side_skips_by_its_own_list_and_one_that_fails_stops_the_sweep(project):
    tests = CHECK + "def test_ok(): pass\ndef test_harm():\n    import memo; memo.count('harm')\n"
    base = {"shapes.py": MENDED, TEST_FILE: tests, "tests/skips": "test_harm\n"}
    project.with_bug(base, {"shapes.py": BROKEN, "tests/skips": "test_harm\ntest_area\n"})
    hosts = {"a": "skip_list = 'cat tests/skips'\nslots = 2", "b": "skip_list = 'cat nil | sort'"}
    done = project.run(FIX + "[[sweep]]\n", hosts=hosts)
    assert (done.code, done.classes, project.count("harm")) == (
        3,
        {"test_area": "NEWLY_SKIPPED"},
        0,
    )
    assert done.json["sweeps"][1]["reason"] == "setup_failed"
    assert "cat: nil" in done.json["sweeps"][1]["detail"]


@pytest.mark.parametrize("line", ["test_ops.py::*pad*", "test_ops.py::test_pad", "test_ops.py"])
@pytest.mark.parametrize("cwd", [".", "test"])
def test_an_entry_does_not_reach_its_files_namesake(tmp_path, line, cwd):
    files = ["test/test_ops.py", "test/functorch/test_ops.py"]
    write(tmp_path, dict.fromkeys(files, ""))
    skips = SkipList(line, lambda place: whole_path(place, tmp_path, tmp_path / cwd, files))
    held = [skips.holds(f"{file}::test_pad", {}, lambda path: set()) for file in files]
    assert held == [True, False]
