"""What becomes of each kind of test, in the real pytest."""

import os
import subprocess
import sys

import pytest

from tests.support.marks import inline
from tests.support.project import (
    AREA,
    BROKEN,
    CHECK,
    FIX,
    MENDED,
    TEST_FILE,
    called,
    is_alive,
    item,
    unconfirmed,
    write,
)

pytestmark = inline


def test_a_plain_fix(project):
    project.tries_upload = True
    done = project.with_bug({"conftest.py": "import memo\nmemo.count('starts')\n"}).run(
        FIX + item(runs=3)
    )
    assert (done.code, done.verdict, done.item["flags"], done.test["p_value"]) == (
        0,
        ("FIXED", None),
        [],
        0.05,
    )
    assert [done.test["sides"][side]["runs"] for side in ("base", "patched", "again")] == [3, 3, 1]
    assert project.count("starts") == 6
    assert done.test["before"]["message"] == "AssertionError: assert 7 == 10"
    assert done.markdown.startswith("## Verified: Work on fix")
    assert (
        f"| `{AREA}` | failed 3/3: `AssertionError: assert 7 == 10` | passed 3/3 | FIXED |"
        in done.markdown
    )
    assert f"[box base] {AREA}" in done.stderr and "\x1b" not in done.stderr
    loaded = {entry["side"]: entry["sha256"] for entry in done.json["hosts"][0]["loaded"]}
    assert loaded.keys() == {"base", "patched"} and loaded["base"] != loaded["patched"]
    assert (project.root / "work dir/console-v1").stat().st_mode & 0o777 == 0o700


def test_each_sudden_end_is_charged_to_its_own_test(project):
    tests = """
        import ctypes, os, time, unittest, pytest
        def test_segfault(): print("last words"); ctypes.string_at(0)
        def test_exit(): os._exit(0)
        def test_pytest_exit(): pytest.exit("bye", returncode=0)
        def test_hang(): time.sleep(600)
        @pytest.fixture
        def leaky():
            yield
            raise OSError("in teardown")
        def test_teardown(leaky): pass
        @pytest.mark.xfail(strict=True)
        def test_strict(): pass
        @pytest.mark.xfail(run=False)
        def test_never(): pass
        class TestOld(unittest.TestCase):
            def test_subtest(self):
                with self.subTest(n=1): self.fail("in a subtest")
            @unittest.expectedFailure
            def test_surprise(self): pass
        def test_ok(): assert not os.read(0, 1)
        """
    files = {TEST_FILE: tests, "tests/pytest.ini": "[pytest]\naddopts = -x --lf --stepwise\n"}
    done = project.with_bug(files).run(item(TEST_FILE, more='timeout = 3\nexpect = "last words"'))
    assert {name: test["before"]["status"] for name, test in done.tests.items()} == {
        "test_segfault": "crashed",
        "test_exit": "crashed",
        "test_pytest_exit": "crashed",
        "test_hang": "timeout",
        "test_teardown": "error",
        "test_strict": "xpassed",
        "test_never": "skipped",
        "TestOld::test_subtest": "failed",
        "TestOld::test_surprise": "xpassed",
        "test_ok": "passed",
    }
    assert done.tests["test_segfault"]["before"]["message"].startswith(
        "killed by SIGSEGV: Fatal Python error"
    )
    assert (done.code, done.verdict, done.test["id"]) == (
        1,
        ("REPRODUCED", None),
        f"{TEST_FILE}::test_segfault",
    )


def test_files_that_do_not_import_spare_the_others(project):
    files = {
        "tests/test_a.py": "import absent\n",
        "tests/test_b.py": "import os\nos._exit(0)\n",
        "tests/test_c.py": "raise SystemExit(0)\n",
        "tests/test_d.py": "import pytest\npytest.skip('no gpu', allow_module_level=True)\n",
    }
    done = project.with_bug(files).run(FIX + item("tests", AREA + "a"))
    assert {name: test["reason"] for name, test in done.tests.items()} == {
        "test_area": None,
        "test_areaa": "not_collected",
        "tests/test_d.py": "skipped",
        **{f"tests/test_{x}.py": "collection_error" for x in "abc"},
    }
    assert f"nearest: {AREA}" in done.tests["test_areaa"]["after"]["message"]
    assert (done.code, done.tests["test_area"]["outcome"]) == (3, "FIXED")


def test_an_import_error_is_the_bug_if_it_is_expected(project):
    project.with_bug(
        {"shapes.py": "raise ImportError('no align_as')\n", "conftest.py": "import shapes\n"}
    )
    done = project.run(FIX + item(runs=2, more='expect = "no align_as"'))
    assert (done.verdict, done.test["id"], done.test["before"]["failures"]) == (
        ("FIXED", None),
        AREA,
        2,
    )


def test_reruns_and_xdist_cannot_hide_a_failure(project):
    pytest.importorskip("xdist")
    if os.environ.get("CONSOLE_TEST_PYTHON"):
        pytest.skip("needs the plugins of the project's own environment")
    project.python = sys.executable
    test = "import memo, pytest\n@pytest.mark.flaky(reruns=3)\n"
    test += "def test_area(): assert memo.count('n') > 1\n"
    config = "[pytest]\naddopts = -p xdist.plugin -p pytest_rerunfailures -n 2 --reruns 2\n"
    assert project.with_bug({TEST_FILE: test, "pytest.ini": config}).run(item()).verdict == (
        "REPRODUCED",
        None,
    )


def test_nothing_of_one_side_reaches_another_or_outlives_it(project):
    test = """
        import os, pathlib, subprocess, memo, shapes
        def test_area():
            here, data = pathlib.Path("left.txt"), pathlib.Path("data.txt")
            cache = pathlib.Path(os.environ["TRITON_CACHE_DIR"])
            clean = not here.exists() and data.read_text() == "clean"
            kernel = str(shapes.area(2, 5))  # a side may find its own, from the run before
            clean = clean and set(os.listdir(cache)) <= {kernel}
            here.touch(); data.write_text("dirty"); (cache / kernel).touch()
            daemon = subprocess.Popen(["/bin/sleep", "600"], start_new_session=True, env={})
            print(daemon.pid, file=open(memo.HOME / "pids", "a"))
            assert clean and shapes.area(2, 5) == 10
        """
    project.with_bug({TEST_FILE: test, "data.txt": "clean"})
    assert project.run().verdict == project.run().verdict == ("FIXED", None)
    pids = (project.memo / "pids").read_text().split()
    assert len(pids) == 6 and not any(map(is_alive, pids))


def test_an_import_with_side_effects_is_not_started_early(project):
    test = """
        import os, time, memo
        (memo.HOME / "owner").write_text(str(os.getpid()))
        def test_area():
            time.sleep(0.8)
            assert (memo.HOME / "owner").read_text() == str(os.getpid())
        """
    assert (
        project.with_bug({TEST_FILE: test}).run(item(runs=3)).test["before"]["status"] == "passed"
    )


@pytest.mark.parametrize(("isolation", "parents"), [("shared", 2), ("process", 4), ("fork", 2)])
def test_isolation(project, isolation, parents):
    test = """
        import os, pytest, memo
        IMPORTER = os.getpid()
        @pytest.mark.parametrize("n", [1, 2])
        def test_area(n): print(IMPORTER, os.getpid(), file=open(memo.HOME / "pids", "a"))
        """
    assert (
        project.with_bug({TEST_FILE: test})
        .run(item(runs=2, more=f'isolation = "{isolation}"'))
        .code
        == 0
    )
    importers, runners = zip(
        *(line.split() for line in (project.memo / "pids").read_text().splitlines()), strict=True
    )
    assert (len(set(importers)), len(set(runners))) == (parents, 2 if isolation == "shared" else 4)


def test_a_failure_in_a_fork_is_confirmed_in_a_new_process(project):
    test = """
        import os
        IMPORTER = os.getpid()
        def test_dies(): os._exit(0)
        def test_real(): assert False
        def test_hates_forks(): assert os.getpid() == IMPORTER
        """
    done = project.with_bug({TEST_FILE: test}).run(item(TEST_FILE, more='isolation = "fork"'))
    assert [test["before"]["status"] for test in done.item["tests"]] == [
        "crashed",
        "failed",
        "passed",
    ]
    assert "test_hates_forks gives another result in a fork than in a new process" in done.markdown


def test_an_unbuilt_package_that_shadows_the_installed_one(project):
    project.with_bug(
        {"torchy/__init__.py": "import torchy._C\n", TEST_FILE: "import torchy\n" + CHECK}
    )
    write(project.root, {"site/torchy/__init__.py": ""})
    done = project.run(host=f'env.PYTHONPATH = "{project.root}/site"')
    assert done.verdict == ("UNVERIFIED", "collection_error")
    assert "pythonpath = []" in done.test["before"]["message"]


def test_an_installed_copy_is_not_the_patch(project):
    project.with_bug()
    write(project.root, {"site/shapes.py": MENDED})
    site = f'env.PYTHONPATH = "{project.root}/site"\n'
    done = project.run(
        FIX + unconfirmed(), hosts={"tree": site, "installed": site + "pythonpath = []"}
    )
    assert [entry["reason"] for entry in done.json["items"]] == [None, "wrong_import"]
    assert (
        "site/shapes.py" in done.json["items"][1]["detail"]
        and "tree/shapes.py" in done.json["items"][1]["detail"]
    )


def test_hosts_that_cannot_be_set_up(project):
    subprocess.run(
        [project.python, "-m", "venv", "--without-pip", project.root / "bare"], check=True
    )
    hosts = {
        "no pytest": f'python = "{project.root}/bare/bin/python"',
        "no /absent": 'python = "/absent/python"',
        "activate failed": 'activate = "source /absent/env.sh\\nexport A=1"',
        "Not a directory": f'workdir = "{project.root}/recipe.toml/work"',
        "no such folder": 'cwd = "absent"',
    }
    done = project.with_bug().run(
        hosts={f"h{number}": keys for number, keys in enumerate(hosts.values())}
    )
    assert done.code == 3
    for words, entry in zip(hosts, done.json["items"], strict=True):
        assert entry["reason"] == "setup_failed" and words in entry["detail"]


def test_a_full_disk_loses_nothing(project):
    done = project.with_bug().run(FIX + called(), "--markdown", "/dev/full")
    assert (done.code, done.verdict) == (3, ("FIXED", None))
    assert "No space left on device" in done.stderr and "FIXED" in done.markdown


def test_secrets_are_in_no_file_and_no_report(project):
    test = """
        import os, shapes
        def test_area():
            seen = [os.environ[name] for name in ("HF_TOKEN", "MY_KEY", "DB_PASSWORD")]
            print(seen); open("out.log", "w").write(str(seen))
            assert seen[0].endswith("-one") and seen[1].endswith("-two")
            assert seen[2].endswith("-three")
            if shapes.area(2, 5) != 10: raise ValueError(seen)
        """
    host = 'env.HF_TOKEN = "s3cr3t-one"\n'
    host += 'activate = "export DB_PASSWORD=s3cr3t-three"\nartifacts = "*.log"'
    done = project.with_bug({TEST_FILE: test}).run(
        FIX + item(more='env.MY_KEY = "s3cr3t-two"'), host=host
    )
    assert done.verdict == ("FIXED", None) and "***HF_TOKEN***" in done.markdown
    stored = [
        path
        for folder in ("home", "work dir/console-v1/jobs")
        for path in (project.root / folder).rglob("*")
    ]
    assert any(path.name == "out.log" and "home" in path.parts for path in stored)
    assert [path for path in stored if path.is_file() and b"s3cr3t" in path.read_bytes()] == []
    assert "s3cr3t" not in done.markdown + done.stderr + str(done.json)


@pytest.mark.parametrize("kind", ["shallow", "partial", "worktree", "url"])
def test_kinds_of_repository_and_no_history_on_the_host(project, kind):
    project.commit({"old.bin": os.urandom(300_000)})
    project.with_bug({"shapes.py": BROKEN})
    project.git("rm", "-q", "old.bin")
    project.git("commit", "-qm", "Drop it")
    project.branch("fix", {"shapes.py": MENDED})
    project.git("config", "uploadpack.allowFilter", "true")
    url = f"file://{project.repo}"
    make = {
        "shallow": ["clone", "-q", "--depth=2", "--no-single-branch", url, "../copy"],
        "partial": [
            "-c",
            "protocol.version=2",
            "clone",
            "-q",
            "--filter=blob:none",
            url,
            "../copy",
        ],
        "worktree": ["worktree", "add", "-q", "--detach", "../copy"],
        "url": ["status"],
    }
    project.git(*make[kind])
    assert project.run(
        FIX + called(), top=f'repo = "{url if kind == "url" else "copy"}"'
    ).verdict == (
        "FIXED",
        None,
    )
    assert (
        sum(
            pack.stat().st_size
            for pack in project.root.glob("work dir/*/stores/*/objects/pack/*.pack")
        )
        < 5000
    )


def test_a_secret_inside_a_name_or_a_command(project):
    body = (
        FIX
        + '[[item]]\ntests = "tests/test_shapes.py"\nruns = 1\n'
        + '[[check]]\ncommand = "A_TOKEN=abcdefgh123 grep + shapes.py"\n'
    )
    done = project.with_bug().run(body, host='env.PARTITION_KEY = "test_shapes"')
    assert (done.code, done.verdict, done.json["checks"][0]["before"]) == (
        1,
        ("FIXED", None),
        "passed",
    )
    assert "abcdefgh123" not in done.markdown


def test_a_flake_is_not_blamed_on_forking(project):
    test = "import memo\ndef test_area(): assert memo.count('n') in (2, 5)\n"
    done = project.with_bug({TEST_FILE: test}).run(item(more='isolation = "fork"'))
    assert (done.test["before"]["status"], done.json["notices"]) == ("failed", [])


@pytest.mark.parametrize("as_folder", [True, False])
def test_slots_import_only_their_own_files(project, as_folder):
    files = {
        f"many/test_{n}.py": "import memo\nmemo.count('imports')\ndef test_x(): pass\n"
        for n in range(8)
    }
    project.with_bug(
        files, {"many/test_0.py": "def test_x(): pass\ndef test_new(): assert False\n"}
    )
    done = project.run(
        FIX + f"[[sweep]]\ntests = {['many'] if as_folder else list(files)}\n", host="slots = 2"
    )
    assert (done.json["sweeps"][0]["after"], done.classes) == (
        {"passed": 8, "failed": 1},
        {"test_new": "NEW_FAILURE"},
    )
    assert project.count("imports") == 15


def test_a_kernel_cache_that_one_question_removes_is_there_for_the_next(project):
    commands = ['rm -r "$TRITON_CACHE_DIR"', 'test -d "$TRITON_CACHE_DIR"']
    checks = "".join(f"[[check]]\ncommand = '{command}'\n" for command in commands)
    done = project.with_bug().run(FIX + checks)
    assert [check["after"] for check in done.json["checks"]] == ["passed", "passed"]
