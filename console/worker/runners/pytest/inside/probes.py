"""Looks at the process from inside: its device, and the modules that it has loaded."""

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

from ...file_watch import console_frameworks
from ...loaded_file import LoadedFile
from .wire import Real


def active_backends(names: list[str]) -> list[Any]:
    """Those of torch's that hold a device. This never initialises one."""
    active = []
    for backend in filter(None, (getattr(sys.modules.get("torch"), name, None) for name in names)):
        with contextlib.suppress(Exception):
            if backend.is_initialized():
                active.append(backend)
    return active


def device_error(torch_backends: list[str]) -> str:
    """A test can poison its device and still pass."""
    try:
        for backend in active_backends(torch_backends):
            backend.synchronize()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""


class ModuleWatch:
    """Reports each watched module once, with its content then. The state is those still unseen."""

    def __init__(self, names: list[str]) -> None:
        self._unseen = set(names)
        self._unseen_frameworks = list(console_frameworks.NAMES)
        self._packages = {name.partition(".")[0] for name in names}

    def frameworks(self, failed_in: Sequence[str] = ()) -> list[LoadedFile]:
        """`failed_in` are the files of a traceback. A framework that failed there is not loaded."""
        found = []
        for name in list(self._unseen_frameworks):
            version = console_frameworks.version_of(name) if name in sys.modules else ""
            if not version and any(f"/{name}/" in file for file in failed_in):
                version = _installed_version(name)
            if version:
                self._unseen_frameworks.remove(name)
                found.append(LoadedFile(name=name, path="", sha256="", version=version))
        return found

    def news(self) -> list[LoadedFile]:
        found = self.frameworks()
        for name in self._unseen & sys.modules.keys():
            if path := _file_of(name):
                self._unseen.discard(name)
                with contextlib.suppress(OSError), Real.open(path, "rb") as file:
                    sha256 = Real.sha256(file.read()).hexdigest()
                    found.append(LoadedFile(name=name, path=path, sha256=sha256))
        return found

    def binaries(self, root: str) -> list[LoadedFile]:
        """The watched packages' compiled modules, and libraries mapped from them or the tree."""
        names = {}  # by path
        homes = [root + "/"]
        for name in list(sys.modules):
            if name.partition(".")[0] not in self._packages:
                continue
            path = _file_of(name)
            if path.endswith((".so", ".pyd")):
                names[path] = name
            elif name in self._packages and path.endswith("__init__.py"):
                homes.append(path.removesuffix("__init__.py"))
        with contextlib.suppress(OSError), Real.open("/proc/self/maps", errors="replace") as maps:
            for line in maps:
                path = line[line.find("/") :].rstrip("\n")
                name = path.rpartition("/")[2]
                if path.startswith(tuple(homes)) and ".so" in name:
                    names.setdefault(path, name)
        return [LoadedFile(name=name, path=path, sha256="") for path, name in names.items()]


def _installed_version(name: str) -> str:
    from importlib import metadata  # slow to import

    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return ""


def _file_of(name: str) -> str:
    """Not getattr: a lazy module would import something to answer."""
    try:
        path = object.__getattribute__(sys.modules.get(name), "__dict__").get("__file__")
    except AttributeError:
        return ""
    if not isinstance(path, str):
        return ""
    return path if path.startswith("/") else Real.abspath(path)
