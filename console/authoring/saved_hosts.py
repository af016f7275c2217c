"""Adds a host to hosts.toml, or changes one that is there."""

import os
import re

import tomlkit

from console.authoring.toml_files import TomlEdit
from console.errors import ConsoleError
from console.model.job import Host
from console.recipe.checker import Table, parse_file
from console.recipe.hosts import host_from, hosts_file, saved_hosts
from console.recipe.project import NO_PROJECT

FORM_KEYS = ("ssh", "activate", "python", "ssh_config")


def saved_table(name: str) -> Table:
    """As it is written. Empty for a host that the file lacks."""
    saved_hosts([], NO_PROJECT)  # refuses a file with mistakes
    data = parse_file(hosts_file(), "hosts file") if hosts_file().exists() else {}
    return dict(data.get("host", {}).get(name, {}))


def name_for(destination: str) -> str:
    """Such as `gpu-1` for `me@gpu-1.example.org`. An address stays whole."""
    machine = destination.rpartition("://")[2].rpartition("@")[2]
    return machine if re.fullmatch(r"[\d.:\[\]a-f]+", machine) else re.split("[.:]", machine)[0]


class HostDraft:
    """`values` are some of `FORM_KEYS`. An empty one is removed, and all other keys stay."""

    def __init__(self, name: str, values: dict[str, str]) -> None:
        self.name = name
        self._values = dict(values)
        if " " in values["ssh"]:
            raise ConsoleError(
                "Give only the destination, such as me@gpu-box, with no `ssh` and no options. "
                "With a port, write ssh://me@gpu-box:2222."
            )
        if re.fullmatch(r"[^:]+:\d+", values["ssh"]):  # ssh reads a port only in a URL
            self._values["ssh"] = f"ssh://{values['ssh']}"
        if config := values.get("ssh_config"):
            near = hosts_file().parent / os.path.expanduser(config)
            if os.path.isfile(config) and not near.is_file():
                self._values["ssh_config"] = os.path.abspath(config)
            elif not near.is_file():
                raise ConsoleError(f"There is no file {config}. Correct it, or leave it empty.")

    def host(self) -> Host:
        """With none of the project's settings, since probing runs `activate`."""
        return host_from(self.name, self._edit().document["host"][self.name].unwrap())

    def save(self) -> None:
        self._edit().write()

    def _edit(self) -> TomlEdit:
        edit = TomlEdit(hosts_file(), "hosts file")
        hosts = edit.document.setdefault("host", tomlkit.table(is_super_table=True))
        if self.name not in hosts:
            hosts[self.name] = {}
        for key, value in self._values.items():
            if value:
                hosts[self.name][key] = value
            else:
                hosts[self.name].pop(key, None)
        return edit
