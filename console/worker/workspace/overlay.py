"""Applies a side's Python changes to a private copy of an installed package."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ...base.git import Git
from ...model.file_kinds import is_compiled, matcher_of_tests
from ...model.job import Job
from ...model.test_ids import covers
from ...model.vocabulary import Reason
from ..errors import SetupFailed, UnusableTree
from ..job.interpreter import Interpreter
from .git import GitFailed, HostGit
from .package_copy import PackageCopy


def apply_overlay(
    job: Job, git: Git, commit: str, copy: PackageCopy, notice: Callable[[str], None]
) -> None:
    """To a copy that has no changes."""
    package, folder = job.host.environment.overlay, copy.files
    home = _home_in_tree(job, git, copy.original.name)
    paths = []
    for path in git.changes(job.origin, commit):
        if is_compiled(path):
            notice(f"overlay cannot try the change to {path}, which needs a build.")
        elif covers(home, path):
            paths.append(path)
    if not paths:
        return

    for path in paths:
        copy.forget_bytecode(str(Path(path).relative_to(Path(home).parent)))
    diff = git.raw("diff-tree", "-p", "--binary", job.origin, commit, "--", *paths)
    outside_any_repository = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    try:
        HostGit(folder)("apply", f"-p{home.count('/') + 1}", stdin=diff, env=outside_any_repository)
    except GitFailed as error:
        detail = f"The patch does not apply to the installed {package}. {error.detail}"
        raise UnusableTree(Reason.PATCH_CONFLICT, detail) from None


def find_installed(package: str, python: Interpreter) -> Path:
    """Its folder, or its one file."""
    spec = python.find(package)
    if spec is None or spec.origin is None:
        raise SetupFailed(
            f"overlay: the host's Python has no package {package}. Install it, or check `activate`."
        )
    if spec.submodule_search_locations:
        return Path(spec.origin).parent
    return Path(spec.origin)


def _home_in_tree(job: Job, git: Git, name: str) -> str:
    """Where the tree keeps the package. `tests/NAME` and `docs/NAME` are not it."""
    is_test = matcher_of_tests(job.host.test_files)
    ending = f"/{name}" if name.endswith(".py") else f"/{name}/__init__.py"
    found = [p for p in git.files(job.origin) if f"/{p}".endswith(ending) and not is_test(p)]
    shallowest = min(found, key=lambda path: path.count("/"), default=name)
    return shallowest.removesuffix("/__init__.py")
