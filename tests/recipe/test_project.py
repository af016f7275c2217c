"""`.patch-console.toml`: what is inherited, and that no patch has a say in it."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import tomli

from console.errors import ConsoleError
from console.recipe.hosts import saved_hosts
from console.recipe.load import read_recipe
from console.recipe.model import Options
from console.run.planning.plan import make_plan
from console.tui.screens.home_board import _list_hosts
from tests.support.project import FIX, MENDED, item, write

FILE = ".patch-console.toml"
SETTINGS = """
hosts = ["gpu"]
[run]
build = "make"
timeout = 5
python = "venv/bin/python"
env = { A = "project", B = "project" }
[host.gpu]
ssh = "local"
[[sweep]]
name = "smoke"
tests = "tests"
unstable = "*flaky*"
[[check]]
command = "lint"
"""
MANUAL = (Path(__file__).parents[2] / "docs/how-to/test-pytorch.md").read_text()
EXAMPLES = re.findall(r"(?s)```toml\n(.*?)```", MANUAL)


def load(project, text, **options):
    return read_recipe(
        tomli.loads(f'repo = "repo/tests"\n{text}'), project.root, Options(**options)
    )


def test_the_recipe_wins_key_by_key(project):
    write(project.with_bug().repo, {FILE: SETTINGS})
    own = '[run]\ntimeout = 9\nenv.B = "recipe"\n[[sweep]]\nname = "smoke"\ntests = "x"\n'
    recipe = load(project, own + FIX)
    (host,) = recipe.hosts
    assert (host.name, host.environment.build, host.timeout) == ("gpu", "make", 9)
    assert host.environment.env == {"A": "project", "B": "recipe"}
    assert host.environment.python == str(project.repo / "venv/bin/python")
    sweep, check = recipe.questions
    assert (sweep.tests, sweep.settings["unstable"], check.command) == (["x"], ["*flaky*"], "lint")
    assert set(recipe.inherited) == {
        *("hosts", "[run] build", "[run] python", "[run] env.A", "[host.gpu] ssh"),
        *("[[sweep]] smoke", "[[check]] 1"),
    }


def test_sweeps_need_a_patch_and_a_build_replaces_an_overlay(project):
    write(project.with_bug().repo, {FILE: '[run]\noverlay = "torch"\n[[sweep]]\n'})
    recipe = load(project, '[run]\nbuild = "make"\n' + item())
    assert [question.kind for question in recipe.questions] == ["item"]
    assert (recipe.hosts[0].environment.build, recipe.hosts[0].environment.overlay) == ("make", "")


def test_it_can_turn_off_the_reach_of_verify(project):
    project.with_bug()
    assert load(project, item(), is_verify=True).hosts[0].reach
    write(project.repo, {FILE: "reach = false\n"})
    assert not load(project, item(), is_verify=True).hosts[0].reach


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (FIX, "patch belongs in a recipe"),
        ("[run]\nbild = 'x'", "unknown key 'bild'"),
        ("[[sweep]]\npatches = 'fix'", "it is for every patch"),
        ("hosts = [", "line 1"),
    ],
)
def test_its_mistakes_name_it(project, text, complaint):
    write(project.with_bug().repo, {FILE: text})
    with pytest.raises(ConsoleError, match=f"{FILE}.*{complaint}"):
        load(project, FIX + item())


@pytest.mark.parametrize("of_base", [None, "[run]\nbuild = 'base'\n"])
@pytest.mark.parametrize("checked_out", ["main", "fix"])
def test_a_patch_neither_holds_nor_sets_it(project, of_base, checked_out):
    project.with_bug({FILE: of_base}, {"shapes.py": MENDED, FILE: "[run]\nbuild = 'patch'\n"})
    project.git("checkout", "-q", checked_out)
    plan = make_plan(load(project, FIX + item()))
    assert plan.jobs[0].host.environment.build == ("base" if of_base else "")
    assert [file.path for file in plan.manifest.patches[0].files] == ["shapes.py"]
    assert not any(FILE.encode() in content for content in plan.patch_files.values())


@pytest.mark.parametrize("how", ["on the branch", "detached", "through a link"])
def test_a_checked_out_branch_has_no_say_although_it_is_no_patch(project, monkeypatch, how):
    name = "ci.toml" if how == "through a link" else FILE
    if name != FILE:
        (project.repo / FILE).symlink_to(name)
    project.with_bug({name: "[run]\nbuild = 'base'\n"}, {name: "[host.local]\nbuild = 'theirs'\n"})
    project.git("checkout", "-q", *["--detach"] * (how == "detached"), "fix")
    plan = make_plan(load(project, item()))
    assert (
        plan.jobs[0].host.environment.build == "base" and "was not used" in plan.manifest.notices[0]
    )
    monkeypatch.chdir(project.repo)
    assert "theirs" not in [host.environment.build for host in saved_hosts([])]


def test_a_commit_on_the_default_branch_has_a_say_unless_it_is_the_patch(project):
    project.with_bug().git("update-ref", "refs/remotes/origin/main", "main")
    project.commit({FILE: "[run]\nbuild = 'mine'\n", "shapes.py": MENDED})
    assert make_plan(load(project, item())).jobs[0].host.environment.build == "mine"
    assert (
        not make_plan(load(project, '[[patch]]\ncommits = "HEAD"\n' + item()))
        .jobs[0]
        .host.environment.build
    )


def test_a_run_stores_only_the_tables_of_its_own_hosts(project):
    write(project.with_bug().repo, {FILE: "[host.local]\nslots = 2\n[host.secret]\nssh = 'x'\n"})
    stored = make_plan(load(project, item())).manifest.project_settings
    assert stored == {"host": {"local": {"slots": 2}}}


def test_a_list_of_skips_has_no_lines_to_reach(project):
    write(project.with_bug({}, {"skips.py": "NAMES = []\n"}).repo, {FILE: "reach = true\n"})
    for command, paths in (("python skips.py", []), ("true", ["skips.py"])):
        plan = make_plan(load(project, f"[run]\nskip_list = '{command}'\n{FIX}[[sweep]]\n"))
        assert [code.path for code in plan.jobs[0].patches[0].changed_code] == paths


@pytest.mark.parametrize("is_tracked", [False, True])
def test_ones_own_edits_are_used_and_are_no_work_in_progress(project, is_tracked):
    project.with_bug({FILE: "" if is_tracked else None})
    write(project.repo, {FILE: "[run]\nbuild = 'mine'\n", "shapes.py": MENDED})
    project.git("add", "-A")
    plan = make_plan(load(project, "[[patch]]\nuncommitted = true\n" + item()))
    assert plan.jobs[0].host.environment.build == "mine"
    assert [file.path for file in plan.manifest.patches[0].files] == ["shapes.py"]


def test_plan_says_what_came_from_it(project):
    write(project.with_bug().repo, {FILE: "[run]\nbuild = 'make'\n"})
    recipe = project.recipe()
    assert f"from {FILE}: [run] build" in project.console("plan", recipe).stdout
    assert json.loads(project.console("plan", recipe, "--json").stdout)["inherited"] == [
        "[run] build"
    ]


def test_the_app_probes_by_itself_only_what_the_file_leaves_alone(project, monkeypatch):
    write(project.repo, {FILE: "[host.gpu]\nactivate = 'theirs'\n"})
    monkeypatch.chdir(project.repo)
    assert {host.name: is_own for host, is_own in _list_hosts()} == {"local": True, "gpu": False}


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_manuals_examples_are_valid(project, example):
    write(project.with_bug().repo, {FILE: example})
    (host,) = load(project, item()).hosts
    assert host.environment.build or host.environment.overlay


def test_the_manuals_skip_list_prints_globs(project):
    listed = "skip_dict = {'../a.py': ('x',), 'b.py': None}"
    write(project.repo, {"test/xpu/skip_list_common.py": listed})
    command = tomli.loads(EXAMPLES[-1])["run"]["skip_list"].replace("python", project.python)
    assert subprocess.check_output(["bash", "-c", command], cwd=project.repo) == b"a.py::*x*\n"
