"""What is installed on the host, as far as it bears on builds and results."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

from ...base.files import digest
from ...model.job import Host
from ..devices.table import VENDORS
from .listing import Listing, scan

_COMPILERS = ["cc", "c++"]
_BUILD_PREFIXES = ["USE", "BUILD", "CMAKE", "TORCH", "PYTORCH"]
for _vendor in VENDORS.values():
    _COMPILERS += _vendor.compilers
    _BUILD_PREFIXES += _vendor.build_variables
_BUILD_VARIABLE = re.compile(
    r"CC|CXX|DEBUG|\w*FLAGS|(LD_)?LIBRARY_PATH|CPATH|CONSOLE_ACTIVATED"
    rf"|({'|'.join(_BUILD_PREFIXES)})_(?!VISIBLE_DEVICES)\w+"
)
_METADATA = (".dist-info", ".egg-info", ".egg-link", ".pth")
_POINTER_FILES = ("*.dist-info/direct_url.json", "*.egg-link", "*.pth")
_POINTER = re.compile(r'^(/.+)$|"file://([^"]+)"', re.MULTILINE)


def python_version() -> str:
    return ".".join(map(str, sys.version_info[:3]))


def pytest_version() -> str | None:
    """None if there is no pytest. Importing it to ask would cost a fifth of a second."""
    spec = importlib.util.find_spec("_pytest")
    if spec is None or spec.origin is None:
        return None
    with contextlib.suppress(OSError):
        text = Path(spec.origin).with_name("_version.py").read_text()
        if found := re.search(r"version = ['\"](.+?)['\"]", text):
            return found[1]
    return "unknown"


def toolchain(host: Host, record: dict[str, str]) -> str:
    """A hash of all that shapes a build. Products of two toolchains are never mixed."""
    variables = {name: os.environ[name] for name in os.environ if _BUILD_VARIABLE.fullmatch(name)}
    compilers = [os.path.realpath(shutil.which(name) or "/") for name in _COMPILERS]
    python = (sys.executable, sys.version)
    return digest(host.build, host.activate, host.env, *python, variables, compilers, record)


def _install_folders() -> list[Path]:
    """All of sys.path but the standard library."""
    standard_library = os.path.dirname(os.__file__)
    folders = []
    for path in sys.path:
        if os.path.isdir(path) and path != standard_library and not path.endswith("lib-dynload"):
            folders.append(Path(path))
    return folders


def pointers() -> dict[str, str]:
    """The folder that each editable or local install points to, by its package."""
    found = {}
    for folder in _install_folders():
        for pattern in _POINTER_FILES:
            for file in folder.glob(pattern):
                if target := _target_of(file):
                    name = file.parent.name if file.suffix == ".json" else file.stem
                    found[name.removeprefix("__editable__.").partition("-")[0]] = target
    return found


def _target_of(pointer_file: Path) -> str:
    try:
        text = pointer_file.read_text(errors="replace")
    except OSError:
        return ""
    return ", ".join(line or url for line, url in _POINTER.findall(text))


def packages_but_from(tree: Path) -> list[str]:
    """Names and versions. What was installed from the tree changes with every build."""
    from urllib.parse import unquote

    own = {name for name, target in pointers().items() if str(tree) in unquote(target)}
    packages = []
    for folder in _install_folders():
        for name in os.listdir(folder):
            if name.endswith(".dist-info") and name.partition("-")[0] not in own:
                packages.append(name)
    return sorted(packages)


def editable_code(tree: Path) -> dict[str, Listing]:
    """The sources of the packages that are installed from a folder, but for the tree's own."""
    from urllib.parse import unquote

    found = {}
    for targets in pointers().values():
        for folder in map(Path, unquote(targets).split(", ")):
            if not (folder.is_relative_to(tree) or tree.is_relative_to(folder)):
                files = scan(folder).items()
                found[str(folder)] = {p: state for p, state in files if p.endswith((".py", ".so"))}
    return found


def file_times() -> dict[str, int]:
    """Of code near the top of the install folders. A change shows that a build installed some."""
    times = {}
    for folder in _install_folders():
        for path in [*folder.glob("*"), *folder.glob("*/*")]:
            top = path.relative_to(folder).parts[0]
            is_pointer = top.endswith(_METADATA) or top.startswith("__editable__")
            is_code = path.suffix in (".py", ".so", ".dylib") or ".so." in path.name
            if is_code and not is_pointer and "__pycache__" not in path.parts:
                with contextlib.suppress(OSError):
                    if path.is_file():
                        times[str(path)] = path.stat().st_ctime_ns  # a copy may keep its mtime
    return times
