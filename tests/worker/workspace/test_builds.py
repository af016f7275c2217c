"""Builds, caches, overlays and borrowed checkouts, with a real compiler."""

import ctypes
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.marks import inline
from tests.support.needs import need
from tests.support.project import (
    BROKEN,
    CHECK,
    FIX,
    MENDED,
    TEST_FILE,
    called,
    item,
    unconfirmed,
    wait_for,
    write,
)

pytestmark = inline

NATIVE = {
    ".gitignore": "*.so\n*.o\n",
    "op.h": "#define OP +\n",
    "area.c": '#include "op.h"\nint area(int w, int h) { return w OP h; }\n',
    "other.c": "int other;\n",
    "Makefile": "area.so: area.o other.o\n\tcc -shared -o $@ $^\n"
    "%.o: %.c\n\tprintf x >> $$MEMO/$@; cc -fPIC -c $<\n",
    "shapes.py": "import ctypes, os\n"
    "area = ctypes.CDLL(os.path.dirname(__file__) + '/area.so').area\n",
}
NATIVE_FIX = {"op.h": "#define OP *\n"}
MAKE = "build = 'printf x >> $MEMO/builds; make'\n"


@pytest.fixture
def native(project):
    need("cc"), need("make")
    return project.with_bug(NATIVE, NATIVE_FIX)


def verdicts(done):
    return [entry["reason"] or entry["outcome"] for entry in done.json["items"]]


def test_each_side_is_built_once_and_incrementally(native):
    native.branch("fix", NATIVE_FIX | {TEST_FILE: CHECK + "# edited\n"})
    native.branch("idle", {"other.c": "int another;\n"})
    native.branch("bad", {"op.h": "#error no\n"})
    done = native.run(
        FIX + '[[patch]]\nbranch = "idle"\n[[patch]]\nbranch = "bad"\n' + item() + "[[sweep]]\n",
        host=MAKE,
    )
    assert (
        verdicts(done) == ["FIXED", "still_failing", "build_failed"]
        and done.json["items"][2]["outcome"] == "NOT_FIXED"
    )
    assert (native.count("builds"), native.count("other.o")) == (5, 3)  # the base comes last too
    assert "#error no" in done.markdown and "[box build base] cc -shared" in done.stderr
    assert "host box: 5 builds" in native.console("plan", "recipe.toml").stdout


def test_the_cache_and_what_its_key_covers(native):
    host = MAKE + "build_outputs = '*.so'\nrecord.cuda = 'cat $MEMO/cuda'"

    def builds_with(version):
        write(native.memo, {"cuda": version, "builds": ""})
        assert native.run(FIX + called(), host=host).verdict == ("FIXED", None)
        return native.count("builds")

    assert [builds_with("12"), builds_with("12"), builds_with("13")] == [2, 0, 2]
    native.branch("fix", {"op.h": "#define OP * 1 *\n"})
    assert builds_with("13") == 1


def test_a_build_that_exits_0_with_a_broken_compiler(native):
    native.branch("bad", {"op.h": "#error no\n"})
    done = native.run(FIX + '[[patch]]\nbranch = "bad"\n' + called(), host="build = 'make || true'")
    assert verdicts(done) == ["FIXED", "still_failing"]


def test_a_base_that_does_not_build_is_no_experiment(project):
    assert project.with_bug().run(host="build = 'exit 3'").verdict == ("UNVERIFIED", "build_failed")


def test_a_build_that_installs_outside_the_tree(project):
    host = f"""
pythonpath = []
env.PYTHONPATH = "{project.memo}"
build = 'cp -p shapes.py $MEMO/; touch made.out; echo "$CONSOLE_TREE/x" > $MEMO/shapes.pth'
build_outputs = "*.out"
"""
    project.with_bug()
    first, second = project.run(FIX + called(), host=host), project.run(FIX + called(), host=host)
    assert first.verdict == second.verdict == ("FIXED", None)
    assert "installs outside the tree" in second.markdown


def test_overlay_and_a_host_that_only_reproduces(project):
    base = {
        "shapes.py": None,
        "shapes/__init__.py": "from shapes.core import area\n",
        "shapes/core.py": BROKEN,
        "conftest.py": "",
    }
    project.with_bug(base, {"shapes/core.py": MENDED, "tests/shapes/core.py": "\n"})
    wheel = {
        "site/shapes/__init__.py": "from shapes import built\nfrom shapes.core import area\n",
        "site/shapes/built.py": "",
    }
    write(project.root, wheel | {"site/shapes/core.py": BROKEN})
    site = f'env.PYTHONPATH = "{project.root}/site"\n'
    done = project.run(
        FIX + unconfirmed(),
        hosts={"wheel": site + 'overlay = "shapes"', "nightly": site + "reproduce_only = true"},
    )
    assert (done.code, verdicts(done)) == (0, ["FIXED", "REPRODUCED"])
    assert "| bug | nightly | REPRODUCED |" in done.markdown
    assert (project.root / "site/shapes/core.py").read_text() == BROKEN
    assert any(
        "overlay/shapes/core.py" in entry["path"] for entry in done.json["hosts"][0]["loaded"]
    )


def test_keep_and_clean(project):
    project.with_bug().run(FIX + called())
    trees = next(project.root.glob("work dir/*/hosts/*/trees"))
    assert "Would free" in project.console("clean", "--dry-run").stdout and list(
        trees.glob("*/tree")
    )
    project.console("clean")
    assert not list(trees.glob("*/tree")) and project.console("export", "last").returncode == 0
    assert project.run(FIX + called(), host='keep = "1kB"').code == 0 and not list(
        trees.glob("*/tree")
    )
    project.console("clean", "--older-than", "0")
    assert project.console("runs").stdout == "" and not list(project.root.glob("work dir/*/jobs/*"))


def borrowable(project, where="checkout"):
    checkout = project.root / where
    project.git("clone", "-q", "--no-local", "--single-branch", ".", checkout)
    os.system(f"cd '{checkout}' && MEMO=absent make >/dev/null 2>&1 && echo mine > kept.so")
    return checkout, f'checkout = "{checkout}"\n'


def assert_handed_back(project, checkout):
    assert project.git("status", "--short", "--branch", cwd=checkout) == "## main...origin/main"
    assert (checkout / "kept.so").read_text() == "mine\n"
    assert ctypes.CDLL(str(checkout / "area.so")).area(2, 5) == 7
    project.git("gc", "-q", cwd=checkout)
    project.git("fsck", cwd=checkout)


def test_a_checkout_that_is_behind_is_borrowed_and_handed_back(native):
    checkout, host = borrowable(native)
    native.commit({"a.txt": "1"})
    native.commit({TEST_FILE: CHECK + "    open('left.txt', 'w')\n"})
    assert native.run(FIX + called(), host=host + MAKE, top='base = "main"').verdict == (
        "FIXED",
        None,
    )
    assert_handed_back(native, checkout)
    assert list(checkout.glob(".git/patch-console/rescued/*/left.txt"))


def test_a_checkout_is_refused_rather_than_overwritten(native):
    checkout, host = borrowable(native)
    write(checkout, {"area.c": "a day's work"})
    assert "uncommitted work: area.c" in native.run(host=host + MAKE).item["detail"]
    assert (checkout / "area.c").read_text() == "a day's work"
    native.git("checkout", "area.c", cwd=checkout)
    native.branch("fix", {".gitignore": "", "kept.so": "theirs"})
    assert "tracks kept.so" in native.run(host=host + MAKE).item["detail"]
    assert_handed_back(native, checkout)


def test_after_a_kill_the_next_contact_restores_the_checkout(native):
    checkout, host = borrowable(native)
    native.branch(
        "fix",
        NATIVE_FIX
        | {TEST_FILE: CHECK + "    import memo, time; memo.count('in'); time.sleep(600)\n"},
    )
    native.recipe(FIX + called(), host=host + MAKE + "teardown = 'printf x >> $MEMO/teardown'")
    native.console("run", "recipe.toml", "--detach")
    wait_for(lambda: native.count("in"))
    for pid in native.worker_pids():
        os.kill(pid, signal.SIGKILL)
    write(checkout, {"notes.txt": "written meanwhile"})
    assert "has been restored" in native.console("hosts", "--recipe", "recipe.toml").stdout
    assert_handed_back(native, checkout)
    assert native.count("teardown") == 1 and list(
        checkout.glob(".git/patch-console/rescued/*/notes.txt")
    )


def test_a_backend_inside_a_project_that_pins_it(native):
    outer = native.root / "outer"
    test = "import ctypes\ndef test_area(): assert ctypes.CDLL('../../outer.so').area(2, 5) == 10\n"
    build = "cd third_party/ops && git checkout -q --detach $(cat ../pin.txt)"
    build += " && make && cp area.so ../../outer.so"
    write(
        outer,
        {
            "test/test_outer.py": test,
            "third_party/pin.txt": native.base,
            "build.sh": build,
            ".gitignore": "ops\n*.so\n__pycache__\n",
        },
    )
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Outer"]):
        native.git(*command, cwd=outer)
    checkout, host = borrowable(native, "outer/third_party/ops")
    (outer / "outer.so").write_bytes((checkout / "area.so").read_bytes())
    host += "build = 'echo $CONSOLE_COMMIT > ../pin.txt && cd ../.. && sh build.sh'\n"
    host += f"teardown = 'git -C {outer} checkout third_party/pin.txt'"
    done = native.run(FIX + unconfirmed("../../test/test_outer.py::test_area"), host=host)
    assert (done.verdict, done.test["id"]) == (
        ("FIXED", None),
        "../../test/test_outer.py::test_area",
    )
    assert_handed_back(native, checkout)
    assert native.git("status", "--short", cwd=outer) == ""


def test_nothing_is_removed_through_a_link(project):
    write(project.memo, {"mine/lib.py": "mine", "mine/data.txt": "mine"})
    test = CHECK.replace(
        "    assert", "    import os; os.system('rm -r data; ln -s $MEMO/mine data')\n    assert"
    )
    project.with_bug({"vendor/lib.py": "", "data/data.txt": "", TEST_FILE: test})
    assert (
        project.run(FIX + called(), host="build = 'rm -rf vendor && ln -s $MEMO/mine vendor'").code
        == 0
    )
    assert [path.read_text() for path in (project.memo / "mine").iterdir()] == ["mine", "mine"]


def test_an_edit_during_a_build_in_a_checkout_is_kept(native):
    checkout, host = borrowable(native)
    native.run(
        FIX + called(),
        host=host
        + "build = 'test -e $MEMO/once || echo // my work >> other.c; touch $MEMO/once; make'",
    )
    assert_handed_back(native, checkout)
    assert "my work" in next(checkout.glob(".git/patch-console/rescued/*/other.c")).read_text()


def test_an_owners_build_locks_out_a_user_who_cannot_write_the_environment(project):
    project.with_bug()
    hold = "touch $MEMO/building; while [ ! -e $MEMO/open ]; do sleep 0.02; done"
    owner = project.recipe(FIX + called(), host=f"build = '{hold}'", name="owner.toml")
    first = project.console("run", owner, "--detach").stdout.strip()
    wait_for((project.memo / "building").exists)
    prefix = Path(project.python).parents[1]
    read_only = f'wrap = "{need("bwrap")} --dev-bind / / --ro-bind {prefix} {prefix}"\n'
    project.recipe(FIX + called(), host=read_only + f'workdir = "{project.root}/other"')
    with project.start("run", "recipe.toml") as second:
        waiting = next((line for line in second.stderr if "waiting for the Python" in line), "")
        (project.memo / "open").touch()
        second.communicate()
    assert f"(run {first})" in waiting and second.returncode == 0
    assert project.console("attach", first).returncode == 0


def test_a_run_that_waits_for_a_checkout_and_its_restarted_borrower_both_end(project):
    command = (
        "[ -e $MEMO/once ] || { touch $MEMO/once; until [ -e $MEMO/go ]; do sleep 0.02; done; "
    )
    command += "kill -9 $PPID; sleep 9; }; grep -q '[*]' shapes.p?"
    project.with_bug().git("clone", "-q", ".", project.root / "checkout")
    project.recipe(FIX + f'[[item]]\ncommand = "{command}"\nruns = 1', host='checkout = "checkout"')
    with project.start("run", "recipe.toml", "--quiet") as first:
        wait_for((project.memo / "once").exists)
        with project.start("run", "recipe.toml") as second:
            next(line for line in second.stderr if "waiting for" in line)
            (project.memo / "go").touch()
            second.communicate(timeout=90)
        first.communicate(timeout=90)
    assert (first.returncode, second.returncode) == (0, 0)


FORGETFUL = {"Makefile": "area.so: other.c\n\tcc -shared -fPIC -o $@ area.c other.c\n"}
NEEDS_A_DOWNLOAD = {"Makefile": FORGETFUL["Makefile"].replace("other.c\n\t", "other.c got.so\n\t")}


@pytest.mark.parametrize(
    ("files", "build", "verdict"),
    [
        (FORGETFUL, "make", "FIXED"),
        (NEEDS_A_DOWNLOAD, "make", "FIXED"),
        ({}, "echo", "not_built"),
        ({}, "cc -shared -fPIC other.c -o other.so", "not_built"),
    ],
)
def test_a_checkouts_binary_that_the_build_does_not_renew(project, files, build, verdict):
    need("cc"), need("make")
    header = {"area.c": "int area(int w, int h) { return w * h; }\n"}
    project.with_bug(NATIVE | files, header)
    checkout = project.root / "checkout"
    project.git("clone", "-q", ".", checkout)
    write(checkout, {"got.so": "downloaded"})
    subprocess.run("make", cwd=checkout, env={**os.environ, "MEMO": project.memo}, check=True)
    done = project.run(FIX + called(), host=f'checkout = "{checkout}"\nbuild = "{build}"')
    assert verdicts(done) == [verdict] and (checkout / "got.so").read_text() == "downloaded"
    assert ctypes.CDLL(checkout / "area.so").area(2, 5) == 7


@pytest.mark.parametrize("was_ever_built", [True, False])
def test_a_checkout_that_is_behind_its_sources_is_built_first(native, was_ever_built):
    checkout = native.root / "checkout"
    native.git("clone", "-q", ".", checkout)
    if was_ever_built:
        write(checkout, {"area.so": "stale"})
        os.utime(checkout / "area.so", (1e9, 1e9))
    done = native.run(FIX + "[[sweep]]", host=f'checkout = "{checkout}"\n{MAKE}')
    assert done.json["sweeps"][0]["before"] == {"failed": 1}


def test_objects_that_are_dated_in_the_future(native):
    ahead = "[ -e $MEMO/stepped ] || touch -d '+10 minutes' *.o *.so $MEMO/stepped"
    assert native.run(FIX + called(), host=f'build = "make && {{ {ahead}; }}"').verdict == (
        "FIXED",
        None,
    )


def test_a_module_that_is_reached_through_a_link_is_compiled_anew(project):
    (project.repo / "alias.py").symlink_to("shapes.py")
    same_second = "import os\nos.utime('shapes.py', (1e9, 1e9))\n"
    test = CHECK.replace("import shapes", "import alias as shapes")
    project.with_bug({"conftest.py": same_second, TEST_FILE: test})
    assert project.run(FIX + unconfirmed()).verdict == ("FIXED", None)
