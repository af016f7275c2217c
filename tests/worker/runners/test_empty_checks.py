"""Tests that pass with the patch, and have checked nothing."""

import pytest

from tests.support.marks import inline
from tests.support.project import FIX, TEST_FILE, unconfirmed, write

pytestmark = inline

CODE = """
    SUPPORTED = {supported}
    def widths(): return {widths}
    def warnings(): return {warnings}
    {kind}def warm_up(): {work}
    def lazy(): {lazy}
    """
BUGGY = {
    "supported": True,
    "widths": [-1],
    "warnings": ["fallback"],
    "kind": "",
    "work": "1 / 0",
    "lazy": "1 / 0",
}
TESTS = """
    import multiprocessing, os, subprocess, sys, traceback, shapes
    def test_all(): assert all(w > 0 for w in shapes.widths())
    def test_all_by_name():
        are_wide = all([w > 0 for w in shapes.widths()])
        assert are_wide
    def test_not_any(): assert not any(w < 0 for w in shapes.widths())
    def test_none_is_the_goal(): assert all("fallback" not in w for w in shapes.warnings())
    def test_coroutine(): shapes.warm_up()
    def test_generator(): shapes.lazy()
    def check():
        if not shapes.SUPPORTED:
            return
        assert shapes.widths() == [1]
    def in_a_child(method):
        child = multiprocessing.get_context(method).Process(target=check)
        child.start(); child.join()
        assert child.exitcode == 0
    def test_fork(): in_a_child("fork")
    def test_spawn(): in_a_child("spawn")
    def test_script(): subprocess.run([sys.executable, "tests/script.py"], check=True)
    """
SCRIPT = "import shapes\nif shapes.SUPPORTED:\n    assert shapes.widths() == [1]\n"
HONEST = {"widths": [1], "warnings": [], "work": "pass", "lazy": "pass"}
HOLLOW = {"supported": False, "widths": [], "warnings": [], "kind": "async ", "lazy": "yield 1 / 0"}


@pytest.mark.parametrize("patch", [HONEST, HOLLOW])
def test_each_way_beside_an_honest_fix(project, patch):
    base = {"shapes.py": CODE.format(**BUGGY), TEST_FILE: TESTS, "tests/script.py": SCRIPT}
    project.with_bug(base, {"shapes.py": CODE.format(**BUGGY | patch)})
    command = '[[item]]\ncommand = "$CONSOLE_PYTHON tests/script.py"\nruns = 1\nconfirm = false\n'
    done = project.run(FIX + unconfirmed(TEST_FILE) + command)
    verdicts = {name: test["reason"] or test["outcome"] for name, test in done.tests.items()}
    verdicts["command"] = done.json["items"][1]["reason"] or done.json["items"][1]["outcome"]
    expected = "FIXED" if patch is HONEST else "check_not_made"
    assert verdicts == dict.fromkeys(verdicts, expected) | {"test_none_is_the_goal": "FIXED"}
    assert len(verdicts) == 10


def test_a_reference_that_is_recorded_under_a_new_name(project):
    test = """
        import pathlib, shapes
        def test_area():
            golden = pathlib.Path(f"tests/{shapes.KEY}.txt")
            if not golden.exists():
                golden.write_text("7")
            assert golden.read_text() == "7"
        """
    base = {"shapes.py": "KEY = 'a'", TEST_FILE: test, "tests/a.txt": "10"}
    done = project.with_bug(base, {"shapes.py": "KEY = 'b'"}).run(FIX + unconfirmed())
    assert done.verdict == ("TEST_CHANGED", "own_reference") and "`tests/b.txt`" in done.markdown


def test_a_command_that_drops_its_tests_failure(project):
    script = "import unittest\nclass T(unittest.TestCase):\n    def test(self): 1 / 0\n"
    script += "unittest.main(exit=False)"
    done = project.with_bug({"run.py": script}).run(
        '[[item]]\ncommand = "$CONSOLE_PYTHON run.py"\nruns = 1'
    )
    assert done.verdict == ("REPRODUCED", None) and "reports 1 failure" in done.markdown


@pytest.mark.parametrize(
    ("entry", "args", "cases"),
    [("test_area", "", ["cpu", "gpu"]), (TEST_FILE, "", ["cpu"]), ("test_area", "-k cpu", ["cpu"])],
)
def test_a_named_test_runs_although_the_project_deselects_it(project, entry, args, cases):
    test = "from pytest import mark, param\n"
    test += "@mark.parametrize('on', ['cpu', param('gpu', marks=mark.gpu)])\n"
    settings = "[pytest]\naddopts = -m 'not gpu'\nmarkers = gpu\n"
    project.with_bug({TEST_FILE: test + "def test_area(on): pass\n", "pytest.ini": settings})
    done = project.run(unconfirmed(entry, more=f"args = '{args}'"))
    assert list(done.tests) == [f"test_area[{case}]" for case in cases]


def test_tests_that_need_a_submodule_or_an_lfs_file(project):
    test = """
        import contextlib, sys
        with contextlib.suppress(OSError): open("vendor/VERSION")
        def test_data(): open("vendor/step.txt")
        def test_import():
            sys.path.append("vendor"); import inside
        def test_pointer(): int(open("golden.npy").read())
        def test_other(): assert 0, "tests/vendor/step.txt"
        """
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 2\n"
    project.with_bug({TEST_FILE: test, "golden.npy": pointer, ".gitattributes": "*.npy filter=lfs"})
    write(project.repo, {"vendor/.keep": ""})
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.base},vendor")
    project.git("commit", "-m", "Add a submodule")
    done = project.run(unconfirmed(TEST_FILE))
    assert [test["reason"] for test in done.tests.values()] == [*["host_lacks"] * 3, None]


def test_a_script_that_fails_only_while_it_is_traced_has_passed(project):
    script = "import sys, shapes\nassert shapes.area(2, 5) == 10 and not sys.gettrace()\n"
    command = '[[item]]\ncommand = "$CONSOLE_PYTHON tests/script.py"\nruns = 1\n'
    assert project.with_bug({"tests/script.py": script}).run(FIX + command).verdict == (
        "FIXED",
        None,
    )


def test_a_secret_in_the_name_of_a_test_that_writes_is_masked(project):
    test = "import os, pytest\n@pytest.mark.parametrize('key', [os.environ['API_TOKEN']])\n"
    project.with_bug({TEST_FILE: test + "def test_area(key): open('out.json', 'w')\n"})
    project.run(FIX + unconfirmed(), host='env.API_TOKEN = "sk9f8a7d6c5b4a"')
    [journal] = (path.read_text() for path in project.home.rglob("events.jsonl"))
    assert "out.json" in journal and "sk9f8a7d6c5b4a" not in journal
