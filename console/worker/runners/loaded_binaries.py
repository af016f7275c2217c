"""Which changed sources the tests have met in a library or a program that the `build` made."""

from __future__ import annotations

import functools
import os
import re
import tempfile
from pathlib import Path

from ..job.commands import PlacedTree
from ..job.interpreter import site_packages
from ..sanitizers import elf
from ..workspace.binaries import MAX_SOURCES, built_binaries, holds
from ..workspace.worktree import Worktree

_LOADED = re.compile(r"(\d+):\t(?:calling init|initialize program): (.+)")
_FINISHED = re.compile(r"(\d+):\tcalling fini: ")


class LoadedBinaries:
    """glibc's loader lists what each process loads. An installed copy counts, by its name.

    A binary names the files that it was compiled from. A source that none names, such as a header,
    may be in any of them.
    """

    def __init__(
        self, sources: list[str], tree: PlacedTree, worktree: Worktree, scratch: Path
    ) -> None:
        self.built = _built(tree, worktree) if sources else []
        programs = [path for path in self.built if ".so" not in path.name]
        can_tell = self.built and has_glibc() and not any(map(elf.is_static, programs))
        self.unmeasured = [] if can_tell else sources
        self._sources = sources if can_tell else []
        self._folder = Path(tempfile.mkdtemp(dir=scratch)) if can_tell else None
        self._holders = functools.cache(self._find_holders)
        self._loaded: set[str] = set()  # names
        self._open: dict[str, set[str]] = {}  # the same by process, until that calls `exit`
        self._sizes: dict[Path, int] = {}  # of the loader's files, as far as they are read

    @property
    def variables(self) -> dict[str, str]:
        if self._folder is None:
            return {}
        return {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(self._folder / "loader")}

    def has_news(self) -> bool:
        known = len(self._loaded)
        for file in self._folder.iterdir() if self._folder else ():
            if (size := file.stat().st_size) != self._sizes.get(file):
                self._sizes[file] = size
                self._read(os.fsdecode(file.read_bytes()))
        return len(self._loaded) > known

    def _read(self, text: str) -> None:
        for process, path in _LOADED.findall(text):
            self._loaded.add(_name_of(path))
            self._open.setdefault(process, set()).add(_name_of(path))
        for process in _FINISHED.findall(text):
            self._open.pop(process, None)

    def unfinished(self, binaries: list[Path]) -> list[str]:
        """The ids of the processes that have loaded one of these, and not run its destructors."""
        self.has_news()
        names = {_name_of(str(binary)) for binary in binaries}
        return [process for process, loaded in self._open.items() if loaded & names]

    def loaded_sources(self) -> list[str]:
        self.has_news()
        return [source for source in self._sources if self._loaded & self._holders(source)]

    def _find_holders(self, source: str) -> set[str]:
        is_sought = source in self._sources[:MAX_SOURCES]
        holders = [binary for binary in self.built if is_sought and holds(binary, source)]
        return {_name_of(str(binary)) for binary in holders or self.built}


def _built(tree: PlacedTree, worktree: Worktree) -> list[Path]:
    folders = site_packages(tree.python.layer) if tree.python.layer else []
    installed = [folder.rglob("*.so*") for folder in folders]
    in_tree = [tree.root / path for path in built_binaries(worktree)]
    return [*in_tree, *(path for paths in installed for path in paths)]


def _name_of(path: str) -> str:
    """A library is loaded through a link with a shorter version."""
    return os.path.basename(path).partition(".so")[0]


def has_glibc() -> bool:
    return "CS_GNU_LIBC_VERSION" in os.confstr_names
