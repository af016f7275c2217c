"""What is installed on the host, as far as it bears on builds and results."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import site
import sys
import sysconfig
from collections.abc import Callable, Collection
from pathlib import Path

from ...base.files import digest
from ...model.file_kinds import is_compiled
from ...model.job import Host
from ...model.requirements import normal_name
from ...protocol.layout import ROOT_NAME
from ..devices.table import VENDORS
from ..job.interpreter import HOSTS_PYTHON, Interpreter
from .listing import BYTECODE

_METADATA_FOLDER = re.compile(r"([^-]+)-([^-]+)(-py.*)?\.(dist|egg)-info")
_COMPILERS = ["cc", "c++"]
_BUILD_PREFIXES = ["USE", "BUILD", "CMAKE", "TORCH", "PYTORCH"]
for _vendor in VENDORS.values():
    _COMPILERS += _vendor.compilers
    _BUILD_PREFIXES += _vendor.build_variables
_BUILD_VARIABLE = re.compile(
    r"CC|CXX|DEBUG|\w*FLAGS|(LD_)?LIBRARY_PATH|CPATH|CONSOLE_ACTIVATED"
    rf"|({'|'.join(_BUILD_PREFIXES)})_(?!VISIBLE_DEVICES)\w+"
)
# What is run, compiled or made into code. A package's other files may be its caches and logs.
_CODE = re.compile(r"\.(py|so(\.[\d.]+)?|dylib|a|bc|ptx|cubin|mlir|jinja2?|j2|tmpl|mako)$")
_IN_ANY_PROJECT = (
    "setup.py",
    "conftest.py",
    "__init__.py",
    "tests/__init__.py",
    "tests/conftest.py",
)
_POINTER_FILES = ("*.dist-info/direct_url.json", "*.egg-link", "*.pth")
_POINTER = re.compile(r'^(/.+)$|"file://([^"]+)"', re.MULTILINE)


def pytest_version(python: Interpreter) -> str | None:
    """None if there is no pytest. Importing it to ask would cost a fifth of a second."""
    spec = python.find("_pytest")
    if spec is None or spec.origin is None:
        return None
    with contextlib.suppress(OSError):
        text = Path(spec.origin).with_name("_version.py").read_text()
        if found := re.search(r"version = ['\"](.+?)['\"]", text):
            return found[1]
    return "unknown"


def metadata_in(folder: Path) -> dict[str, tuple[str, Path]]:
    """Each package's version and the folder of its metadata, by its name."""
    found = filter(None, map(_METADATA_FOLDER.fullmatch, os.listdir(folder)))
    return {normal_name(named[1]): (named[2], folder / named[0]) for named in found}


def versions(folders: list[Path]) -> dict[str, str]:
    """Of the packages in these folders, by name. The first one wins."""
    found = (metadata_in(folder).items() for folder in reversed(folders))
    return {name: version for packages in found for name, (version, _) in packages}


def toolchain(host: Host, record: dict[str, str]) -> str:
    """A hash of all that shapes a build. Products of two toolchains are never mixed."""
    variables = {name: os.environ[name] for name in os.environ if _BUILD_VARIABLE.fullmatch(name)}
    compilers = [os.path.realpath(shutil.which(name) or "/") for name in _COMPILERS]
    settings = (host.environment.build, host.environment.activate, host.environment.env)
    python = (HOSTS_PYTHON.executable, sys.version)
    return digest(*settings, *python, variables, compilers, record)


def writable_folders() -> list[Path]:
    """Those into which an installer that runs on this Python could write."""
    folders = [*site.getsitepackages(), sysconfig.get_path("scripts")]
    if site.ENABLE_USER_SITE:
        folders += [site.getusersitepackages(), f"{site.getuserbase()}/bin"]
    real = dict.fromkeys(map(os.path.realpath, folders))
    return [Path(folder) for folder in real if os.path.isdir(folder) and os.access(folder, os.W_OK)]


def pointers(python: Interpreter = HOSTS_PYTHON) -> dict[str, str]:
    """The folder that each editable or local install points to, by its package."""
    found = {}
    for folder in reversed(python.install_folders):  # the first one wins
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
    for folder in HOSTS_PYTHON.install_folders:
        for name in os.listdir(folder):
            if name.endswith(".dist-info") and name.partition("-")[0] not in own:
                packages.append(name)
    return sorted(packages)


def code() -> str:
    """A hash of the code in the install folders. It can be edited there, and keep its version."""
    return digest([_code_in(folder, _size_and_time) for folder in HOSTS_PYTHON.install_folders])


def writes_to_code(python: Interpreter) -> str:
    """A hash that changes with any write to installed code, even of the same file."""
    linked = writable_folders()  # `HostPython` links their files, which looks like a write
    return digest(
        [
            _code_in(folder, _size_and_time if folder.resolve() in linked else _last_write)
            for folder in python.install_folders
        ]
    )


def state_of_path(path: Path) -> str:
    """A hash that changes with a file, or with the code and the archives in a folder."""
    found = {}
    with contextlib.suppress(OSError):
        for entry in path.iterdir() if path.is_dir() else [path]:
            if entry.is_file():
                found[entry.name] = _size_and_time(entry.stat())
    return digest(found, _code_in(path, _size_and_time))


def _size_and_time(found: os.stat_result) -> object:
    return found.st_size, found.st_mtime_ns


def _last_write(found: os.stat_result) -> object:
    return found.st_ctime_ns


def editable_code(tree: Path, project_files: Callable[[], list[str]]) -> str:
    """The same for packages that are installed from a folder, but for copies of the project."""
    from urllib.parse import unquote

    folders = [
        Path(target) for targets in pointers().values() for target in unquote(targets).split(", ")
    ]
    folders = [
        target
        for target in folders
        if not (target.is_relative_to(tree) or tree.is_relative_to(target))
    ]
    found = {}
    for folder in set(folders).difference(HOSTS_PYTHON.install_folders):
        code = _code_in(folder, _size_and_time)
        if not _is_copy_of(project_files(), code):
            found[str(folder)] = code
    return digest(found)


def _is_copy_of(project: list[str], files: Collection[str]) -> bool:
    """Whether they have most of the project's modules, or of those in one of its top folders."""
    modules = [path for path in project if path.endswith(".py")]
    for top in {"", *(path.partition("/")[0] + "/" for path in modules if "/" in path)}:
        own = [path.removeprefix(top) for path in modules if path.startswith(top)]
        own = [path for path in own if path not in _IN_ANY_PROJECT]
        if 2 * sum(path in files for path in own) > len(own):
            return True
    return False


def _code_in(root: Path, state_of: Callable[[os.stat_result], object]) -> dict[str, object]:
    """An editable install's own pointers are no code."""
    found = {}
    folders = [""]
    while folders:
        prefix = folders.pop()
        with contextlib.suppress(OSError), os.scandir(f"{root}/{prefix}") as entries:
            for entry in entries:
                name = entry.name
                if name.startswith((".", "__editable__")) or name in (BYTECODE, ROOT_NAME):
                    continue
                if entry.is_dir(follow_symlinks=False) or (not prefix and entry.is_dir()):
                    folders.append(f"{prefix}{name}/")
                elif _CODE.search(name) or is_compiled(name) or prefix.endswith("/bin/"):
                    with contextlib.suppress(OSError):
                        found[prefix + name] = state_of(entry.stat())
    return found
