"""`bisect --package`."""

import pytest

from tests.support.marks import inline
from tests.support.packages import (
    BAD,
    GOOD,
    USES_KIT,
    offline,
)
from tests.support.project import AREA
from tests.support.wheels import write_wheel

pytestmark = inline


def bisect(project, *flags):
    project.save_host("local", offline(project, "kit==1"))
    arguments = [AREA, "--package", "kit", "--runs", "1", *flags]
    return project.summarised("bisect", *arguments, cwd=project.repo)


@pytest.fixture(autouse=True)
def bug(project, wheels):
    project.with_bug({"shapes.py": USES_KIT})


def test_it_names_a_nightly_build_and_steps_over_what_does_not_install(project, wheels):
    for version, source in (("1.2", GOOD), ("1.10.dev5", BAD)):
        write_wheel(wheels, "kit", version, source)
    for version in ("1.10", "3"):
        write_wheel(wheels, "kit", version, BAD, needs=["absent"])
    write_wheel(wheels, "kit", "1.1", GOOD)
    done = bisect(project, "--good", "1.1.0")
    assert (done.code, done.item["broken_by"]) == (1, "kit==1.10.dev5")
    assert "`kit==3` does not install" in done.markdown


def test_one_that_does_not_install_may_be_the_cause(project, wheels):
    write_wheel(wheels, "kit", "1.5", GOOD, needs=["absent"])
    write_wheel(wheels, "kit", "3", GOOD)
    done = bisect(project, "--good", "1", "--bad", "2")
    assert done.item["broken_by"] is None
    assert done.item["broken_by_one_of"] == ["kit==1.5", "kit==2"]


@pytest.mark.parametrize("file", ["shapes.py", "conftest.py"])
def test_the_break_may_be_a_name_that_no_longer_imports(project, wheels, file):
    project.commit({"shapes.py": USES_KIT, file: f"from kit import times\n{USES_KIT}"})
    for version in ("1.1", "2"):
        write_wheel(wheels, "kit", version)
    done = bisect(project, "--good", "1")
    assert (done.verdict, done.item["broken_by"]) == (("REPRODUCED", None), "kit==1.1")


def test_an_import_that_fails_with_the_good_release_too_is_no_bug(project):
    project.commit({"shapes.py": "import absent"})
    assert bisect(project, "--good", "1").verdict == ("UNVERIFIED", "collection_error")


def test_a_good_release_that_fails_names_none(project, wheels):
    write_wheel(wheels, "kit", "3", BAD)
    done = bisect(project, "--good", "2")
    assert done.item["broken_by_one_of"] == [] and "No release is named" in done.markdown


def test_a_version_that_is_not_offered_is_named(project):
    done = bisect(project, "--good", "7")
    assert done.code == 3 and "offer no kit 7" in done.item["detail"]
