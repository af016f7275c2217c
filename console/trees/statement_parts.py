"""The parts of a statement that Python may pass over. For `reach`, each counts by itself."""

import ast
import copy
from collections.abc import Iterator

from console.model.job import Statement

# Their scope differs between versions of Python.
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def outline(node: ast.AST) -> str:
    """Its code, less the bodies of lambdas."""
    if any(isinstance(inner, ast.Lambda) for inner in ast.walk(node)):
        node = copy.deepcopy(node)
        for inner in ast.walk(node):
            if isinstance(inner, ast.Lambda):
                inner.body = ast.Constant(None)
    return ast.dump(node)


def in_parts(whole: Statement, node: ast.AST, old_outlines: set[str]) -> list[Statement]:
    """Gives each changed line to the innermost part that it lies in."""
    inner = _parts_of(node, whole.scope, outline(node) in old_outlines)
    parts = [part._replace(depth=whole.depth, is_whole=False) for part in inner]
    parts.append(whole._replace(lines=[]))
    for line in whole.lines:
        next(part for part in parts if part.first <= line <= part.last).lines.append(line)
    return [part for part in parts if part.lines]


def _parts_of(node: ast.AST, scope: str, with_lambdas: bool) -> Iterator[Statement]:
    """Inner ones first. A lambda shares its line, so it is a part only if nothing else changed."""
    if isinstance(node, _COMPREHENSIONS) or (isinstance(node, ast.Lambda) and not with_lambdas):
        return
    if isinstance(node, ast.Lambda):
        yield from _parts_of(node.body, "<lambda>", with_lambdas)
        yield Statement([], node.lineno, _lines(node)[-1], "<lambda>")
        return
    for child in ast.iter_child_nodes(node):
        yield from _parts_of(child, scope, with_lambdas)
    if isinstance(node, ast.IfExp):
        always, sometimes = node.test, [node.body, node.orelse]
    elif isinstance(node, ast.BoolOp):
        always, *sometimes = node.values
    else:
        return
    for part in sometimes:
        others = {
            line for other in (always, *sometimes) if other is not part for line in _lines(other)
        }
        if others.isdisjoint(lines := _lines(part)):
            yield Statement([], lines[0], lines[-1], scope)


def _lines(node: ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
