"""The user's git, locale, folder modes and outputs change no result."""

import os
import subprocess

import pytest

from tests.support import gpus
from tests.support.marks import inline
from tests.support.needs import need
from tests.support.project import BROKEN, CHECK, CONSOLE, FIX, MENDED, called, item, write

pytestmark = inline

SETTINGS = """
[safe]
bareRepository = explicit
[color]
ui = always
[core]
autocrlf = true
attributesFile = ~/attributes
[diff]
context = 0
noprefix = true
suppressBlankEmpty = true
[format]
useAutoBase = true
coverLetter = true
signOff = true
[grep]
patternType = fixed
[i18n]
logOutputEncoding = UTF-16
[init]
defaultObjectFormat = sha256
"""
LINES = "".join(f"A{n} = {n}\n" for n in range(9))


def test_git_settings(project):
    project.with_bug({"shapes.py": BROKEN + LINES}, {"shapes.py": MENDED + LINES})
    project.commit({"shapes.py": BROKEN + LINES + "MORE = 1\n"})
    plain = project.run(FIX + called(), top='base = "main"')
    series = project.console("export", "last", "-f", "patch").stdout.partition("---")[2]
    attributes = "*.py working-tree-encoding=UTF-16 eol=crlf\n"
    write(project.root, {"user/.gitconfig": SETTINGS, "user/.config/git/attributes": attributes})
    del project.env["GIT_CONFIG_GLOBAL"]
    project.env |= {"HOME": f"{project.root}/user", "GIT_DIFF_OPTS": "-u0"}
    project.env["GIT_DEFAULT_HASH"] = "sha256"
    done = project.run(
        FIX + called(), top='base = "main"', host=f'workdir = "{project.root}/other"'
    )
    assert done.verdict == ("FIXED", None) and done.json["patches"] == plain.json["patches"]
    assert project.console("export", "last", "-f", "patch").stdout.partition("---")[2] == series


def test_a_git_that_is_too_old_is_named(project):
    project.with_bug()
    gpus.install(project.root / "bin", "git", "#!/bin/sh\necho git version 2.17.1")
    project.env["PATH"] = f"{project.root}/bin:{project.env['PATH']}"
    done = project.in_a_process("plan", project.recipe())
    assert done.returncode == 2 and "git 2.17 is too old. Install git 2.25" in done.stderr


def test_a_locale_without_utf8(project):
    project.console = project.in_a_process
    test = "tests/test_größe.py"
    project.with_bug({test: CHECK})
    project.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    host = 'args = "-p no:cacheprovider"'  # pytest's own cache fails on such a name
    check = "[[check]]\ncommand = 'test \"$ARROW\" = →'\nenv.ARROW = '→'\n"
    done = project.run(FIX + item(test) + check, top='title = "Größe → 10"', host=host)
    assert (done.code, done.test["id"]) == (0, f"{test}::test_area")
    assert "Größe → 10" in project.console("runs").stdout


@pytest.mark.parametrize("place", ["tree", "checkout"])
def test_folders_that_a_test_makes_read_only(project, place):
    """Root is bound by modes only without these two capabilities."""
    command = "stat -c %a data >> $MEMO/modes; ls data >> $MEMO/modes; touch data/out; "
    command += "chmod 0 data; chmod 555 . tests; grep -q '[*]' shapes.p?"
    project.with_bug({"data/input": ""}, {"shapes.py": MENDED, "data/input": "new"})
    checkout = project.root / "checkout"
    project.git("clone", "-q", ".", checkout)
    host = f'checkout = "{checkout}"\n' * (place == "checkout")
    if os.geteuid() == 0:
        host += f'wrap = "{need("setpriv")} --bounding-set -dac_override,-dac_read_search"'
    done = project.run(FIX + f'[[item]]\ncommand = "{command}"\nruns = 1', host=host)
    assert done.verdict == ("FIXED", None)
    mode = f"{(project.repo / 'data').stat().st_mode & 0o777:o}"
    assert (project.memo / "modes").read_text().split() == [mode, "input"] * 3
    assert (
        checkout.stat().st_mode == (checkout / "data").stat().st_mode == project.repo.stat().st_mode
    )


def test_a_colon_in_the_workdir_is_named(project):
    done = project.with_bug().run(host=f'workdir = "{project.root}/a:b"')
    assert done.code == 3 and "Choose a `workdir`" in done.item["detail"]


@pytest.mark.parametrize(
    ("redirection", "export_code"),
    [("2>&1 | true", 141), (">&-", 2), ("2>&-", 0), (">/dev/full 2>&1", 2), ("<&- >&- 2>&-", 2)],
)
def test_a_closed_or_full_output_leaves_the_exit_code(project, redirection, export_code):
    def code_of(command):
        script = f"set -o pipefail; {CONSOLE} {command} {redirection}"
        return subprocess.run(
            ["bash", "-c", script], env=project.env, capture_output=True
        ).returncode

    project.with_bug().recipe(FIX + "[[check]]\ncommand = 'true'")
    assert [code_of("run recipe.toml"), code_of("export last")] == [0, export_code]
