"""A private copy of an installed package, with a side's Python changes applied to it."""

from __future__ import annotations

import importlib.util
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from ...base.files import remove
from ...base.git import Git
from ...model.file_kinds import is_compiled, matcher_of_tests
from ...model.job import Job
from ...model.test_ids import covers
from ...model.vocabulary import Reason
from ..devices.table import VENDORS
from ..errors import SetupFailed, UnusableTree
from .git import GitFailed, HostGit

LINKED_FROM_SIZE = 1 << 20
_LIBRARY_PACKAGES = [name for vendor in VENDORS.values() for name in vendor.library_packages]


def apply_overlay(
    job: Job, git: Git, commit: str, folder: Path, notice: Callable[[str], None]
) -> None:
    """Fills the folder. The installed package is only read."""
    package = job.host.overlay
    source = _find_installed(package)
    _copy_package(source, folder)
    home = _home_in_tree(job, git, source.name)
    paths = []
    for path in git.changes(job.origin, commit):
        if is_compiled(path):
            notice(f"overlay cannot try the change to {path}, which needs a build.")
        elif covers(home, path):
            paths.append(path)
    if not paths:
        return

    for path in paths:
        copy = folder / Path(path).relative_to(Path(home).parent)
        for bytecode in (copy.parent / "__pycache__").glob(f"{copy.stem}.*"):
            bytecode.unlink()
    diff = git.raw("diff-tree", "-p", "--binary", job.origin, commit, "--", *paths)
    outside_any_repository = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    try:
        HostGit(folder)("apply", f"-p{home.count('/') + 1}", stdin=diff, env=outside_any_repository)
    except GitFailed as error:
        detail = f"The patch does not apply to the installed {package}. {error.detail}"
        raise UnusableTree(Reason.PATCH_CONFLICT, detail) from None


def _find_installed(package: str) -> Path:
    """Its folder, or its one file."""
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise SetupFailed(
            f"overlay: the host's Python has no package {package}. Install it, or check `activate`."
        )
    if spec.submodule_search_locations:
        return Path(spec.origin).parent
    return Path(spec.origin)


def _copy_package(source: Path, folder: Path) -> None:
    remove(folder)
    folder.mkdir(parents=True)
    if source.is_dir():
        shutil.copytree(source, folder / source.name, copy_function=_copy_or_link)
    else:
        shutil.copy2(source, folder)
    for sibling in source.parent.iterdir():  # the package's libraries look for these beside it
        if sibling.name in _LIBRARY_PACKAGES or sibling.name.endswith(".libs"):
            (folder / sibling.name).symlink_to(sibling)


def _copy_or_link(source: str, target: str) -> None:
    if ".so" in os.path.basename(source) and os.path.getsize(source) >= LINKED_FROM_SIZE:
        os.symlink(source, target)
    else:
        shutil.copy2(source, target)


def _home_in_tree(job: Job, git: Git, name: str) -> str:
    """Where the tree keeps the package. `tests/NAME` and `docs/NAME` are not it."""
    is_test = matcher_of_tests(job.host.test_files)
    ending = f"/{name}" if name.endswith(".py") else f"/{name}/__init__.py"
    found = [p for p in git.files(job.origin) if f"/{p}".endswith(ending) and not is_test(p)]
    shallowest = min(found, key=lambda path: path.count("/"), default=name)
    return shallowest.removesuffix("/__init__.py")
