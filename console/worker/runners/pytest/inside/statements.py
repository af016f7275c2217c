"""Chooses the statements that a test must execute, from those at which it failed before."""

from __future__ import annotations

import ast
import re

from .recompile import FUNCTIONS, Ancestry, Source

_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_WITHS = (ast.With, ast.AsyncWith)
_CALLS_THAT_FAIL = ("fail", "xfail", "exit", "_exit", "abort")
_EXPECTS_AN_ERROR = re.compile(r"raises|warns|^assert", re.IGNORECASE)


def statements_to_watch(calls: list[tuple[Source, int]]) -> list[tuple[Source, Ancestry]]:
    """`calls` leads from the test's own statement into its helpers."""
    chosen = []
    callee_only_fails = False
    for depth, (source, line) in reversed(list(enumerate(calls))):
        ancestry: Ancestry | None = _statement_at(source, line)
        if not ancestry or not _in_function(ancestry):
            callee_only_fails = False
            continue
        if callee_only_fails or _only_fails(ancestry[-1]):
            ancestry = _stand_in(source, ancestry)
        callee_only_fails = ancestry is None
        is_shared_helper = depth > 0 and (source is not calls[0][0] or _is_nested(ancestry or []))
        if ancestry and is_shared_helper:
            ancestry = _start_of_loop(ancestry)
        if ancestry:
            chosen.append((source, ancestry))
    return chosen[::-1]


def described(statement: ast.stmt, path: str) -> str:
    code = ast.unparse(statement).partition("\n")[0][:100].replace("`", "'")
    return f"`{code}` at `{path}:{statement.lineno}`"


def _in_function(ancestry: Ancestry) -> Ancestry:
    """The statements below the innermost function. All of them in a script's own code."""
    depths = [depth for depth, node in enumerate(ancestry) if isinstance(node, FUNCTIONS)]
    return ancestry[depths[-1] + 1 :] if depths else ancestry


def _is_nested(ancestry: Ancestry) -> bool:
    return sum(isinstance(node, FUNCTIONS) for node in ancestry) > 1


def _up_to(ancestry: Ancestry, node: ast.stmt) -> Ancestry:
    return ancestry[: ancestry.index(node) + 1]


def _statement_at(source: Source, line: int) -> Ancestry:
    ancestry = source.ancestry_at(line)
    for node in _in_function(ancestry):
        # The rest of such a block is rightly cut short once the expected error comes.
        if isinstance(node, _WITHS) and any(_expects_an_error(i.context_expr) for i in node.items):
            return _up_to(ancestry, node)
        # Its body may be on that line too.
        if isinstance(node, ast.If) and node.lineno == line and not _asserts(ancestry[-1]):
            return _up_to(ancestry, node)
        # A fix rightly takes away the error that a handler looks at.
        if any(part.lineno <= line <= part.end_lineno for part in getattr(node, "handlers", ())):
            return _up_to(ancestry, node)
    return ancestry


def _asserts(node: ast.stmt) -> bool:
    is_call = isinstance(node, ast.Expr) and _name_called(node.value).startswith("assert")
    return is_call or isinstance(node, ast.Assert)


def _name_called(node: ast.expr) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", None) or getattr(function, "id", ""))


def _expects_an_error(context: ast.expr) -> bool:
    return bool(_EXPECTS_AN_ERROR.search(_name_called(context)))


def _only_fails(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assert):
        return _is_constant(node.test) is False
    call = node.value if isinstance(node, (ast.Expr, ast.Return)) else None
    if not isinstance(call, ast.Call):
        return isinstance(node, ast.Raise)
    name = _name_called(call)
    if name in ("assertTrue", "assertFalse") and call.args:
        return _is_constant(call.args[0]) is (name == "assertFalse")
    return name in _CALLS_THAT_FAIL


def _is_constant(node: ast.expr) -> bool | None:
    """Its truth, or None if it is no constant."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        truth = _is_constant(node.operand)
        return None if truth is None else not truth
    return bool(node.value) if isinstance(node, ast.Constant) else None


def _stand_in(source: Source, ancestry: Ancestry) -> Ancestry | None:
    """For a statement that can only fail: what decides whether it is reached. None if nothing."""
    for node in reversed(_in_function(ancestry)):
        here = _up_to(ancestry, node)
        if node is not ancestry[-1] and not isinstance(node, _WITHS):
            while _is_elif(here):
                here = here[:-1]
            return here
        block = source.block_of(here)
        for earlier in reversed(block[: block.index(node)]):
            if any(isinstance(inner, (ast.Return, ast.Continue)) for inner in ast.walk(earlier)):
                return [*here[:-1], earlier]
    return None


def _is_elif(ancestry: Ancestry) -> bool:
    parent, node = [None, *ancestry][-2:]
    return isinstance(parent, ast.If) and isinstance(node, ast.If) and parent.orelse == [node]


def _start_of_loop(ancestry: Ancestry) -> Ancestry | None:
    """A general helper may rightly take another branch now. It only must not loop over nothing."""
    for node in reversed(_in_function(ancestry)[:-1]):
        if isinstance(node, _LOOPS):
            return [*_up_to(ancestry, node), node.body[0]]
    return None
