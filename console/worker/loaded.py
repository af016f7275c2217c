"""Which copies of the patches' modules the tests loaded."""

from __future__ import annotations

import os
import re
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from ..evidence.events import Module
from .bench import Bench, Stage
from .files import file_sha256

MOST_BINARIES = 20
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


def dotted_names(path: str, root: Path) -> list[str]:
    """Every name that a file could be imported by, given where its packages start."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    packages = [n for n in range(len(parts)) if root.joinpath(*parts[: n + 1], "__init__.py").exists()]
    last_start = packages[0] if packages else len(parts) - 1
    return [".".join(parts[start:]) for start in range(last_start + 1) if all(map(str.isidentifier, parts[start:]))]


class Loads:
    def __init__(self, bench: Bench, stage: Stage) -> None:
        self.bench, self.stage = bench, stage
        self.watched: dict[str, list[str]] = {}  # a module's name: the changed files that it may be
        self._hashes: dict[str, str] = {}
        for file in {file for patch in bench.job.patches for file in patch.files}:
            if file.path.endswith(".py") and not (file.is_test and "/_internal/" not in file.path):
                for name in dotted_names(file.path, stage.root):
                    self.watched.setdefault(name, []).append(file.path)
                    self.watched.setdefault(name.partition(".")[0], [])
            elif not file.is_test:  # compiled code is loaded through the package around it
                for name in dotted_names(os.path.dirname(file.path), stage.root)[-1:]:
                    self.watched.setdefault(name.partition(".")[0], [])

    def judge(self, reported: list[list[str]]) -> list[Module]:
        binaries = [(name, path) for name, path, sha in reported if not sha][:MOST_BINARIES]
        modules = [Module(name, path, self._hash(path)) for name, path in binaries]
        for name, path, sha in reported:
            is_standard = path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
            if sha and not is_standard:
                modules += self._match(Module(name, path, sha))
        return modules

    def _hash(self, path: str) -> str:
        if path not in self._hashes:
            self._hashes[path] = file_sha256(path)
        return self._hashes[path]

    def _match(self, module: Module) -> list[Module]:
        root, real = self.stage.root, Path(os.path.realpath(module.path))
        sources = [s for s in self.watched.get(module.name, []) if Path(s).name == Path(module.path).name]
        if self.stage.overlay and real.is_relative_to(self.stage.overlay.resolve()):
            return [module._replace(source=source) for source in sources] or [module]
        found = []
        for source in sources:
            expected = root / source
            if real == expected.resolve() or file_sha256(expected) == module.sha256:
                return [module._replace(source=source)]
            if not real.is_relative_to(root.resolve()):
                found.append(module._replace(source=source, wrong=True, expected=str(expected)))
        return found or [module]

    def shadow_hint(self, error: str, trace: str) -> str:
        """An unbuilt package in the tree hides the installed one, and fails to import."""
        if not re.match(r"ImportError|ModuleNotFoundError|OSError|AttributeError", error):
            return ""
        for folder in self.bench.import_roots(self.stage.root):
            for package in (path.parent.name for path in folder.glob("*/__init__.py")):
                involved = f"{package}/__init__.py" in trace or f"'{package}." in error
                if involved and PathFinder.find_spec(package, sys.path):
                    return (
                        f"The tree's ./{package} shadows the installed one. Set `pythonpath = []` to test what is "
                        f'installed, `overlay = "{package}"` to patch it, or `build` to build the tree.'
                    )
        return ""
