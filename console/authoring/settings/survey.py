"""What a project's files say about how it is installed, built and tested."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from console.model.file_kinds import is_compiled, is_prose, is_requirements_file
from console.model.job import Host
from console.model.requirements import (
    METADATA_FILES,
    Requirements,
    normal_name,
    package_of,
    path_in,
)
from console.trees.dependencies import Declared, compiles, declared_in
from console.trees.repository import Repository

# The first of these that a project has is taken. `dev` often holds linters and more.
_FOR_TESTS = (r"(unit[-_]?|hatch-)?test(s|ing)?", r"ci|dev(el(op(ment)?)?)?|default")
_WORDS_OF_ANY_LIST = r"requirements?|\.txt$|[-_/.]"
# In a fresh environment pip would fetch another torch to build against. Meson builds on import.
_NEEDS_OWN_ENVIRONMENT = {"torch", "meson-python"}
_BUILDS = {
    "CMakeLists.txt": "cmake -B build && cmake --build build --parallel 8",
    "meson.build": "{ [ -d build ] || meson setup build; } && meson compile -C build",
    "Makefile": "make",
}


class Proposal(NamedTuple):
    packages: list[str]
    build: str
    reasons: list[str]  # for the user


def knows_the_project(host: Host) -> bool:
    """Whether its settings already say how to install or build it. A few names do not."""
    environment = host.environment
    lines = Requirements(environment.packages, read=lambda path: b"")
    has_its_lists = lines.files or "--group" in lines.flags or any(map(path_in, lines.wanted))
    return bool(has_its_lists or environment.build or environment.overlay or host.machine.checkout)


class Survey:
    """Of one commit. It runs none of the project's code."""

    def __init__(self, git: Repository, commit: str) -> None:
        self._git, self._commit = git, commit
        self.files = git.files(commit)
        self._metadata = [self._declared(name) for name in METADATA_FILES if name in self.files]
        self._lists = [
            path
            for path in self.files
            if is_requirements_file(path) and path.endswith(".txt") and path.count("/") < 2
            if not is_prose(path)
        ]

    def text(self, path: str) -> str:
        return (self._git.file_at(self._commit, path) or b"").decode(errors="replace")

    def _declared(self, path: str) -> Declared:
        return declared_in(path, self._git.file_at(self._commit, path) or b"")

    @functools.cached_property
    def is_installable(self) -> bool:
        """A pyproject.toml may hold no more than the settings of tools."""
        tables = r"^\s*\[(project|tool\.poetry|metadata)\]"
        texts = self.text("pyproject.toml") + "\n" + self.text("setup.cfg")
        if re.search(r"^\s*package(-mode)?\s*=\s*false", texts, re.MULTILINE):  # Poetry's, or uv's
            return False
        has_backend = "setup.py" in self.files or "pyproject.toml" in self.files
        return "setup.py" in self.files or (has_backend and bool(re.search(tables, texts, re.M)))

    def uncommitted(self, root: Path) -> list[str]:
        names = sorted(path.name for path in root.iterdir() if path.name not in self.files)
        return [name for name in names if name in METADATA_FILES or is_requirements_file(name)]

    def line_for(self, name: str) -> str:
        """The project's own requirement of that name, for any purpose. Empty if it has none."""
        return next((line for line in self._lines if package_of(line) == normal_name(name)), "")

    @functools.cached_property
    def _lines(self) -> list[str]:
        declared = [*self._metadata, *map(self._declared, self._lists)]
        return [line for one in declared for line in one.for_running]

    def proposal(self) -> Proposal:
        extras, others = self._for_tests()
        has_own_list = self.is_installable and any(one.runtime for one in self._metadata)
        if not has_own_list:
            others = [f"-r {path}" for path in self._lists_named("(base|common|runtime)?")] + others
        if not self.is_installable:
            others = [line for one in self._metadata for line in one.runtime] + others
        reasons = ["The project lists no packages for its tests."] if not (extras or others) else []
        if not self.is_installable:
            build = self._plain_build()
            reasons.append("The project has compiled code." if build else "No build is needed.")
            return Proposal(others, build, reasons)
        project = f".[{','.join(extras)}]" if extras else "."
        if not compiles(self._git, self._commit, "."):
            build = self._plain_build(among=["CMakeLists.txt", "meson.build"])
            reasons.append("The project has compiled code." if build else "No build is needed.")
            return Proposal([f"-e {project}", *others], build, reasons)
        if tools := self._tools_of_own_build():
            reasons.append(
                "The project has compiled code, which must be built with the tests' own packages."
            )
            build = f"python -m pip install --no-build-isolation -e '{project}'"
            return Proposal([*tools, *others], build, reasons)
        reasons.append("The project has compiled code, which `-e .` builds for each side.")
        return Proposal([f"-e {project}", *others], "", reasons)

    def _for_tests(self) -> tuple[list[str], list[str]]:
        """The extras, and the lines for its groups and requirements files."""
        for pattern in _FOR_TESTS:
            extras = [n for one in self._metadata for n in one.extras if re.fullmatch(pattern, n)]
            groups = [n for one in self._metadata for n in one.groups if re.fullmatch(pattern, n)]
            lines = [f"--group {name}" for name in groups]
            lines += [f"-r {path}" for path in self._lists_named(pattern)]
            for one in self._metadata if not (extras or lines) else ():
                lines += [
                    x for n, own in one.of_tools.items() if re.fullmatch(pattern, n) for x in own
                ]
            if extras or lines:
                return list(dict.fromkeys(extras)), lines
        return [], []

    def _lists_named(self, pattern: str) -> list[str]:
        """`tests/requirements.txt` and `requirements-tests.txt` are both named `tests`."""
        names = {path: re.sub(_WORDS_OF_ANY_LIST, "", path.lower()) for path in self._lists}
        return [path for path, name in names.items() if re.fullmatch(pattern, name)]

    def _tools_of_own_build(self) -> list[str]:
        """Empty if pip can build it in an environment of its own."""
        tools = [line for one in self._metadata for line in one.build]
        names = set(map(package_of, tools))
        if re.search(r"^\s*(import|from) torch\b", self.text("setup.py"), re.MULTILINE):
            tools += [name for name in ("torch", "setuptools", "wheel") if name not in names]
        elif names.isdisjoint(_NEEDS_OWN_ENVIRONMENT):
            return []
        return tools if "ninja" in names else [*tools, "ninja"]

    def _plain_build(self, among: list[str] | None = None) -> str:
        """A Makefile beside Python often only lints and writes the docs."""
        if not any(is_compiled(path) for path in self.files if path != "CMakeLists.txt"):
            return ""
        return next((_BUILDS[name] for name in among or _BUILDS if name in self.files), "")
