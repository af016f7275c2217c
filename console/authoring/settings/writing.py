"""Adds to the project's settings file, and keeps all that the user has written there."""

import difflib
from typing import Any

import tomlkit

from console.base.files import write_whole
from console.errors import ConsoleError
from console.recipe.checker import MAX_FILE_SIZE
from console.recipe.project import ProjectFile
from console.saved_text import read_text
from console.trees.repository import Repository
from console.trees.settings import find_edit

MAX_ROW = 80


class SettingsDraft:
    def __init__(self, project: ProjectFile) -> None:
        if project.commit:
            raise ConsoleError(
                f"{project.path} came with this branch, and may be someone else's. "
                "Run `console setup` on the default branch."
            )
        self.path = project.path
        exists = self.path.exists()
        self._old = read_text(self.path, "settings file", MAX_FILE_SIZE) if exists else ""
        self._document: Any = tomlkit.parse(self._old)

    def add_host(self, name: str) -> None:
        _add_to_list(self._document, "hosts", [name])

    def add_packages(self, lines: list[str]) -> None:
        if lines:
            _add_to_list(self._document.setdefault("run", tomlkit.table()), "packages", lines)

    def add_build(self, command: str) -> None:
        if command:
            self._document.setdefault("run", tomlkit.table()).setdefault("build", command)

    @property
    def diff(self) -> list[str]:
        """Empty if there is nothing to write."""
        old, new = self._old.splitlines(), tomlkit.dumps(self._document).splitlines()
        return list(difflib.unified_diff(old, new, lineterm=""))[2:]

    def write(self) -> None:
        """The user has agreed to it, so no later command asks about this edit."""
        self._old = tomlkit.dumps(self._document)
        target = self.path.resolve()
        mode = target.stat().st_mode if target.exists() else None
        # With other line ends, git would show every line as changed.
        has_crlf = mode and b"\r\n" in target.read_bytes()
        write_whole(target, self._old.replace("\n", "\r\n" if has_crlf else "\n").encode())
        if mode:  # it may hold a token
            target.chmod(mode)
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
