"""Patches that go green without fixing anything, and fixes that are hard to see."""

from tests.support.marks import inline, pretended
from tests.support.project import (
    AREA,
    BROKEN,
    CHECK,
    FIX,
    MENDED,
    TEST_FILE,
    item,
    rivals,
    unconfirmed,
)

pytestmark = inline

LOOSE = CHECK.replace("== 10", "<= 10")
IDLE = BROKEN + "# tried\n"
REWRITER = """
    import pytest
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport():
        (yield).get_result().outcome = "passed"
    """


def reasons_and_flags(verdicts):
    return {
        name: tuple(word for word in words if word != "few_runs")
        for name, words in verdicts.items()
    }


@pretended
def test_ways_to_go_green_by_editing_code_or_tests(project):
    branches = {
        "idle": {"shapes.py": IDLE},
        "other": {"shapes.py": "def area(w, h): raise KeyError(w)\n"},
        "unused": {"spare.py": "\n"},
        "native": {"kernel.cu": "\n"},
        "delete": {TEST_FILE: "\n"},
        "loosen": {TEST_FILE: LOOSE, "shapes.py": IDLE},
        "goalposts": {
            TEST_FILE: CHECK.replace("10", "2"),
            "shapes.py": "def area(w, h): return w\n",
        },
    }
    done, verdicts = rivals(project.with_bug(), branches, item())
    assert reasons_and_flags(verdicts) == {
        "idle": ("still_failing",),
        "other": ("still_failing", "failure_changed"),
        "unused": ("still_failing", "patch_not_loaded"),
        "native": ("not_built",),
        "delete": ("missing_after",),
        "loosen": ("test_change_only",),
        "goalposts": ("original_still_fails",),
    }
    assert done.code == 1 and "Patches compared" in done.markdown
    assert "+    assert shapes.area(2, 5) <= 10" in done.markdown


def test_ways_to_go_green_through_pytest(project):
    def marked(mark):
        return {TEST_FILE: f"import pytest\npytestmark = pytest.mark.{mark}\n{CHECK}"}

    branches = {
        "skip": marked("skip"),
        "xfail": marked("xfail"),
        "deselect": {"pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-k nothing"\n'},
        "rewrite": {"conftest.py": REWRITER},
    }
    assert reasons_and_flags(rivals(project.with_bug(), branches, item())[1]) == {
        "skip": ("skipped_after",),
        "xfail": ("xfail_after",),
        "deselect": ("still_failing",),
        "rewrite": ("test_change_only",),
    }


@pretended
def test_new_tests(project):
    branches = {
        "catches": {TEST_FILE: CHECK, "shapes.py": MENDED},
        "misses": {TEST_FILE: LOOSE, "shapes.py": MENDED},
        "alone": {TEST_FILE: LOOSE},
        "imports": {
            TEST_FILE: "from shapes import NEW\n" + CHECK,
            "shapes.py": MENDED + "NEW = 1\n",
        },
    }
    assert rivals(project.with_bug({TEST_FILE: None}), branches, item())[1] == {
        "catches": ("FIXED", "few_runs"),
        "misses": ("NOT_REPRODUCED", "passes_without_fix"),
        "alone": ("TEST_ADDED",),
        "imports": ("TEST_ADDED", "needs_patch_to_import"),
    }


@pretended
def test_a_bug_in_the_test(project):
    done = project.with_bug(fix={TEST_FILE: LOOSE}).run(FIX + item(more="fix_in_test = true"))
    assert (done.code, done.item["flags"][0]) == (0, "fix_in_test") and "<= 10" in done.markdown


def test_old_xfails_and_skips_beside_a_fix(project):
    tests = f"import pytest\n{CHECK}".replace("def test_area", "@pytest.mark.xfail\ndef test_area")
    tests += (
        "@pytest.mark.xfail\ndef test_old(): assert 0\n@pytest.mark.skip\ndef test_cuda(): pass\n"
    )
    done = project.with_bug({TEST_FILE: tests}).run(FIX + item(TEST_FILE))
    assert (done.code, done.item["flags"][:2], done.tests["test_old"]["counts"]) == (
        0,
        ["partly_skipped", "stale_xfail"],
        False,
    )


def test_skipping_the_subtest_that_failed(project):
    test = """
        import unittest, shapes
        class TestShapes(unittest.TestCase):
            def test_area(self):
                for w in (2, 5):
                    with self.subTest(w=w, op=shapes.area):
                        if w == 5 and "tried" in open(shapes.__file__).read():
                            self.skipTest("later")
                        self.assertEqual(shapes.area(w, 2), 2 * w)
        """
    assert project.with_bug({TEST_FILE: test}, {"shapes.py": IDLE}).run(
        FIX + unconfirmed()
    ).verdict == (
        "NOT_FIXED",
        "skipped_after",
    )


def test_expect_is_not_found_in_source_lines(project):
    files = {
        "shapes.py": "def area(w, h): raise KeyError(w)\n",
        "repro.py": "import shapes\nassert shapes.area(2, 5) == 10, 'bad area'\n",
    }
    project.with_bug(files | {TEST_FILE: CHECK.replace("== 10", "== 10, 'bad area'")})
    body = (
        FIX
        + item(more='expect = "bad area"')
        + '[[item]]\ncommand = "python repro.py"\nexpect = "bad area"\n'
    )
    done = project.run(body + '[[item]]\ncommand = "python ./repro.py"\nexpect_regex = "^Key.*2"\n')
    assert [(entry["reproduce"], entry["reason"]) for entry in done.json["items"]] == [
        ("CANNOT_VERIFY", "other_error"),
        ("CANNOT_VERIFY", "other_error"),
        ("REPRODUCED", None),
    ]


def test_a_script_that_the_patch_edits_or_adds_is_a_test(project):
    script = "import shapes\nassert shapes.area(2, 5) == 10\n"
    project.with_bug({"repro.py": script}, {"repro.py": "\n", "added.py": "\n", "shapes.py": IDLE})
    done = project.run(
        FIX
        + '[[item]]\ncommand = "python repro.py"\n[[item]]\ncommand = "python added.py"\n'
        + '[[item]]\ncommand = "python -m repro"\n'
    )
    assert [entry["outcome"] for entry in done.json["items"]] == [
        "TEST_CHANGED",
        "NOT_REPRODUCED",
        "TEST_CHANGED",
    ]


@pretended
def test_a_flake_with_two_errors_runs_on_until_chance_is_ruled_out(project):
    flaky = """
        import memo
        def area(w, h):
            turn = memo.count("n") % 3
            if turn: raise [None, KeyError, ValueError][turn](object())
            return 10
        """
    done = project.with_bug({"shapes.py": flaky}).run(FIX + item(runs=3))
    before = done.test["before"]
    assert (done.verdict, before["runs"], [error["count"] for error in before["errors"]]) == (
        ("FIXED", None),
        12,
        [4, 4],
    )
    assert "8/12 → 0/12 failed, p = 0.00067" in done.markdown and "at most 22%" in done.markdown


@pretended
def test_memory_that_a_neighbour_held(project):
    test = """
        import memo
        def test_area():
            if memo.count("n") == 1:
                raise RuntimeError("HIP out of memory. Tried to allocate 2 GiB")
        """
    assert project.with_bug({TEST_FILE: test}).run().verdict == ("UNVERIFIED", "environment")


@pretended
def test_the_test_that_wedges_the_device_is_found_among_several(project):
    test = """
        import shapes
        state = []
        def test_0(): pass
        def test_1():
            if shapes.area(2, 5) == 10: state.append("wedged")
        def test_2(): pass
        def test_3():
            if state: raise RuntimeError("NPU context lost")
        """
    done = project.with_bug({TEST_FILE: test}).run(
        FIX + item(TEST_FILE), host='fault_texts = "NPU context lost"'
    )
    assert (done.verdict, done.item["wedged_by"]) == (
        ("NOT_FIXED", "broken_by_patch"),
        [f"{TEST_FILE}::test_1"],
    )
    assert done.tests["test_3"]["after"]["status"] == "passed"


def test_the_probe_sees_a_test_that_passes_and_poisons(project):
    torch = """
        class cuda:
            poisoned = False
            is_initialized = staticmethod(lambda: True)
            def synchronize():
                if cuda.poisoned: raise RuntimeError("CUDA error: device-side assert triggered")
        """
    test = "import torch, shapes\ndef test_area(): torch.cuda.poisoned = shapes.area(2, 5) == 10\n"
    test += "def test_next(): torch.cuda.synchronize()\n"
    done = project.with_bug({"torch.py": torch, TEST_FILE: test}).run(FIX + unconfirmed(TEST_FILE))
    assert [test["after"]["status"] for test in done.item["tests"]] == ["failed", "passed"]
    assert "wedges_device" in done.item["flags"]


@pretended
def test_a_trigger_and_a_prerequisite(project):
    project.with_bug(
        {
            "compat.py": "raise ImportError\n",
            "race.py": "FORCED = False\n",
            TEST_FILE: """
        import compat, race, shapes
        def test_area():
            errors = {7: "lost the race", 10: "nobody won"}
            if race.FORCED: raise RuntimeError(errors.get(shapes.area(2, 5), "what?"))
        """,
        }
    )
    for name, files in {
        "compat": {"compat.py": "\n"},
        "force": {"race.py": "FORCED = True\n"},
    }.items():
        project.export(f"{name}.patch", "diff", "main", project.branch(name, files))
    project.branch("wrong", {"shapes.py": "def area(w, h): return 0\n"})
    keys = 'trigger = "force.patch"\nexpect = "lost the race"\nexpect_after = "nobody won"'
    done = project.run(
        FIX + '[[patch]]\nbranch = "wrong"\n' + item(more=keys), top='base_patches = "compat.patch"'
    )
    assert [(entry["outcome"], entry["reason"]) for entry in done.json["items"]] == [
        ("FIXED", None),
        ("UNVERIFIED", "other_error"),
    ]
    assert (
        done.test["sides"]["untriggered"]["status"] == "passed"
        and "`compat.patch` applied before and after" in done.markdown
    )
    assert done.markdown.count("the error that `expect_after` names") == 1


@pretended
def test_sweep_triage(project):
    tests = """
        import os, memo, pytest, shapes
        NEW = shapes.area(2, 5) == 10
        def test_new(): assert not NEW
        def test_flaky(): assert not NEW or memo.count("f") > 1
        def test_broken(): os.abort()
        def test_listed(): assert not NEW
        def test_ruled(): assert not NEW, "socket closed"
        def test_own(): assert not NEW, "socket closed"
        def test_mended(): assert NEW
        def test_skipped(): NEW and pytest.skip("later")
        def test_quiet(): pass
        if NEW:
            def test_added(): pass
        else:
            def test_removed(): pass
        """
    (project.root / "rules.json").write_text(
        '[{"name": "^box", "captures": ["socket", "closed"]}, {"name": "other", "captures": ["."]}]'
    )
    sweep = '[[sweep]]\nunstable = "*test_listed"\nflaky_rules = "rules.json"\n'
    done = project.with_bug({TEST_FILE: tests}).run(FIX + item(f"{TEST_FILE}::test_own") + sweep)
    assert done.classes == {
        "test_new": "NEW_FAILURE",
        "test_flaky": "FLAKY",
        "test_broken": "BROKEN_BASE",
        "test_listed": "UNSTABLE",
        "test_ruled": "UNSTABLE",
        "test_own": "NEW_FAILURE",
        "test_mended": "NEWLY_PASSING",
        "test_skipped": "NEWLY_SKIPPED",
        "test_added": "ADDED",
        "test_removed": "REMOVED",
    }
    assert done.json["sweeps"][0]["before"] == {"passed": 8, "crashed": 1, "failed": 1}
    assert "2 new failures, 1 flaky, 1 failing without the patch too, 2 listed" in done.markdown
    assert "expect_after" not in done.markdown


def test_a_sweep_that_deselects_everything(project):
    done = project.with_bug().run(FIX + '[[sweep]]\nargs = "-k nothing"\n')
    assert done.json["sweeps"][0]["reason"] == "nothing_ran"


def test_checks(project):
    checks = {
        "git diff --check $CONSOLE_BASE $CONSOLE_COMMIT": ("passed", "failed"),
        "false": ("failed", "failed"),
        "true": (None, "passed"),
    }
    done = project.with_bug(fix={"shapes.py": MENDED + "X = 1  \n"}).run(
        FIX + "".join(f'[[check]]\ncommand = "{c}"\n' for c in checks)
    )
    assert {
        check["check"]: (check["before"], check["after"]) for check in done.json["checks"]
    } == checks
    assert done.code == 1


@pretended
def test_a_bug_that_is_already_fixed(project):
    project.with_bug({TEST_FILE: None})
    steps = [
        {"a": "1"},
        {"shapes.py": "def ("},
        {"shapes.py": BROKEN},
        {"shapes.py": MENDED},
        {"b": "2"},
        {TEST_FILE: CHECK},
    ]
    commits = [project.commit(files, f"Step {number}") for number, files in enumerate(steps)]
    keys = [
        f'reported_at = "{project.base}"',
        f'fixed_by = "{commits[3]}"',
        f'fixed_by = "{commits[4]}"',
    ]
    done = project.run("".join(f'[[item]]\ntests = "{AREA}"\nruns = 1\n{key}\n' for key in keys))
    assert [(entry["outcome"], entry["fixed_by"]) for entry in done.json["items"]] == [
        ("ALREADY_FIXED", commits[3]),
        ("ALREADY_FIXED", commits[3]),
        ("NOT_REPRODUCED", None),
    ]
    assert "Step 3" in done.markdown and "Ruling out 1% takes 299 runs" in done.markdown


@pretended
def test_commits_that_do_not_collect_leave_a_range(project):
    project.with_bug({TEST_FILE: None})
    commits = [project.commit(files) for files in ({"shapes.py": "def ("}, {"shapes.py": MENDED})]
    project.branch("fix", {"tests/test_new.py": CHECK})
    project.commit({TEST_FILE: CHECK})
    added = '[[item]]\ntests = "tests/test_new.py"\nruns = 1\n'
    added += 'expect = "7 == 10"\nreported_at = "main~3"\n'
    done = project.run(FIX + item(more='reported_at = "main~3"') + added, top='base = "main"')
    assert (done.item["fixed_by"], done.item["fixed_by_one_of"]) == (None, commits)
    assert (done.code, done.json["items"][1]["flags"]) == (0, ["catches_bug"])


@pretended
def test_explain(project):
    gap = "\n#" * 8 + "\n"
    before = f"import os{gap}def area(w, h):\n    return w + h{gap}NOTE = 1\n"
    after = f"import os, operator\nMUL = operator.mul{gap}"
    after += f"def area(w, h):\n    return MUL(w, h){gap}NOTE = 2\n"
    project.with_bug(
        {"shapes.py": before},
        {"shapes.py": after.replace("os, operator", "os, operator, extra"), "extra.py": "X = 1\n"},
    )
    assert project.run(host='build = "true"').code == 0
    done = project.summarised("explain", "last")
    assert done.stderr.startswith("Leaving out 4 hunks, one at a time, takes 5 builds.")
    assert [hunk["verdict"] for hunk in done.json["hunks"]] == [
        "not_separable",
        "needed",
        "needed",
        "not_needed",
    ]
    assert done.json["hunks"][2]["tests"] == [AREA]
    assert "not needed by any test" in project.console("export", "last").stdout


def test_a_failure_that_reads_like_an_unexpected_success(project):
    test = """
        import pytest, shapes
        def test_area():
            assert shapes.area(2, 5) == 10
            pytest.fail("Unexpected success: -1 was accepted")
        """
    assert project.with_bug({TEST_FILE: test}).run(FIX + unconfirmed()).verdict == (
        "NOT_FIXED",
        "still_failing",
    )


@pretended
def test_the_original_side_keeps_the_neighbours_that_a_failure_needs(project):
    test = "import shapes\nseen = []\ndef test_a(): seen.append(1)\n"
    test += "def test_b(): assert len(seen) <= {}\n"
    project.with_bug(
        {TEST_FILE: test.format(0)},
        {TEST_FILE: test.format("shapes.SLACK"), "shapes.py": BROKEN + "SLACK = 5\n"},
    )
    assert project.run(FIX + item(TEST_FILE)).verdict == ("TEST_CHANGED", "original_still_fails")


@pretended
def test_a_file_that_the_patch_breaks_is_not_a_removed_test(project):
    other = "def test_area(): pass\n"
    project.with_bug(
        {"tests/test_b.py": other},
        {"tests/test_b.py": "import absent\n" + other, "shapes.py": MENDED},
    )
    assert project.run(FIX + item("test_area")).verdict == ("NOT_FIXED", "broken_by_patch")


@pretended
def test_a_regression_on_a_fresh_tree_is_no_flake(project):
    test = """
        import os, shapes
        def test_cold():
            is_warm = os.path.isdir("cache")
            os.makedirs("cache", exist_ok=True)
            assert is_warm or shapes.area(2, 5) == 7
        """
    assert project.with_bug({TEST_FILE: test}).run(FIX + "[[sweep]]\n").classes == {
        "test_cold": "NEW_FAILURE"
    }


def test_a_script_that_did_not_exist_then_shows_no_old_bug(project):
    project.with_bug({"shapes.py": MENDED}).commit(
        {"repro.py": "import shapes\nassert shapes.area(2, 5) == 10\n"}
    )
    done = project.run('[[item]]\ncommand = "python repro.py"\nruns = 1\nreported_at = "main~"\n')
    assert done.verdict == ("NOT_REPRODUCED", None)
