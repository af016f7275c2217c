"""Adds to the project's settings file, and keeps all that the user has written there."""

from typing import Any

import tomlkit

from console.authoring.toml_files import TomlEdit
from console.errors import ConsoleError
from console.recipe.project import ProjectFile
from console.trees.repository import Repository
from console.trees.settings import find_edit

MAX_ROW = 80


class SettingsDraft(TomlEdit):
    def __init__(self, project: ProjectFile) -> None:
        if project.commit:
            raise ConsoleError(
                f"{project.path} came with this branch, and may be someone else's. "
                "Run `console setup` on the default branch."
            )
        super().__init__(project.path, "settings file")

    def add_host(self, name: str) -> None:
        _add_to_list(self.document, "hosts", [name])

    def add_packages(self, lines: list[str]) -> None:
        if lines:
            _add_to_list(self.document.setdefault("run", tomlkit.table()), "packages", lines)

    def add_build(self, command: str) -> None:
        if command:
            self.document.setdefault("run", tomlkit.table()).setdefault("build", command)

    def write(self) -> None:
        """The user has agreed to it, so no later command asks about this edit."""
        super().write()
        if edit := find_edit(Repository.at(self.path.parent)):
            edit.approve()


def _add_to_list(table: Any, key: str, values: list[str]) -> None:
    """A key that takes a list may be written as one text."""
    if not isinstance(table.setdefault(key, tomlkit.array()), list):
        if set(values) <= set(table[key].splitlines()):
            return
        table[key] = [table[key]]
    table[key].extend([value for value in values if value not in table[key]])
    if len(table[key].as_string()) > MAX_ROW and "\n" not in table[key].as_string():
        table[key].multiline(True)
