"""The Python on which a side's tests run, as apart from the one on which the worker does."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import NamedTuple


class Interpreter(NamedTuple):
    """The host's Python, perhaps under a virtual environment that sees all of its packages."""

    layer: Path | None = None

    @property
    def executable(self) -> str:
        return str(self.layer / "bin/python") if self.layer else sys.executable

    @property
    def version(self) -> str:
        return ".".join(map(str, sys.version_info[:3]))

    @property
    def layer_folders(self) -> list[Path]:
        return sorted(self.layer.glob("lib/*/site-packages")) if self.layer else []

    @property
    def install_folders(self) -> list[Path]:
        """Where it finds packages, in order, without the standard library."""
        standard_library = os.path.dirname(os.__file__)
        folders = self.layer_folders
        for path in sys.path:
            is_standard = path == standard_library or path.endswith("lib-dynload")
            if os.path.isdir(path) and not is_standard:
                folders.append(Path(path))
        return folders


HOSTS_PYTHON = Interpreter()  # as the user has set it up
