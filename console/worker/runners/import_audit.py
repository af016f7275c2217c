"""Which copies of the patches' modules the tests loaded."""

from __future__ import annotations

import functools
import os
import re
from pathlib import Path

from ...base.files import file_sha256
from ...model.events import Module
from ...model.job import FileChange, Patch
from ..job.commands import PlacedTree
from .loaded_file import LoadedFile

MAX_BINARIES = 20
_PACKAGED_HELPER = re.compile(r"/_internal/|^(?!(.*/)?tests?/).+/(_?testing/|\w*test\w*util)")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class ImportAudit:
    """For one placed tree. A module is a wrong copy only if it lies outside and differs."""

    def __init__(self, patches: list[Patch], tree: PlacedTree, import_roots: list[Path]) -> None:
        self.watched: dict[str, list[str]] = {}  # by module name: the changed files that it may be
        self._tree = tree
        self._code = {path for patch in patches for path in patch.code_files}
        self._import_roots = import_roots
        self._hash_of_binary = functools.cache(file_sha256)
        for file in {file for patch in patches for file in patch.files}:
            self._watch(file)

    def _watch(self, file: FileChange) -> None:
        # PyTorch's test helpers are imported from the installed package, like its code.
        is_library = not file.is_test or bool(_PACKAGED_HELPER.search(file.path))
        if file.path.endswith(".py") and is_library:
            for name in _dotted_names(file.path, self._tree.root):
                self.watched.setdefault(name, []).append(file.path)
                self.watched.setdefault(name.partition(".")[0], [])
        elif not file.is_test:  # compiled code is loaded through the package around it
            for name in _dotted_names(os.path.dirname(file.path), self._tree.root)[-1:]:
                self.watched.setdefault(name.partition(".")[0], [])

    def audit(self, files: list[LoadedFile]) -> list[Module]:
        binaries = [file for file in files if not file["sha256"]]
        modules = []
        for file in binaries[:MAX_BINARIES]:
            sha256 = self._hash_of_binary(file["path"])
            modules.append(Module(name=file["name"], path=file["path"], sha256=sha256))
        for file in files:
            path = file["path"]
            is_standard = path.startswith(_STANDARD_LIBRARY) and "-packages" not in path
            if file["sha256"] and not is_standard:
                modules += self._trace(Module(name=file["name"], path=path, sha256=file["sha256"]))
        return modules

    def _trace(self, module: Module) -> list[Module]:
        """The module, once for each changed file that it stands for."""
        root, overlay = self._tree.root, self._tree.overlay
        real = Path(os.path.realpath(module.path))
        name = Path(module.path).name
        sources = [path for path in self.watched.get(module.name, []) if Path(path).name == name]
        if overlay and real.is_relative_to(overlay.resolve()):
            return [module._replace(source=source) for source in sources] or [module]
        wrong = []
        for source in sources:
            expected = root / source
            if real == expected.resolve() or file_sha256(expected) == module.sha256:
                return [module._replace(source=source)]
            if not real.is_relative_to(root.resolve()):
                copy = module._replace(source=source, is_wrong_copy=True, expected=str(expected))
                wrong.append(copy)
        return wrong or [module]

    def changed_code_among(self, files: list[str]) -> list[str]:
        """The patches' code files that these are, in the tree or as installed."""
        found = set()
        for name, sources in self.watched.items():
            stem = "/" + name.replace(".", "/")
            if any(file.endswith((f"{stem}.py", f"{stem}/__init__.py")) for file in files):
                found.update(sources)
        return sorted(found & self._code)

    def never_awaited(self, coroutines: list[str]) -> list[str]:
        """For people: those of these functions that lie in the patches' code."""
        if not coroutines:
            return []
        paths = [self._tree.root / path for path in self._code if path.endswith(".py")]
        code = "\n".join(path.read_text(errors="replace") for path in paths if path.is_file())
        own = set(re.findall(r"\basync\s+def\s+(\w+)", code))
        names = dict.fromkeys(name for name in coroutines if name.rpartition(".")[2] in own)
        return [f"`{name}`, a coroutine that is never awaited" for name in names]

    def shadow_hint(self, error: str, trace: str) -> str:
        """An unbuilt package in the tree hides the installed one, and fails to import."""
        if not re.match(r"ImportError|ModuleNotFoundError|OSError|AttributeError", error):
            return ""
        for folder in self._import_roots:
            for init in folder.glob("*/__init__.py"):
                package = init.parent.name
                is_involved = f"{package}/__init__.py" in trace or f"'{package}." in error
                if is_involved and self._tree.python.find(package):
                    place = os.path.relpath(init.parent, self._tree.root)
                    return (
                        f"The tree's ./{place} shadows the installed one. Set `pythonpath = []` "
                        f'to test what is installed, `overlay = "{package}"` to patch it, '
                        "or a `build` that compiles in place, such as `pip install -e .`."
                    )
        return ""


def _dotted_names(path: str, root: Path) -> list[str]:
    """Every name that a file could be imported by, longest first."""
    parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
    names = []
    for start in range(len(parts)):
        if all(part.isidentifier() for part in parts[start:]):
            names.append(".".join(parts[start:]))
        if root.joinpath(*parts[: start + 1], "__init__.py").exists():
            break  # no name starts inside a package
    return names
