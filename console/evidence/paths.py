"""Which files are tests, and which are compiled."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable

DEFAULT_TEST_FILES = [
    "**/test/**", "**/tests/**", "**/testing/_internal/**", "**/test_*.py", "**/*_test.py",
    "**/conftest.py", "**/pytest.ini", "**/.pytest.ini", "**/pytest.toml", "**/.pytest.toml",
]  # fmt: skip
SHARED_CONFIGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|cu|cuh|hip|sycl|cl|m|mm|metal|pyx|pxd|pxi|rs|go|f|f90|s|inc|inl|cmake)"
    r"(\.in)?$|(^|/)(CMakeLists\.txt|native_functions\.yaml|derivatives\.yaml)$",
    re.IGNORECASE,
)
_SECTION = re.compile(rb"\s*\[+\s*([\w.:\"' -]+?)\s*\]+\s*([#;].*)?$")
_PYTEST_SECTION = re.compile(rb"(tool[.:])?pytest(\..*)?$")


def is_compiled(path: str) -> bool:
    return bool(_COMPILED.search(path))


def glob_matcher(globs: Iterable[str]) -> Callable[[str], bool]:
    """`*` stays within a folder and `**` crosses folders. A folder's name takes in all below it."""
    tokens = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    choices = []
    for glob in globs:
        pieces = re.split(r"(\*\*/|\*\*|\*|\?)", glob.removeprefix("./").rstrip("/"))
        choices.append("".join(tokens.get(piece) or re.escape(piece) for piece in pieces))
    pattern = re.compile(f"(?:{'|'.join(choices) or '(?!)'})(?:/.*)?", re.DOTALL)
    return lambda path: bool(pattern.fullmatch(path))


def test_matcher(test_files: list[str] | None, own_tests: Iterable[str] = ()) -> Callable[[str], bool]:
    """`own_tests` are paths, not globs: the files that items run."""
    matches, own = glob_matcher(DEFAULT_TEST_FILES if test_files is None else test_files), set(own_tests)
    return lambda path: path in own or matches(path)


def is_shared_config(path: str) -> bool:
    return path.rpartition("/")[2] in SHARED_CONFIGS


def split_config(text: bytes) -> tuple[bytes, bytes]:
    """The lines of a shared config file outside and inside pytest's section."""
    outside: list[bytes] = []
    inside: list[bytes] = []
    lines = outside
    for line in text.splitlines():
        if section := _SECTION.match(line):
            lines = inside if _PYTEST_SECTION.match(section[1]) else outside
        if line.strip():
            lines.append(line + b"\n")
    return b"".join(outside), b"".join(inside)


def code_key(listing: bytes, test_files: list[str] | None, read_blob: Callable[[str], bytes]) -> str:
    """Equal for two trees, given as `git ls-tree -rz`, that need no build between them."""
    is_test = test_matcher(test_files)
    digest = hashlib.sha256()
    for entry in filter(None, listing.split(b"\0")):
        about, _, name = entry.partition(b"\t")
        path = name.decode(errors="surrogateescape")
        if is_test(path):
            continue
        if is_shared_config(path):
            about = split_config(read_blob(about.split()[2].decode()))[0]
        if about:
            digest.update(about + b"\0" + name + b"\0")
    return digest.hexdigest()
