"""What Home knows of patches, and of whether a run is stale."""

import pytest

from console.authoring.local_patches import LocalPatches
from console.recipe.load import load_recipe
from console.run.planning.staleness import drift_since
from tests.support.project import BROKEN, FIX, MENDED, item, write
from tests.support.stored import store


def test_each_kind_of_patch_with_its_size_and_whether_it_applies(project):
    project.with_bug({"note.py": "a\n"}).branch("clash", {"note.py": "b\nb\n"})
    project.branch("squashed", {"new.py": "x\n"})
    project.git("branch", "merged")
    project.commit({"note.py": "c\n", "new.py": "x\n"})
    diffs = {name: project.git("diff", f"main...{name}") + "\n" for name in ("fix", "clash")}
    files = {f"patches/{name}.patch": diff.encode() for name, diff in diffs.items()}
    write(project.repo, files | {"patches/odd.diff": "words", ".git/info/exclude": "patches\n"})
    write(project.repo, {"shapes.py": project.git("show", "fix:shapes.py") + "\n"})
    status = project.git("status", "--porcelain")

    found = {patch.label: patch for patch in LocalPatches(project.repo).find([])}
    assert project.git("status", "--porcelain") == status
    assert {name: (p.fit, sum(f.added for f in p.files)) for name, p in found.items()} == {
        "uncommitted": ("applies", 1),
        "fix": ("applies", 1),
        "clash": ("conflicts", 2),
        "squashed": ("landed", 1),
        "merged": ("landed", 0),
        "repo/patches/fix.patch": ("applies", 1),
        "repo/patches/clash.patch": ("conflicts", 2),
        "repo/patches/odd.diff": ("unreadable", 0),
    }
    project.commit({"shapes.py": "\n" + BROKEN})  # as a nightly run's base may be
    as_run = store(project.recipe(), base="main").manifest.patches[0].change
    assert {found[n].change for n in ("uncommitted", "fix", "repo/patches/fix.patch")} == {as_run}


def test_a_recipe_that_nobody_ran_does_not_make_home_copy_a_folder(project):
    project.with_bug().export("fix.patch", "diff", "main", "fix")
    write(project.root, {"clone/patches/fix.patch": (project.root / "fix.patch").read_bytes()})
    body = '[[patch]]\nfile = "patches/fix.patch"\n' + item()
    recipe = load_recipe(project.recipe(body, top='folder = "../repo"', name="clone/r.toml"))
    patches = LocalPatches(project.root / "clone")
    assert [patch.fit for patch in patches.find([recipe])] == ["not tried"]
    assert not (project.home / "objects").exists()
    assert [patch.fit for patch in patches.find([recipe], have_run=[recipe.path])] == ["applies"]


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("change", "drift"),
    [
        (lambda p: edit(p.root / "recipe.toml", "[[item]]", "# why\n[[item]]"), []),
        (lambda p: p.branch("fix", {"shapes.py": MENDED + "#\n"}), ["patch"]),
        (lambda p: p.git("branch", "-D", "fix"), ["patch"]),
        (lambda p: p.commit({"README": ""}), ["base"]),
        (lambda p: [p.commit({"README": ""}), p.branch("fix", {"b.py": ""})], ["patch", "base"]),
        (lambda p: edit(p.root / "recipe.toml", "runs = 1", "runs = 2"), ["recipe"]),
        (lambda p: edit(p.root / "race.patch", "ALWAYS", "NEVER"), ["recipe"]),
        (lambda p: write(p.repo, {".patch-console.toml": "run.args = ['-x']"}), ["recipe"]),
    ],
)
def test_what_makes_a_run_stale(project, change, drift):
    project.with_bug().branch("race", {"race.py": "ALWAYS\n"})
    project.export("race.patch", "diff", "main", "race")
    body = FIX + item(more='trigger = "race.patch"\nexpect = "x"')
    state = store(project.recipe(body, top='base = "main"', host='env.A_TOKEN = "s3cret-value"'))
    change(project)
    assert drift_since(state.manifest) == drift
