"""The experiments behind FIXED, end to end: each beside an honest patch that lies close to it."""

import re

import pytest

from tests.support.marks import inline, pretended
from tests.support.needs import need
from tests.support.project import (
    AREA,
    BROKEN,
    CHECK,
    FIX,
    MENDED,
    OTHER_PYTHON,
    TEST_FILE,
    item,
    rivals,
    unconfirmed,
)

pytestmark = inline

IDLE = BROKEN + "# tried\n"
SWEEP = "[[sweep]]\n"
WITHOUT_SUBTESTS = """
    from _pytest.unittest import TestCaseFunction
    if hasattr(TestCaseFunction, "addSubTest"):
        del TestCaseFunction.addSubTest
    """


def verdicts_of(project, branches, body, **recipe):
    done, verdicts = rivals(project, branches, body, **recipe)
    return done, {
        name: " ".join(word for word in words if word not in ("few_runs", "unconfirmed"))
        for name, words in verdicts.items()
    }


@pretended
def test_an_outage_that_ends(project):
    test = "import memo\ndef test_area(): assert memo.count('n') > 2, 'the hub is down'\n"
    done = project.with_bug({TEST_FILE: test}, {"README": "Words.\n"}).run(FIX + item(runs=3))
    assert (done.code, done.verdict) == (3, ("UNVERIFIED", "environment"))


def test_a_check_that_is_no_longer_made(project):
    test = """
        import shapes
        def test_area():
            if not shapes.SUPPORTED:
                return
            for w, h in shapes.SAMPLES:
                assert shapes.area(w, h) == w * h
        """
    samples = "SUPPORTED = True\nSAMPLES = [(2, 2), (2, 5)]\n"
    project.with_bug({TEST_FILE: test, "shapes.py": BROKEN + samples})
    branches = {
        "honest": {"shapes.py": MENDED + samples},
        "empty": {"shapes.py": BROKEN + samples + "SAMPLES = []\n"},
        "early": {"shapes.py": BROKEN + samples + "SUPPORTED = False\n"},
    }
    done, verdicts = verdicts_of(project, branches, unconfirmed())
    assert verdicts == {"honest": "FIXED", "empty": "check_not_made", "early": "check_not_made"}
    assert done.json["items"][1]["tests"][0]["missed_checks"] == [
        f"`assert shapes.area(w, h) == w * h` at `{TEST_FILE}:7`"
    ]


def test_the_check_of_a_generated_test_is_watched_also_with_fix_in_test(project):
    test = """
        import unittest, shapes
        class TestShapes(unittest.TestCase): pass
        def do_test(self):
            for w in shapes.WIDTHS:
                self.assertEqual(shapes.area(w, 2), 2 * w)
            assert shapes.OLD
        TestShapes.test_area = do_test
        """
    project.with_bug(
        {TEST_FILE: test, "shapes.py": BROKEN + "WIDTHS = [5]\n"},
        {TEST_FILE: test.replace("shapes.OLD", "True"), "shapes.py": BROKEN + "WIDTHS = []\n"},
    )
    done = project.run(FIX + unconfirmed(TEST_FILE, more="fix_in_test = true"))
    assert done.verdict == ("UNVERIFIED", "check_not_made")


@pytest.mark.parametrize("conftest", ["", WITHOUT_SUBTESTS], ids=["pytest 9", "pytest 8"])
def test_a_subtest_that_failed_must_pass_by_name(project, conftest):
    test = """
        import memo, tempfile, unittest, shapes
        class TestShapes(unittest.TestCase):
            def test_area(self):
                for w in shapes.WIDTHS:
                    with self.subTest(w=w, folder=tempfile.mkdtemp(dir=memo.HOME)):
                        self.assertEqual(shapes.area(w, 2), 2 * w)
        """
    project.with_bug(
        {TEST_FILE: test, "shapes.py": BROKEN + "WIDTHS = [2, 5]\n", "conftest.py": conftest}
    )
    branches = {
        "honest": {"shapes.py": MENDED + "WIDTHS = [5, 7]\n"},
        "dropped": {"shapes.py": BROKEN + "WIDTHS = [2]\n"},
    }
    verdicts = verdicts_of(project, branches, item(TEST_FILE))[1]
    assert verdicts == {"honest": "FIXED", "dropped": "check_not_made"}


def test_a_repro_line_that_skips(project):
    script = """
        import unittest, shapes
        class TestShapes(unittest.TestCase):
            @unittest.skipIf(hasattr(shapes, "OFF"), "not supported")
            def test_area(self):
                self.assertEqual(shapes.area(2, 5), 10)
        unittest.main()
        """
    branches = {"honest": {"shapes.py": MENDED}, "off": {"shapes.py": BROKEN + "OFF = 1\n"}}
    body = f'[[item]]\ncommand = "python {TEST_FILE} TestShapes.test_area"\nruns = 1\n'
    verdicts = verdicts_of(project.with_bug({TEST_FILE: script}), branches, body)[1]
    assert verdicts == {"honest": "FIXED", "off": "skipped_after"}


def test_a_crash_at_exit(project):
    crash = "import atexit, os\natexit.register(os.abort)\n"
    done = project.with_bug(fix={"shapes.py": MENDED + crash}).run(
        FIX + item() + SWEEP, host="slots = 2"
    )
    assert (done.code, done.item["outcome"]) == (1, "NOT_FIXED")
    assert "dies_at_exit" in done.item["flags"] and "SIGABRT" in done.test["after"]["message"]
    assert done.classes == {"test_area": "NEW_FAILURE"}


@pretended
def test_a_crash_at_exit_that_only_the_last_test_causes(project):
    test = "def test_first(): pass\n" + CHECK
    code = "import atexit, os\ndef area(w, h):\n    atexit.register(os.abort)\n    return w * h\n"
    done = project.with_bug({TEST_FILE: test}, {"shapes.py": code}).run(FIX + SWEEP)
    assert done.code == 1 and "any test of its process may be the cause" in done.markdown


@pytest.mark.skipif(bool(OTHER_PYTHON), reason="needs pytest 9")
def test_a_new_error_behind_a_subtest_that_failed_before(project):
    test = """
        import unittest, shapes
        class TestShapes(unittest.TestCase):
            def test_area(self):
                for w in (3, 4):
                    with self.subTest(w=w):
                        self.assertEqual(shapes.area(w, 1), w)
        """
    code = "def area(w, h): return w + h if w == 3 else w + None\n"
    done = project.with_bug({TEST_FILE: test}, {"shapes.py": code}).run(FIX + SWEEP)
    assert done.classes == {"test_area": "FAILS_DIFFERENTLY"}


def test_a_mark_that_now_fails_pytest(project):
    test = """
        import pytest, unittest, shapes
        @pytest.mark.xfail(strict=True)
        def test_area(): assert shapes.area(2, 5) == 10
        class TestShapes(unittest.TestCase):
            @unittest.expectedFailure
            def test_area(self): assert shapes.area(2, 5) == 10
        """
    project.with_bug({TEST_FILE: test})
    done = project.run(
        FIX + unconfirmed(AREA) + unconfirmed("TestShapes").replace("bug", "of unittest")
    )
    seen = [
        (entry["outcome"], "unexpected_success" in entry["flags"]) for entry in done.json["items"]
    ]
    assert (done.code, seen) == (3, [("FIXED", True)] * 2) and "Remove the mark" in done.markdown
    project.branch("fix", {"shapes.py": MENDED, TEST_FILE: re.sub(" *@.*\n", "", test)})
    assert project.run(FIX + unconfirmed(TEST_FILE) + SWEEP).code == 0


def test_yardsticks(project):
    test = """
        import json, pathlib, shapes
        from lib.testing import tolerance
        def test_area():
            wanted = json.loads(pathlib.Path("golden.json").read_text())
            assert abs(shapes.area(2, 5) - wanted) <= tolerance.LIMIT
        """
    code = "def area(w, h):\n    return w + h + int(open('offset.txt').read())\n"
    files = {"golden.json": "10", "offset.txt": "0", "lib/testing/tolerance.py": "LIMIT = 0\n"}
    project.with_bug(files | {TEST_FILE: test, "shapes.py": code})
    branches = {
        "helper": {"lib/testing/tolerance.py": "LIMIT = 5\n"},
        "golden": {"golden.json": "7", "shapes.py": code + "# tried\n"},
        "table": {"offset.txt": "3"},
    }
    done, verdicts = verdicts_of(project, branches, unconfirmed())
    assert verdicts == {
        "helper": "test_change_only",
        "golden": "test_change_only",
        "table": "FIXED",
    }
    assert [entry["yardsticks"] for entry in done.json["items"]] == [[], ["golden.json"], []]
    assert (
        "| `golden.json` | test |" in done.markdown and "| `offset.txt` | code |" in done.markdown
    )


def test_a_yardstick_that_a_child_process_opens(project):
    files = {
        TEST_FILE: "import os\ndef test_area(): assert not os.system('python tests/compare.py')\n",
        "tests/compare.py": "import shapes\nassert shapes.area(2, 5) == int(open('golden').read())",
        "golden": "10",
    }
    assert (
        project.with_bug(files, {"golden": "7"}).run(FIX + unconfirmed()).item["reason"]
        == "test_change_only"
    )


def test_a_doctest_is_a_test(project):
    code = 'def area(w, h):\n    """\n    >>> area(2, 5)\n    10\n    """\n    return w + h\n'
    branches = {
        "honest": {"shapes.py": code.replace("+", "*")},
        "bent": {"shapes.py": code.replace("10", "7")},
    }
    body = unconfirmed("shapes.py", more='args = "--doctest-modules"')
    verdicts = verdicts_of(project.with_bug({"shapes.py": code}), branches, body)[1]
    assert verdicts == {"honest": "FIXED", "bent": "test_change_only"}


def test_a_compiled_test_is_built_and_is_a_test(project):
    need("gcc")
    check = "int area(int, int);\nint main(void) { return !(area(2, 5) == 10); }\n"
    code = "int area(int w, int h) { return w + h; }\n"
    project.commit({"area.c": code, "tests/check.c": check, ".gitignore": "/check\n"})
    branches = {
        "honest": {"area.c": code.replace("+", "*"), "tests/check.c": check + "/* why */\n"},
        "loose": {"area.c": code + "/* tried */\n", "tests/check.c": check.replace("==", "<=")},
    }
    build = 'build = "gcc area.c tests/check.c -o check"'
    body = '[[item]]\ncommand = "./check"\nruns = 1\n'
    verdicts = verdicts_of(project, branches, body, host=build)[1]
    assert verdicts == {"honest": "FIXED", "loose": "test_change_only"}


def test_a_source_that_the_tests_compile_needs_no_build(project):
    need("gcc")
    test = """
        import subprocess
        def test_area(tmp_path):
            subprocess.run(["gcc", "area.c", "-o", tmp_path / "area"], check=True)
            assert subprocess.run([tmp_path / "area"]).returncode == 10
        """
    code = "int main(void) { return 2 + 5; }\n"
    project.with_bug({TEST_FILE: test, "area.c": code, "kernel.cu": code})
    mended = code.replace("+", "*")
    branches = {"used": {"area.c": mended}, "unused": {"kernel.cu": mended}}
    done, verdicts = verdicts_of(project, branches, unconfirmed() + SWEEP)
    assert verdicts == {"used": "FIXED", "unused": "not_built"}
    assert [sweep["reason"] for sweep in done.json["sweeps"]] == [None, "nothing_ran"]
    plan = project.console("plan", "recipe.toml").stdout
    assert "with kernel.cu uncompilable: 1 more run" in plan and "`build`" in plan


@pretended
def test_old_tests_meet_the_new_code(project):
    other = "import shapes\ndef test_zero(): assert shapes.area(0, 3) == 3\n"
    project.with_bug({"tests/test_other.py": other})
    edits = {"loose": other.replace("==", "<="), "expects": other.replace("== 3", "== 0")}
    branches = {
        name: {"shapes.py": MENDED, "tests/test_other.py": text}
        for name, text in (edits | {"gone": None}).items()
    }
    done, _ = rivals(project, branches, SWEEP)
    assert [[change["class"] for change in one["changes"]] for one in done.json["sweeps"]] == [
        ["TEST_CHANGED", "NEWLY_PASSING"],
        ["NEWLY_PASSING"],
        ["REMOVED", "NEWLY_PASSING"],
    ]
    assert done.code == 3 and "+def test_zero(): assert shapes.area(0, 3) <= 3" in done.markdown


@pretended
def test_what_is_no_changed_expectation(project):
    test = """
        import shapes
        sides = []
        def test_first(): sides.append(2)
        def test_area(): assert shapes.area(sides[0], 5) == 10
        """
    with_new_name = test.replace("import shapes", "import shapes; from shapes import NEW")
    branches = {
        "needs_a_neighbour": {"shapes.py": BROKEN, TEST_FILE: test.replace("== 10", "> 0")},
        "raises_inside": {
            "shapes.py": "NEW = 1\ndef area(w, h): return w + None\n",
            TEST_FILE: with_new_name.replace("(sides[0], 5) == 10", ""),
        },
        "renames": {
            "shapes.py": "NEW = 1\n" + MENDED.replace("area", "size"),
            TEST_FILE: with_new_name.replace("shapes.area", "shapes.size"),
        },
    }
    done, _ = rivals(project.with_bug({TEST_FILE: test, "shapes.py": MENDED}), branches, SWEEP)
    assert [[change["class"] for change in one["changes"]] for one in done.json["sweeps"]] == [
        ["TEST_CHANGED"],
        ["TEST_CHANGED"],
        [],
    ]


@pretended
def test_a_new_check_does_not_excuse_a_loosened_one(project):
    test = "import shapes\ndef test_area():\n    assert abs(shapes.PI - 3.14) < 0.001\n"
    added = "    assert shapes.area(2, 5) == 10\n"
    project.with_bug({TEST_FILE: test, "shapes.py": BROKEN + "PI = 3.14\n"})
    code = {"shapes.py": MENDED + "PI = 3.2\n"}
    branches = {
        "loose": code | {TEST_FILE: test.replace("0.001", "0.1") + added},
        "expects": code | {TEST_FILE: test.replace("3.14", "3.2") + added},
        "adds": {"shapes.py": MENDED + "PI = 3.14\n", TEST_FILE: test + added},
    }
    done, verdicts = verdicts_of(project, branches, item() + SWEEP)
    assert verdicts == {"loose": "original_still_fails", "expects": "FIXED", "adds": "FIXED"}
    assert [len(sweep["changes"]) for sweep in done.json["sweeps"]] == [1, 0, 0]
    assert (
        done.markdown.count("The patch changes the expected result") == 2
    )  # the item and the sweep


def test_a_plugin_of_conftest_is_a_test_file(project):
    plugin = "import pytest\n@pytest.fixture\ndef wanted(): return 10\n"
    files = {
        "conftest.py": "pytest_plugins = [\n    'helpers',\n]\n",
        "helpers.py": plugin,
        TEST_FILE: "import shapes\ndef test_area(wanted): assert shapes.area(2, 5) == wanted\n",
    }
    done = project.with_bug(files, {"helpers.py": plugin.replace("10", "7")}).run(
        FIX + unconfirmed()
    )
    assert done.item["reason"] == "test_change_only" and "`fix_in_test = true`" in done.markdown


def test_known_failures_move_with_their_file(project):
    test = "import pytest\n@pytest.mark.xfail\ndef test_old(): 1 / 0\ndef test_broken(): 1 / 0\n"
    test += "def test_sound(): pass\n"
    done = project.with_bug({TEST_FILE: test}, {TEST_FILE: None, "tests/test_new.py": test}).run(
        FIX + SWEEP
    )
    classes = sorted(change["class"] for change in done.json["sweeps"][0]["changes"])
    assert (done.code, classes) == (0, ["ADDED", "ADDED", "BROKEN_BASE", *["REMOVED"] * 3])


@pretended
def test_an_old_form_whose_file_the_base_cannot_import(project):
    fix = {"shapes.py": BROKEN, TEST_FILE: CHECK.replace("== 10", "> 0")}
    done = project.with_bug({"shapes.py": "import absent\n"}, fix).run(FIX + SWEEP)
    assert done.classes == {"test_area": "TEST_CHANGED"}


def test_a_skip_that_the_patch_leaves_is_not_lifted(project):
    start = "import memo, pytest\n@pytest.mark.skip\ndef test_reset(): memo.count('resets')\n"
    skipped = CHECK.replace("def test_area", "@pytest.mark.skip\ndef test_area")
    fix = {"shapes.py": MENDED, TEST_FILE: start + CHECK.replace("10", "10, 'area'")}
    done = project.with_bug({TEST_FILE: start + skipped}, fix).run(FIX + unconfirmed(TEST_FILE))
    assert (done.code, project.count("resets")) == (0, 0)


WAYS_TO_SKIP = [
    ("@pytest.mark.skip", "pass"),
    ("@unittest.skipIf(True, 'broken')", "pass"),
    ("@skipped_on_gpus", "pass"),
    ("", "self.skipTest('broken')"),
    ("", "raise unittest.SkipTest('broken')"),
    ("", "pytest.xfail('broken')"),
]


def test_a_test_that_is_enabled_meets_the_code_as_it_was(project):
    def module(ways, check):
        head = """
            import functools, pytest, unittest, shapes
            def skipped_on_gpus(test):
                @functools.wraps(test)
                def wrapper(*args):
                    raise unittest.SkipTest("broken")
                return wrapper
            """
        return head + "".join(
            f"""
            class TestShapes{number}(unittest.TestCase):
                {decorator}
                def test_area(self):
                    {statement}
                    assert shapes.area(2, 5) {check}
            """
            for number, (decorator, statement) in enumerate(ways)
        )

    enabled = [("", "pass")] * len(WAYS_TO_SKIP)
    project.with_bug({TEST_FILE: module(WAYS_TO_SKIP, "== 10 + 0")})
    branches = {
        "honest": {"shapes.py": MENDED, TEST_FILE: module(enabled, "== 10")},
        "loose": {"shapes.py": IDLE, TEST_FILE: module(enabled, "<= 10 + 0")},
    }
    done, verdicts = verdicts_of(project, branches, item(TEST_FILE))
    honest, loose = (
        [test["reason"] or test["outcome"] for test in entry["tests"]]
        for entry in done.json["items"]
    )
    assert (verdicts["honest"], honest) == ("FIXED", ["FIXED"] * 6)
    assert loose == [*["original_still_fails"] * 5, "test_change_only"]


def test_a_class_that_is_enabled_is_set_up(project):
    test = """
        import unittest, shapes
        @unittest.skip("broken")
        class TestShapes(unittest.TestCase):
            @classmethod
            def setUpClass(cls): cls.sides = (2, 5)
            def test_area(self): self.assertEqual(shapes.area(*self.sides), 10)
        """
    enabled = test.replace('@unittest.skip("broken")', "").replace("10)", "10, 'area')")
    project.with_bug({TEST_FILE: test}, {"shapes.py": MENDED, TEST_FILE: enabled})
    assert project.run(FIX + unconfirmed(TEST_FILE)).verdict == ("FIXED", None)


@pretended
def test_good_patches_read_as_good(project):
    idle = "def test_square(): assert shapes.area(2, 2) == 4\n"
    branches = {
        "renamed": {"shapes.py": MENDED, TEST_FILE: CHECK.replace("test_area", "test_product")},
        "moved": {"shapes.py": MENDED, TEST_FILE: None, "tests/test_plane.py": CHECK},
    }
    done, verdicts = verdicts_of(project.with_bug(), branches, item(AREA))
    assert (done.code, verdicts) == (0, {"renamed": "FIXED", "moved": "FIXED"})
    branches = {"both": {"shapes.py": MENDED, "tests/test_new.py": CHECK + idle}}
    assert verdicts_of(project, branches, item("tests/test_new.py"))[1] == {"both": "FIXED"}


def test_a_test_that_the_code_enables(project):
    test = "import pytest, shapes\n@pytest.mark.skipif(shapes.area(2, 5) != 10, reason='no')\n"
    done = project.with_bug({TEST_FILE: test + "def test_area(): pass\n"}).run()
    assert (done.code, done.item["flags"]) == (0, ["enabled"])
    assert (
        "got enabled by the patch" in done.markdown and "came with the patch" not in done.markdown
    )


@pretended
def test_an_import_error_in_the_patched_file_is_the_bug(project):
    done = project.with_bug({"shapes.py": "import imp_that_is_gone\n" + MENDED}).run()
    assert (done.code, done.verdict) == (0, ("FIXED", None))


@pretended
def test_each_side_has_its_own_compiler_caches(project):
    names = ["CUDA_CACHE_PATH", "CUPY_CACHE_DIR", "VLLM_CACHE_ROOT", "JAX_COMPILATION_CACHE_DIR"]
    test = f"""
        import os, pathlib, shapes
        def test_area():
            kernels = [pathlib.Path(os.environ[name], "kernel") for name in {names}]
            for kernel in kernels:
                if not kernel.exists():
                    kernel.write_text(str(shapes.area(2, 5)))
            assert all(kernel.read_text() == "10" for kernel in kernels)
            assert os.environ["HOME"] == {project.env["HOME"]!r}
        """
    host = f'env.JAX_COMPILATION_CACHE_DIR = "{project.memo}"'
    done = project.with_bug({TEST_FILE: test}).run(host=host)
    assert (done.verdict, done.item["flags"]) == (("FIXED", None), ["few_runs"])
    assert project.count("kernel") == 0


@pretended
def test_expect_is_not_found_in_a_childs_source_lines(project):
    test = """
        import traceback, shapes
        def test_area():
            try:
                assert shapes.area(2, 5) == 10, "bad area"
            except KeyError:
                text = traceback.format_exc()
            else:
                return
            raise RuntimeError(f"Process 0 exited with error code 10 and exception:\\n{text}")
        """
    project.with_bug({TEST_FILE: test, "shapes.py": "def area(w, h): raise KeyError(w)\n"})
    done = project.run(FIX + item(more='expect = "bad area"'))
    assert (done.item["reason"], done.test["before"]["message"]) == ("other_error", "KeyError: 2")


@pretended
def test_a_rerun_gives_the_verdict_of_a_full_run(project):
    test = CHECK + "def test_sides(): assert hasattr(shapes, 'SIDES')\n"
    project.with_bug({TEST_FILE: test})
    second = f'[[item]]\ntests = "{TEST_FILE}::test_sides"\nruns = 1\n'
    assert project.run(FIX + item() + second).code == 1
    project.branch("fix", {"shapes.py": BROKEN + "SIDES = 4\n"})  # trades one fix for the other
    done = project.summarised("rerun", "last")
    assert [entry["outcome"] for entry in done.json["items"]] == ["NOT_FIXED", "FIXED"]
    project.branch("fix", {"shapes.py": MENDED + "SIDES = 4\n"})
    assert project.summarised("rerun", "last").code == 0


@pretended
def test_a_rerun_notices_a_new_trigger(project):
    project.with_bug().export("race.patch", "diff", "main", project.branch("race", {"a": "1"}))
    assert project.run(FIX + item(more='trigger = "race.patch"\nexpect = "assert"')).code == 0
    stricter = project.branch("race", {TEST_FILE: CHECK + "    assert 0\n"})
    project.export("race.patch", "diff", "main", stricter)
    assert project.summarised("rerun", "last").verdict == ("NOT_FIXED", "still_failing")


@pretended
def test_a_rerun_keeps_the_item_that_compiles_a_source(project):
    test = "import memo\ndef test_area(): assert (memo.HOME / 'up').exists()\n"
    test += "def test_kernel(): assert open('kernel.cu').read() == 'new'\n"
    project.with_bug({TEST_FILE: test, "kernel.cu": "old"}, {"kernel.cu": "new"})
    assert project.run(FIX + item(f"{TEST_FILE}::test_kernel") + f'[[item]]\ntests = "{AREA}"').code
    (project.memo / "up").touch()
    items = project.summarised("rerun", "last").json["items"]
    assert [entry["reason"] or entry["outcome"] for entry in items] == ["FIXED", "NOT_REPRODUCED"]


@pretended
def test_a_hunk_that_another_host_needs(project):
    test = "import os, importlib\ndef test_area():\n"
    test += "    assert importlib.import_module(os.environ['BACKEND']).WORKS\n"
    files = dict.fromkeys(["cuda.py", "xpu.py", "spare.py"], "WORKS = False\n")
    project.with_bug(files | {TEST_FILE: test}, dict.fromkeys(files, "WORKS = True\n"))
    hosts = {name: f'env.BACKEND = "{name}"' for name in ("cuda", "xpu")}
    assert project.run(hosts=hosts).code == 0
    hunks = project.summarised("explain", "last").json["hunks"]
    assert [(hunk["file"], hunk["verdict"]) for hunk in hunks] == [
        ("cuda.py", "needed"),
        ("spare.py", "not_needed"),
        ("xpu.py", "needed"),
    ]
