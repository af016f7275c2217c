"""A host's settings, merged from the project's file, the user's hosts.toml and the recipe."""

import os
from pathlib import Path
from typing import NamedTuple

from console import home
from console.base.codec import from_data
from console.base.secrets import Secrets
from console.model.job import Host
from console.model.requirements import added_to
from console.recipe import keys
from console.recipe.checker import Checker, Table, parse_file
from console.recipe.model import AS_WRITTEN, Options
from console.recipe.overrides import override_host
from console.recipe.project import Project, ProjectFile, project_around, without_unapproved_edit
from console.recipe.secrets import masking_errors
from console.schedulers.table import QUEUES, queue_of


def hosts_file() -> Path:
    return home.config_dir() / "hosts.toml"


class _Source(NamedTuple):
    values: Table
    in_project: str = ""  # its heading, if it is a table of the project's file


class HostSettings:
    """The later source wins key by key, but `env` and `packages` add up. Any name is a host."""

    def __init__(
        self,
        checker: Checker,
        recipe: Table,
        anchor: Path,
        project: Project,
        options: Options = AS_WRITTEN,
    ) -> None:
        self._options = options
        self._checker = checker
        self._anchor = anchor
        self._project = project
        self._for_all = [
            _Source({"reach": options.is_verify or None}),
            _Source(_run_table(project.checker, project.file.data), "[run]"),
            _Source(_run_table(checker, recipe)),
        ]
        self._in_recipe = _host_tables(checker, recipe, anchor)
        self._in_project = _host_tables(project.checker, project.file.data, project.root)
        self._saved = _read_hosts_file(checker)

    @property
    def names(self) -> list[str]:
        """Of the hosts that have a table."""
        return list(self._in_recipe | self._in_project | self._saved)

    def host(self, name: str) -> Host:
        settings, inherited = _merged(
            *self._for_all,
            _Source(self._saved.get(name, {})),
            _Source(self._in_project.get(name, {}), f"[host.{name}]"),
            _Source(self._in_recipe.get(name, {})),
        )
        settings = {"name": name, "ssh": name} | settings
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
        host = from_data(Host, settings)  # a host is stored under the recipe's own keys
        if host.machine.shards > 1 and queue_of(host) is None:
            self._checker.complain(
                f"[host.{name}]",
                f"shards needs {' or '.join(QUEUES)}. For one machine, use slots or devices.",
            )
        return host

    def _anchor_local_paths(self, settings: Table, inherited: dict[str, str]) -> None:
        if own_home := home.override():
            settings.setdefault("workdir", str(own_home / "work"))
        paths: list[str] = [key for key in ("workdir", "checkout", "lock_dir") if key in settings]
        if "/" in settings.get("python", ""):  # a bare name is looked for on PATH
            paths.append("python")
        for key in paths:
            anchor = self._project.root if key in inherited else self._anchor
            settings[key] = str(anchor / os.path.expanduser(settings[key]))


def _merged(*sources: _Source) -> tuple[Table, dict[str, str]]:
    """The settings, and for each that comes from the project's file, its heading there."""
    settings: Table = {}
    env: dict[str, str] = {}
    packages: list[str] = []
    headings: dict[str, str] = {}
    for values, in_project in sources:
        settings |= values
        env |= values.get("env", {})
        if "packages" in values:
            packages = added_to(packages, values["packages"])
        given = [key for key in values if key != "env"]
        given += [f"env.{variable}" for variable in values.get("env", {})]
        headings |= dict.fromkeys(given, in_project)
    settings |= {"env": env, "packages": packages}
    return settings, {key: heading for key, heading in headings.items() if heading}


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
