"""Checks a recipe's `[[patch]]` tables."""

import os
import re
from pathlib import Path

from console.errors import suggest
from console.recipe.checker import Checker, ListedTable, Table
from console.recipe.model import PatchSpec

_SOURCES = ("branch", "file", "commits", "pr", "uncommitted")


def read_patches(checker: Checker, tables: list[ListedTable], is_folder: bool) -> list[PatchSpec]:
    patches: dict[str, PatchSpec] = {}
    for table in tables:
        _check_source(table, is_folder)
        name = table.values.pop("name", None) or _default_name(table.values)
        if name in patches:
            table.complain(f"another patch is named {name!r}. Give this one a name.")
        patches[name] = PatchSpec(name, **table.values)
    for patch in patches.values():
        _check_what_it_is_on(checker, patch, patches)
    return list(patches.values())


def patch_table(text: str) -> Table:
    """The `[[patch]]` that a user means by one word."""
    path = Path(os.path.expanduser(text))
    if os.path.isfile(path) or text.endswith((".patch", ".diff")):
        return {"file": str(path.absolute())}
    if found := re.fullmatch(r"#(\d{1,9})", text):
        return {"pr": int(found[1])}
    return {"commits": text} if ".." in text else {"branch": text}


def names_a_patch(name: str, patches: list[PatchSpec]) -> bool:
    """One of them, or a part of a stack, such as `NAME.2`."""
    stack, _, number = name.rpartition(".")
    for patch in patches:
        if patch.name == name or (patch.stack and patch.name == stack and number.isdigit()):
            return True
    return False


def _check_source(table: ListedTable, is_folder: bool) -> None:
    given = [source for source in _SOURCES if table.written.get(source, False) is not False]
    if len(given) != 1 and given != ["branch", "uncommitted"]:
        table.complain(f"give exactly one of {', '.join(_SOURCES)}.")
    elif is_folder and "file" not in table.written:
        table.complain("a plain folder has no history, so its patches must be files.")
    if table.values.get("stack") and "commits" not in table.written:
        table.complain("stack needs commits.")
    if "file" in table.values:
        table.require_file(table.values["file"])


def _default_name(values: Table) -> str:
    if name := values.get("branch") or values.get("commits") or Path(values.get("file", "")).stem:
        return str(name)
    if "pr" in values:
        return f"pr-{values['pr']}"
    return "uncommitted"


def _check_what_it_is_on(checker: Checker, patch: PatchSpec, patches: dict[str, PatchSpec]) -> None:
    where = f"[[patch]] {patch.name}"
    if patch.on and not names_a_patch(patch.on, list(patches.values())):
        checker.complain(where, f"on names no patch {patch.on!r}. {suggest(patch.on, patches)}")
    seen = set()
    name = patch.on
    while name:
        if name in seen:
            checker.complain(where, "on leads in a circle. Leave it out of the lowest patch.")
            return
        seen.add(name)
        below = patches.get(name) or patches.get(name.rpartition(".")[0])
        name = below.on if below else None
