"""Which files are tests, which are code, and which are compiled."""

from __future__ import annotations

import hashlib
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from ..base.git import Git

PathTest = Callable[[str], bool]

# These can change any test's result, so they are test files whatever `test_files` says.
_PYTEST_FILES = [
    "**/conftest.py",
    "**/pytest.ini",
    "**/.pytest.ini",
    "**/pytest.toml",
    "**/.pytest.toml",
]
_TESTS = ["**/test/**", "**/tests/**", "**/testing/_internal/**", "**/test_*.py", "**/*_test.py"]
# They often lie inside the package, and are installed with it.
_HELPERS = [
    "**/testing/**",
    "**/_testing/**",
    "**/testing_util*",
    *(f"**/{start}{name}*" for start in ("", "*_") for name in ("test_util", "testutil")),
    *(f"**/{start}test_helper*" for start in ("", "*_")),
]
_COMPILED_TESTS = [
    f"**/{stem}.{suffix}"
    for stem in ("test_*", "*_test", "*_unittest")
    for suffix in ("c", "cc", "cpp", "cxx", "cu", "hip", "go")
]
DEFAULT_TEST_FILES = [*_TESTS, *_HELPERS, *_COMPILED_TESTS]
_BENCHMARK = re.compile(r"(^|[/_-])(micro|py)?bench(es|marks?|marking)?([/_.-]|$)", re.IGNORECASE)
_HELPER = re.compile(r"(^|/)(tim(ers?|ing)(_utils?)?|shapes|sizes|workloads?|cases|inputs)\.\w+$")
_PROSE = re.compile(r"\.(md|rst)$|(^|/)(docs?/|\.git|(README|CHANGE|NEWS|LICENSE|AUTHORS)[^/]*$)")
_BUILD_SCRIPT = re.compile(r"(^|/)((GNUm|M|m)akefile|meson\.build|BUILD(\.bazel)?)$|\.mk$")
_REQUIREMENTS = re.compile(
    r"(^|/)([^/]*(requirements|constraints)[^/]*|(requirements|reqs)/[^/]*)\.(txt|in|lock)$"
    r"|(^|/)((uv|poetry|pdm|pixi|Pipfile)\.lock|Pipfile|pylock\.toml|environment[^/]*\.ya?ml)$"
)
_SHARED_CONFIGS = ("pyproject.toml", "setup.cfg", "tox.ini")
_COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|cu|cuh|hip|sycl|cl|m|mm|metal|pyx|pxd|pxi|rs|go|f|f90|s|inc|inl"
    r"|cmake)(\.in)?$|(^|/)(CMakeLists\.txt|native_functions\.yaml|derivatives\.yaml)$",
    re.IGNORECASE,
)
_GLOB_TOKENS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_SECTION = re.compile(rb"\s*\[+\s*([\w.:\"' -]+?)\s*\]+\s*([#;].*)?$")
_PYTEST_SECTION = re.compile(rb"(tool[.:])?pytest(\..*)?$")


def is_compiled(path: str) -> bool:
    return bool(_COMPILED.search(path))


def is_template(path: str) -> bool:
    return bool(re.search(r"\.(jinja2?|j2|tmpl|tpl|mako|template|py\.in)$", path))


def is_source(path: str) -> bool:
    path = re.sub(r"\.(jinja2?|j2|tmpl|in)$", "", path)  # a template of one
    return path.endswith((".py", ".pyi")) or is_compiled(path) or bool(_BUILD_SCRIPT.search(path))


def is_data(path: str) -> bool:
    return not (path.endswith(".py") or is_compiled(path) or is_shared_config(path))


def is_requirements_file(path: str) -> bool:
    """Or a lock file, or conda's."""
    return bool(_REQUIREMENTS.search(path))


def is_test_module(path: str) -> bool:
    """Whether pytest collects the file by default."""
    return bool(re.fullmatch(r"test_.*\.py|.*_test\.py", path.rpartition("/")[2]))


def glob_matcher(globs: Iterable[str]) -> PathTest:
    """`*` stays within a folder and `**` crosses folders. A folder takes in all below it."""
    choices = []
    for glob in globs:
        pieces = re.split(r"(\*\*/|\*\*|\*|\?)", glob.removeprefix("./").rstrip("/"))
        choices.append("".join(_GLOB_TOKENS.get(piece) or re.escape(piece) for piece in pieces))
    any_glob = "|".join(choices) or "(?!)"
    pattern = re.compile(f"(?:{any_glob})(?:/.*)?", re.DOTALL)
    return lambda path: bool(pattern.fullmatch(path))


def matcher_of_tests(test_files: list[str] | None, own_tests: Iterable[str] = ()) -> PathTest:
    """`test_files` is the recipe's key. `own_tests` are the paths, not globs, that items run."""
    globs = DEFAULT_TEST_FILES if test_files is None else test_files
    matches = glob_matcher([*globs, *_PYTEST_FILES])
    own = set(own_tests)
    return lambda path: path in own or matches(path)


def matcher_of_benchmarks(
    benchmark_files: list[str] | None, scripts: list[str], is_test: PathTest
) -> PathTest:
    """The files that decide what a measure's numbers mean. `scripts` are those that it runs."""
    if benchmark_files is not None:
        return glob_matcher(benchmark_files)
    return lambda path: path in scripts or is_test(path) or bool(_BENCHMARK.search(path))


def may_serve_benchmark(path: str, scripts: list[str], files: Collection[str]) -> bool:
    """Whether a file beside a script could be its helper, as well as the code under test."""
    folder = posixpath.dirname(path)
    beside = [script for script in scripts if posixpath.dirname(script) == folder]
    if not (beside and path.endswith((".py", ".sh"))):
        return False
    holds_code = folder in ("", "src") or f"{folder}/__init__.py" in files
    # A script that is named as a benchmark is thereby told apart from the code beside it.
    return bool(_HELPER.search(path)) or not (holds_code or all(map(_BENCHMARK.search, beside)))


def is_beside_product(path: str) -> bool:
    folders = r"scripts?|examples?|tutorials?|bench(marks?)?|performance|docs?"
    return bool(re.match(rf"({folders})/|(setup|noxfile)\.py$", path))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def matcher_of_plain_tests(test_files: list[str] | None) -> PathTest:
    """The test files that are used as they lie in the tree, so that no build takes them in."""
    is_test = matcher_of_tests(_TESTS if test_files is None else test_files)
    return lambda path: is_test(path) and not (is_compiled(path) or _BUILD_SCRIPT.search(path))


def is_shared_config(path: str) -> bool:
    """Whether the file can hold pytest's settings, which are tests, beside others."""
    return path.rpartition("/")[2] in _SHARED_CONFIGS


class SplitConfig(NamedTuple):
    code: bytes
    pytest: bytes


def split_config(text: bytes) -> SplitConfig:
    code: list[bytes] = []
    pytest: list[bytes] = []
    current = code
    for line in text.splitlines():
        if section := _SECTION.match(line):
            current = pytest if _PYTEST_SECTION.match(section[1]) else code
        if line.strip():
            current.append(line + b"\n")
    return SplitConfig(code=b"".join(code), pytest=b"".join(pytest))


def code_key(git: Git, commit: str, test_files: list[str] | None) -> str:
    """Equal for two commits that need no build between them."""
    needs_no_build = matcher_of_plain_tests(test_files)
    digest = hashlib.sha256()
    for entry in filter(None, git.raw("ls-tree", "-r", "-z", commit).split(b"\0")):
        content, _, name = entry.partition(b"\t")  # the mode, the type and the blob's hash
        path = name.decode(errors="surrogateescape")
        if needs_no_build(path):
            continue
        if is_shared_config(path):
            content = split_config(git.blob(content.split()[2].decode())).code
        if content:
            digest.update(content + b"\0" + name + b"\0")
    return digest.hexdigest()
