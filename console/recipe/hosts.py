"""A host's settings: `[run]`, then the user's hosts.toml, then the recipe's own table."""

import os
from pathlib import Path

from console import home
from console.base.codec import from_data
from console.base.secrets import Secrets
from console.model.job import Host
from console.recipe import keys
from console.recipe.checker import Checker, Table, parse_file
from console.recipe.secrets import masking_errors
from console.schedulers.table import QUEUES, queue_of


def hosts_file() -> Path:
    return home.config_dir() / "hosts.toml"


class HostSettings:
    """The later source wins key by key, and `env` is merged. Any name is a host."""

    def __init__(self, checker: Checker, recipe: Table, anchor: Path) -> None:
        self._checker = checker
        self._anchor = anchor
        self._for_all = checker.table("[run]", recipe.get("run", {}), keys.RUN)
        self._in_recipe = _host_tables(checker, recipe, anchor)
        self._saved = _read_hosts_file(checker)

    @property
    def names(self) -> list[str]:
        """Of the hosts that have a table."""
        return list(self._in_recipe | self._saved)

    def host(self, name: str) -> Host:
        settings: Table = {"name": name, "ssh": name}
        env: dict[str, str] = {}
        for source in (self._for_all, self._saved.get(name, {}), self._in_recipe.get(name, {})):
            settings |= source
            env |= source.get("env", {})
        settings["env"] = env
        if settings.get("overlay"):
            settings["build"] = ""
        if settings["ssh"] == "local" and not settings.get("wrap"):
            self._anchor_local_paths(settings)
        host = from_data(Host, settings)  # a host is stored under the recipe's own keys
        if host.shards > 1 and queue_of(host) is None:
            self._checker.complain(
                f"[host.{name}]",
                f"shards needs {' or '.join(QUEUES)}. For one machine, use slots or devices.",
            )
        return host

    def _anchor_local_paths(self, settings: Table) -> None:
        if own_home := home.override():
            settings.setdefault("workdir", str(own_home / "work"))
        paths: list[str] = [key for key in ("workdir", "checkout", "lock_dir") if key in settings]
        if "/" in settings.get("python", ""):  # a bare name is looked for on PATH
            paths.append("python")
        for key in paths:
            settings[key] = str(self._anchor / os.path.expanduser(settings[key]))


def _read_hosts_file(recipes_checker: Checker) -> dict[str, Table]:
    path = hosts_file()
    if not path.exists():
        return {}
    checker = Checker(str(path))
    data = parse_file(path, "hosts file")
    for key in set(data) - {"host"}:
        checker.complain("", f"unknown key {key!r}. Write [host.NAME] above a host's keys.")
    tables = _host_tables(checker, data, path.parent)
    recipes_checker.mistakes += checker.mistakes
    return tables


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


def saved_hosts(names: list[str]) -> list[Host]:
    """The named hosts, or `local` and all of hosts.toml, with no recipe."""
    checker = Checker("hosts")
    settings = HostSettings(checker, {}, Path.cwd())
    hosts = [settings.host(name) for name in names or dict.fromkeys(["local", *settings.names])]
    with masking_errors(Secrets()):
        checker.finish()
    return hosts
