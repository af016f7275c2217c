"""Checks the keys that say where a host's machine comes from, and what runs its jobs there."""

import os
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from console.base.secret_values import secrets_in_command
from console.errors import ConsoleError
from console.providers.provider import Provider
from console.providers.table import PROVIDER_KEYS, PROVIDERS
from console.recipe.checker import MAX_FILE_SIZE, Checker, Table
from console.saved_text import read_text
from console.schedulers.table import QUEUES
from console.trees.settings import differs_from_default_branch


class Source(NamedTuple):
    """One table that has a say in a host's settings."""

    values: Table
    folder: Path = Path()  # of its file
    in_project: str = ""  # its heading, if it is a table of the project's file
    is_recipe: bool = False


@dataclass
class MergedTable:
    """A host's settings from all sources. To a provider, it is a `HostTable`."""

    checker: Checker
    values: Table
    sources: dict[str, Source]  # by key, and by `TABLE.KEY` for a table that adds up
    recipe_folder: Path
    project_root: Path | None

    def complain(self, text: str) -> None:
        self.checker.complain(f"[host.{self.values['name']}]", text)

    def is_in_recipe(self, key: str) -> bool:
        return key in self.sources and self.sources[key].is_recipe

    def read_file(self, key: str, file: str, what: str) -> str | None:
        path = self.sources[key].folder.absolute() / os.path.expanduser(file)
        if self.project_root and differs_from_default_branch(self.project_root, path):
            self.complain(
                f"the {what} {file} is not as on the default branch, and may have come with a "
                "patch. If you trust it, name a copy that git does not track."
            )
            return None
        try:
            return read_text(path, what, MAX_FILE_SIZE)
        except ConsoleError as error:
            self.complain(str(error))
            return None


def read_machine(host: MergedTable) -> None:
    """Gathers the provider's keys under `provider`, and fills `ssh` in."""
    settings = host.values
    own = {key: settings.pop(key) for key in PROVIDER_KEYS if key in settings}
    chosen = [provider for key, provider in PROVIDERS.items() if key in own]
    provider = chosen[0] if chosen else None
    # With a provider, an empty one stands for the destination that it will name.
    settings.setdefault("ssh", "" if provider else settings["name"])
    if len(chosen) > 1:
        host.complain(f"give {' or '.join(other.key for other in chosen)}, not both.")
    for other in PROVIDERS.values():
        for key in own.keys() & other.keys.keys() if other not in chosen else ():
            host.complain(f"{key} needs {other.key}.")
    if provider:
        settings["provider"] = own
        provider.read(host)
    elif "max_time" in settings:
        host.complain(f"max_time needs {' or '.join(PROVIDERS)}. For one test, use timeout.")
    _check_shards(host, provider)
    _check_image(host, provider)


def _check_shards(host: MergedTable, provider: type[Provider] | None) -> None:
    ways = [*QUEUES, *(key for key, other in PROVIDERS.items() if other.serves_one_shard)]
    given = [key for key in ways if key in host.values or (provider and key == provider.key)]
    if len(given) > 1:
        host.complain(f"give {' or '.join(given)}, not both.")
    if host.values.get("shards", 1) > 1 and not given:
        host.complain(f"shards needs {' or '.join(ways)}. For one machine, use slots or devices.")


def _check_image(host: MergedTable, provider: type[Provider] | None) -> None:
    settings = host.values
    of_engine: list[str] = [key for key in ("engine", "image_args") if key in settings]
    if "image" not in settings:
        for key in of_engine:
            host.complain(f"{key} needs image.")
        return
    if settings["image"].split() != [settings["image"]]:
        host.complain("image cannot hold a space. Put options in image_args.")
    for key in of_engine:
        for name, _ in secrets_in_command(shlex.join(settings[key]))[:1]:
            host.complain(
                f"{key} holds a secret ({name}), which all of the host's users would see in the "
                "list of processes. Put it in the host's env."
            )
    if settings.get("wrap"):
        host.complain("give image or wrap, not both.")
    if settings.keys() & QUEUES.keys() and ("slurm" not in settings or "engine" in settings):
        host.complain("in a queue, only Slurm's pyxis starts an image. For an engine, use wrap.")
    if provider and provider.runs_image:
        for key in of_engine:
            host.complain(f"{key} has no effect with {provider.key}. Leave it out.")
    elif settings["ssh"] != "local":
        for key in ("lock_dir", "checkout"):  # the container has another home and another folder
            if not settings.get(key, "/").startswith("/"):
                host.complain(f"with image, {key} must start with a slash.")
