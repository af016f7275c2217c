"""The names in a Python file that a change affects, and the tests that it edits."""

import ast
import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from console.trees.python_source import parsed

Names = tuple[str, ...]  # a definition's classes, then its own name
NAMELESS: Names = ("",)  # the statements of a module that bind nothing
MAX_METHODS = 12  # whoever uses a class with no more is likely to meet each of them
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_IMPORTS = ast.Import | ast.ImportFrom
_CALLED_UNSEEN = re.compile(r"__\w+__$|forward$|backward$|set_?up|tear_?down", re.IGNORECASE)
_WORD = re.compile(r"\w+")


class Outline:
    """A file's functions, classes and variables. One that cannot be parsed has only NAMELESS."""

    def __init__(self, source: str) -> None:
        self._lines = source.split("\n")
        self.nodes: dict[Names, list[ast.stmt]] = {}
        self._words: dict[Names, set[str]] = {}
        module = parsed(source)
        self._add(module.body if module else [ast.Expr(ast.Name(source))], ())

    def _add(self, body: list[ast.stmt], classes: Names) -> None:
        for node in body:
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                continue  # a docstring
            if isinstance(node, ast.ClassDef):
                members, node.body = node.body, []
                node.end_lineno = members[0].lineno - 1
                self.nodes.setdefault((*classes, node.name), []).append(node)
                self._add(members, (*classes, node.name))
            elif isinstance(node, _FUNCTIONS):
                node.body = node.body[ast.get_docstring(node) is not None :]
                self.nodes.setdefault((*classes, node.name), []).append(node)
            elif isinstance(node, ast.If | ast.Try | ast.With):
                blocks = [getattr(node, part, []) for part in ("body", "orelse", "finalbody")]
                blocks += [handler.body for handler in getattr(node, "handlers", [])]
                self._add([statement for block in blocks for statement in block], classes)
                if isinstance(node, ast.If):
                    self._add([ast.copy_location(ast.Expr(node.test), node.test)], classes)
            else:
                for names in [classes] if classes else _bound_by(node):
                    self.nodes.setdefault(names, []).append(node)

    def code(self, names: Names) -> list[str]:
        """Less comments and layout. An import of several names is one of each."""
        return [
            f"{getattr(node, 'module', '')}" if isinstance(node, _IMPORTS) else ast.dump(node)
            for node in self.nodes.get(names, [])
        ]

    def words(self, names: Names) -> set[str]:
        if names not in self._words:
            self._words[names] = set()
            for node in self.nodes[names]:
                if hasattr(node, "lineno") and not isinstance(node, _IMPORTS):
                    first = min(
                        part.lineno for part in (node, *getattr(node, "decorator_list", ()))
                    )
                    text = "\n".join(
                        self._lines[first - 1 : max(node.end_lineno or 0, node.lineno)]
                    )
                    self._words[names].update(_WORD.findall(text))
        return self._words[names]

    def users_of(self, words: Iterable[str]) -> set[Names]:
        wanted = set(words)
        return {names for names in self.nodes if not wanted.isdisjoint(self.words(names))}

    def with_users(
        self, start: set[Names], only_of_private: bool = False, most: float = math.inf
    ) -> set[Names]:
        """Those, and what uses one of them in this file, through others, until there are `most`."""
        found, last = set(start), start
        while last and len(found) < most:
            words = [_word_for(names) for names in last]
            words = [word for word in words if word.startswith("_") or not only_of_private]
            last = self.users_of(words) - found
            found |= last
        return found

    def spellings(self, definitions: Iterable[Names]) -> set[str]:
        """How code elsewhere uses them: as `name`, or as `.name` for a method."""
        found = set()
        for names in set(definitions) - {NAMELESS}:
            *classes, name = names
            if not _CALLED_UNSEEN.match(name):
                found.add(f".{name}" if classes else name)
            if classes and (_CALLED_UNSEEN.match(name) or self._is_met_by_all_users(names)):
                found.add(classes[-1])
        return found

    def _is_met_by_all_users(self, method: Names) -> bool:
        """A private method that nothing here calls is for a base class to call."""
        is_a_hook = method[-1].startswith("_") and self.users_of([method[-1]]) <= {method}
        return is_a_hook or sum(names[:-1] == method[:-1] for names in self.nodes) <= MAX_METHODS

    def tests_among(self, definitions: set[Names]) -> list[str] | None:
        """Their names, or their classes'. None if they may bear on any test of the file."""
        found = []
        for names in sorted(definitions):
            if names == NAMELESS or names[-1] == "pytestmark" or self._is_autouse(names):
                return None
            if (word := _word_for(names)).lower().startswith("test") or word.endswith("Test"):
                found.append(word)
        return list(dict.fromkeys(found))

    def _is_autouse(self, names: Names) -> bool:
        is_found_by_name = len(names) == 1 and _CALLED_UNSEEN.match(names[0])
        return bool(is_found_by_name or (names in self.nodes and "autouse" in self.words(names)))


def _word_for(names: Names) -> str:
    """Nothing calls `forward` or `setUp` by its name."""
    return names[-2] if names[1:] and _CALLED_UNSEEN.match(names[-1]) else names[-1]


def _bound_by(node: ast.stmt) -> Iterator[Names]:
    if isinstance(node, _IMPORTS):
        for alias in node.names:
            yield (alias.asname or alias.name.partition(".")[0].replace("*", ""),)
        return
    targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
    is_assignment = isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign)
    for target in targets:
        yield (target.id,) if is_assignment and isinstance(target, ast.Name) else NAMELESS


class Edit(NamedTuple):
    """What a change does to one file. One that is absent on a side is empty there."""

    old: Outline
    new: Outline

    def changed(self, has_exports: bool = False) -> set[Names]:
        """An import that comes or goes is no change by itself, unless the file exports it."""
        found = set()
        for names in self.old.nodes.keys() | self.new.nodes.keys():
            before, after = self.old.nodes.get(names, []), self.new.nodes.get(names, [])
            is_import = all(isinstance(node, _IMPORTS) for node in before + after)
            matters = not is_import or has_exports or bool(before and after)
            if matters and self.old.code(names) != self.new.code(names):
                found.add(names)
        return found

    def edited_functions(self) -> list[Names]:
        """New ones too. A change to a table of cases is left to pytest, which tells its rows."""
        return [
            names
            for names, nodes in self.new.nodes.items()
            if isinstance(nodes[-1], _FUNCTIONS)
            if _without_cases(nodes) != _without_cases(self.old.nodes.get(names, []))
        ]


def _without_cases(nodes: list[ast.stmt]) -> list[str]:
    parts: list[ast.AST] = []
    for node in nodes:
        if isinstance(node, _FUNCTIONS):
            marks = [m for m in node.decorator_list if "mark.parametrize" not in ast.unparse(m)]
            parts += [node.args, *marks, *node.body]
    return list(map(ast.dump, parts))
