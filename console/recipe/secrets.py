"""Finds the secrets in a recipe or in a host's settings."""

import contextlib
import os
import shlex
from collections.abc import Iterator
from typing import Any

from console.base.codec import to_data
from console.base.secret_values import secrets_in_command, secrets_in_requirements, secrets_in_urls
from console.base.secrets import Secrets
from console.errors import ConsoleError
from console.model.job import Host
from console.providers.table import PROVIDER_KEYS
from console.schedulers.table import QUEUES

_COMMANDS = {
    *("activate", "build", "teardown", "health", "record", "wrap", "skip_list"),
    *("command", "args", "sanitizer_args", "launcher", "engine", "image_args"),
    *QUEUES,
    *PROVIDER_KEYS,
}


def secrets_in(tables: list[Any]) -> Secrets:
    """In `env`, in commands, and in URLs anywhere. Notes and errors are prose."""
    secrets = Secrets()

    def search(value: Any, is_command: bool) -> None:
        if isinstance(value, str) and is_command:
            secrets.add(secrets_in_command(value))
        elif isinstance(value, str):
            secrets.add(secrets_in_urls(value, is_prose=bool(value.split()[1:])))
        elif isinstance(value, list) and is_command:
            search(shlex.join(map(str, value)), is_command)
        elif isinstance(value, list):
            for member in value:
                search(member, is_command)
        elif isinstance(value, dict):
            for key, member in value.items():
                if key == "env" and isinstance(member, dict):
                    secrets.learn((name, str(text)) for name, text in member.items())
                elif key == "packages":  # no line is prose, and none is a command
                    secrets.add(secrets_in_requirements(str(member)))
                else:
                    search(member, is_command or key in _COMMANDS)

    search(tables, is_command=False)
    return secrets


def secrets_of_hosts(hosts: list[Host]) -> Secrets:
    return secrets_in(to_data(hosts))


def masked_error(text: str, secrets: Secrets) -> str:
    """A failing `activate` or git may print what this machine's own variables hold, too."""
    wider = Secrets(secrets.by_mask)
    wider.learn(os.environ.items())
    wider.add(secrets_in_command(text))  # a shell's trace spells its assignments out
    return wider.mask(text)


@contextlib.contextmanager
def masking_errors(secrets: Secrets) -> Iterator[None]:
    try:
        yield
    except ConsoleError as error:
        raise ConsoleError(masked_error(str(error), secrets)) from None
