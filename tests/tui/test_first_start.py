"""From an empty start to an exported summary, with the app alone."""

import os
import tomllib
from unittest import mock

import pytest

from console.model.vocabulary import Reason
from console.report import next_steps
from console.run.store import runs as stored_runs
from console.tui.advice import with_keys
from tests.support.app import use_app
from tests.support.marks import inline, pretended
from tests.support.project import AREA, FIX, HOST_PYTHON, MENDED, item, write
from tests.support.wheels import write_wheel

SETTINGS = ".patch-console.toml"
QUICK = {".git/info/exclude": "*.toml\n", SETTINGS: "run.reach = false\nrun.confirm = false\n"}


@pytest.fixture
def inside(project, monkeypatch):
    write(project.with_bug().repo, QUICK)
    monkeypatch.chdir(project.repo)
    return project


def saved_hosts(project):
    return tomllib.loads((project.home / "hosts.toml").read_text())["host"]


async def reproduce(user, text):
    await user.press("p")
    await user.sees("(ctrl+s) Reproduce")
    await user.types(text)
    await user.press("ctrl+s")


def test_add_a_host_set_it_up_reproduce_try_a_branch_and_export(inside, sshd):
    own = (
        f'[run]\nreach = false\nworkdir = "{inside.root}/work"\nlock_dir = "{inside.root}/locks"\n'
    )
    write(
        inside.repo,
        {SETTINGS: own.replace("[run]", "[host.gpu]") + f'env.MEMO = "{inside.memo}"\n'},
    )
    write(inside.home, {"hosts.toml": "# Mine\n"})

    async def steps(user):
        await user.sees("Add a GPU host")
        await user.press("H")
        await user.sees("SSH destination")
        for text in ("gpu", "", "", "/absent/python", str(sshd.config)):
            await user.types(text)
            await user.press("tab")
        await user.press("enter")
        await user.sees("Connected, but it cannot be used", "Python           /absent/python")
        assert (inside.home / "hosts.toml").read_text() == "# Mine\n"
        await user.press("shift+tab", "shift+tab")
        await user.answers("SSH destination", HOST_PYTHON)
        await user.sees("Set up gpu for this project now?")
        await user.press("enter")
        await user.sees("Write this, and try it on gpu?", '+hosts = ["gpu"]')
        await user.press("y")
        await user.sees("gpu is ready: pytest collects 1 test.", "(enter) Continue")
        await user.press("enter")
        await user.sees("runs go to gpu")

        await reproduce(user, "It is broken.")
        await user.sees("No failing test was found", "It is broken.", "Run on           gpu")
        await user.press("escape", "p")
        await user.sees("It is broken.")
        await user.types(f"FAILED {AREA} - assert 7 == 10\n")
        await user.press("ctrl+s")
        await user.sees("✗ Bug reproduced", "To try a patch on this bug, press v.")
        await user.press("v")
        await user.answers("on gpu?", "absent")
        await user.sees("has no revision")
        await user.answers("on gpu?", "fix")
        await user.sees("✓ Verified", "1 related test ran", "press E")

        await user.press("E", "enter")
        await user.answers("Root cause", "fix.pdf")
        await user.sees("No format has the suffix .pdf", "fix.pdf")
        await user.press("ctrl+u")
        await user.types("fix.md")
        await user.press("tab")
        await user.answers("Root cause", "It added.")
        await user.sees("Wrote")

    use_app(steps)
    summary = (inside.repo / "fix.md").read_text()
    assert "| test_area | ✓ **FIXED**" in summary and "> It added." in summary
    assert saved_hosts(inside) == {
        "gpu": {"ssh": "gpu", "python": HOST_PYTHON, "ssh_config": str(sshd.config)}
    }
    assert "# Mine" in (inside.home / "hosts.toml").read_text()


@inline
def test_the_host_form_is_offered_after_a_failure_to_set_up(inside):
    write(inside.repo, {SETTINGS: 'hosts = "box"\n' + QUICK[SETTINGS]})
    inside.save_host("box", 'activate = "false"')

    async def steps(user):
        await user.sees("Add a GPU host")
        await reproduce(user, "test_area")
        await user.sees("The tests could not run on box", "(s) Set it up")
        await user.press("h")
        await user.sees("Change the host box", "Activate         false")
        await user.press("tab", "ctrl+u", "enter")
        await user.sees("Set up box for this project now?")
        await user.press("n")
        await user.sees("Run these tests again, on box?")
        await user.press("y")
        await user.sees("✗ Bug reproduced")

    use_app(steps)
    assert set(saved_hosts(inside)["box"]) == {"ssh", "python", "workdir", "lock_dir", "env"}


@pretended
def test_a_patch_from_home_is_tried_on_the_bug_and_the_run_becomes_a_recipe(inside):
    inside.save_host("local")
    write(inside.repo, {"shapes.py": MENDED})

    async def steps(user):
        await user.sees("uncommitted")
        await reproduce(user, AREA)
        await user.sees("✗ Bug reproduced")
        await user.press("escape")
        await user.sees("1 REPRODUCED")
        await user.press("v")
        await user.answers("Verify which patch?", "uncommitted")
        await user.sees_row(f"Also the bug +{AREA}", "Run on +local")
        await user.press("enter")
        await user.sees("✓ Verified")
        await user.press("W")
        await user.answers("Save as", SETTINGS)
        await user.sees("is there already")
        await user.answers("Save as", "bug.toml")
        await user.sees("Launch  bug.toml", "applies")

    use_app(steps, (100, 30))
    recipe = tomllib.loads((inside.repo / "bug.toml").read_text())
    assert (recipe["hosts"], recipe["item"][0]["tests"]) == (["local"], [AREA])
    assert len(stored_runs.all_runs()) == 2


def test_advice_names_keys_wherever_the_app_has_one():
    steps = [*next_steps.BY_REASON.values(), *next_steps._BY_OUTCOME.values()]
    assert [step for step in map(with_keys, steps) if "`console" in step] == []
    assert with_keys(next_steps.BY_REASON[Reason.STILL_FAILING]) == (
        "Fix the patch, then press r. To debug it, press !."
    )
    assert with_keys("Run `console hosts --check`.") == "Run `console hosts --check`."


@pretended
def test_a_patch_is_tried_where_the_bug_showed_and_no_secret_is_shown_or_saved(inside):
    hosts = inside.host("one", 'activate = "export HF_TOKEN=hunter2hunter2"') + inside.host("two")
    write(inside.home, {"hosts.toml": hosts})
    write(inside.repo, {SETTINGS: 'hosts = "one"\n' + QUICK[SETTINGS]})
    inside.console("reproduce", AREA, "--env", "MY_TOKEN=sesame123456", cwd=inside.repo)
    write(inside.repo, {SETTINGS: 'hosts = "two"\n' + QUICK[SETTINGS]})

    async def steps(user):
        await user.sees("Bug reproduced")
        await user.press("W")
        await user.sees("This run was given a secret")
        await user.press("H")
        await user.sees("Change the host one", "not shown; it stays")
        await user.press("enter")
        await user.sees("Set up one")
        await user.press("n")
        await user.sees("again, on two?")
        await user.press("n", "v")
        await user.answers("on one?", "fix")
        await user.sees("✓ Verified")

    with mock.patch.dict(os.environ, MY_TOKEN="sesame123456"):
        use_app(steps, run=stored_runs.find_by_id("last"))
    assert stored_runs.find_by_id("last").host_names() == ["one"]
    assert saved_hosts(inside)["one"]["activate"] == "export HF_TOKEN=hunter2hunter2"


@inline
def test_setup_is_for_the_project_that_the_run_tested(project):
    project.with_bug().save_host("box", 'activate = "test -e $MEMO/ready"')
    write(project.root, {"r.toml": f'repo = "repo"\nhosts = "box"\n{FIX}{item()}'})

    async def steps(user):
        await user.sees("applies")
        await user.press("s")
        await user.sees("(s) Set it up")
        (project.memo / "ready").touch()
        await user.press("s")
        await user.sees("Write this, and try it on box?")
        await user.press("y")
        await user.sees("box is ready")
        await user.press("enter")
        await user.sees("Run these tests again, on box?")
        await user.press("enter")
        await user.sees("✓ Verified")

    use_app(steps, recipe=project.root / "r.toml")
    assert (project.repo / SETTINGS).exists()


@inline
def test_setup_asks_for_a_package_that_it_will_not_guess(project, monkeypatch):
    write_wheel(project.root / "wheels", "somekit", "1", more={"kit.py": ""})
    offline = f'env.PIP_NO_INDEX = "1"\nenv.PIP_FIND_LINKS = "{project.root}/wheels"'
    project.with_bug({"conftest.py": "import kit\n"}).save_host("box", offline)
    monkeypatch.chdir(project.repo)

    async def steps(user):
        await user.sees_row("box +ready")
        await user.press("3", "S")
        await user.sees("Write this")
        await user.press("y")
        await user.answers("box lacks the module kit", "somekit")
        await user.sees('+packages = ["somekit"]')
        await user.press("y")
        await user.sees("box is ready")

    use_app(steps)


@inline
def test_a_mistake_in_the_settings_does_not_keep_a_host_from_being_added(project, monkeypatch):
    write(project.with_bug().repo, {SETTINGS: "hosts = [\n"})
    monkeypatch.chdir(project.repo)

    async def steps(user):
        await user.sees("3 Hosts")
        await user.press("H")
        await user.sees("SSH destination")

    use_app(steps)
