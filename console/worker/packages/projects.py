"""Installs the folders of the tree that `packages` names, as with `-e .`, in the tree's layer."""

from __future__ import annotations

import posixpath
import re
from typing import TypedDict

from ...base.files import digest, read_json, remove, write_json
from ...model.file_kinds import is_prose, matcher_of_plain_tests
from ..workspace.layer import Layer
from ..workspace.listing import is_file
from ..workspace.worktree import Worktree
from .pip import Call, Pip, of_builds
from .side import SideRequirements

_ONLY_METADATA = re.compile(r"\.egg-info/|(^|/)_*version_*\.py$|(^|/)__pycache__/")


class _Installed(TypedDict):
    """The file `projects.json`, in the layer."""

    key: str
    products: list[str]  # what that install left in the tree


class Projects:
    """An editable install of plain Python serves every side that changes only its modules."""

    def __init__(
        self, side: SideRequirements, worktree: Worktree, layer: Layer, test_files: list[str] | None
    ) -> None:
        self._side = side
        self._worktree = worktree
        self._file = layer.folder / "projects.json"
        self._is_plain_test = matcher_of_plain_tests(test_files)

    @property
    def are_installed(self) -> bool:
        if not self._side.projects:
            return True
        last: _Installed | None = read_json(self._file)
        if not last or not all(path in self._worktree.listing for path in last["products"]):
            return False
        return last["key"] == self._key(last["products"])

    def begin(self, pip: Pip) -> Call:
        """Their dependencies are in the layers below."""
        remove(self._file)
        lines = self._side.lines
        options = [option for option in lines.options if option != "--require-hashes"]
        return pip.call([*options, *self._side.projects], ["--no-deps", *of_builds(lines.flags)])

    def end(self) -> None:
        worktree = self._worktree
        tracked = worktree.tracked().difference(worktree.edited_by_build)
        files = [path for path, state in worktree.listing.items() if is_file(state)]
        products = [path for path in files if path not in tracked]
        write_json(self._file, _Installed(key=self._key(products), products=products))

    def _key(self, products: list[str]) -> str:
        """Where anything was copied, compiled or generated, any module may have gone into it."""
        side = self._side
        are_editable = all(line.startswith("--editable") for line in side.projects)
        uses_modules_in_place = are_editable and all(map(_ONLY_METADATA.search, products))
        inputs = {}
        for path, blob in side.blobs.items():
            if self._is_plain_test(path) or (is_prose(path) and uses_modules_in_place):
                continue
            if not (uses_modules_in_place and path.endswith(".py")):
                inputs[path] = blob
            elif posixpath.basename(path) == "__init__.py" or "/" not in path:
                inputs[path] = ""  # the install may have a list of the packages
        return digest(inputs, side.metadata)
