"""Writes what was chosen at launch into the recipe, so that it runs so with no flags."""

import os
from pathlib import Path
from typing import Any

import tomlkit
import tomlkit.items

from console.authoring.toml_files import TomlEdit
from console.errors import ConsoleError
from console.questions.table import KINDS
from console.recipe.load import load_recipe, read_recipe
from console.recipe.model import Options


def with_choices(path: Path, options: Options) -> TomlEdit:
    """What is left out is commented out, so nothing of the user's is lost."""
    recipe = load_recipe(path, Options(candidates=options.candidates))
    edit = TomlEdit(path, "recipe")
    document = edit.document
    if options.hosts:
        document["hosts"] = options.hosts
    own_patches = len(document.get("patch", []))
    for patch, table in zip(recipe.patches[own_patches:], options.candidates, strict=True):
        if patch.name in (options.patches or [patch.name]):
            if "file" in table:
                table = {"file": os.path.relpath(table["file"], recipe.anchor)}
            document.setdefault("patch", tomlkit.aot()).append(table)
    for section, kind in KINDS.items():
        for table in document.get(section, []) if options.runs and "runs" in kind.keys else ():
            table["runs"] = options.runs
            if table.get("max_runs", options.runs) < options.runs:
                table["max_runs"] = options.runs

    # A recipe's own tables come before those that it inherits.
    names = {kind: [q.name for q in recipe.questions if q.kind == kind] for kind in KINDS}
    names["patch"] = [patch.name for patch in recipe.patches[:own_patches]]
    names["variant"] = [variant.name for variant in recipe.variants]
    chosen = {"patch": options.patches, "variant": options.variants}
    edit.document = tomlkit.parse(edit.text)
    for section, own in names.items():
        for number, name in reversed(list(enumerate(own))):
            if name in (chosen.get(section, options.items) or own):
                continue
            if number >= len(edit.document.get(section, [])):
                raise ConsoleError(
                    f"{name} comes from the project's settings. Tick it, and save again."
                )
            edit.document = _commented_out(edit.document, edit.document[section][number])
    read_recipe(edit.document.unwrap(), recipe.anchor, Options(), path)  # refuses a broken result
    return edit


def _commented_out(document: Any, table: Any) -> Any:
    if not isinstance(table, tomlkit.items.Table):
        raise ConsoleError("Only a [[table]] can be commented out. Edit the recipe by hand.")
    table.trivia.indent += "\0"  # shows where its header is
    before, rest = tomlkit.dumps(document).split("\0")
    body = table.as_string().rstrip()
    *lines, after = f"{rest}\n".split("\n", body.count("\n") + 2 if body else 1)
    comments = [line if line[:1] in ("", "#") else f"# {line}" for line in lines]
    return tomlkit.parse(before + "\n".join([*comments, after]).removesuffix("\n"))
