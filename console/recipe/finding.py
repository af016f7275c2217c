"""Finds the recipes and patch files near a folder."""

import contextlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from console.errors import ConsoleError
from console.recipe.checker import SIZE_LIMIT
from console.recipe.load import load_recipe
from console.recipe.model import Recipe
from console.recipe.text import as_utf8, read_bytes

MOST_DEPTH = 4
MOST_FOLDERS = 5000
_SKIPPED = {"node_modules", "third_party", "build", "site-packages", "venv", "__pycache__", "console-v1"}
_SECTION = re.compile(rb"^\s*\[\[?(item|sweep|check|patch)(e?s)?\]", re.MULTILINE)


class Found(NamedTuple):
    path: Path
    recipe: Recipe | None
    mistakes: str = ""


def find_recipes(folder: Path) -> list[Found]:
    found = []
    for number, (parent, folders, files) in enumerate(os.walk(folder)):
        is_deep = len(Path(parent).relative_to(folder).parts) >= MOST_DEPTH or number > MOST_FOLDERS
        folders[:] = [] if is_deep else sorted(f for f in folders if f[0] != "." and f not in _SKIPPED)
        for name in sorted(files):
            path = Path(parent, name)
            if name.endswith(".toml") and name not in ("pyproject.toml", "Cargo.toml") and _looks_like_recipe(path):
                try:
                    found.append(Found(path, load_recipe(path)))
                except ConsoleError as error:
                    found.append(Found(path, None, str(error)))
    return found


def _looks_like_recipe(path: Path) -> bool:
    with contextlib.suppress(ConsoleError):
        return path.is_file() and (
            bool(_SECTION.search(data := as_utf8(read_bytes(path, "recipe", SIZE_LIMIT)))) or b"# [[item]]" in data
        )
    return False


def find_patch_files(recipe: Recipe) -> list[Path]:
    folders = {(start / "patches").resolve() for start in (recipe.anchor, recipe.anchor.parent, Path.cwd())}
    return sorted(path for folder in folders for path in folder.rglob("*") if path.suffix in (".patch", ".diff"))
