"""Where the user's clone keeps its submodules and its LFS files. Nothing here writes to it."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path

from console.base.git import SUBMODULE
from console.trees.repository import Repository


class Clone:
    """A commit or an LFS file is known by its hash, so any of the clone's places may supply it.

    That also finds a submodule that a side has under another name or path.
    """

    def __init__(self, git: Repository, root: Path) -> None:
        self._git = git
        self.root = root
        self._lfs_folder = functools.cache(self._find_lfs_folder)

    @functools.cached_property
    def _common(self) -> Path:
        return self._git.root / self._git("rev-parse", "--git-common-dir")

    @functools.cached_property
    def work_trees(self) -> list[Path]:
        """A linked one starts with no submodules, and the main one may have them."""
        main = [self._common.parent] if self._common.name == ".git" else []
        return list(dict.fromkeys([self.root, *main]))

    @functools.cached_property
    def _known(self) -> list[Path]:
        owners = [self._common, *self._common.glob("worktrees/*")]
        kept = [found for owner in owners for found in _repositories_in(owner / "modules")]
        return kept + [found for path in submodules_in(self._git) for found in self.at(path)]

    def at(self, path: str) -> list[Path]:
        """The repositories of the submodules that are checked out there."""
        return [found for root in self.work_trees if (found := repository_of(root / path))]

    def repositories(self, path: str) -> list[Path]:
        """All that could serve the submodule at this path."""
        return list(dict.fromkeys([*self.at(path), *self._known]))

    def lfs_folders(self, path: str) -> list[Path]:
        return [self._lfs_folder(folder) for folder in (self._common, *self.repositories(path))]

    def _find_lfs_folder(self, repository: Path) -> Path:
        reply = self._git.execute(
            "config", "--path", "lfs.storage", env={"GIT_DIR": str(repository)}
        )
        return repository / (os.fsdecode(reply.output).strip() or "lfs") / "objects"


def submodules_in(git: Repository) -> list[str]:
    """Those of its index."""
    listing = git.execute("ls-files", "-sz").output
    if SUBMODULE.encode() + b" " not in listing:  # quick, and usual
        return []
    entries = os.fsdecode(listing).split("\0")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)]


def repository_of(work_tree: Path) -> Path | None:
    """The folder with its objects and settings. `.git` may be that, or a file that leads there."""
    folder = work_tree / ".git"
    with contextlib.suppress(OSError):
        folder = work_tree / os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip()
    with contextlib.suppress(OSError):
        folder /= os.fsdecode((folder / "commondir").read_bytes()).strip()
    return folder.resolve() if os.path.isdir(folder / "objects") else None


def _repositories_in(modules: Path) -> Iterator[Path]:
    """A submodule's name may have slashes."""
    for folder in sorted(modules.glob("*/")):
        if (folder / "HEAD").is_file():
            yield folder.resolve()
            yield from _repositories_in(folder / "modules")
        elif not folder.is_symlink():
            yield from _repositories_in(folder)
