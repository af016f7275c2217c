"""The Python on which a side's tests run, as apart from the one on which the worker does."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import NamedTuple


class Interpreter(NamedTuple):
    """The host's Python, perhaps under a virtual environment that sees all of its packages."""

    layer: Path | None = None
    below: tuple[Path, ...] = ()  # the layers of `packages` that it sees too, the nearest first

    @property
    def executable(self) -> str:
        return str(self.layer / "bin/python") if self.layer else sys.executable

    @property
    def version(self) -> str:
        return ".".join(map(str, sys.version_info[:3]))

    @property
    def layers(self) -> tuple[Path, ...]:
        return (self.layer, *self.below) if self.layer else ()

    @property
    def layer_folders(self) -> list[Path]:
        return [folder for layer in self.layers for folder in site_packages(layer)]

    @property
    def install_folders(self) -> list[Path]:
        """Where it finds packages, in order, without the standard library."""
        standard_library = os.path.dirname(os.__file__)
        folders = self.layer_folders
        for path in sys.path:
            is_standard = path == standard_library or path.endswith("lib-dynload")
            if os.path.isdir(path) and not is_standard:
                folders.append(Path(path))
        return folders

    def find(self, module: str) -> ModuleSpec | None:
        """Imports nothing."""
        importlib.invalidate_caches()
        in_layers = PathFinder.find_spec(module, list(map(str, self.layer_folders)))
        return in_layers or importlib.util.find_spec(module)

    def activated(self, env: dict[str, str]) -> dict[str, str]:
        """`python` and the packages' programs lead to it."""
        env = env | {"CONSOLE_PYTHON": self.executable}
        if self.layer:
            env["VIRTUAL_ENV"] = str(self.layer)
            env["PATH"] = f"{self.layer / 'bin'}{os.pathsep}{env.get('PATH', os.defpath)}"
        if self.below and env.get("PYTHONPATH"):  # the host's own would hide what was asked for
            env["PYTHONPATH"] = os.pathsep.join([*map(str, self.layer_folders), env["PYTHONPATH"]])
        return env


def site_packages(layer: Path) -> list[Path]:
    return sorted(layer.glob("lib/*/site-packages"))


HOSTS_PYTHON = Interpreter()  # as the user has set it up
