"""Finds the tolerances and expected values that lie among a project's code, and only tests read.

A patch that edits one changes the standard of a test, and none of the code under it.
"""

import ast
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from console.model.file_kinds import PathTest
from console.trees.python_source import parsed
from console.trees.repository import Repository

MAX_NAMES = 20
MAX_FILES = 50  # that use one name
_TOLERANCE = re.compile(
    r"(^|_)([ar]?tols?|tolerances?|eps(ilon)?|prec(ision)?|thresh(old)?|delta|places|rel|abs)($|_)",
    re.IGNORECASE,
)
_COMPARES = re.compile(r"^_?assert|close($|_)|approx|(^|_)[ar]?tol(erance)?s?($|_)", re.IGNORECASE)
_MAY_COMPARE = re.compile(r"check|compare|verify|match|same|equal", re.IGNORECASE)
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef

Members = dict[tuple[str, ...], ast.stmt]  # by classes and name


class Blends(NamedTuple):
    tests_alone: bytes  # the old file with the new tolerances
    code_alone: bytes
    changes_code: bool


def split_off_tolerances(
    git: Repository, commit: str, old: bytes, new: bytes, is_test: PathTest
) -> Blends | None:
    """None if the edit changes none. `commit` is the patched one."""
    old_tree, new_tree = _parsed(old), _parsed(new)
    before, after = _members(old_tree), _members(new_tree)
    edited = [
        key for key, node in after.items() if key in before and _may_loosen(before[key], node)
    ]
    readers = _Readers(git, commit, is_test)
    keys = [key for key in edited[:MAX_NAMES] if readers.only_judge_by(key[-1], after[key])]
    if not keys:
        return None
    tests_alone = _with_members(old, before, new, after, keys)
    changes_code = ast.dump(_parsed(tests_alone)) != ast.dump(new_tree)
    return Blends(tests_alone, _with_members(new, after, old, before, keys), changes_code)


def _parsed(source: bytes) -> ast.Module:
    return parsed(source) or ast.Module([], [])


def _members(parent: ast.Module | ast.ClassDef, classes: tuple[str, ...] = ()) -> Members:
    found: Members = {}
    for node in parent.body:
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        if isinstance(node, ast.ClassDef):
            found |= _members(node, (*classes, node.name))
        elif isinstance(node, _FUNCTIONS) and _is_a_comparer(node):
            found[*classes, node.name] = node
        elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(target, ast.Name):
            found[*classes, target.id] = node
    return found


def _is_a_comparer(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """An operator may have an `eps` and assert something too, but it returns a result."""
    if _COMPARES.search(function.name):
        return True
    code = ast.unparse(function)
    only_asserts = re.search(r"assert", code, re.IGNORECASE) and not re.search(r"\breturn .", code)
    has_a_bound = any(map(_TOLERANCE.search, re.findall(r"\w+", code)))
    return has_a_bound and bool(only_asserts or _MAY_COMPARE.search(function.name))


def _may_loosen(old: ast.stmt, new: ast.stmt) -> bool:
    """Any other edit to a function that compares may well mend it."""
    if ast.dump(old) == ast.dump(new):
        return False
    if not isinstance(new, _FUNCTIONS):
        return True

    def less_numbers(node: ast.stmt) -> str:
        return re.sub(r"Constant\(value=[\d.e+-]+\)", "", ast.dump(node))

    def strictness(node: ast.stmt) -> int:
        words = re.findall(r"\b(assert|raise\b|return$)", ast.unparse(node), re.MULTILINE)
        return len(words) - 2 * words.count("return")

    return less_numbers(old) == less_numbers(new) or strictness(new) < strictness(old)


def _with_members(
    source: bytes, own: Members, other: bytes, theirs: Members, keys: list[tuple[str, ...]]
) -> bytes:
    def span(node: ast.stmt) -> slice:
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        return slice(first - 1, node.end_lineno)

    lines, other_lines = source.splitlines(keepends=True), (other + b"\n").splitlines(keepends=True)
    for key in sorted(keys, key=lambda key: -own[key].lineno):
        lines[span(own[key])] = other_lines[span(theirs[key])]
    return b"".join(lines)


class _Readers:
    """Looks for a name in all Python files of a commit."""

    def __init__(self, git: Repository, commit: str, is_test: PathTest) -> None:
        self._git = git
        self._commit = commit
        self._is_test = is_test

    def only_judge_by(self, name: str, node: ast.stmt, depth: int = 0) -> bool:
        """Whether no code reads it, and some test holds another value against it."""
        listing = self._git.attempt("grep", "-lzwF", "-e", name, self._commit, "--", "*.py") or ""
        paths = [entry.partition(":")[2] for entry in listing.split("\0") if entry]
        is_a_standard = False
        for path in sorted(paths, key=self._is_test)[:MAX_FILES]:
            for around in _uses(_parsed(self._git.file_at(self._commit, path) or b""), name):
                if self._is_test(path):
                    is_a_standard |= isinstance(node, _FUNCTIONS) or _is_a_standard(name, around)
                    continue
                reader = next((outer for outer in around if isinstance(outer, _FUNCTIONS)), None)
                if not (reader and _is_a_comparer(reader) and depth < 2):
                    return False
                if reader.name != name:
                    if not self.only_judge_by(reader.name, reader, depth + 1):
                        return False
                    is_a_standard = True
        return is_a_standard


def _uses(
    node: ast.AST, name: str, around: tuple[ast.AST, ...] = ()
) -> Iterator[tuple[ast.AST, ...]]:
    """Each with the nodes around it, from the outermost to itself."""
    around = (*around, node)
    is_read = isinstance(getattr(node, "ctx", None), ast.Load)
    if is_read and name in (getattr(node, "id", None), getattr(node, "attr", None)):
        yield around
    for child in ast.iter_child_nodes(node):
        yield from _uses(child, name, around)


def _is_a_standard(name: str, around: tuple[ast.AST, ...]) -> bool:
    """In `assert WARP == 32` the constant is under test. In `assert width() == WIDTH` it is not."""
    for outer, inner in reversed(list(itertools.pairwise(around))):
        if isinstance(outer, ast.keyword) and _TOLERANCE.search(outer.arg or ""):
            return True
        if isinstance(inner, ast.keyword) and inner.arg is None and _compares(outer):
            return True
        operands = _operands(outer)
        if inner not in operands:
            continue
        others = [part for other in operands if other is not inner for part in ast.walk(other)]
        if not any(isinstance(part, ast.Name) for part in others):
            return False
        is_a_bound = isinstance(outer, ast.Compare) and isinstance(
            outer.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE
        )
        return inner is not operands[0] or (is_a_bound and bool(_TOLERANCE.search(name)))
    return bool(_TOLERANCE.search(name))


def _operands(node: ast.AST) -> list[ast.expr]:
    """Of a comparison. What is tested comes first, as a rule."""
    if isinstance(node, ast.Compare) and not isinstance(node.ops[0], ast.In | ast.NotIn):
        return [node.left, *node.comparators]
    is_a_check = isinstance(node, ast.Call) and len(node.args) > 1 and _compares(node)
    return getattr(node, "args", []) if is_a_check else []


def _compares(node: ast.AST) -> bool:
    name = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
    return bool(_COMPARES.search(name))
