"""A private copy of an installed package, with a side's Python changes laid on it."""

from __future__ import annotations

import importlib.util
import os
import shutil
from pathlib import Path

from ..evidence.paths import is_compiled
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

    by_prefix: dict[int, list[str]] = {}
    for path in store.git.changes(bench.job.origin, commit):
        parts = path.split("/")
        if is_compiled(path):
            bench.journal.notice(f"overlay cannot try the change to {path}, which needs a build.")
        elif installed.name in parts:
            depth = max(
                n for n, part in enumerate(parts) if part == installed.name and part not in parts[: max(n - 1, 0)]
            )
            by_prefix.setdefault(depth, []).append(path)
            for cached in (folder.joinpath(*parts[depth:-1]) / "__pycache__").glob(f"{Path(path).stem}.*"):
                cached.unlink()
    for depth, paths in by_prefix.items():
        diff = store.git.raw("diff-tree", "-p", "--binary", bench.job.origin, commit, "--", *paths)
        try:
            Git(folder)("apply", f"-p{depth + 1}", stdin=diff, env={"GIT_CEILING_DIRECTORIES": str(folder.parent)})
        except GitFailed as error:
            raise UnusableTree(
                "patch_conflict", f"The patch does not apply to the installed {package}. {error.detail}"
            ) from None
    return folder
