"""A tree's Python files: their text, and which imports which."""

import functools
import io
import os
import posixpath
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from console.model.file_kinds import is_compiled, is_test_module, matcher_of_tests
from console.run.planning.own_files import plugins_setting
from console.run.planning.related.foreign import is_foreign_test
from console.trees.repository import Repository

_IMPORT = re.compile(
    r"^[ \t]*(?:from +([\w.]+) +import *(\([^)]*\)|(?:.*\\\n)*.*)|import +(.+))"
    r"""|(?:import_module|importorskip)\(\s*["']([\w.]+)""",
    re.MULTILINE,
)
# As for `python -m`, `pytest_plugins`, `mock.patch` and `import_module`.
_QUOTED_MODULE = re.compile(r"""["'](\w+(?:\.\w+)+)["':]|-m["', ]+([\w.]+)""")
_COMPUTES_IMPORTS = re.compile(
    r"""\b(?:import_module|__import__)\((?!\s*["'][\w.]+["']\s*\))"""
    r"|\b(?:spec_from_file_location|walk_packages|iter_modules|run_path|run_module)\("
)
_STARTS_PROCESSES = re.compile(r"\b(?:subprocess|sys\.executable|os\.system|pytester|pexpect)\b")
_NAME = re.compile(r"(?:^|[(,])[\s\\]*([\w.]+)")
_WRAPS = re.compile(r"(?m)^[ \t]*from +((?:\w+\.)*test_\w+) +import *(?:\([^)]*|.*)\b\w*Test")


class Sources:
    def __init__(
        self, git: Repository, tree: str, changed: Iterable[str], foreign: tuple[str, ...] = ()
    ) -> None:
        """`changed` files can be imported too, although they may be compiled, or gone."""
        self.texts = _read_python_files(git, tree, foreign)
        self.tests = list(filter(is_test_module, self.texts))
        self._outer_folders = [folder / "test" for folder in git.root.parents[:2]]
        self._by_name: dict[str, set[str]] = defaultdict(set)
        self.imports_of = functools.cache(lambda path: set(self._find_imports(path)))
        modules = [path for path in changed if path.endswith(".py") or is_compiled(path)]
        for path in {*self.texts, *modules}:
            for name in self._names_of(path):
                self._by_name[name].add(path)

    def _names_of(self, path: str) -> Iterator[str]:
        """Any folder outside a package may be on `sys.path`, and so may a folder of tests."""
        parts = posixpath.splitext(path)[0].removesuffix("/__init__").split("/")
        for start in range(len(parts)):
            yield ".".join(parts[start:])
            is_package = "/".join([*parts[: start + 1], "__init__.py"]) in self.texts
            if is_package and not parts[start].startswith("test"):
                return

    def _files_named(self, name: str, importer: str) -> set[str]:
        """Of several, those nearest to the importer."""
        files = self._by_name.get(name, set())
        depths = {file: len(posixpath.commonpath([file, importer])) for file in files}
        return {file for file in files if depths[file] == max(depths.values())}

    def _find_imports(self, path: str) -> Iterator[str]:
        """With the packages around each module, which are imported first."""
        names: set[str] = set()
        for module, members, plain, dynamic in _IMPORT.findall(self.texts[path]):
            if dots := len(module) - len(module.lstrip(".")):
                package = path.split("/")[:-dots]
                module = ".".join(filter(None, [*package, module[dots:]]))
            listed = _NAME.findall(re.sub("#.*", "", members or plain))
            names.update([module, dynamic], (f"{module}.{name}".lstrip(".") for name in listed))
        for dotted, program in _QUOTED_MODULE.findall(self.texts[path]):
            names.update([dotted, program, program and f"{program}.__main__"])
        names.update(re.findall(r"[\w.]+", plugins_setting(self.texts[path])))
        for name in list(names):
            while name := name.rpartition(".")[0]:
                names.add(name)
        for name in names:
            yield from self._files_named(name, path)

    @functools.cached_property
    def _importers(self) -> dict[str, set[str]]:
        importers = defaultdict(set)
        for path in self.texts:
            for imported in self.imports_of(path):
                importers[imported].add(path)
        for test in self.tests:
            for folder in PurePosixPath(test).parents:
                importers[str(folder / "conftest.py")].add(test)
        return importers

    def routes_to(self, targets: Iterable[str]) -> dict[str, list[str]]:
        """For each file that leads to one of them: the shortest chain of imports, target last."""
        routes: dict[str, list[str]] = {target: [] for target in targets}
        queue = deque(routes)
        while queue:
            path = queue.popleft()
            for importer in sorted(self._importers.get(path, set()) - routes.keys()):
                routes[importer] = [path, *routes[path]]
                queue.append(importer)
        return routes

    def with_unseen_imports(self) -> list[str]:
        """The files that may run any code: they compute an import, or are tests with a child."""
        is_for_tests = matcher_of_tests(None)
        return [
            path
            for path, text in self.texts.items()
            if _COMPUTES_IMPORTS.search(text)
            or (is_for_tests(path) and _STARTS_PROCESSES.search(text))
        ]

    def wrapped_by(self, test: str) -> dict[str, str]:
        """The modules whose test classes it imports, each with its text if that can be had.

        A backend such as torch-xpu-ops lies in PyTorch's `third_party`, and wraps PyTorch's tests.
        """
        wrapped = {}
        for module in _WRAPS.findall(self.texts[test]):
            texts = [self.texts.get(path, "") for path in self._files_named(module, test) - {test}]
            for folder in () if texts else self._outer_folders:
                if os.path.isfile(file := folder / f"{module.replace('.', '/')}.py"):
                    texts.append(file.read_text(errors="replace"))
            wrapped[module] = "\n".join(texts)
        return wrapped


def _read_python_files(git: Repository, tree: str, foreign: tuple[str, ...]) -> dict[str, str]:
    entries = [entry.split("\t", 1) for entry in git.fields("ls-tree", "-r", "-z", tree)]
    blobs = {p: about.split()[2] for about, p in entries if p.endswith(".py") and "blob" in about}
    blobs = {path: blob for path, blob in blobs.items() if not is_foreign_test(path, foreign)}
    stream = io.BytesIO(git.raw("cat-file", "--batch", stdin="\n".join(blobs.values()).encode()))
    texts = {}
    for path in blobs:
        size = int(stream.readline().split()[2])
        texts[path] = stream.read(size + 1).decode("utf-8-sig", errors="replace")
    return texts
