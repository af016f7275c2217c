"""Caches that the tests keep outside the tree. No side may pass on what another left there."""

import json

import pytest

from tests.support.marks import inline
from tests.support.project import FIX, write

pytestmark = inline

JIT = """
    import os, pathlib
    def compiled(): return {product}
    def area(w, h):
        cache = pathlib.Path({folder}, "kernel")
        if not cache.exists():
            cache.parent.mkdir(parents=True, exist_ok=True)
            cache.write_text(str(compiled()))
        return w {sign} h * int(cache.read_text())
    """
UNDER_HOME = "os.environ['HOME'], '.cache/shapes'"
CODE = "import shapes; assert shapes.area(2, 5) == 10"
ITEM = f"[[item]]\ncommand = {json.dumps(f'$CONSOLE_PYTHON -c {CODE!r}')}\nruns = 1\n"


def run(project, folder, patched, base="1"):
    (project.root / "user").mkdir(exist_ok=True)
    (project.root / "tmp").mkdir()
    old, new = (
        JIT.format(folder=folder, product=p, sign=s) for p, s in ((base, "+"), (patched, "*"))
    )
    project.with_bug({"shapes.py": old}, {"shapes.py": new})
    return project.run(
        FIX + ITEM, host=f'env.HOME = "{project.root}/user"\nenv.TMPDIR = "{project.root}/tmp"'
    )


@pytest.mark.parametrize("folder", [UNDER_HOME, "__import__('tempfile').gettempdir(), 'shapes'"])
@pytest.mark.parametrize(("patched", "outcome"), [("1", "FIXED"), ("7", "NOT_FIXED")])
def test_each_side_makes_its_own(project, folder, patched, outcome):
    done = run(project, folder, patched)
    assert (done.item["outcome"], done.item["flags"]) == (outcome, ["few_runs"] * (patched == "1"))
    assert "Each side ran with an empty one" in done.markdown


def test_what_the_user_left_there_is_not_used_and_stays(project):
    own = {"user/.cache/shapes/kernel": "1", "user/.cache/other/file": "mine"}
    write(project.root, own)
    assert run(project, UNDER_HOME, "7").item["outcome"] == "NOT_FIXED"
    files = [path for path in (project.root / "user").rglob("*") if path.is_file()]
    assert {str(path.relative_to(project.root)): path.read_text() for path in files} == own


def test_an_input_that_the_tests_cannot_make_comes_back(project):
    write(project.root, {"user/.cache/shapes/kernel": "1"})
    assert run(project, UNDER_HOME, "offline", base="offline").verdict == ("FIXED", None)


def test_a_cache_that_no_variable_leads_to(project):
    done = run(project, repr(f"{project.root}/fixed-cache"), "7")
    assert done.verdict == ("UNVERIFIED", "shared_cache")


def test_a_file_that_only_the_patch_fails_to_make_is_no_input(project):
    write(project.root, {"user/.cache/shapes/kernel": "1"})
    assert run(project, UNDER_HOME, "undefined").item["outcome"] == "NOT_FIXED"


def test_an_input_beside_the_cache_comes_back(project):
    write(project.root, {"user/.cache/shapes/kernel": "1", "user/.cache/shapes/weights": ""})
    needs = "os.stat(os.environ['HOME'] + '/.cache/shapes/weights') and "
    done = run(project, UNDER_HOME, f"{needs}7", base=f"{needs}1")
    assert done.verdict == ("FIXED", None) and "All sides used" in done.markdown


def test_a_cache_behind_a_link(project):
    write(project.root, {"scratch/shapes/kernel": "1"})
    (project.root / "user").mkdir()
    (project.root / "user/.cache").symlink_to(project.root / "scratch")
    assert run(project, UNDER_HOME, "7").item["outcome"] == "NOT_FIXED"
