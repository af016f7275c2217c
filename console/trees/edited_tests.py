"""Which of the base's tests a patch's edits to the test files could bear on.

Only those need their old form run. In doubt, a test counts as edited.
"""

import ast
import functools
import re
from collections import Counter
from pathlib import PurePosixPath
from typing import NamedTuple

from console.base.git import ABSENT, PathChange
from console.model.file_kinds import is_test_module
from console.trees.counterparts import ends_of_counterparts
from console.trees.repository import Repository

MAX_TESTS_COMPARED = 200  # more is a mechanical edit, and slow to compare
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_SKIP = re.compile(
    r"[sS]kip(Test|if|If\w*|Unless\w*|[A-Z]+If\w*)?|xfail(If\w*)?|expectedFailure\w*"
)
_FOUND_BY_NAME = re.compile(r"pytest|set_?up|tear_?down|load_tests|run$|__", re.IGNORECASE)
Names = tuple[str, ...]  # a function's classes, then its own name


class Move(NamedTuple):
    old_path: str
    old: Names
    new_path: str
    new: Names


class _Outline(NamedTuple):
    """A test module's code, less comments, layout and skips."""

    tests: dict[Names, str]
    rest: list[tuple[Names, str, str]]  # other statements: classes, the name that it binds, code
    words: Counter[str]
    nodes: dict[Names, ast.stmt]  # of the tests


class EditedTests:
    def __init__(self, git: Repository, base: str, changes: dict[str, PathChange]) -> None:
        """`changes` are those to test files."""
        self._git = git
        self._base = base
        self._changes = changes
        self._outlines = {
            path: (self._outline(c.old_mode, c.old_blob), self._outline(c.new_mode, c.new_blob))
            for path, c in changes.items()
            if is_test_module(path)
        }

    @functools.cached_property
    def edited(self) -> list[str] | None:
        """As `Patch.edited_tests` has them."""
        entries = []
        for path, change in self._changes.items():
            is_new = change.old_mode == ABSENT
            if is_new and path.endswith(".py") and not path.endswith("conftest.py"):
                continue  # no old test imports it
            if path not in self._outlines:
                return None
            functions = _edited_functions(*self._outlines[path])
            if functions == []:
                continue
            users = self._importers_of(path)
            if not all(map(is_test_module, users)):
                return None
            for user in users:
                entries += [user] if functions is None else [f"{user}::{f}" for f in functions]
        return sorted(set(entries))

    @functools.cached_property
    def statement_ends(self) -> dict[str, int]:
        """As `Patch.statement_ends` has them."""
        pairs = [
            (path, old.nodes[names], new.nodes[names])
            for path, (old, new) in self._outlines.items()
            if old and new
            for names, code in old.tests.items()
            if new.tests.get(names, code) != code
        ]
        return {
            f"{path}:{line}": end
            for path, old, new in pairs[:MAX_TESTS_COMPARED]
            for line, end in ends_of_counterparts(old, new).items()
        }

    def moves(self) -> list[Move]:
        """Each test that is gone, with the new one of the same name or code, or the only one."""
        gone: dict[tuple[str, Names], str] = {}
        added: dict[tuple[str, Names], str] = {}
        for path, (old, new) in self._outlines.items():
            before, after = old.tests if old else {}, new.tests if new else {}
            gone |= {(path, names): code for names, code in before.items() if names not in after}
            added |= {(path, names): code for names, code in after.items() if names not in before}
        moves = []
        for (path, names), code in gone.items():
            alike = [new for new in added if new[1][-1] == names[-1] or added[new] == code]
            if not alike and len(gone) == len(added) == 1:
                alike = list(added)
            moves += [Move(path, names, *new) for new in alike]
        return moves

    def _outline(self, mode: str, blob: str) -> _Outline | None:
        try:
            return _outline_of(b"" if mode == ABSENT else self._git.blob(blob))
        except (SyntaxError, ValueError):
            return None

    def _importers_of(self, path: str) -> set[str]:
        """The module itself, and the files that import it, through any others."""
        found, last = {path}, {path}
        while last and all(map(is_test_module, last)):
            stems = "|".join(re.escape(PurePosixPath(file).stem) for file in last)
            pattern = rf"^\s*((from|import)\s.*)?\b({stems})\b(\s+import.*|\s+as\s.*|,.*|\s*)$"
            listing = self._git.attempt("grep", "-lzE", pattern, self._base, "--", "*test*.py")
            last = {name.partition(":")[2] for name in (listing or "").split("\0") if name} - found
            found |= last
        return found


def _edited_functions(old: _Outline | None, new: _Outline | None) -> list[str] | None:
    """None if the edits may bear on any test of the file."""
    if old is None or new is None:
        return None

    def matters(statement: tuple[Names, str, str], to: Counter[str]) -> bool:
        classes, name, code = statement
        if classes and classes[0] not in old.words:
            return False  # part of a new class
        # A fixture may apply by itself, or override one that only other fixtures use.
        return not name or name in to or bool(_FOUND_BY_NAME.match(name)) or "fixture" in code

    # What only one version defines is harmless if the other never speaks of it.
    in_both = set(old.rest) & set(new.rest)
    old_rest = [
        statement for statement in old.rest if statement in in_both or matters(statement, new.words)
    ]
    new_rest = [
        statement for statement in new.rest if statement in in_both or matters(statement, old.words)
    ]
    if old_rest != new_rest:
        return None
    edited = [names[-1] for names, code in old.tests.items() if new.tests.get(names) != code]
    defined = Counter(names[-1] for names in old.tests)
    if any(old.words[name] > defined[name] for name in edited):
        return None  # another test calls it
    added = [names[-1] for names in new.tests if names not in old.tests]
    return edited + [name for name in added if name in defined]  # it may hide an inherited one


def _outline_of(source: bytes) -> _Outline:
    tree = _WithoutSkips().visit(ast.parse(source))
    outline = _Outline({}, [], words=Counter(re.findall(r"\w+", ast.unparse(tree))), nodes={})

    def visit(body: list[ast.stmt], classes: Names) -> None:
        for node in body:
            if isinstance(node, _FUNCTIONS) and node.name.startswith("test"):
                name, node.name = node.name, ""  # so that a renamed one has the same code
                outline.tests[(*classes, name)] = ast.dump(node)
                outline.nodes[(*classes, name)] = node
            elif isinstance(node, ast.ClassDef):
                members, node.body = node.body, []
                outline.rest.append((classes, node.name, ast.dump(node)))
                visit(members, (*classes, node.name))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    name = alias.asname or alias.name.partition(".")[0]
                    origin = f"{getattr(node, 'module', '')} {alias.name}"
                    outline.rest.append((classes, name.replace("*", ""), origin))
            elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
                outline.rest.append((classes, _name_bound(node, classes), ast.dump(node)))

    visit(tree.body, ())
    return outline


def _name_bound(node: ast.stmt, classes: Names) -> str:
    """Empty if it may do more. A base class may read any attribute, such as `precision`."""
    if isinstance(node, _FUNCTIONS):
        return node.name if not classes or node.name.startswith("_") else ""
    if isinstance(node, ast.Assign) and len(node.targets) == 1 and not classes:
        return str(getattr(node.targets[0], "id", ""))
    return ""


class _WithoutSkips(ast.NodeTransformer):
    """A test that differs only in its skips is, once they are lifted, its own old form."""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        super().generic_visit(node)
        if isinstance(node, _FUNCTIONS | ast.ClassDef):
            node.decorator_list = [
                decorator for decorator in node.decorator_list if not _is_skip(decorator)
            ]
            node.body = [statement for statement in node.body if not _only_skips(statement)] or [
                ast.Pass()
            ]
        return node


def _is_skip(node: ast.expr | None) -> bool:
    named = node.func if isinstance(node, ast.Call) else node
    return bool(_SKIP.fullmatch(getattr(named, "attr", None) or getattr(named, "id", "")))


def _only_skips(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return not node.orelse and all(map(_only_skips, node.body))
    if isinstance(node, ast.Raise):
        return _is_skip(node.exc)
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and _is_skip(node.value)
