"""The modules that a test file cannot be imported without, whatever fails first."""

import ast
import functools
import posixpath
import sys
from collections.abc import Iterable

from console.authoring.settings.survey import Survey
from console.trees.python_source import parsed


class Imports:
    """Only an import at the top of a file counts. One under `try` or `if` may be optional."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._files = set(survey.files)
        self.own_names = set(filter(None, map(self._first_name, survey.files)))
        self._named_in = functools.cache(self._read)

    def _first_name(self, path: str) -> str:
        """That of the module, or else of the outermost package around it."""
        folder, name = posixpath.split(path)
        while folder and f"{folder}/__init__.py" in self._files:
            folder, name = posixpath.split(folder)
        return name.partition(".")[0] if path.endswith((".py", ".pyx")) else ""

    def outside_modules(self, paths: Iterable[str]) -> set[str]:
        """Those that these files need, also through the project's own modules."""
        seen = set(paths) & self._files
        waiting, found = list(seen), set()
        while waiting:
            path = waiting.pop()
            for module in self._named_in(path):
                own = self._files_of(module, beside=path)
                waiting += own - seen
                seen |= own
                found.add(module.partition(".")[0])
        return found - self.own_names - sys.stdlib_module_names - {""}

    def _read(self, path: str) -> list[str]:
        tree = parsed(self._survey.text(path))
        modules = []
        for node in tree.body if tree else ():
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                package = path.split("/")[: -node.level] if node.level else []
                start = ".".join([*package, *filter(None, [node.module])])
                modules += [f"{start}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Expr | ast.Assign) and "importorskip" in ast.unparse(node):
                break
        return modules

    def _files_of(self, module: str, beside: str) -> set[str]:
        """With the packages around it."""
        parts = list(filter(None, module.split(".")))
        starts = ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
        return self._files.intersection(
            posixpath.join(root, start + ending)
            for root in ("", "src", "python", posixpath.dirname(beside))
            for start in starts
            for ending in (".py", "/__init__.py")
        )
