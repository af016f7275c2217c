"""Turns a recipe's TOML into a Recipe, or lists all that is wrong with it."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from console.errors import ConsoleError
from console.evidence.job import Host, Rule, Unit
from console.evidence.secrets import Secrets, assignments_in
from console.recipe import keys
from console.recipe.checker import SIZE_LIMIT, Checker, parse_file, suggest
from console.recipe.hosts import HostBook
from console.recipe.model import Options, PatchSpec, Recipe
from console.recipe.text import read_text

Table = dict[str, Any]
DEFAULT_RUNS = 3
SOURCES = ("branch", "file", "commits", "pr", "uncommitted")
_EXCLUSIVE = [("tests", "command"), ("expect", "expect_regex"), ("fixed_by", "reported_at")]
_AS_WRITTEN = Options()
_OTHER_FILES = {".zip": "Repeat a bundle with `console rerun", ".log": "Draft one with `console init"}


def load_recipe(path: Path, options: Options = _AS_WRITTEN) -> Recipe:
    if advice := _OTHER_FILES.get(path.suffix):
        raise ConsoleError(f"{path} is not a recipe. {advice} {path}`.")
    return read_recipe(parse_file(path), path.absolute().parent, options, path)


def read_recipe(data: Table, anchor: Path, options: Options, path: Path | None = None) -> Recipe:
    reader = _Reader(Checker(str(path or "the command line")), anchor, options)
    checker = reader.checker
    top = checker.table("", data, keys.TOP, ["run", "host", *keys.LISTS])
    if "repo" in top and "folder" in top:
        checker.complain("", "give repo or folder, not both.")
    for file in top.get("base_patches", []):
        reader.need_file("base_patches", file)
    book = HostBook(checker, data, anchor)
    listed = top.pop("hosts", ["local"])
    if not listed:
        checker.complain("", "hosts is empty. Name a host, or leave the key out.")
    hosts = [book.host(name) for name in dict.fromkeys(options.hosts or listed)]
    more = {"patch": options.candidates}
    patches = reader.patches(checker.tables(data, "patch") + checker.tables(more, "patch"), "folder" in top)
    units = reader.units(data, patches, [*listed, *book.names, *options.hosts])
    for option, chosen, known in (
        ("--item", options.items, [unit.name for unit in units]),
        ("--patch", options.patches, [patch.name for patch in patches]),
    ):
        for name in chosen:
            if name not in known and not _is_part(name, patches):
                checker.complain(option, f"nothing is named {name!r}. {suggest(name, known)}")
    checker.finish()
    top.setdefault("title", path.stem if path else units[0].name)
    top["base"] = options.base or top.get("base", "")
    numbering = [unit.key for unit in units]
    units = [unit for unit in units if not options.items or unit.name in options.items]
    return Recipe(
        path and path.absolute(), anchor, data, options, hosts=hosts, patches=patches, units=units,
        secrets=_find_secrets(data, hosts), numbering=numbering, **top,
    )  # fmt: skip


def _is_part(name: str, patches: list[PatchSpec]) -> bool:
    stack, _, number = name.rpartition(".")
    return number.isdigit() and any(patch.stack and patch.name == stack for patch in patches)


def _find_secrets(data: Table, hosts: list[Host]) -> Secrets:
    secrets = Secrets()

    def search(value: Any, key: str = "") -> None:
        if isinstance(value, dict):
            if key == "env":
                secrets.learn((name, str(part)) for name, part in value.items())
            for name, part in value.items():
                search(part, name)
        elif isinstance(value, list):
            for part in value:
                search(part)
        elif isinstance(value, str):
            secrets.learn(assignments_in(value))

    search([data, *(host._asdict() for host in hosts)])
    return secrets


class _Reader:
    def __init__(self, checker: Checker, anchor: Path, options: Options) -> None:
        self.checker, self.anchor, self.options = checker, anchor, options

    def need_file(self, where: str, file: str) -> None:
        path = self.anchor / Path(file).expanduser()
        if not path.exists():
            near = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
            advice = suggest(path.name, near) if near else "Paths are relative to the recipe."
            self.checker.complain(where, f"there is no file {path}. {advice}")

    def patches(self, tables: list[tuple[str, Table, Table]], is_folder: bool) -> list[PatchSpec]:
        patches: dict[str, PatchSpec] = {}
        for where, table, written in tables:
            if sum(written.get(source, False) is not False for source in SOURCES) != 1:
                self.checker.complain(where, f"give exactly one of {', '.join(SOURCES)}.")
            elif is_folder and "file" not in written:
                self.checker.complain(where, "a plain folder has no history, so its patches must be files.")
            if table.get("stack") and "commits" not in written:
                self.checker.complain(where, "stack needs commits.")
            if "file" in table:
                self.need_file(where, table["file"])
            default = table.get("branch") or table.get("commits") or Path(table.get("file", "")).stem
            name = table.pop("name", default or (f"pr-{table['pr']}" if "pr" in table else "uncommitted"))
            if name in patches:
                self.checker.complain(where, f"another patch is named {name!r}. Give this one a name.")
            patches[name] = PatchSpec(name, **table)
        for patch in patches.values():
            self._check_stack(patch, patches)
        return list(patches.values())

    def _check_stack(self, patch: PatchSpec, patches: dict[str, PatchSpec]) -> None:
        where, below, seen = f"[[patch]] {patch.name}", patch.on, set()
        if below and below not in patches and not _is_part(below, list(patches.values())):
            self.checker.complain(where, f"on names no patch {below!r}. {suggest(below, patches)}")
        while below and below not in seen:
            seen.add(below)
            below = (patches.get(below) or patches.get(below.rpartition(".")[0]) or PatchSpec("")).on
        if below:
            self.checker.complain(where, "on leads in a circle. Leave it out of the lowest patch.")

    def units(self, data: Table, patches: list[PatchSpec], host_names: list[str]) -> list[Unit]:
        units: dict[str, Unit] = {}
        patch_names = [patch.name for patch in patches]
        for kind, read in (("item", self._item), ("sweep", self._sweep), ("check", self._check)):
            for where, table, written in self.checker.tables(data, kind):
                for name in table.get("patches", []):
                    if name not in patch_names and not _is_part(name, patches):
                        self.checker.complain(where, f"patches names no patch {name!r}. {suggest(name, patch_names)}")
                for name in table.get("hosts", []):
                    if name not in host_names:
                        self.checker.complain(where, f"hosts names no host {name!r}. {suggest(name, host_names)}")
                if table.get("hosts") == []:
                    self.checker.complain(where, "hosts is empty. Name a host, or leave the key out.")
                default = read(where, table, written)
                unit = Unit(kind, **{"name": default, **table})
                if unit.key in units and "name" in table:
                    self.checker.complain(where, f"another {kind} is named {unit.name!r}.")
                elif unit.key in units:
                    unit = unit._replace(name=f"{default} ({where.split()[-1]})")
                units[unit.key] = unit
        if not units:
            self.checker.complain("", "there is nothing to run. Add an [[item]], a [[sweep]] or a [[check]].")
        return list(units.values())

    def _item(self, where: str, table: Table, written: Table) -> str:
        complain = self.checker.complain
        if not (written.get("tests") or "command" in written):
            complain(where, "give tests or command.")
        for one, other in _EXCLUSIVE:
            if one in written and other in written:
                complain(where, f"give {one} or {other}, not both.")
        if "trigger" in written and not ("expect" in written or "expect_regex" in written):
            complain(where, "trigger needs expect, to tell the bug from what the trigger itself causes.")
        if "expect_after" in written and "trigger" not in written:
            complain(where, "expect_after needs trigger.")
        if table.get("bisect") and not ("reported_at" in written or "fixed_by" in written):
            complain(where, "bisect needs reported_at.")
        if "trigger" in table:
            self.need_file(where, table["trigger"])
        runs = table.get("runs", DEFAULT_RUNS)
        if table.get("max_runs", runs) < runs:
            complain(where, f"max_runs is below runs ({runs}). Raise it, or lower runs.")
        table["runs"] = runs = self.options.runs or runs
        table["max_runs"] = max(runs, table.get("max_runs", 10 * runs))
        return str((table.get("tests") or [table.get("command", where)])[0])

    def _sweep(self, where: str, table: Table, written: Table) -> str:
        if file := table.pop("flaky_rules", None):
            try:
                table["rules"] = _read_rules(self.anchor / Path(file).expanduser())
            except ConsoleError as error:
                self.checker.complain(where, str(error))
        return " ".join([*table.get("tests", []), shlex.join(table.get("args", []))]).strip() or "all tests"

    def _check(self, where: str, table: Table, written: Table) -> str:
        if "command" not in written:
            self.checker.complain(where, "give command.")
        return str(table.get("command", where))


def _read_rules(path: Path) -> list[Rule]:
    try:
        rules = [Rule(rule["name"], rule["captures"]) for rule in json.loads(read_text(path, "rules file", SIZE_LIMIT))]
        for rule in rules:
            if not isinstance(rule.captures, list):
                raise TypeError("captures is not a list")
            for pattern in (rule.name, *rule.captures):
                re.compile(pattern)
    except (ValueError, KeyError, TypeError, re.error) as error:
        shape = '[{"name": regex, "captures": [regex, ...]}]'
        raise ConsoleError(f"{path} is not a list of rules ({error}). Its shape must be {shape}.") from None
    return rules
