"""Looks at the process from inside: its device, and the modules that it has loaded."""

from __future__ import annotations

import contextlib
import os
import re
import sys

_GPU_FILE = re.compile(r"/dev/(nvidia|kfd|dri/)")


def device_error() -> str:
    """A test can poison its device and still pass. This never initialises one."""
    torch = sys.modules.get("torch")
    for backend in (getattr(torch, name, None) for name in ("cuda", "xpu")) if torch else ():
        try:
            ready = backend is not None and backend.is_initialized()
        except Exception:
            continue
        try:
            if ready and backend is not None:
                backend.synchronize()
        except Exception as error:
            return f"{type(error).__name__}: {error}"
    return ""


def holds_gpu() -> bool:
    with contextlib.suppress(OSError):
        for fd in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                if _GPU_FILE.match(os.readlink(f"/proc/self/fd/{fd}")):
                    return True
    return False


class ModuleWatch:
    """Reports each watched module once, with its content as it was when first seen."""

    def __init__(self, names: list[str]) -> None:
        self._unseen = set(names)
        self._packages = {name.partition(".")[0] for name in names}

    def news(self) -> list[list[str]]:
        found = []
        for name in self._unseen.intersection(sys.modules) if len(self._unseen) > 50 else list(self._unseen):
            if path := _file_of(name):
                import hashlib

                self._unseen.discard(name)
                with contextlib.suppress(OSError), open(path, "rb") as file:
                    found.append([name, path, hashlib.sha256(file.read()).hexdigest()])
        return found

    def binaries(self, root: str) -> list[list[str]]:
        """Compiled modules of the watched packages, and libraries mapped from them or from the tree."""
        files = {name: _file_of(name) for name in list(sys.modules) if name.partition(".")[0] in self._packages}
        found = {path: name for name, path in files.items() if path.endswith((".so", ".pyd"))}
        tops = [files.get(package, "") for package in self._packages]
        homes = (root + "/", *(os.path.dirname(top) + "/" for top in tops if top.endswith("__init__.py")))
        with contextlib.suppress(OSError), open("/proc/self/maps", errors="replace") as maps:
            for line in maps:
                path = line[line.find("/") :].rstrip("\n")
                if path.startswith(homes) and ".so" in os.path.basename(path):
                    found.setdefault(path, os.path.basename(path))
        return [[name, path, ""] for path, name in found.items()]


def _file_of(name: str) -> str:
    """Not getattr: a lazy module would import something to answer."""
    try:
        path = object.__getattribute__(sys.modules.get(name), "__dict__").get("__file__")
    except AttributeError:
        return ""
    return os.path.abspath(path) if isinstance(path, str) else ""
