"""The `build_outputs` of one build, kept for later runs."""

from __future__ import annotations

import os
import shutil
from pathlib import Path
from typing import TypedDict

from ...base.files import read_json, remove, write_json
from . import installed
from .layer import Layer


class _About(TypedDict):
    """The file `about.json`."""

    files: list[str]
    pointers: dict[str, str]  # the editable installs that the build pointed at the tree


class CachedBuild:
    """An entry of the cache, which may be empty. It is used only if it is whole."""

    def __init__(self, folder: Path, layer: Layer) -> None:
        self._layer = layer
        self.folder = folder
        self._files = folder / "files"
        self._about = folder / "about.json"

    def usable_files(self) -> list[str] | None:
        about: _About | None = read_json(self._about)
        if not about or not about["pointers"].items() <= self._pointers().items():
            return None
        if not all(os.path.lexists(self._files / path) for path in about["files"]):
            return None
        return about["files"]

    def copy_out(self, files: list[str], root: Path) -> None:
        _copy(files, self._files, root)
        os.utime(self.folder)  # the least recently used go first

    def store(self, files: list[str], root: Path) -> None:
        remove(self.folder)
        _copy(files, root, self._files)
        pointers = self._pointers()
        into_tree = {name: to for name, to in pointers.items() if root.parent.name in to}
        write_json(self._about, _About(files=files, pointers=into_tree))

    def _pointers(self) -> dict[str, str]:
        return installed.pointers(self._layer.python)

    def installed_code(self) -> str:
        """A build that changes this cannot be cached."""
        return installed.writes_to_code(self._layer.python)


def _copy(paths: list[str], source: Path, target: Path) -> None:
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / path, target / path, follow_symlinks=False)
        if path.endswith(".py"):
            remove((target / path).parent / "__pycache__")
