"""Patches that change what the project asks for."""

import zipfile

from tests.support.marks import inline
from tests.support.packages import (
    BAD,
    GOOD,
    PASSWORD,
    USES_KIT,
    offline,
)
from tests.support.project import FIX, MENDED, called
from tests.support.wheels import write_wheel

pytestmark = inline


def test_a_side_gets_its_own_pins_and_the_bases_version_of_all_else(project, index):
    site = project.root / "site"
    for name, version, source in (("kit", "1", BAD), ("kit", "2", GOOD), ("other", "1", "")):
        write_wheel(site / name, name, version, source)
    project.with_bug(
        {"shapes.py": USES_KIT, "requirements.txt": "kit==1\nother\n".encode("utf-16")},
        fix={"requirements.txt": "kit>=1\nother\n"},
    )
    host = f'packages = ["--index-url {index}", "-r requirements.txt"]'
    assert project.run(called(), host=host).verdict == ("REPRODUCED", None)
    write_wheel(site / "other", "other", "2")
    done = project.run(FIX + called(), host=host)
    assert done.verdict == ("FIXED", None)
    assert done.json["hosts"][0]["package_changes"] == [
        {"side": "patched", "package": "kit", "base": "1", "version": "2"}
    ]
    assert "kit 1 on base and 2 on patched" in done.markdown
    newest = project.run(called(), "--fetch", host=host)
    assert newest.json["hosts"][0]["packages"] == {"kit": "1", "other": "2"}

    kept = [path for top in ("home", "work dir") for path in (project.root / top).rglob("*")]
    assert not [path for path in kept if path.is_file() and PASSWORD.encode() in path.read_bytes()]
    assert PASSWORD not in done.markdown + done.stderr


def test_a_patch_that_drops_a_package_which_is_still_needed_is_red(project):
    project.with_bug(
        {"shapes.py": USES_KIT, "requirements.txt": "kit==1\n"}, fix={"requirements.txt": ""}
    )
    done = project.run(FIX + called(), host=offline(project, "-r requirements.txt"))
    assert done.verdict == ("NOT_FIXED", "broken_by_patch")


def test_a_pin_that_nothing_installs_is_not_tried(project, wheels):
    zipfile.ZipFile(wheels / "kit-2-py3-none-any.whl").extractall(project.root / "of host")
    project.with_bug({"shapes.py": USES_KIT, "requirements.txt": "kit\n"})
    noted = f"# A remark\n{USES_KIT}"
    branches = {
        "pin": {"requirements.txt": "kit<2\n"},
        "pin-that-holds": {"requirements.txt": "kit>1\n"},
        "more-that-holds": {"requirements.txt": "kit\npytest\n"},
        "pin-and-code": {"requirements.txt": "kit<2\n", "shapes.py": noted},
        "linter-and-code": {"requirements.txt": "kit\nruff==1\n", "shapes.py": noted},
        "fix-and-pin": {"requirements.txt": "kit<2\n", "shapes.py": MENDED},
    }
    for name, files in branches.items():
        project.branch(name, files)
    patches = "".join(f'[[patch]]\nbranch = "{name}"\n' for name in branches)
    done = project.run(patches + called(), host=f'env.PYTHONPATH = "{project.root}/of host"')
    assert {one["patch"]: one["reason"] or one["outcome"] for one in done.json["items"]} == {
        "pin": "not_installed",
        "pin-that-holds": "not_installed",
        "more-that-holds": "still_failing",
        "pin-and-code": "not_installed",
        "linter-and-code": "still_failing",
        "fix-and-pin": "FIXED",
    }


def test_a_sweep_is_not_green_for_a_pin_that_was_not_installed(project):
    project.with_bug({"shapes.py": MENDED, "requirements.txt": ""}, {"requirements.txt": "kit\n"})
    done = project.run(FIX + "[[sweep]]\n")
    assert (done.code, done.json["sweeps"][0]["reason"]) == (3, "not_installed")


def test_a_lifted_cap_is_not_tried_if_the_hosts_version_serves_both_sides(project, wheels):
    zipfile.ZipFile(wheels / "kit-1-py3-none-any.whl").extractall(project.root / "of host")
    project.with_bug(
        {"shapes.py": USES_KIT, "requirements.txt": "kit<2\n"}, {"requirements.txt": "kit<3\n"}
    )
    host = f'env.PYTHONPATH = "{project.root}/of host"\n' + offline(project, "-r requirements.txt")
    done = project.run(FIX + "[[sweep]]\n", host=host)
    assert (done.code, done.json["sweeps"][0]["reason"]) == (3, "not_installed")
    done = project.run(FIX + called(), "--with=--upgrade", host=host)
    assert done.verdict == ("NOT_FIXED", "broken_by_patch")


def test_a_pin_to_a_url_is_tried_and_its_token_is_kept_nowhere(project, index):
    write_wheel(project.root / "site", "kit", "3", BAD)
    pin = f"kit @ {index}/kit-3-py3-none-any.whl?private_token=${{TOKEN}}\n"
    project.with_bug(
        {"shapes.py": USES_KIT, "requirements.txt": "kit==1"}, {"requirements.txt": pin}
    )
    project.env["TOKEN"] = "t0ken-of-the-site"
    done = project.run(FIX + called(), host=offline(project, "-r requirements.txt"))
    assert done.verdict == ("NOT_FIXED", "broken_by_patch")
    kept = [path for path in (project.root / "work dir").rglob("*") if path.is_file()]
    assert not [path for path in kept if b"t0ken-of-the-site" in path.read_bytes()]


def test_a_rerun_with_fetch_meets_a_new_release_of_what_the_patch_adds(project, index):
    write_wheel(project.root / "site/kit", "kit", "1", GOOD)
    project.with_bug({"requirements.txt": ""}, {"shapes.py": USES_KIT, "requirements.txt": "kit"})
    assert (
        project.run(FIX + called(), host=f'packages = "-i {index} -r requirements.txt"').code == 0
    )
    write_wheel(project.root / "site/kit", "kit", "2", BAD)
    assert project.summarised("rerun", "--fetch").verdict == ("NOT_FIXED", "still_failing")
