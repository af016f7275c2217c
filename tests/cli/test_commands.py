"""From a pasted report to a review."""

import json
import os
import shutil
import subprocess
import xml.etree.ElementTree as xml

import pytest

from tests.support.marks import inline, pretended
from tests.support.needs import need
from tests.support.project import (
    AREA,
    BROKEN,
    CHECK,
    FIX,
    MENDED,
    TEST_FILE,
    called,
    item,
    over,
    write,
)

pytestmark = inline

COUNTED = "import memo\n" + CHECK.replace(
    "    assert", "    print('hello', memo.count(str(shapes.area(2, 5))))\n    assert"
)


@pretended
def test_init_with_a_branch_and_verify_with_no_test(project):
    project.save_host("local")
    user = "import shapes\ndef test_user(): assert shapes.area(2, 2) == 4\n"
    base = {"tests/test_user.py": user, "tests/test_far.py": "def test_far(): pass\n"}
    project.with_bug(
        base,
        {
            "shapes.py": MENDED,
            TEST_FILE: CHECK + "def test_more():\n    assert shapes.area(3, 3) == 9\n",
        },
    )
    report = f"FAILED {AREA} - AssertionError: assert 7 == 10\n"
    assert (
        project.console(
            "init", "--branch", "fix", "-o", "../r.toml", cwd=project.repo, stdin=report
        ).returncode
        == 0
    )
    draft = (project.root / "r.toml").read_text()
    assert f"edits {TEST_FILE}::test_more" in draft and "tests/test_user.py" in draft
    done = project.summarised("run", "r.toml", "--runs", "1")
    tests = [[test["id"] for test in entry["tests"]] for entry in done.json["items"]]
    assert (done.code, tests) == (0, [[AREA], [f"{TEST_FILE}::test_more"]])
    assert [why.split("`")[1] for why in done.json["sweeps"][0]["why"]] == [
        TEST_FILE,
        "tests/test_user.py",
    ]
    assert "is there already" in project.console("init", "-o", "r.toml").stderr
    project.git("checkout", "-q", "fix")
    write(project.repo, {"summary.md": "left over"})
    done = project.summarised("verify", "--runs", "1", cwd=project.repo)
    assert (done.verdict, done.item["patch"], list(done.tests), len(done.json["sweeps"])) == (
        ("FIXED", None),
        "fix",
        ["test_more"],
        1,
    )


@pretended
def test_verify_uncommitted_work_from_a_subfolder_and_rerun_it(project):
    project.save_host("local")
    project.with_bug()
    assert "no uncommitted work" in project.console("verify", AREA, cwd=project.repo).stderr
    write(project.repo, {"shapes.py": BROKEN + "# not yet\n"})
    assert (
        project.summarised(
            "verify", "test_shapes.py::test_area", "--runs", "1", cwd=project.repo / "tests"
        ).code
        == 1
    )
    write(project.repo, {"shapes.py": MENDED})
    assert project.summarised("rerun", "last").verdict == ("FIXED", None)


@pretended
def test_rerun_reuses_the_base_only_while_the_host_is_the_same(project):
    project.with_bug(
        {TEST_FILE: COUNTED, "tests/test_ok.py": "def test_ok(): pass\n"},
        {"shapes.py": "def area(w, h): return 1\n"},
    )
    body = FIX + item() + '[[item]]\nname = "fine"\ntests = "tests/test_ok.py"\npatches = []\n'
    assert project.run(body, host="record.cuda = 'cat $MEMO/cuda'").code == 1
    project.branch("fix", {"shapes.py": "def area(w, h): return 2\n"})
    again = project.summarised("rerun", "last")
    assert (again.code, len(again.json["items"]), project.count("7")) == (1, 1, 1)
    assert "Explain a full run" in project.console("explain", "last").stderr
    assert "results are reused" in again.markdown and "not run again: fine" in again.markdown
    project.branch("fix", {"shapes.py": MENDED})
    write(project.memo, {"cuda": "13"})
    last = project.summarised("rerun", "last")
    assert (last.code, len(last.json["items"]), project.count("7")) == (0, 2, 3)
    assert "reused" not in last.markdown and "box has changed" in last.markdown
    assert last.markdown.startswith("## Verified: ")
    idle = project.summarised("rerun", "last")
    assert (idle.code, idle.json["run"], project.count("7")) == (0, last.json["run"], 3)
    assert (
        "nothing ran" in idle.stderr
        and len(json.loads(project.console("runs", "--json").stdout)) == 3
    )


def test_logs_runs_shell_and_review(project, sshd):
    run = (
        project.with_bug({TEST_FILE: COUNTED})
        .run(host=over(sshd.config) + 'env.A_TOKEN = "0123456789"')
        .json["run"]
    )
    assert [
        (entry["run"], entry["exit_code"])
        for entry in json.loads(project.console("runs", "--json").stdout)
    ] == [(run, 0)]
    own = project.console("logs", "last", "test_shapes.py test_area").stdout
    assert own.count("hello 1") == 2 and "assert 7 == 10" in own and "session starts" not in own
    assert "[box base] ===" in project.console("logs", run).stdout
    shell = project.in_a_process(
        "shell", run, "--side", "base", stdin="cat shapes.py; echo $A_TOKEN; exit 5"
    )
    assert (shell.returncode, shell.stdout) == (5, BROKEN + "0123456789\n")
    review = [
        "review",
        run,
        "--item",
        "1",
        "--verdict",
        "weak-rejected",
        "--notes",
        "no <!-- x -->",
    ]
    assert (
        project.console(*review).stdout
        == "**weak-rejected item=1** <!-- review: weak-rejected item=1 -->\n"
        "notes: no &lt;!-- x -->\n"
    )
    project.run()
    assert project.console(*review).stdout.count(f"item=1 run={run}") == 2
    assert "Review: **weak-rejected**" in project.console("export", run).stdout


def test_junit_and_html_with_hostile_ids(project):
    test = r"""
        import pytest, shapes
        @pytest.mark.parametrize("text", ["<img src=x onerror=alert(1)>", "a|b `c` @team"])
        def test_area(text):
            assert shapes.area(2, 5) == 10, "\x1b[31m</pre><script>document.title = 1</script>\x00"
        """
    project.with_bug({TEST_FILE: test}).run(
        FIX + item(runs=2) + '[[check]]\ncommand = "! grep -F [ shapes.py && false"\n',
        "--junit",
        "out.xml",
    )
    suites = xml.parse(project.root / "out.xml").getroot()
    # Jenkins's schema, which pytest follows too, allows no other attribute here.
    assert suites.attrib == {"name": "recipe", "tests": "3", "failures": "0", "errors": "1"}
    project.console("export", "last", "--format", "html", "-o", "out.html")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
    ]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        f"--user-data-dir={project.root}/browser",
    ]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    page = subprocess.run(
        [need("chromium"), *flags, "--dump-dom", (project.root / "out.html").as_uri()],
        capture_output=True,
        text=True,
    ).stdout
    assert (
        "<title>Undecided: Work on fix</title>" in page
        and "<img" not in page
        and "<script" not in page
    )
    assert (
        "&lt;img src=x" in page
        and page.count('passed">●</i>') == 4
        and "no GPU, Python 3" in page
        and "+    return w * h" in page
    )


@pretended
def test_the_patch_export_applies_to_the_recorded_base(project):
    project.with_bug().branch("fix", {"first.py": "\n"}, {"shapes.py": MENDED})
    project.export("under.patch", "diff", "main", project.branch("under", {"under.py": "X = 1\n"}))
    project.branch("idle", {"idle.py": "\n"})
    done = project.run(
        FIX + '[[patch]]\nbranch = "idle"\n' + item(), top='base_patches = "under.patch"'
    )
    assert project.console("export", "last", "--format", "patch", "-o", "out.patch").returncode == 0
    project.git("checkout", "-q", done.json["base"])
    project.git("am", project.root / "out.patch")
    assert project.git("diff", "--name-only", "main").split() == [
        "first.py",
        "shapes.py",
        "under.py",
    ]
    assert project.console("export", "last", "--format", "patch", "--patch", "idle").returncode == 2


def test_a_bundle_is_opened_and_repeated_by_someone_else(project):
    project.with_bug().run(FIX + called(), host="build = 'echo building'")
    summary = project.console("export", "last").stdout
    project.console("export", "last", "-o", "run.zip")
    project.tries_upload = True
    for folder in (project.repo, project.home, project.root / "work dir"):
        shutil.rmtree(folder)
    project.save_host("local")
    assert project.console("export", "run.zip").stdout == summary
    assert project.console("attach", "run.zip").returncode == 2
    refused = project.console("rerun", "run.zip", stdin="n\n")
    assert (
        refused.returncode == 2
        and "build: echo building" in refused.stderr
        and not (project.root / "work dir").exists()
    )
    done = project.summarised("rerun", "run.zip", stdin="y\n")
    assert (done.verdict, done.item["host"], done.json["hosts"][0]["builds"]) == (
        ("FIXED", None),
        "local",
        3,
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "absent.toml"], "Cannot read the recipe"),
        (["export", "last"], "There is no run"),
        (["export", __file__], "not a whole bundle"),
        (["verify", "t.py"], "not in a git repository"),
        (["rnu"], "No such command"),
        ([], "needs a terminal"),
    ],
    ids=range(6),
)
def test_bad_usage(project, arguments, words):
    done = project.console(*arguments)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr


def test_completion(project):
    (project.home / "runs/20260101-0000-abcd").mkdir(parents=True)
    assert "_CONSOLE_COMPLETE" in project.console("completion", "bash").stdout
    project.env |= {
        "_CONSOLE_COMPLETE": "bash_complete",
        "COMP_WORDS": "console attach 2026",
        "COMP_CWORD": "2",
    }
    assert project.in_a_process().stdout == "plain,20260101-0000-abcd\n"


def test_the_headless_path_imports_only_what_it_needs(project):
    project.with_bug().recipe(FIX + called())
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imports = {
        name: project.in_a_process(*name.split()).stderr
        for name in ("--help", "run recipe.toml -q")
    }
    assert " git\n" in imports["run recipe.toml -q"] and " git\n" not in imports["--help"]
    assert not any(heavy in text for text in imports.values() for heavy in ("textual", "paramiko"))


@pretended
def test_a_host_that_was_repaired_is_no_credit_to_the_patch(project):
    test = "import memo\ndef test_area(): assert (memo.HOME / 'data').exists()\n"
    assert project.with_bug({TEST_FILE: test}).run().code == 1
    (project.memo / "data").touch()
    assert project.summarised("rerun", "last").verdict == ("NOT_REPRODUCED", None)


def test_plan_tells_what_a_run_would_miss(project):
    project.with_bug().recipe(FIX + item(AREA, "tests/test_gone.py::test_x", "test_shapes.py"))
    project.git("checkout", "-q", "fix")
    write(project.repo, {"shapes.py": MENDED + "# more\n"})
    notes = [
        line
        for line in project.console("plan", "recipe.toml").stdout.splitlines()
        if line.startswith("note")
    ]
    assert notes == [
        "note: fix has uncommitted edits, which are not part of the patch: shapes.py.",
        "note: Neither the base nor a patch has tests/test_gone.py.",
    ]
