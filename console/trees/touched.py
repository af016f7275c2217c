"""The tests that a change adds or edits, and the test files that mention what it touches."""

import ast
import re
from pathlib import PurePosixPath

from console.evidence.paths import test_matcher
from console.trees.repository import Repository

MOST_SWEPT_FILES = 20
_DEFINITION = re.compile(r"\s*(?:def|class) (\w+)|[A-Za-z][^(;=]*?\b(\w+)\(")


def _is_test_module(path: str) -> bool:
    return bool(re.fullmatch(r"test_.*\.py|.*_test\.py", PurePosixPath(path).name))


def _read(git: Repository, tree: str, path: str) -> bytes:
    return git.execute("cat-file", "blob", f"{tree}:{path}")[1]


def _functions(source: bytes) -> dict[tuple[str, ...], str]:
    """Each function by its classes and name, with its code less comments and layout."""
    found: dict[tuple[str, ...], str] = {}

    def visit(parent: ast.AST, owners: tuple[str, ...]) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                found[(*owners, node.name)] = ast.dump(node)
            else:
                visit(node, (*owners, node.name) if isinstance(node, ast.ClassDef) else owners)

    try:
        visit(ast.parse(source), ())
    except (SyntaxError, ValueError):
        return {}
    return found


def _changed_functions(git: Repository, old: str, new: str, path: str) -> list[tuple[str, ...]]:
    before = _functions(_read(git, old, path))
    return [names for names, code in _functions(_read(git, new, path)).items() if before.get(names) != code]


def _changed_paths(git: Repository, old: str, new: str) -> list[str]:
    return git.fields("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new)


def changed_tests(git: Repository, old: str, new: str) -> list[str]:
    entries = []
    for path in filter(_is_test_module, _changed_paths(git, old, new)):
        for names in _changed_functions(git, old, new, path):
            if names[-1].startswith("test"):
                # A mixin's tests are collected under the classes that inherit it.
                is_mixin = any("Test" not in owner or re.search("Mixin|Base|Template", owner) for owner in names[:-1])
                entries.append("::".join([path, *(names[-1:] if is_mixin else names)]))
    return list(dict.fromkeys(entries))


def related_test_files(git: Repository, old: str, new: str) -> list[str]:
    is_test = test_matcher(None)
    paths = _changed_paths(git, old, new)
    names: set[str] = set()
    modules: set[str] = set()
    for path in (path for path in paths if not is_test(path)):
        file = PurePosixPath(path)
        modules.add(file.parent.name if file.stem == "__init__" else file.stem)
        if file.suffix == ".py":
            changed = _changed_functions(git, old, new, path)
            names.update(n[-2] if n[-1].startswith("_") and len(n) > 1 else n[-1] for n in changed)
        else:
            contexts = re.findall(r"^@@ .* @@ (.*)", git.diff(old, new, path).decode(errors="replace"), re.MULTILINE)
            names.update(found[1] or found[2] for context in contexts if (found := _DEFINITION.match(context)))
    files = [path for path in paths if _is_test_module(path) and _read(git, new, path)]
    for words in (names, modules):
        patterns = [part for word in sorted(words) if len(word) > 2 for part in ("-e", word)]
        if patterns and len(files) < MOST_SWEPT_FILES:
            listing = git.attempt("grep", "-czwF", *patterns, new, "--", "*test*.py") or ""
            counts = {
                line.partition("\0")[0][len(new) + 1 :]: int(line.partition("\0")[2]) for line in listing.splitlines()
            }
            files += sorted(filter(_is_test_module, counts), key=lambda path: -counts[path])
    return sorted(list(dict.fromkeys(files))[:MOST_SWEPT_FILES])
