"""The settings that all of a project's recipes and commands inherit."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from console.recipe import keys
from console.recipe.checker import Checker, ListedTable, Table, listed_tables, parse_file
from console.trees.repository import Repository
from console.trees.settings import (
    PROJECT_FILE,
    SettingsEdit,
    find_edit,
    is_committed,
    settings_at,
    trusted_commit,
)
from console.trees.sources import work_tree_around

_TOP = {"hosts": keys.TOP["hosts"], "reach": keys.TOP["reach"]}
_LISTS = ("sweep", "measure", "check")


class ProjectFile(NamedTuple):
    """`.patch-console.toml`, as it is written. A project need not have one."""

    root: Path | None = None  # of the work tree
    data: Table = {}
    commit: str = ""  # where it was read, if that in the work tree is not the user's own
    edit: SettingsEdit | None = None  # nothing may run with `data` until the user approves this

    @property
    def path(self) -> Path:
        return (self.root or Path()) / PROJECT_FILE


NO_PROJECT = ProjectFile()


def project_of(recipe: Table, anchor: Path) -> ProjectFile:
    """That of the work tree which the recipe tests. A `repo` on another machine has none."""
    for key in ("folder", "repo"):
        if isinstance(recipe.get(key), str) and "\0" not in recipe[key]:
            place = anchor / os.path.expanduser(recipe[key])
            if not os.path.isdir(place):
                return NO_PROJECT
            return _of_folder(place.resolve()) if key == "folder" else project_around(place)
    found = project_around(anchor)
    return found if found.root else project_around(Path.cwd())


def project_around(folder: Path) -> ProjectFile:
    root = work_tree_around(folder.resolve())
    return _of_work_tree(root) if root else NO_PROJECT


def _of_folder(folder: Path) -> ProjectFile:
    """It may lie in a repository, which then tracks its settings."""
    project = _read(folder)
    edit = find_edit(Repository.at(folder)) if project.data else None
    return project._replace(edit=edit) if edit and not edit.is_approved else project


def _of_work_tree(root: Path) -> ProjectFile:
    git = Repository.at(root)
    if git.attempt("rev-parse", "--git-dir") is None:
        return NO_PROJECT  # in a folder such as /tmp, anyone could have left both
    if edit := find_edit(git):
        return _read(root)._replace(edit=None if edit.is_approved else edit)
    if is_committed(git) and (commit := trusted_commit(git)) != "HEAD":
        return project_at(git, commit)
    return _read(root)


def without_unapproved_edit(project: ProjectFile) -> ProjectFile:
    if project.edit is None:
        return project
    git = Repository.at(project.edit.path.parent)
    return project_at(git, trusted_commit(git))


def project_at(git: Repository, commit: str) -> ProjectFile:
    with tempfile.TemporaryDirectory(prefix=f"commit-{commit[:12]}-") as folder:
        copy = Path(folder, PROJECT_FILE)
        copy.write_bytes(settings_at(git, commit))
        return ProjectFile(git.root, parse_file(copy, "settings file"), commit)


def _read(root: Path) -> ProjectFile:
    path = root / PROJECT_FILE
    return ProjectFile(root, parse_file(path, "settings file") if os.path.lexists(path) else {})


class Project:
    """The file, checked. `taken` gathers what a recipe has inherited, for `plan`."""

    def __init__(self, file: ProjectFile, recipes_checker: Checker) -> None:
        self.file = file
        self.root = file.path.parent
        self.taken: list[str] = []
        self.checker = Checker(str(file.path), recipes_checker.mistakes)
        of_recipes = (keys.TOP.keys() | keys.LISTS.keys()) - {*_TOP, *_LISTS, "variant"}
        for key in sorted(of_recipes & file.data.keys()):
            self.checker.complain("", f"{key} belongs in a recipe. Move it there.")
        sections = ["run", "host", "variant", *_LISTS, *(of_recipes & file.data.keys())]
        self.top = self.checker.table("", file.data, _TOP, sections)
        self._tables = {name: self._read_tables(name) for name in _LISTS}
        self.variants = self._read_tables("variant")

    def _read_tables(self, section: str) -> list[ListedTable]:
        tables = listed_tables(self.checker, self.root, section, self.file.data.get(section, []))
        for table in tables:
            if table.values.pop("patches", None) is not None:
                table.complain("it is for every patch. Leave patches out, or move it to a recipe.")
            if rules := table.values.get("flaky_rules"):  # it may be merged into a recipe's table
                table.values["flaky_rules"] = str(self.root / os.path.expanduser(rules))
        return tables

    def take(self, what: str) -> None:
        if what not in self.taken:
            self.taken.append(what)

    def added_to(self, own: list[ListedTable], section: str) -> list[ListedTable]:
        """A recipe's tables of one kind, then the project's. Of two with one name, it is one."""
        tables = list(own)
        for inherited in self._tables.get(section, []):
            name = inherited.values.get("name")
            if any(table.written == inherited.written for table in own):
                continue
            self.take(f"[[{section}]] {name or inherited.number}")
            namesake = next((t for t in own if name and t.values.get("name") == name), None)
            if namesake is None:
                tables.append(inherited)
                continue
            env = inherited.values.get("env", {}) | namesake.values.get("env", {})
            namesake.written = inherited.written | namesake.written
            namesake.values = inherited.values | namesake.values | {"env": env}
        return tables
