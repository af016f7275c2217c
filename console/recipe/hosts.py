"""A host's settings: `[run]`, then the user's hosts.toml, then the recipe's own table."""

import os
from pathlib import Path
from typing import Any

from console import home
from console.evidence.job import Host
from console.recipe import keys
from console.recipe.checker import Checker, parse_file

Table = dict[str, Any]


def hosts_file() -> Path:
    return home.config_dir() / "hosts.toml"


class HostBook:
    def __init__(self, checker: Checker, data: Table, anchor: Path) -> None:
        self._checker, self._anchor = checker, anchor
        self._run = checker.table("[run]", data.get("run", {}), keys.RUN)
        self._own = _tables(checker, data, anchor)
        self._users: dict[str, Table] = {}
        if hosts_file().exists():
            other, saved = Checker(str(hosts_file())), parse_file(hosts_file(), "hosts file")
            for name in set(saved) - {"host"}:
                other.complain("", f"unknown key {name!r}. Write [host.NAME] above a host's keys.")
            self._users = _tables(other, saved, hosts_file().parent)
            checker.mistakes += other.mistakes

    @property
    def names(self) -> list[str]:
        return list(self._own | self._users)

    def host(self, name: str) -> Host:
        layers = [self._run, self._users.get(name, {}), self._own.get(name, {})]
        settings: Table = {"ssh": name} | layers[0] | layers[1] | layers[2]
        settings["env"] = {key: value for layer in layers for key, value in layer.get("env", {}).items()}
        if settings.get("overlay"):
            settings["build"] = ""
        if settings.get("shards", 1) > 1 and "slurm" not in settings:
            self._checker.complain(f"[host.{name}]", "shards needs slurm. For one machine, use slots or devices.")
        if settings["ssh"] == "local" and not settings.get("wrap"):
            self._anchor_local_paths(settings)
        return Host(name, **settings)

    def _anchor_local_paths(self, settings: Table) -> None:
        if home_override := home.override():
            settings.setdefault("workdir", str(home_override / "work"))
        for key in ("workdir", "checkout", "lock_dir", "python"):
            if key in settings and (key != "python" or "/" in settings[key]):
                settings[key] = str(self._anchor / os.path.expanduser(settings[key]))


def _tables(checker: Checker, data: Table, anchor: Path) -> dict[str, Table]:
    listed = data.get("host", {})
    if not isinstance(listed, dict):
        checker.complain("", 'write [host.NAME] above a host\'s keys, or hosts = ["NAME"] to choose hosts.')
        return {}
    tables = {name: checker.table(f"[host.{name}]", table, keys.HOST | keys.RUN) for name, table in listed.items()}
    for table in tables.values():
        if "ssh_config" in table:
            table["ssh_config"] = str(anchor / os.path.expanduser(table["ssh_config"]))
    return tables


def saved_hosts(names: list[str]) -> list[Host]:
    """The named hosts, or `local` and all of hosts.toml, with no recipe."""
    checker = Checker("hosts")
    book = HostBook(checker, {}, Path.cwd())
    hosts = [book.host(name) for name in names or dict.fromkeys(["local", *book.names])]
    checker.finish()
    return hosts
