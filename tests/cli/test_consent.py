"""Nothing that someone else may have written runs unasked."""

import pexpect
import pytest

from console.errors import ConsoleError
from console.recipe.hosts import saved_hosts
from console.recipe.load import load_recipe
from console.run.planning.plan import make_plan
from tests.support.marks import inline
from tests.support.project import CONSOLE, FIX, write

pytestmark = inline

SETTINGS = ".patch-console.toml"
REPORT = "It fails:\n```python\nimport memo\nmemo.count('ran')\nassert 0\n```\n"


@pytest.mark.parametrize("source", ["-", "../script"])
def test_a_reports_script_needs_a_yes_that_no_pipe_can_give(project, source):
    project.with_bug().save_host("local")
    write(project.root, {"script": REPORT})
    done = project.console("reproduce", source, cwd=project.repo, stdin=f"y\n{REPORT}")
    assert (done.returncode, project.count("ran")) == (2, 0) and "--yes" in done.stderr


def test_the_terminal_answers_for_a_piped_report(project):
    project.with_bug().save_host("local")
    write(project.root, {"report": REPORT})
    command = f"cat ../report | '{CONSOLE}' reproduce - --runs 1"
    terminal = pexpect.spawn("sh", ["-c", command], cwd=project.repo, env=project.env, timeout=90)
    terminal.expect_exact("Run this from the report?")
    terminal.sendline("y")
    terminal.expect(pexpect.EOF)
    assert (terminal.wait(), project.count("ran")) == (1, 1)


def test_an_edit_to_tracked_settings_needs_a_yes_once(project):
    project.with_bug({SETTINGS: "reach = false\n"})
    write(project.repo, {SETTINGS: "run.activate = 'printf x >> $MEMO/ran'\n"})
    recipe = project.recipe(FIX + "[[check]]\ncommand = 'true'")
    for words in (["run", recipe], ["run", recipe, recipe], ["hosts", "--recipe", recipe]):
        refused = project.console(*words)
        assert refused.returncode == 2 and "+run.activate" in refused.stderr
    assert project.count("ran") == 0 and not list(project.home.glob("batches/*"))
    assert project.console("run", recipe, "--yes").returncode == 0
    assert project.console("run", recipe).returncode == 0
    write(project.repo, {SETTINGS: "run.activate = 'true'\n"})
    assert project.console("run", recipe).returncode == 2


@pytest.mark.parametrize("edit", ["removed", "staged", "linked"])
def test_other_ways_to_edit_them(project, monkeypatch, edit):
    theirs = "run.activate = 'theirs'\n"
    project.with_bug({"real.toml": "\n"} | ({SETTINGS: "\n"} if edit == "removed" else {}))
    if edit == "removed":
        (project.repo / SETTINGS).unlink()
    elif edit == "staged":
        write(project.repo, {SETTINGS: theirs})
        project.git("add", SETTINGS)
    else:
        (project.repo / SETTINGS).symlink_to("real.toml")
        project.commit({})
        write(project.repo, {"real.toml": theirs})
    with pytest.raises(ConsoleError, match="needs a yes"):
        make_plan(load_recipe(project.recipe())).save()
    monkeypatch.chdir(project.repo)
    assert [host.environment.activate for host in saved_hosts([])] == [""]
