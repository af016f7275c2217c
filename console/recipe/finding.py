"""Finds the recipes and patch files near a folder."""

import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from console import home
from console.errors import ConsoleError
from console.protocol.layout import ROOT_NAME
from console.recipe import keys
from console.recipe.checker import MAX_FILE_SIZE, parse_file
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
_OWN_DATA = ("runs", "objects", "bundles")  # of CONSOLE_HOME, which may lie in the folder
_OTHER_FILES = {"pyproject.toml", "Cargo.toml", "hosts.toml", PROJECT_FILE}
_TELLING = [name for name in keys.LISTS if name != "variant"]  # other tools have variants too
# Also with one bracket or in the plural, so that the mistake is shown. A blank draft counts too.
_SECTION = re.compile(
    rf"^\s*\[\[?({'|'.join(_TELLING)})(e?s)?\]|# \[\[item\]\]".encode(), re.MULTILINE
)


class FoundRecipe(NamedTuple):
    path: Path
    recipe: Recipe | None
    mistakes: str = ""


def find_recipes(folder: Path) -> list[FoundRecipe]:
    found = []
    files = list(_toml_files(folder, is_quick=True))
    recipes = set(filter(_looks_like_recipe, files))
    folders = {path.parent for path in recipes}
    for path in files:
        if not (path in recipes or (path.parent in folders and _may_be_recipe(path))):
            continue
        try:
            found.append(FoundRecipe(path, load_recipe(path)))
        except ConsoleError as error:
            found.append(FoundRecipe(path, None, mistakes=str(error)))
    return found


def recipes_to_run(targets: list[Path]) -> tuple[list[Path], list[Path]]:
    """The files that these files and folders stand for, and the other TOML in the folders.

    A recipe that is too broken to look like one must not drop out of a green batch.
    """
    recipes, others = [], []
    for target in targets:
        if not target.is_dir():
            recipes.append(target)
            continue
        files = list(_toml_files(target))
        own = [path for path in files if _looks_like_recipe(path) or _may_be_recipe(path)]
        if not own:
            raise ConsoleError(f"{target} holds no recipe. `console init` drafts one.")
        recipes += own
        others += [path for path in files if path not in own]
    by_file: dict[str, Path] = {}
    for path in recipes:
        by_file.setdefault(os.path.realpath(path), path)
    return list(by_file.values()), others


def _toml_files(folder: Path, is_quick: bool = False) -> Iterator[Path]:
    """A quick look gives up in a large tree, and passes over a folder that cannot be read."""

    def refuse(error: OSError) -> None:
        if not is_quick:
            raise ConsoleError(
                f"Cannot look for recipes in {error.filename}: {error.strerror}. "
                "Name the recipes, or the folders that hold them."
            )

    seen = set()
    own_data = {os.path.realpath(home.data_dir() / name) for name in _OWN_DATA}
    walk = os.walk(folder, onerror=refuse, followlinks=not is_quick)
    for number, (parent, folders, files) in enumerate(walk):
        if not is_quick:
            if (real := os.path.realpath(parent)) in seen:  # links may lead in a circle
                folders.clear()
                continue
            seen.add(real)
        elif number > MAX_FOLDERS or parent[len(str(folder)) :].count("/") >= MAX_DEPTH:
            folders.clear()
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or name in _SKIPPED)
            and not (name in _OWN_DATA and os.path.realpath(f"{parent}/{name}") in own_data)
        )
        for name in sorted(set(files) - _OTHER_FILES):
            if name.lower().endswith(".toml") and not name.startswith(("._", ".#")):
                yield Path(parent, name)


def _may_be_recipe(path: Path) -> bool:
    """Another tool's file is sound TOML, with no key that is like a recipe's."""
    try:
        data = parse_file(path)
    except ConsoleError:
        return True
    known = [*keys.TOP, *_TELLING, "tests"]
    return not data or any(difflib.get_close_matches(k.lower(), known, cutoff=0.75) for k in data)


def _looks_like_recipe(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        return bool(_SECTION.search(as_utf8(read_bytes(path, "recipe", MAX_FILE_SIZE))))
    except ConsoleError:
        return False


def find_patch_files(starts: list[Path]) -> list[Path]:
    """In the folder `patches` of each."""
    files = []
    for folder in {(start / "patches").resolve() for start in starts}:
        files += [path for path in folder.rglob("*") if path.suffix in (".patch", ".diff")]
    return sorted(files)
