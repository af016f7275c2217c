"""Help and advice suit the command that gives them."""

import re

import pytest

from console.cli.main import GROUPS, console
from console.report.advice import FLAGS
from tests.support.marks import pretended
from tests.support.project import CHECK, MENDED, TEST_FILE
from tests.support.stored import never_fixes, said, store


def test_help_groups_every_command_and_cuts_none_short():
    assert sorted(name for names in GROUPS.values() for name in names) == sorted(console.commands)
    text = " ".join(said("--help").partition("Start here")[2].split())
    assert "..." not in text
    assert (
        "explain Find which hunks of a patch its tests need, by leaving each out in turn." in text
    )


def test_each_flag_that_advice_names_exists():
    taken = {
        flag
        for name in ("verify", "measure")
        for p in console.commands[name].params
        for flag in p.opts
    }
    assert {flag.split()[0] for flag in FLAGS.values()} <= taken


@pytest.mark.parametrize(
    "words",
    [
        "verify",
        "verify --watch",
        "reproduce test_x",
        "bisect test_x --good v1",
        "measure -- true",
        "init --branch b",
        "setup local",
    ],
)
def test_outside_a_repository_no_key_of_a_recipe_is_suggested(project, words):
    done = project.console(*words.split())
    assert done.returncode == 2 and "Change to your project's clone" in done.stderr
    assert "`" not in done.stderr


def test_an_error_names_the_flag_or_the_key(project):
    project.with_bug().git("merge", "-q", "fix")
    assert "Set `--base` to" in project.console("verify", "fix", cwd=project.repo).stderr
    assert "Set `base` to" in project.console("run", project.recipe()).stderr


@pretended
def test_a_next_step_with_no_recipe_says_where_a_key_goes(project):
    project.with_bug(
        fix={TEST_FILE: CHECK.replace("10", "7"), "shapes.py": MENDED.replace("*", "+ 0 +")}
    )
    project.save_host("local", "reach = false")
    done = project.summarised("verify", "fix", "test_area", "--runs", "1", cwd=project.repo)
    assert done.item["next"].endswith("Such keys go in a recipe, which `console init` drafts.")


def test_an_export_to_an_unknown_suffix_is_refused(project):
    store(project.with_bug().recipe())
    done = project.console("export", "-o", "out.pdf")
    assert (
        done.returncode == 2 and ".pdf" in done.stderr and not (project.root / "out.pdf").exists()
    )
    for name, flags, start in (
        ("o.HTML", [], "<!d"),
        ("o", [], "## "),
        ("o.pdf", ["-f", "json"], "{"),
    ):
        assert project.console("export", "-o", name, *flags).returncode == 0
        assert (project.root / name).read_text().lower().startswith(start)


def test_the_author_is_asked_for_a_root_cause_outside_the_summary(project):
    recipe = project.with_bug().recipe(host='env.HF_TOKEN = "hf_abcdefghijklmnop"')
    run = store(recipe).run.id
    done = project.console("attach")
    assert f"console export {run} --notes" in done.stderr and not re.search(
        "root cause", done.stdout
    )
    assert project.console("attach", "--quiet").stderr == ""
    project.console("export", "--notes", "It added, with hf_abcdefghijklmnop.", "-o", "b.zip")
    for name in (run, "b.zip"):
        done = project.console("export", name)
        assert "> It added, with ***HF_TOKEN***." in done.stdout and done.stderr == ""
    store(recipe, never_fixes)
    assert "root cause" not in project.console("export").stderr
    store(project.recipe(top='notes = "Why"'))
    assert "root cause" not in project.console("export").stderr
