"""A private copy of an installed package, with a side's Python changes laid on it."""

from __future__ import annotations

import importlib.util
import os
import shutil
from pathlib import Path

from ..evidence.naming import covers
from ..evidence.paths import is_compiled, test_matcher
from .bench import Bench
from .files import remove
from .gitstore import Git, GitFailed, Store
from .stop import SetupFailed, UnusableTree

_LINKED_FROM_SIZE = 1 << 20


def _copy_or_link(source: str, target: str) -> None:
    if ".so" in os.path.basename(source) and os.path.getsize(source) >= _LINKED_FROM_SIZE:
        os.symlink(source, target)
    else:
        shutil.copy2(source, target)


def lay_overlay(bench: Bench, store: Store, commit: str) -> Path:
    package = bench.host.overlay
    spec = importlib.util.find_spec(package)
    if spec is None or spec.origin is None:
        raise SetupFailed(f"overlay: the host's Python has no package {package}. Install it, or check `activate`.")
    installed = Path(spec.origin).parent if spec.submodule_search_locations else Path(spec.origin)
    folder = bench.folder.scratch / "overlay"
    remove(folder)
    folder.mkdir(parents=True)
    if installed.is_dir():
        shutil.copytree(installed, folder / installed.name, copy_function=_copy_or_link)
    else:
        shutil.copy2(installed, folder)
    for sibling in installed.parent.iterdir():  # the package's libraries look for these beside it
        if sibling.name == "nvidia" or sibling.name.endswith(".libs"):
            (folder / sibling.name).symlink_to(sibling)

    home = _home_in_tree(bench, store, installed.name)
    changed = store.git.changes(bench.job.origin, commit)
    for path in filter(is_compiled, changed):
        bench.journal.notice(f"overlay cannot try the change to {path}, which needs a build.")
    paths = [path for path in changed if covers(home, path) and not is_compiled(path)]
    for inside in (Path(path).relative_to(Path(home).parent) for path in paths):
        for cached in (folder / inside.parent / "__pycache__").glob(f"{inside.stem}.*"):
            cached.unlink()
    if paths:
        diff = store.git.raw("diff-tree", "-p", "--binary", bench.job.origin, commit, "--", *paths)
        outside_any_repository = {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
        try:
            Git(folder)("apply", f"-p{home.count('/') + 1}", stdin=diff, env=outside_any_repository)
        except GitFailed as error:
            detail = f"The patch does not apply to the installed {package}. {error.detail}"
            raise UnusableTree("patch_conflict", detail) from None
    return folder


def _home_in_tree(bench: Bench, store: Store, name: str) -> str:
    """Where the tree keeps the package. `tests/NAME` and `docs/NAME` are not it."""
    is_test, ending = test_matcher(bench.host.test_files), name if name.endswith(".py") else f"{name}/__init__.py"
    paths = store.git.files(bench.job.origin)
    found = [path for path in paths if f"/{path}".endswith(f"/{ending}") and not is_test(path)]
    return min(found, key=lambda path: path.count("/"), default=name).removesuffix("/__init__.py")
