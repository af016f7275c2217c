"""The submodules whose tests are not the project's, and so are never found or related."""

import re

from console.model.file_kinds import PathTest, is_test_module
from console.trees.repository import Repository

_TESTPATHS = re.compile(r"^testpaths\s*=\s*(\[[^\]]*|.*(?:\n[ \t]+.*)*)", re.MULTILINE)
_SETTINGS = ["pyproject.toml", "setup.cfg", "tox.ini", "*pytest.ini", "*pytest.toml"]


def is_foreign_test(path: str, folders: tuple[str, ...]) -> bool:
    return path.startswith(folders) and is_test_module(path)


def in_testpaths(git: Repository, commit: str) -> list[str]:
    places = [f":(glob){name}" for name in _SETTINGS]
    lines = git.attempt("grep", "-h", "-A99", "^testpaths", commit, "--", *places) or ""
    return re.findall(r"[^\s\"',\[]+", " ".join(_TESTPATHS.findall(lines)))


def foreign_submodules(submodules: set[str], named: list[str], is_test: PathTest) -> list[str]:
    """All but those that hold the project's tests, or a path that is `named`."""
    paths = [f"{path.removeprefix('./')}/" for path in named]
    return [
        submodule
        for submodule in sorted(submodules)
        if not (is_test(f"{submodule}/_") or any(p.startswith(f"{submodule}/") for p in paths))
    ]
