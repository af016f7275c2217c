"""Installs the folders of the tree that `packages` names, as with `-e .`, in the tree's layer."""

from __future__ import annotations

import re
from typing import TypedDict

from ...base.files import digest, read_json, write_json
from ...model.file_kinds import is_prose, matcher_of_plain_tests
from ..job.interpreter import site_packages
from ..workspace.layer import Layer
from ..workspace.worktree import Worktree, folders_above
from .pip import Call, Pip, of_builds
from .side import SideRequirements

_ONLY_METADATA = re.compile(r"\.egg-info/|(^|/)_*version_*\.py$")
# setuptools packs whatever an earlier install has left in these.
_STAGING = re.compile(r"(.*/)?(build/(lib|bdist|scripts)[^/]*|[^/]*\.egg-info)")
_POINTER = re.compile(r"-info/|\.pth$|^_[^/]*\.py$|__pycache__/")
_MAY_HOLD_VERSION = re.compile(r"(^|/)(__init__|__about__|[^/]*version[^/]*)\.py$")


class _Installed(TypedDict):
    """The file `projects.json`, in the layer."""

    key: str
    is_in_place: bool  # nothing was copied, compiled or generated from the modules
    products: list[str]  # what that install left in the tree


class Projects:
    """An editable install of plain Python serves every side that changes only its modules."""

    def __init__(
        self, side: SideRequirements, worktree: Worktree, layer: Layer, test_files: list[str] | None
    ) -> None:
        self._side = side
        self._worktree = worktree
        self._layer = layer
        self._file = layer.folder / "projects.json"
        self._is_plain_test = matcher_of_plain_tests(test_files)

    @property
    def are_installed(self) -> bool:
        if not self._side.projects:
            return True
        last: _Installed | None = read_json(self._file)
        if not last or not all(path in self._worktree.listing for path in last["products"]):
            return False
        return last["key"] == self._key(last["is_in_place"])

    def begin(self, pip: Pip) -> Call:
        """Takes the last install away. Their dependencies are in the layers below."""
        worktree, lines = self._worktree, self._side.lines
        self._layer.empty()
        staged = [p for p in self._products() if any(map(_STAGING.fullmatch, folders_above(p)))]
        worktree.discard(staged, are_new=True)
        worktree.note(staged)
        worktree.restore_modes()
        wanted = [*lines.where_to_look, *self._side.projects]
        return pip.call(wanted, ["--no-deps", *of_builds(lines.flags)])

    def end(self) -> None:
        products = [*self._products(), *self._worktree.edited_by_build]
        is_in_place = all(map(_ONLY_METADATA.search, products)) and not self._has_copies()
        installed = _Installed(
            key=self._key(is_in_place), is_in_place=is_in_place, products=products
        )
        write_json(self._file, installed)

    def _products(self) -> list[str]:
        return [path for path in self._worktree.products() if not path.endswith("/.git")]

    def _has_copies(self) -> bool:
        """Whether the layer has more than pointers to the tree, and programs that call into it."""
        from importlib.metadata import distributions

        for project in distributions(path=list(map(str, site_packages(self._layer.folder)))):
            programs = {f"bin/{entry.name}" for entry in project.entry_points}
            paths = (str(path).lstrip("./") for path in project.files or ())
            if any(path not in programs and not _POINTER.search(path) for path in paths):
                return True
        return not all(line.startswith("--editable") for line in self._side.projects)

    def _key(self, is_in_place: bool) -> str:
        inputs = {}
        for path, blob in self._side.blobs.items():
            if self._is_plain_test(path) or (is_prose(path) and is_in_place):
                continue
            if not (is_in_place and path.endswith(".py")) or _MAY_HOLD_VERSION.search(path):
                inputs[path] = blob
            elif "/" not in path:
                inputs[path] = ""  # the install may have a list of the top modules
        return digest(inputs, self._side.metadata)
