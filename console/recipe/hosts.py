"""A host's settings, merged from the project's file, the user's hosts.toml and the recipe."""

import os
from pathlib import Path

from console import home
from console.base.codec import from_data
from console.base.secrets import Secrets
from console.model.job import Host
from console.model.requirements import added_to
from console.providers.table import PROVIDER_KEYS
from console.recipe import keys
from console.recipe.checker import Checker, Table, parse_file
from console.recipe.machines import MergedTable, Source, read_machine
from console.recipe.model import AS_WRITTEN, Options
from console.recipe.overrides import override_host
from console.recipe.project import (
    NO_PROJECT,
    Project,
    ProjectFile,
    project_around,
    without_unapproved_edit,
)
from console.recipe.secrets import masking_errors


def hosts_file() -> Path:
    return home.config_dir() / "hosts.toml"


class HostSettings:
    """The later source wins key by key. `env`, `packages` and a provider's table add up."""

    def __init__(
        self,
        checker: Checker,
        recipe: Table,
        anchor: Path,
        project: Project,
        options: Options = AS_WRITTEN,
        saved: dict[str, Table] | None = None,
    ) -> None:
        """`saved` stands in place of hosts.toml."""
        self._options = options
        self._checker = checker
        self._anchor = anchor
        self._project = project
        self._for_all = [
            Source({"reach": options.is_verify or None}),
            Source(_run_table(project.checker, project.file.data), in_project="[run]"),
            Source(_run_table(checker, recipe)),
        ]
        self._in_recipe = _host_tables(checker, recipe, anchor)
        self._in_project = _host_tables(project.checker, project.file.data, project.root)
        self._saved = _read_hosts_file(checker) if saved is None else saved

    @property
    def names(self) -> list[str]:
        """Of the hosts that have a table."""
        return list(self._in_recipe | self._in_project | self._saved)

    def host(self, name: str) -> Host:
        settings, sources = _merged(
            *self._for_all,
            Source(self._saved.get(name, {}), hosts_file().parent),
            Source(self._in_project.get(name, {}), self._project.root, f"[host.{name}]"),
            Source(self._in_recipe.get(name, {}), self._anchor, is_recipe=True),
        )
        inherited = {key: source.in_project for key, source in sources.items() if source.in_project}
        settings["name"] = name
        root = self._project.file.root
        read_machine(MergedTable(self._checker, settings, sources, self._anchor, root))
        override_host(settings, self._options)
        if settings.get("build") and "overlay" in inherited and "build" not in inherited:
            del settings["overlay"], inherited["overlay"]  # one stands in place of the other
        if settings.get("overlay"):
            settings["build"] = ""
            inherited.pop("build", None)
        for key, heading in inherited.items():
            self._project.take(f"{heading} {key}")
        if settings["ssh"] == "local" and not settings.get("wrap"):
            self._anchor_local_paths(settings, inherited)
        return from_data(Host, settings)  # a host is stored under the recipe's own keys

    def _anchor_local_paths(self, settings: Table, inherited: dict[str, str]) -> None:
        if own_home := home.override():
            settings.setdefault("workdir", str(own_home / "work"))
        paths: list[str] = [key for key in ("workdir", "checkout", "lock_dir") if key in settings]
        # A bare name is looked for on PATH, and an image has its own.
        if "/" in settings.get("python", "") and "image" not in settings:
            paths.append("python")
        for key in paths:
            anchor = self._project.root if key in inherited else self._anchor
            settings[key] = str(anchor / os.path.expanduser(settings[key]))


def _merged(*sources: Source) -> tuple[Table, dict[str, Source]]:
    """The settings, and where each comes from."""
    settings: Table = {"env": {}, "packages": []}
    origins: dict[str, Source] = {}
    for source in sources:
        for key, value in source.values.items():
            if isinstance(value, dict) and (key == "env" or key in PROVIDER_KEYS):
                settings[key] = settings.get(key, {}) | value
                origins |= {f"{key}.{part}": source for part in value}
            else:
                settings[key] = added_to(settings[key], value) if key == "packages" else value
                origins[key] = source
    return settings, origins


def _run_table(checker: Checker, data: Table) -> Table:
    at_top = {"reach": data["reach"]} if isinstance(data.get("reach"), bool) else {}
    return at_top | checker.table("[run]", data.get("run", {}), keys.RUN)


def _read_hosts_file(recipes_checker: Checker) -> dict[str, Table]:
    path = hosts_file()
    if not path.exists():
        return {}
    checker = Checker(str(path), recipes_checker.mistakes)
    data = parse_file(path, "hosts file")
    for key in set(data) - {"host"}:
        checker.complain("", f"unknown key {key!r}. Write [host.NAME] above a host's keys.")
    return _host_tables(checker, data, path.parent)


def _host_tables(checker: Checker, data: Table, anchor: Path) -> dict[str, Table]:
    written = data.get("host", {})
    if not isinstance(written, dict):
        checker.complain(
            "", 'write [host.NAME] above a host\'s keys, or hosts = ["NAME"] to choose hosts.'
        )
        return {}
    tables = {}
    for name, table in written.items():
        values = checker.table(f"[host.{name}]", table, keys.HOST | keys.RUN)
        if "ssh_config" in values:
            values["ssh_config"] = str(anchor / os.path.expanduser(values["ssh_config"]))
        tables[name] = values
    return tables


def saved_hosts(names: list[str], file: ProjectFile | None = None) -> list[Host]:
    """The named hosts, or `local` and all that hosts.toml and the project name, with no recipe."""
    checker = Checker("hosts")
    project = Project(file or without_unapproved_edit(project_around(Path.cwd())), checker)
    settings = HostSettings(checker, {}, Path.cwd(), project)
    known = dict.fromkeys(["local", *project.top.get("hosts", []), *settings.names])
    hosts = [settings.host(name) for name in names or known]
    with masking_errors(Secrets()):
        checker.finish()
    return hosts


def host_from(name: str, table: Table) -> Host:
    """As if hosts.toml had this table, and there were no project."""
    checker = Checker("hosts")
    saved = _host_tables(checker, {"host": {name: table}}, hosts_file().parent)
    project = Project(NO_PROJECT, checker)
    host = HostSettings(checker, {}, Path.cwd(), project, saved=saved).host(name)
    with masking_errors(Secrets()):
        checker.finish()
    return host
