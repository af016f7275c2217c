import hashlib

import pytest

from console.errors import ConsoleError
from console.recipe.load import load_recipe
from console.recipe.model import Options
from console.run.planning.plan import make_plan
from console.trees.repository import Repository
from tests.support.project import BROKEN, CHECK, FIX, MENDED, TEST_FILE, item, write

FILE = '[[patch]]\nfile = "fix.patch"\n'


class Planned:
    def __init__(self, project, patch=FIX, top="", **options):
        self.plan = make_plan(
            load_recipe(project.recipe(patch + item(), top=top), Options(**options))
        )
        self.git = Repository(self.plan.manifest.source)
        self.patch = self.plan.manifest.patches[-1]
        self.sides = self.plan.jobs[0].trials[-1].sides
        self.files = [file.path for file in self.patch.files]

    def read(self, side, path):
        return self.git.raw("cat-file", "blob", f"{self.sides[side]}:{path}").decode()


def snapshot(folder):
    return {
        path: hashlib.sha1(path.read_bytes()).digest()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_the_users_repository_is_only_read(project):
    project.with_bug()
    write(
        project.repo,
        {
            "shapes.py": MENDED,
            "new.py": "X = 1\n",
            ".gitignore": "*.log\n",
            "junk.log": "x",
            "staged.py": "\n",
        },
    )
    project.git("add", "staged.py")
    before = snapshot(project.repo)
    planned = Planned(project, FIX + "[[patch]]\nuncommitted = true\n")
    assert planned.files == ["new.py", "shapes.py", "staged.py"]
    assert "untracked files: new.py" in planned.plan.manifest.notices[0]
    assert snapshot(project.repo) == before


def test_the_four_sides(project):
    project.with_bug(fix={"shapes.py": MENDED, TEST_FILE: CHECK + "# new\n"})
    planned = Planned(project)
    seen = {
        side: (planned.read(side, "shapes.py") == MENDED, "new" in planned.read(side, TEST_FILE))
        for side in planned.sides
    }
    assert seen == {
        "base": (False, False),
        "control": (False, True),
        "original": (True, False),
        "patched": (True, True),
    }


def test_pytests_section_of_a_shared_file_is_a_test(project):
    config = '[project]\nversion = "{}"\n\n[tool.pytest.ini_options]\naddopts = "{}"\n'
    project.with_bug(
        {"pyproject.toml": config.format(1, "")}, {"pyproject.toml": config.format(2, "-W ignore")}
    )
    control = Planned(project).read("control", "pyproject.toml")
    assert 'version = "1"' in control and "-W ignore" in control


def test_a_branch_brings_only_its_own_changes(project):
    project.with_bug()
    project.commit({"later.py": "\n"})
    project.branch("other", {"notes.txt": "\n"})
    behind, ahead = (
        Planned(project, top='base = "main"'),
        Planned(project, '[[patch]]\nbranch = "other"\n', 'base = "main~"'),
    )
    assert (behind.files, behind.read("patched", "later.py")) == (["shapes.py"], "\n")
    assert ahead.files == ["notes.txt"]
    assert Planned(project).plan.manifest.base == project.base


def test_a_merged_branch_needs_a_base(project):
    project.with_bug().git("merge", "-q", "fix")
    with pytest.raises(ConsoleError, match=r"already merged.*Set `base`"):
        Planned(project)
    assert Planned(project, base="main~").files == ["shapes.py"]
    assert Planned(project, base="main").patch.problem == "patch_already_applied"


def test_commits_as_a_stack(project):
    project.with_bug().branch("work", {"a.py": "\n"}, {"shapes.py": MENDED})
    patches = Planned(
        project, '[[patch]]\nname = "s"\ncommits = "main..work"\nstack = true\n'
    ).plan.manifest.patches
    assert [(p.name, p.on, p.code_files) for p in patches] == [
        ("s.1", None, ["a.py"]),
        ("s.2", "s.1", ["shapes.py"]),
    ]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.rstrip("\n").encode(),
        lambda text: text.replace(" a/", " ").replace(" b/", " ").encode(),
    ],
    ids=["utf-16", "bom and crlf", "no last newline", "no prefix"],
)
def test_patch_files_as_people_save_them(project, save):
    project.with_bug(fix={"shapes.py": MENDED, "pkg/new.py": "X = 1\n"})
    write(project.root, {"fix.patch": save(project.git("diff", "main", "fix") + "\n")})
    planned = Planned(project, FILE)
    assert (planned.files, planned.read("patched", "shapes.py")) == (
        ["pkg/new.py", "shapes.py"],
        MENDED,
    )


def test_a_series_is_applied_in_order(project):
    project.with_bug().branch("work", {"shapes.py": MENDED, "tmp.py": "X = 1\n"}, {"tmp.py": None})
    project.export("fix.patch", "format-patch", "--stdout", "main..work")
    assert Planned(project, FILE).files == ["shapes.py"]


def test_patches_that_do_not_apply(project):
    project.with_bug().export("fix.patch", "diff", "main", "fix")
    project.commit({"shapes.py": BROKEN.replace("+", "-")})
    assert (
        Planned(project, FILE).patch.problem
        == Planned(project, base="main").patch.problem
        == "patch_conflict"
    )
    assert Planned(project, FILE, base="fix").patch.problem == "patch_already_applied"
    write(project.root, {"fix.patch": "<html>Sign in</html>"})
    with pytest.raises(ConsoleError, match="holds no patch"):
        Planned(project, FILE)
    with pytest.raises(ConsoleError, match="no revision 'fxi'. Did you mean 'fix'"):  # noqa: RUF043
        Planned(project, '[[patch]]\nbranch = "fxi"\n')


def test_submodules_and_lfs_files_are_named(project):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 1\n"
    project.with_bug(
        {".gitattributes": "*.bin filter=lfs\n", "w.bin": pointer.format("0" * 64)},
        {"w.bin": pointer.format("1" * 64)},
    )
    project.git("update-index", "--add", "--cacheinfo", f"160000,{project.base},third_party/dep")
    project.git("commit", "-qm", "A submodule")
    plan = Planned(project, base="main").plan
    assert "third_party/dep" in plan.manifest.notices[0] and "w.bin" in plan.manifest.notices[1]
    assert plan.jobs[0].trials[0].problem == "setup_failed"


def test_pull_requests_and_force_pushes_move_no_ref(project):
    project.with_bug().git("clone", "-q", ".", "../clone")
    project.git("update-ref", "refs/pull/7/head", project.branch("fix", {"pushed.py": "\n"}))
    before = snapshot(project.root / "clone")
    assert Planned(project, top='repo = "clone"').files == ["shapes.py"]
    assert Planned(project, top='repo = "clone"', fetch=True).files == ["pushed.py"]
    assert Planned(project, "[[patch]]\npr = 7\n", 'repo = "clone"').files == ["pushed.py"]
    assert snapshot(project.root / "clone") == before
