"""`console setup`."""

import tomllib
import venv

import pytest

from console.authoring.settings.survey import Survey
from console.trees.sources import open_repository
from tests.support.marks import inline
from tests.support.packages import forget_pip_settings
from tests.support.project import AREA, CHECK, TEST_FILE, write
from tests.support.wheels import write_wheel

SETTINGS = ".patch-console.toml"
NAMED = '[project]\nname = "x"\ndependencies = ["a"]\n'
EXTENSION = (
    "from setuptools import Extension, setup\nsetup(ext_modules=[Extension('x', ['x.c'])])\n"
)
POETRY = """
[tool.poetry]
package-mode = false
dependencies = { python = "^3.9", a = "^1.2" }
group.dev.dependencies = { b = { version = "2", extras = ["c"] } }
"""
OWN_BUILD = "python -m pip install --no-build-isolation -e '.'"


@pytest.mark.parametrize(
    ("files", "packages", "build"),
    [
        ({"x.py": ""}, [], ""),
        (
            {"requirements.txt": "a", "tests/requirements.txt": "", "docs/requirements.txt": ""},
            ["-r requirements.txt", "-r tests/requirements.txt"],
            "",
        ),
        (
            {"pyproject.toml": "[tool.ruff]", "dev-requirements.txt": ""},
            ["-r dev-requirements.txt"],
            "",
        ),
        (
            {"pyproject.toml": NAMED + "optional-dependencies = {dev = [], tests = []}"},
            ["-e .[tests]"],
            "",
        ),
        ({"pyproject.toml": NAMED + "[dependency-groups]\ndev = []"}, ["-e .", "--group dev"], ""),
        ({"setup.py": "extras = {}\nextras['testing'] = ['a']"}, ["-e .[testing]"], ""),
        ({"setup.py": "", "setup.cfg": "[options.extras_require]\ntest = a"}, ["-e .[test]"], ""),
        ({"setup.py": EXTENSION, "x.c": ""}, ["-e ."], ""),
        (
            {"setup.py": f"import torch\n{EXTENSION}", "x.c": ""},
            ["torch", "setuptools", "wheel", "ninja"],
            OWN_BUILD,
        ),
        ({"pyproject.toml": POETRY}, ["a>=1.2,==1.*", "b[c]==2"], ""),
        (
            {"pyproject.toml": NAMED + "[tool.hatch.envs.test]\ndependencies = ['b']"},
            ["-e .", "b"],
            "",
        ),
        ({"Makefile": "", "x.c": ""}, [], "make"),
        ({"Makefile": "", "x.py": ""}, [], ""),
    ],
)
def test_what_is_proposed(project, files, packages, build):
    commit = project.commit(files)
    assert Survey(open_repository(project.repo), commit).proposal()[:2] == (packages, build)


@pytest.fixture
def offline(project):
    forget_pip_settings(project)
    project.env["PIP_NO_INDEX"] = "1"
    project.env["PIP_FIND_LINKS"] = str(project.root / "wheels")
    for name in ("kit", "other"):
        write_wheel(project.root / "wheels", name, "1")


def set_up(project, *flags):
    return project.console("setup", "box", *flags, cwd=project.repo)


def settings(project):
    return tomllib.loads((project.repo / SETTINGS).read_text())


def test_two_commands_give_a_verdict_on_a_python_with_nothing(project, offline):
    venv.create(project.root / "bare", symlinks=True)
    project.save_host("box", f'python = "{project.root}/bare/bin/python"')
    project.with_bug({"requirements.txt": "kit\n", TEST_FILE: f"import kit\n{CHECK}"})
    project.git("checkout", "-q", "fix")
    done = set_up(project, "--yes")
    assert (done.returncode, done.stdout.split("\n")[0]) == (
        0,
        "box is ready: pytest collects 1 test.",
    )
    assert settings(project) == {"hosts": ["box"], "run": {"packages": ["-r requirements.txt"]}}
    verified = project.summarised("verify", AREA, "--runs", "1", cwd=project.repo)
    assert (verified.code, verified.item["outcome"], verified.item["host"]) == (0, "FIXED", "box")
    assert project.console("hosts", "box", cwd=project.repo).returncode == 0


@inline
def test_all_that_is_lacking_is_told_at_once_and_no_name_is_guessed(project, offline):
    project.save_host("box")
    project.with_bug(
        {
            "requirements-lint.txt": "kit>=1\n",
            "helpers.py": "import second\ntry:\n    import optional\nexcept OSError:\n    pass\n",
            "tests/test_a.py": "import kit\nimport other\nimport helpers\n",
            "tests/test_b.py": "def test_b(server):\n    pass\n",
            "tests/test_c.py": "raise KeyError('DATA')\n",
        }
    )
    done = set_up(project, "--yes")
    assert done.returncode == 3
    assert "It lacks the module other, the module second" in done.stdout
    assert "the fixture server" in done.stdout and "optional" not in done.stdout
    assert "tests/test_c.py: KeyError: 'DATA'" in done.stdout
    assert settings(project)["run"]["packages"] == ["kit>=1"]


@inline
def test_a_plugin_that_async_tests_need_is_proposed_and_line_ends_stay(project, offline):
    project.save_host("box")
    project.with_bug({SETTINGS: b"# Mine\r\n", TEST_FILE: "async def test_area():\n    pass\n"})
    assert "plugin pytest-asyncio" in set_up(project, "--yes").stderr
    assert settings(project)["run"]["packages"] == ["pytest-asyncio"]
    assert b"\n" not in (project.repo / SETTINGS).read_bytes().replace(b"\r\n", b"")


@inline
def test_it_keeps_what_the_user_has_written_and_verify_asks_no_more(project, offline):
    own = '# Mine\nhosts = "other"  # the old one\n\n[run]\ntimeout = "1m"\n\n'
    own += '[[check]]\ncommand = "true"\n'
    project.save_host("box")
    project.with_bug({SETTINGS: own, "requirements.txt": "kit\n"})
    assert set_up(project).returncode == 2
    assert (project.repo / SETTINGS).read_text() == own
    assert set_up(project, "--yes").returncode == 0
    written = (project.repo / SETTINGS).read_text()
    assert "# Mine" in written and "# the old one" in written
    assert settings(project) == {
        "hosts": ["other", "box"],
        "run": {"timeout": "1m", "packages": ["-r requirements.txt"]},
        "check": [{"command": "true"}],
    }
    assert set_up(project).returncode == 0
    assert (project.repo / SETTINGS).read_text() == written


def test_settings_that_came_with_a_branch_are_not_made_the_users_own(project):
    project.with_bug(fix={SETTINGS: '[run]\nbuild = "touch /never"\n'})
    project.git("checkout", "-q", "fix")
    done = set_up(project, "--yes")
    assert done.returncode == 2 and "came with this branch" in done.stderr


def test_nothing_is_written_for_a_host_that_cannot_be_used(project):
    project.with_bug()
    write(project.home, {"hosts.toml": project.host("box", 'python = "/absent/python"')})
    done = set_up(project, "--yes")
    assert done.returncode == 3 and "there is no /absent/python" in done.stderr
    assert not (project.repo / SETTINGS).exists()
