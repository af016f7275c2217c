"""Runs of projects with submodules, on hosts that have nothing of them."""

import shutil

import pytest

from console.model.job import ChangedCode
from console.questions.reach.needs import unmet_needs
from tests.support.marks import inline, pretended
from tests.support.project import AREA, BROKEN, FIX, MENDED, TEST_FILE, called, item, write
from tests.support.submodules import bump, commit_in, link, with_library

pytestmark = inline

BREAKS = MENDED.replace("w * h", "w * h + 1")


@pytest.fixture
def verify(project):
    project.save_host("local")
    return lambda: project.summarised("verify", "--runs", "1", cwd=project.repo)


def test_a_build_may_ask_git_for_them_and_a_bundle_needs_no_clone(project):
    bump(with_library(project), {"maths.py": MENDED})
    build = "git submodule update --init --recursive && git submodule update --init lib"
    build += " && test -e lib/deep/.git && git -C lib diff --exit-code HEAD"
    build += " && git -C lib show HEAD:maths.py | cmp - lib/maths.py"
    assert project.run(FIX + called(), host=f'build = "{build}"').verdict == ("FIXED", None)
    shutil.rmtree(project.repo / ".git/modules")
    project.console("export", "last", "-o", "run.zip")
    for folder in ("repo", "lib", "deep", "work dir", "home"):
        shutil.rmtree(project.root / folder)
    project.save_host("local")
    assert project.summarised("rerun", "run.zip", "--yes").verdict == ("FIXED", None)


def test_one_that_cannot_be_had_does_not_stop_a_builds_update(project):
    with_library(project)
    project.git("update-index", "--cacheinfo", f"160000,{'1' * 40},deep", cwd=project.repo / "lib")
    project.git("commit", "-qm", "Lost", cwd=project.repo / "lib")
    project.commit({})
    project.branch("fix", {"shapes.py": MENDED})
    done = project.run(FIX + called(), host='build = "git submodule update --init lib"')
    assert done.verdict == ("FIXED", None) and "empty on the host: lib/deep" in done.markdown


def test_a_bundle_with_their_files_leaves_a_checkout_as_it_was(project):
    bump(with_library(project), {"maths.py": MENDED})
    project.run(FIX + called())
    project.console("export", "last", "-o", "run.zip")
    shutil.copytree(project.repo, built := project.root / "built")
    before = project.git("submodule", "status", "--recursive", cwd=built)
    project.save_host("local", f'checkout = "{built}"')
    assert project.summarised("rerun", "run.zip", "--yes").verdict == ("FIXED", None)
    assert project.git("submodule", "status", "--recursive", cwd=built) == before
    assert not project.git("status", "--short", cwd=built)


@pretended
def test_reproduce_a_test_in_a_submodule_and_not_its_namesake(project):
    with_library(project, files={TEST_FILE: "def test_area(): pass\n"}).save_host("local")
    done = project.summarised("reproduce", f"lib/{TEST_FILE}", "--runs", "1", cwd=project.repo)
    assert done.test["id"] == f"lib/{AREA}"


def test_a_removed_submodule_leaves_no_folder(project):
    with_library(project).git("checkout", "-q", "fix")
    project.git("rm", "-q", "lib")
    project.commit({})
    done = project.run(FIX + "[[item]]\ncommand = 'test ! -e lib'\nruns = 1\n")
    assert done.verdict == ("FIXED", None)


def test_verify_proves_a_bump_and_leaves_the_submodules_tests_alone(project, verify):
    theirs = "import absent, maths\ndef test_theirs(): pass\n"
    with_library(project, files={"tests/conftest.py": "raise ImportError"})
    bump(project, {"maths.py": MENDED, "tests/test_theirs.py": theirs, "examples/use.c": ""})
    project.git("checkout", "-q", "--recurse-submodules", "fix")
    done = verify()
    assert (done.code, [one["outcome"] for one in done.json["items"]]) == (0, ["FIXED"])
    assert "test_theirs" not in done.stderr and "ImportError" not in done.stderr


def test_verify_judges_an_edit_that_lies_only_inside(project, verify):
    with_library(project, files={"maths.py": MENDED, "idle.py": "def f():\n    return 1\n"})
    write(project.repo, {"lib/maths.py": BREAKS})
    assert verify().classes == {"test_area": "NEW_FAILURE"}
    write(project.repo, {"lib/maths.py": MENDED, "lib/idle.py": "def f():\n    return 2\n"})
    assert verify().code == 3
    write(project.repo, {"lib/test_idle.py": "import idle\ndef test_f(): assert idle.f() == 2\n"})
    assert verify().verdict == ("FIXED", None)


def test_one_input_that_is_used_meets_reach_for_a_bump():
    files = [ChangedCode(path, input_lines=[1], submodule="lib") for path in ("lib/a.h", "lib/b.h")]
    assert unmet_needs(files, []) and not unmet_needs(files, [("lib/b.h", 1)])


def test_one_compiled_file_speaks_for_a_bump(project):
    with_library(project, files={"used.h": "old", "idle.h": "old"})
    bump(project, {"used.h": "new", "idle.h": "new"})
    command = "[[item]]\ncommand = 'grep -q new lib/{}'\nruns = 1\n"
    assert project.run(FIX + command.format("used.h")).verdict == ("FIXED", None)
    assert project.run(FIX + command.format("maths.py")).verdict[1] == "not_built"


@pretended
def test_a_bisection_names_the_users_commit(project):
    with_library(project, files={"maths.py": MENDED}).commit({"README.md": "One"})
    commit_in(project, project.repo / "lib", {"maths.py": BROKEN})
    culprit = project.commit({})
    project.commit({"README.md": "Two"})
    assert project.run(item(more=f'worked_at = "{project.base}"')).item["broken_by"] == culprit


def test_what_only_an_old_commit_lacks_decides_nothing(project):
    test = "def test_area(): assert 'w * h' in open('lib/maths.py').read()\n"
    with_library(project, {"tests/test_shapes.py": test}, {"maths.py": MENDED})
    project.git("submodule", "-q", "deinit", "--all")
    sound = project.git("rev-parse", "HEAD:lib")
    old = link(project, "lib", "1" * 40)
    link(project, "lib", sound)
    body = item(more=f'reported_at = "{old}"')
    assert project.run(body).verdict == ("NOT_REPRODUCED", None)
    project.commit({"tests/test_shapes.py": test.replace("*", "-")})
    assert project.run(body).verdict == ("REPRODUCED", None)


def test_the_projects_attributes_do_not_change_a_submodules_files(project):
    with_library(project, {".gitattributes": "*.txt eol=crlf\n", "a.txt": "a\n"}, {"b.txt": "b\n"})
    command = "[ $(wc -c <a.txt) = 3 ] && [ $(wc -c <lib/b.txt) = 2 ]"
    assert project.run(f'[[check]]\ncommand = "{command}"').code == 0
