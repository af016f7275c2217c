"""A test behaves as under plain pytest."""

import signal

import pytest

from tests.support.marks import inline, pretended
from tests.support.project import (
    FIX,
    MEMO,
    OTHER_PYTHON,
    TEST_FILE,
    item,
    unconfirmed,
    with_plugins,
    write,
)

pytestmark = inline

LIKE_PLAIN_PYTEST = """
    import os, signal, subprocess, sys, unittest, unittest.mock as mock, pytest

    def test_capture_is_on(request):
        assert request.config.getoption("capture") == "fd"
        with pytest.raises(OSError, match="output is captured"):
            input()

    def test_capfd(capfd):
        subprocess.run(["echo", "from a child"])
        assert capfd.readouterr().out == "from a child\\n"

    def test_it_may_start_a_process_group():  # as vLLM's fork decorator does
        os.setpgrp()
        if (child := os.fork()) == 0:
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        before = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(os.getpgid(0), signal.SIGTERM)
        signal.signal(signal.SIGTERM, before)

    @pytest.mark.parametrize("name", ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"])
    def test_no_signal_is_ignored(name):
        assert signal.getsignal(getattr(signal, name)) != signal.SIG_IGN

    class TestMocks(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            for name in ("json.dumps", "os.write", "os.getpid", "time.perf_counter_ns"):
                patcher = mock.patch(name, side_effect=OSError)
                patcher.start()
                cls.addClassCleanup(patcher.stop)
        def test_one(self): pass
        def test_two(self): pass
    """


def test_what_tests_may_rely_on(project):
    project.commit({TEST_FILE: LIKE_PLAIN_PYTEST})
    ignored = signal.signal(signal.SIGQUIT, signal.SIG_IGN)  # as under a shell's `&`
    try:
        done = project.run("[[sweep]]\n")
    finally:
        signal.signal(signal.SIGQUIT, ignored)
    assert done.json["sweeps"][0]["before"] == {"passed": 9}


@pytest.mark.parametrize("capture", ["fd", "sys", "no"])
def test_output_is_live_comes_once_and_survives_a_crash(project, capture):
    test = """
        import memo, os, time
        def test_quick(): print("first words")
        def test_area():
            print("waiting", flush=True)
            while not (memo.HOME / "go").exists(): time.sleep(0.02)
            print("last words", flush=True)
            os.abort()
        """
    project.commit({TEST_FILE: test, "memo.py": MEMO})
    project.recipe(item(TEST_FILE, more=f'args = "--capture={capture}"'))
    with project.start("run", "recipe.toml") as controller:
        lines = []
        while not lines or "waiting" not in lines[-1]:
            lines.append(controller.stderr.readline())
            assert lines[-1], "the run ended first"
        (project.memo / "go").touch()
        live = "".join(lines) + controller.stderr.read()
        controller.stdout.read()
    assert [live.count(words) for words in ("first words", "waiting", "last words")] == [1, 1, 1]
    assert "last words" in project.console("logs", "last", "test_area").stdout


def test_two_tests_with_one_id_both_run(project):
    conftest = """
        import pytest
        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(items):
            for one in items:
                one._nodeid = one.nodeid.partition("[")[0]
        """
    test = "import pytest\n@pytest.mark.parametrize('n', [0, 1])\ndef test_area(n): assert n\n"
    project.commit({TEST_FILE: test, "conftest.py": conftest})
    assert project.run("[[sweep]]\n").json["sweeps"][0]["before"] == {"passed": 1, "failed": 1}


def test_an_id_that_differs_in_each_process(project):
    test = """
        import uuid, pytest, shapes
        @pytest.mark.parametrize("name", [uuid.uuid4().hex, "fixed"])
        def test_area(name): assert shapes.area(2, 5) == 10
        """
    done = project.with_bug({TEST_FILE: test}).run(FIX + item(runs=3) + "[[sweep]]\n")
    assert [test["outcome"] for test in done.item["tests"]] == ["FIXED", "FIXED"]
    assert (done.code, list(done.classes.values())) == (0, ["NEWLY_PASSING"] * 2)


@pretended
def test_an_id_with_its_xdist_group(project):
    done = project.with_bug().run(FIX + item(f"{TEST_FILE}::test_area@gpu"))
    assert done.verdict == ("FIXED", None)


def test_all_sides_are_shuffled_alike(project):
    test = """
        import memo, os, pytest, shapes
        @pytest.mark.parametrize("n", range(12))
        def test_area(n):
            with open(memo.HOME / f"order-{os.getpid()}", "a") as file: print(n, file=file)
        """
    project.with_bug({TEST_FILE: test})
    body = FIX + '[[sweep]]\nargs = "--random-order"\n'
    assert project.run(body, host=with_plugins("random_order.plugin")).code == 0
    first, second = (path.read_text().split() for path in project.memo.glob("order-*"))
    assert first == second != sorted(first, key=int)


@pytest.mark.parametrize("distance", [0, 2])
@pretended
def test_git_describe(project, distance):
    test = f"""
        import subprocess, shapes
        def test_area():
            for options, tag in (([], "v1.0-{distance + 1}-"), (["--tags"], "nightly-{distance}-")):
                said = subprocess.check_output(["git", "describe", "--long", *options], text=True)
                assert said.startswith(tag)
        """
    project.commit({TEST_FILE: test, "shapes.py": ""})
    project.git("tag", "-a", "v1.0", "-m", "A release")
    project.commit({})
    project.git("tag", "nightly")
    for _ in range(distance):
        project.commit({})
    assert project.run(item()).test["before"]["status"] == "passed"


def test_an_overlay_holds_in_a_spawned_child(project):
    code = "from ._built import ONE\ndef area(w, h): return w {} h * ONE\n"
    test = """
        import concurrent.futures, multiprocessing, pkg
        def test_area():
            context = multiprocessing.get_context("spawn")
            with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
                assert pool.submit(pkg.area, 2, 5).result() == 10
        """
    write(project.root, {"site/pkg/__init__.py": code.format("+"), "site/pkg/_built.py": "ONE = 1"})
    base = {"pkg/__init__.py": code.format("+"), "tests/__init__.py": "", TEST_FILE: test}
    project.with_bug(base, {"pkg/__init__.py": code.format("*")})
    done = project.run(
        FIX + unconfirmed(), host=f'overlay = "pkg"\nenv.PYTHONPATH = "{project.root}/site"'
    )
    assert (done.verdict, done.test["before"]["status"]) == (("FIXED", None), "failed")


@pytest.mark.skipif(bool(OTHER_PYTHON), reason="needs pytest 9")
def test_a_hidden_settings_file_beats_those_above_the_work_folder(project):
    (project.root / "pytest.ini").write_text("[pytest]\n")
    settings = '[pytest]\npython_functions = ["check_*"]\n'
    project.commit({".pytest.toml": settings, TEST_FILE: "def check_area(): pass\n"})
    assert project.run(item(TEST_FILE)).test["before"]["status"] == "passed"
