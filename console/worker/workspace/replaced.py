"""The files of packages that a layer has another version of.

The newer version comes first, but a module that it has dropped would still be found beneath it.
"""

from __future__ import annotations

import contextlib
import csv
import os
from pathlib import Path

from . import installed
from .listing import BYTECODE

Hidden = dict[str, list[str]]  # names of files and folders, by the folder that holds them


def replaced_files(layers: list[Path], of_host: list[Path]) -> Hidden:
    """Both are folders of packages, in the order in which Python searches them."""
    hidden: Hidden = {}
    above: set[str] = set()
    for folder in [*layers, *of_host]:
        packages = installed.metadata_in(folder)
        for name in above.intersection(packages):
            _hide(folder, _paths_of(packages[name][1]), hidden)
        if folder in layers:
            above.update(packages)
    return hidden


def _paths_of(metadata: Path) -> list[list[str]]:
    """Each as its parts. Debian's packages list only their top names."""
    with contextlib.suppress(OSError):
        rows = csv.reader((metadata / "RECORD").read_text(errors="replace").splitlines())
        return [row[0].split("/") for row in rows if row and not row[0].startswith(("..", "/"))]
    with contextlib.suppress(OSError):
        names = (metadata / "top_level.txt").read_text(errors="replace").split()
        return [[name] for name in names]
    return []


def _hide(folder: Path, paths: list[list[str]], hidden: Hidden) -> None:
    """A folder that other packages share, such as `nvidia` or `google`, stays."""
    inside: dict[str, list[list[str]]] = {}
    for first, *rest in paths:
        inside.setdefault(first, []).extend([rest] if rest else [])
    for name, own in inside.items():
        there = os.listdir(folder / name) if own and (folder / name).is_dir() else []
        if set(there) - {path[0] for path in own} - {BYTECODE}:
            _hide(folder / name, own, hidden)
        elif not name.endswith("-info"):
            hidden.setdefault(str(folder), []).append(name)
