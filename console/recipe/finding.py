"""Finds the recipes and patch files near a folder."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from console.errors import ConsoleError
from console.protocol.layout import ROOT_NAME
from console.recipe import keys
from console.recipe.checker import MAX_FILE_SIZE
from console.recipe.load import load_recipe
from console.recipe.model import Recipe
from console.saved_text import as_utf8, read_bytes
from console.trees.settings import PROJECT_FILE

MAX_DEPTH = 4
MAX_FOLDERS = 5000
_SKIPPED = {
    "node_modules",
    "third_party",
    "build",
    "site-packages",
    "venv",
    "__pycache__",
    ROOT_NAME,
}
# Also with one bracket or in the plural, so that the mistake is shown. A blank draft counts too.
_SECTION = re.compile(
    rf"^\s*\[\[?({'|'.join(keys.LISTS)})(e?s)?\]|# \[\[item\]\]".encode(), re.MULTILINE
)


class FoundRecipe(NamedTuple):
    path: Path
    recipe: Recipe | None
    mistakes: str = ""


def find_recipes(folder: Path) -> list[FoundRecipe]:
    found = []
    for number, (parent, folders, files) in enumerate(os.walk(folder)):
        depth = len(Path(parent).relative_to(folder).parts)
        if depth >= MAX_DEPTH or number > MAX_FOLDERS:
            folders.clear()
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in _SKIPPED)
        paths = [Path(parent, name) for name in sorted(files) if name.endswith(".toml")]
        for path in filter(_looks_like_recipe, paths):
            try:
                found.append(FoundRecipe(path, load_recipe(path)))
            except ConsoleError as error:
                found.append(FoundRecipe(path, None, mistakes=str(error)))
    return found


def _looks_like_recipe(path: Path) -> bool:
    if path.name in ("pyproject.toml", "Cargo.toml", PROJECT_FILE) or not path.is_file():
        return False
    try:
        return bool(_SECTION.search(as_utf8(read_bytes(path, "recipe", MAX_FILE_SIZE))))
    except ConsoleError:
        return False


def find_patch_files(recipe: Recipe) -> list[Path]:
    starts = (recipe.anchor, recipe.anchor.parent, Path.cwd())
    files = []
    for folder in {(start / "patches").resolve() for start in starts}:
        files += [path for path in folder.rglob("*") if path.suffix in (".patch", ".diff")]
    return sorted(files)
