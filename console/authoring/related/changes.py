"""The Python functions, and among them the tests, that a change adds or edits."""

import ast
import re
import warnings

from console.model.file_kinds import is_test_module
from console.trees.repository import Repository

Names = tuple[str, ...]  # a function's classes, then its own name


def changed_tests(git: Repository, old: str, new: str) -> list[str]:
    """As entries for a recipe."""
    entries = []
    for path in filter(is_test_module, git.changes(old, new)):
        for *classes, function in _changed_functions(git, old, new, path):
            if not function.startswith("test"):
                continue
            if any(map(_is_mixin, classes)):  # it is collected under the classes that inherit it
                classes = []
            entries.append("::".join([path, *classes, function]))
    return list(dict.fromkeys(entries))


def _is_mixin(name: str) -> bool:
    return "Test" not in name or bool(re.search("Mixin|Base|Template", name))


def changed_names(git: Repository, old: str, new: str, path: str) -> list[str]:
    """Those that a test would use. Nothing calls `forward` or a private method by its name."""
    names = []
    for *classes, function in _changed_functions(git, old, new, path):
        is_hidden = function.startswith("_") or function in ("forward", "backward")
        names.append(classes[-1] if classes and is_hidden else function)
    return list(dict.fromkeys(names))


def _changed_functions(git: Repository, old: str, new: str, path: str) -> list[Names]:
    """A file that is not there has none."""
    before = _functions(git.file_at(old, path) or b"")
    after = _functions(git.file_at(new, path) or b"")
    return [names for names, code in after.items() if before.get(names) != code]


def _functions(source: bytes) -> dict[Names, str]:
    """Each function's code, less comments and layout."""
    found: dict[Names, str] = {}

    def visit(parent: ast.AST, classes: Names) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                if not any("fixture" in ast.unparse(mark) for mark in node.decorator_list):
                    found[(*classes, node.name)] = ast.dump(node)
            elif isinstance(node, ast.ClassDef):
                visit(node, (*classes, node.name))
            else:
                visit(node, classes)

    try:
        with warnings.catch_warnings(action="ignore"):
            visit(ast.parse(source), ())
    except (SyntaxError, ValueError, RecursionError):
        return {}
    return found
