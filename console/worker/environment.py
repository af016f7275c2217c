"""What is installed on the host, as far as it bears on builds and results."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

from ..evidence.job import Host
from .files import digest

_BUILD_VARIABLES = re.compile(
    r"CC|CXX|DEBUG|\w*FLAGS|(LD_)?LIBRARY_PATH|CPATH|CONSOLE_ACTIVATED"
    r"|(USE|BUILD|CMAKE|CUDA|ROCM|HIP|TORCH|PYTORCH|SYCL|ONEAPI)_(?!VISIBLE_DEVICES)\w+"
)
_METADATA = (".dist-info", ".egg-info", ".egg-link", ".pth")


def import_folders() -> list[Path]:
    """Where installs land: all of sys.path but the standard library."""
    library = os.path.dirname(os.__file__)
    return [Path(p) for p in sys.path if os.path.isdir(p) and p != library and not p.endswith("lib-dynload")]


def pytest_version() -> str | None:
    """None if there is no pytest. Importing it to ask would cost a fifth of a second."""
    spec = importlib.util.find_spec("_pytest")
    if spec is None or spec.origin is None:
        return None
    with contextlib.suppress(OSError):
        if found := re.search(r"version = ['\"](.+?)['\"]", Path(spec.origin).with_name("_version.py").read_text()):
            return found[1]
    return "unknown"


def toolchain(host: Host, record: dict[str, str]) -> str:
    """Build products of one toolchain are never mixed with another's."""
    variables = {name: value for name, value in os.environ.items() if _BUILD_VARIABLES.fullmatch(name)}
    tools = [os.path.realpath(shutil.which(name) or "/") for name in ("cc", "c++", "nvcc", "hipcc", "icpx")]
    return digest(host.build, host.activate, host.env, sys.executable, sys.version, variables, tools, record)


def install_pointers() -> dict[str, str]:
    """The folder that each editable or local install points to."""
    pointers = {}
    for folder in import_folders():
        for path in [*folder.glob("*.dist-info/direct_url.json"), *folder.glob("*.egg-link"), *folder.glob("*.pth")]:
            with contextlib.suppress(OSError):
                text = path.read_text(errors="replace")
                if targets := re.findall(r'^(/.+)$|"file://([^"]+)"', text, re.MULTILINE):
                    name = path.parent.name if path.suffix == ".json" else path.stem
                    pointers[name.removeprefix("__editable__.").partition("-")[0]] = ", ".join(map("".join, targets))
    return pointers


def installed_packages(tree: Path) -> list[str]:
    """All but what was installed from the tree, which changes with every build."""
    from urllib.parse import unquote

    own = {name for name, target in install_pointers().items() if str(tree) in unquote(target)}
    names = (name for folder in import_folders() for name in os.listdir(folder) if name.endswith(".dist-info"))
    return sorted(name for name in names if name.partition("-")[0] not in own)


def installed_files() -> dict[str, int]:
    """File times near the top of the import folders, which show that a build installed something."""
    times = {}
    for folder in import_folders():
        for path in [*folder.glob("*"), *folder.glob("*/*")]:
            name = path.relative_to(folder).parts[0]
            is_pointer = name.endswith(_METADATA) or name.startswith("__editable__")
            if not is_pointer and "__pycache__" not in path.parts:
                with contextlib.suppress(OSError):
                    if path.is_file() and (path.suffix in (".py", ".so", ".dylib") or ".so." in path.name):
                        times[str(path)] = path.stat().st_mtime_ns
    return times
