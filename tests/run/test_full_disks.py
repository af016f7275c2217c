"""After a full disk on either machine, freeing space is enough."""

import json
import os

import pytest

from tests.support.needs import need
from tests.support.project import CHECK, FIX, MENDED, TEST_FILE, called, item


def test_a_test_that_fails_on_a_full_host_is_not_recorded(project, disk):
    host = disk(project.root / "work dir")
    filler = f"""
        import os, memo, shapes
        def test_area():
            if shapes.area(2, 5) == 10 and memo.count("fills") == 1:
                os.system("cat /dev/zero > '{host.ballast}' 2>/dev/null")
                raise RuntimeError("the output is empty")
            assert shapes.area(2, 5) == 10
        """
    done = project.with_bug({TEST_FILE: filler}).run()
    assert done.verdict == ("UNVERIFIED", "setup_failed") and "disk is full" in done.item["detail"]
    host.free()
    done = project.summarised("attach", "last")
    assert (done.verdict, done.test["after"]["failures"]) == (("FIXED", None), 0)


def test_a_full_home_leaves_the_job_for_attach(project, disk):
    home = disk(project.home, 1)
    project.with_bug(
        {TEST_FILE: CHECK.replace("    assert", "    print('x' * 600_000)\n    assert")}
    )
    done = project.run(FIX + called(), "--quiet")
    assert done.code == 3 and "Free some space" in done.stderr
    os.system(f"mount -o remount,size=50m {home.folder}")
    assert project.summarised("attach", "last", "--quiet").verdict == ("FIXED", None)


def test_bytecode_and_lists_that_were_cut_are_not_trusted(project):
    project.tries_upload = True  # the usual copy shares its files with other tests
    assert (
        project.with_bug({"shapes.py": "def area(w, h): return 7\n" + "x = 1\n" * 500})
        .run(FIX + called())
        .code
        == 0
    )
    bytecode = [
        path for path in project.root.glob("work dir/**/*.pyc") if path.stat().st_size > 512
    ]
    assert {"agent", "shapes"} <= {path.name.partition(".")[0] for path in bytecode}
    for path in bytecode:
        os.truncate(path, 512)
    for name in ("shallow", "complete"):
        with open(next(project.root.glob(f"work dir/*/stores/*/{name}")), "a") as file:
            file.write("0123abc")
    next(project.home.glob("objects/*/info/alternates")).write_text("")
    project.branch("fix", {"shapes.py": MENDED + "# again\n"})
    assert project.run(FIX + called()).verdict == ("FIXED", None)


def test_a_checkout_that_fills_its_disk_is_handed_back(project, disk):
    project.with_bug(fix={"shapes.py": MENDED, "large": os.urandom(1_200_000)})
    small, checkout = disk(project.root / "small", 2), project.root / "small/checkout"
    project.git("clone", "-q", "--template=", "--no-local", "--single-branch", ".", checkout)
    done = project.run(FIX + called(), host=f'checkout = "{checkout}"')
    assert done.code == 3 and "disk is full" in done.item["detail"]
    assert project.git("status", "--short", "--branch", cwd=checkout) == "## main...origin/main"
    os.system(f"mount -o remount,size=50m {small.folder}")
    assert project.summarised("attach", "last").verdict == ("FIXED", None)


def test_a_host_that_is_full_at_first_contact(project, disk):
    project.tries_upload = True
    host = disk(project.root / "work dir")
    host.fill()
    assert "disk is full" in project.with_bug().run(FIX + called()).item["detail"]
    host.free()
    assert project.summarised("attach", "last").verdict == ("FIXED", None)


@pytest.mark.parametrize(
    "use", ["print('a line ' * 999)", "open('made', 'wb').write(bytes(99999))"]
)
def test_a_disk_that_is_full_for_a_moment_changes_no_verdict(project, disk, use):
    host = disk(project.root / "work dir")
    test = f"""
        import os, memo, shapes
        def test_area():
            if shapes.area(2, 5) == 10 and memo.count("fills") == 1:
                os.system("cat /dev/zero > '{host.ballast}' 2>/dev/null")
            try:
                {use}
            finally:
                os.system("rm -f '{host.ballast}'")
            assert shapes.area(2, 5) == 10
        """
    assert project.with_bug({TEST_FILE: test}).run().verdict == ("FIXED", None)


def test_a_bug_about_a_full_disk_is_still_a_bug(project):
    base = {"shapes.py": "def area(w, h):\n    open('/dev/full', 'wb', 0).write(b'x')\n"}
    done = project.with_bug(base).run(FIX + item(more='expect = "No space left"'))
    assert done.verdict == ("FIXED", None)


def test_a_finding_that_could_not_be_written_is_not_silence(project, disk):
    need("cc")
    host = disk(project.root / "work dir")
    test = f"""
        import ctypes, os, memo, shapes
        def test_area():
            library = ctypes.CDLL("./add.so")
            if shapes.area(2, 5) == 10 and memo.count("fills") == 1:
                os.system("cat /dev/zero > '{host.ballast}' 2>/dev/null")
            library.add(2**31 - 1, 1)
            os.system("rm -f '{host.ballast}'")
        """
    project.with_bug({TEST_FILE: test, "add.c": "int add(int a, int b) { return a + b; }"})
    build = "build = 'cc -g -fsanitize=undefined -shared -fPIC add.c -o add.so'"
    done = project.run(FIX + item(more='sanitizer = "ubsan"'), host=build)
    assert (done.verdict, project.count("fills")) == (("NOT_FIXED", "still_failing"), 2)


def test_a_stop_for_a_full_disk_is_no_death_in_the_test(project, disk):
    host = disk(project.root / "work dir")
    command = f"""
        grep -q '[*]' shapes.p? || exit 1
        printf x >> $MEMO/tries
        case $(cat $MEMO/tries) in
          x) cat /dev/zero > '{host.ballast}' 2>/dev/null; seq 9999; sleep 60;;
          xx|xxx) kill -9 $PPID; sleep 60;;
        esac
        """
    assert (
        project.with_bug().run(f"{FIX}[[item]]\nruns = 1\ncommand = {json.dumps(command)}").code
        == 3
    )
    host.free()
    assert project.summarised("attach").verdict == ("FIXED", None)
