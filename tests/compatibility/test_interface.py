"""Commands, flags and recipe keys may be added. Those of a release stay as they are."""

import importlib.metadata
import json
from pathlib import Path

from tests.support.interface import commands, like

DATA = Path(__file__).parents[1] / "data"


def test_commands_and_flags():
    released = json.loads((DATA / "commands.json").read_text())
    assert like(commands(), released) == released


def test_recipe_keys(project):
    released = json.loads((DATA / "recipe-schema.json").read_text())
    assert like(json.loads(project.console("schema").stdout), released) == released


def test_entry_points():
    scripts = importlib.metadata.distribution("patch-console").entry_points
    assert {script.name: script.value for script in scripts} == {
        "console": "console.cli.main:main",
        "patch-console": "console.cli.main:main",
    }
