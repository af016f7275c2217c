"""Changes functions that are already imported, through their syntax trees. Line numbers stay."""

from __future__ import annotations

import ast
import copy
import os
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any

from . import heap
from .wire import Real

if TYPE_CHECKING:  # the worker reads sources too, and may have no pytest
    import pytest

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
Ancestry = list[ast.stmt]  # a statement, after all those around it


def blocks_of(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements right inside a node."""
    for name in ("body", "orelse", "finalbody"):
        if isinstance(block := getattr(node, name, None), list):
            yield block
    for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
        yield part.body


class Source:
    """One file. Edit its `tree`, say so with `edited`, and then `install` the edits.

    It remembers the outermost function around each edit, and compiles only those. A live function
    gets the new code that has its name and first line.
    """

    def __init__(self, path: str) -> None:
        with Real.open(path, "rb") as file:
            self._text = file.read()
        self.path = path
        self.tree = ast.parse(self._text)
        self._edited: dict[ast.stmt, Ancestry] = {}  # outermost functions, with their classes

    def ancestry_at(self, line: int) -> Ancestry:
        ancestry: Ancestry = []
        node: ast.AST = self.tree
        while True:
            inside = (statement for block in blocks_of(node) for statement in block)
            found = next((s for s in inside if s.lineno <= line <= (s.end_lineno or 0)), None)
            if found is None:
                return ancestry
            ancestry.append(found)
            node = found

    def block_of(self, ancestry: Ancestry) -> list[ast.stmt]:
        """The list that holds the statement."""
        parent = ancestry[-2] if len(ancestry) > 1 else self.tree
        return next(block for block in blocks_of(parent) if ancestry[-1] in block)

    def edited(self, ancestry: Ancestry) -> None:
        for depth, node in enumerate(ancestry):
            if isinstance(node, FUNCTIONS):
                self._edited[node] = [c for c in ancestry[:depth] if isinstance(c, ast.ClassDef)]
                return

    def install(self, functions: list[FunctionType], config: pytest.Config) -> list[FunctionType]:
        """Gives the file's live functions their edited code. Returns those that got it."""
        if not (functions and self._edited):
            return []
        module = self._module_of_edits()
        if "@pytest_ar" in functions[0].__globals__:  # pytest has rewritten its asserts
            from _pytest.assertion.rewrite import rewrite_asserts

            rewrite_asserts(module, self._text, self.path, config)
        file = functions[0].__code__.co_filename
        compiled = compile(module, file, "exec", dont_inherit=True)
        codes = {(code.co_name, code.co_firstlineno): code for code in _codes_in(compiled)}
        changed = []
        for function in functions:
            old = function.__code__
            new = codes.get((old.co_name, old.co_firstlineno))
            if new and new.co_freevars == old.co_freevars and old.co_name != "<lambda>":
                function.__code__ = new
                changed.append(function)
        return changed

    def _module_of_edits(self) -> ast.Module:
        """A test file can be huge, so only the edited functions are compiled."""
        imports = [node for node in self.tree.body if isinstance(node, ast.ImportFrom)]
        body: list[ast.stmt] = [node for node in imports if node.module == "__future__"]
        for node, classes in self._edited.items():
            for around in reversed(classes):
                shell: Any = copy.copy(around)
                shell.body = [node]
                node = shell
            body.append(node)
        return ast.Module(body=body, type_ignores=[])


def live_functions(paths: set[str]) -> dict[str, list[FunctionType]]:
    """By file. Decorators hide a function from its module, but not from the garbage collector."""
    names = {os.path.basename(path) for path in paths}
    found: dict[str, list[FunctionType]] = {path: [] for path in paths}
    real_paths: dict[str, str] = {}
    for function in heap.functions():
        file = function.__code__.co_filename
        # Hypothesis gives its wrapper the test's file and line, but not its globals.
        if file.rpartition("/")[2] in names and function.__globals__.get("__file__") == file:
            path = real_paths.get(file) or real_paths.setdefault(file, os.path.realpath(file))
            found.get(path, []).append(function)
    return found


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes_in(constant)
