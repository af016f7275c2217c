"""Tells a Python file's doctests from its code."""

import ast
from typing import NamedTuple

_Owner = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


class _Docstring(NamedTuple):
    owner: _Owner
    literal: ast.Expr | None
    text: str

    @property
    def examples(self) -> list[str]:
        """Each from its prompt to the next empty line. Prose is no test."""
        parts = "\n".join(line.strip() for line in self.text.splitlines()).split("\n\n")
        return [part[part.index(">>>") :].strip() for part in parts if ">>>" in part]


def with_doctests_of(other: bytes, source: bytes) -> bytes:
    """The source, with the other version's docstrings wherever their examples differ."""
    try:
        own, theirs = _docstrings(source), _docstrings(other)
    except (SyntaxError, ValueError):
        return source
    edits = []
    for name, docstring in own.items():
        if name in theirs and theirs[name].examples != docstring.examples:
            edits.append(_replacement(source, docstring, theirs[name].text))
    for start, end, text in sorted(edits, reverse=True):
        source = source[:start] + text + source[end:]
    return source


def differ_only_in_doctests(old: bytes, new: bytes) -> bool:
    blend = with_doctests_of(new, old)
    return blend != old and ast.dump(ast.parse(blend)) == ast.dump(ast.parse(new))


def _docstrings(source: bytes) -> dict[tuple[str, ...], _Docstring]:
    found = {}

    def visit(node: ast.AST, names: tuple[str, ...]) -> None:
        if isinstance(node, _Owner) and node.body:
            names = (*names, getattr(node, "name", ""))
            while names in found:  # as with a property and its setter
                names = (*names, "again")
            text = ast.get_docstring(node, clean=False)
            first = node.body[0]
            literal = first if text is not None and isinstance(first, ast.Expr) else None
            found[names] = _Docstring(node, literal, text or "")
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                visit(child, names)

    visit(ast.parse(source), ())
    return found


def _replacement(source: bytes, docstring: _Docstring, text: str) -> tuple[int, int, bytes]:
    """Where to cut the source, and what to put there."""
    lines = source.splitlines(keepends=True)

    def offset(line: int | None, column: int | None) -> int:
        mark = len(source) - len(source.removeprefix(b"\xef\xbb\xbf")) if line == 1 else 0
        return sum(map(len, lines[: (line or 1) - 1])) + mark + (column or 0)

    literal = ascii(text).encode()
    if old := docstring.literal:
        return (
            offset(old.lineno, old.col_offset),
            offset(old.end_lineno, old.end_col_offset),
            literal,
        )
    first = docstring.owner.body[0]
    line = min(node.lineno for node in [first, *getattr(first, "decorator_list", [])])
    indent = lines[line - 1][: first.col_offset]
    start = offset(line, first.col_offset)
    return start, start, literal + (b"; " if indent.strip() else b"\n" + indent)
