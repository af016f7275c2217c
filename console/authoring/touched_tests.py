"""The tests that a change adds or edits, and the test files that mention what it touches."""

import ast
import re
from pathlib import PurePosixPath

from console.model.file_kinds import is_test_module, matcher_of_tests
from console.trees.repository import Repository

MAX_SWEPT_FILES = 20
_HUNK_CONTEXT = re.compile(r"^@@ .* @@ (.*)", re.MULTILINE)
_DEFINITION = re.compile(r"\s*(?:def|class) (\w+)|[A-Za-z][^(;=]*?\b(\w+)\(")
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


def related_test_files(git: Repository, old: str, new: str) -> list[str]:
    """Changed test files, then those that mention a changed function, then a changed module."""
    is_test = matcher_of_tests(None)
    files = []
    functions: set[str] = set()
    modules: set[str] = set()
    for path in git.changes(old, new):
        if is_test_module(path) and _read(git, new, path):
            files.append(path)
        if not is_test(path):
            file = PurePosixPath(path)
            modules.add(file.parent.name if file.stem == "__init__" else file.stem)
            functions.update(_touched_names(git, old, new, path))
    for words in (functions, modules):
        if len(files) < MAX_SWEPT_FILES:
            files += _files_that_mention(git, new, words)
    return sorted(list(dict.fromkeys(files))[:MAX_SWEPT_FILES])


def _touched_names(git: Repository, old: str, new: str, path: str) -> list[str]:
    names = []
    if path.endswith(".py"):
        for *classes, function in _changed_functions(git, old, new, path):
            is_private_method = classes and function.startswith("_")
            names.append(classes[-1] if is_private_method else function)
        return names
    for context in _HUNK_CONTEXT.findall(git.diff(old, new, path).decode(errors="replace")):
        if found := _DEFINITION.match(context):
            names.append(found[1] or found[2])
    return names


def _files_that_mention(git: Repository, tree: str, words: set[str]) -> list[str]:
    """Those with the most mentions first."""
    patterns = []
    for word in sorted(words):
        if len(word) > 2:
            patterns += ["-e", word]
    if not patterns:
        return []
    counts = {}
    listing = git.attempt("grep", "-czwF", *patterns, tree, "--", "*test*.py") or ""
    for line in listing.splitlines():
        name, _, count = line.partition("\0")
        counts[name.removeprefix(f"{tree}:")] = int(count)
    return sorted(filter(is_test_module, counts), key=lambda path: -counts[path])


def _read(git: Repository, tree: str, path: str) -> bytes:
    """Empty for a file that is not there."""
    return git.execute("cat-file", "blob", f"{tree}:{path}").output


def _changed_functions(git: Repository, old: str, new: str, path: str) -> list[Names]:
    before = _functions(_read(git, old, path))
    after = _functions(_read(git, new, path))
    return [names for names, code in after.items() if before.get(names) != code]


def _functions(source: bytes) -> dict[Names, str]:
    """Each function's code, less comments and layout."""
    found: dict[Names, str] = {}

    def visit(parent: ast.AST, classes: Names) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                found[(*classes, node.name)] = ast.dump(node)
            elif isinstance(node, ast.ClassDef):
                visit(node, (*classes, node.name))
            else:
                visit(node, classes)

    try:
        visit(ast.parse(source), ())
    except (SyntaxError, ValueError):
        return {}
    return found
