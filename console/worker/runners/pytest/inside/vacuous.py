"""Sees a statement that is executed, and still checks nothing.

`all` holds for no values, and a call that has become a generator does no work.
"""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Iterator
from typing import Any

from .recompile import FUNCTIONS, Ancestry

_NAME = "_console_vacuous"
_OVER_ALL_VALUES = ("all", "allclose")


class VacuousWatch:
    """Edited statements hand it their values. The state is, by statement, whether any had work."""

    def __init__(self) -> None:
        self._had_work: dict[str, bool] = {}
        setattr(builtins, _NAME, self)

    def begin(self) -> None:
        self._had_work = {}

    def were_idle(self) -> list[str]:
        return [description for description, had_work in self._had_work.items() if not had_work]

    def values(self, description: str, values: Any) -> Any:
        self._had_work.setdefault(description, False)
        if isinstance(values, Iterator):
            return self._counting(description, values)
        try:
            shape = getattr(values, "shape", None)
            self._had_work[description] |= len(values) > 0 if shape is None else 0 not in shape
        except Exception:  # it has no size
            self._had_work[description] = True
        return values

    def _counting(self, description: str, values: Iterator[Any]) -> Iterator[Any]:
        for value in values:
            self._had_work[description] = True
            yield value

    def result(self, description: str, result: Any) -> None:
        is_unstarted = (
            inspect.isgenerator(result) and inspect.getgeneratorstate(result) == "GEN_CREATED"
        )
        self._had_work[description] = self._had_work.get(description) or not is_unstarted

    def edit(self, ancestry: Ancestry, place: str, was_false: bool) -> bool:
        """Returns whether there was anything to watch. `was_false`: an assertion failed there."""
        statement = ancestry[-1]
        calls = [c for s in _with_inputs(ancestry) for c in _wanted_calls(s)] if was_false else []
        for call in calls:
            description = f"the check at `{place}`, which now holds for no values at all"
            if call.args and not _is_an_axis(call):
                call.args[0] = _handed_over("values", description, call.args[0])
            elif isinstance(call.func, ast.Attribute):
                call.func.value = _handed_over("values", description, call.func.value)
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            description = f"the call at `{place}`, whose generator is never started"
            statement.value = _handed_over("result", description, statement.value)
            return True
        return bool(calls)


def _with_inputs(ancestry: Ancestry) -> list[ast.AST]:
    """What a statement tests, and what its names were assigned just before."""
    statement = ancestry[-1]
    tested = getattr(statement, "test", None) or getattr(statement, "value", None)
    if tested is None:
        return []
    if isinstance(statement, ast.If):  # it fails where its condition holds
        tested = ast.UnaryOp(ast.Not(), tested)
    names = {node.id for node in _positive_parts(tested) if isinstance(node, ast.Name)}
    function = [node for node in ancestry if isinstance(node, FUNCTIONS)][-1]
    assigned = [
        node.value
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and node.lineno < statement.lineno
        if getattr(node.targets[0], "id", "") in names
    ]
    return [tested, *assigned]


def _positive_parts(node: ast.AST, is_positive: bool = True) -> Iterator[ast.AST]:
    """Those that must be true for the whole to be."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield from _positive_parts(node.operand, not is_positive)
    elif isinstance(node, ast.BoolOp):
        for value in node.values:
            yield from _positive_parts(value, is_positive)
    elif is_positive:
        yield node
        if isinstance(node, ast.Call) and _name_of(node) in ("assertTrue", "assert_", "bool"):
            yield from _positive_parts(node.args[0]) if node.args else ()
        elif isinstance(node, ast.Call) and _name_of(node) == "item":
            yield from _positive_parts(getattr(node.func, "value", node.func))


def _wanted_calls(node: ast.AST) -> list[ast.Call]:
    calls = [part for part in _positive_parts(node) if isinstance(part, ast.Call)]
    return [c for c in calls if _name_of(c) in _OVER_ALL_VALUES and not _wants_an_absence(c)]


def _wants_an_absence(call: ast.Call) -> bool:
    """As `all("fallback" not in line for line in log)` does. An empty log is then the goal."""
    check = getattr(call.args[0], "elt", None) if call.args else None
    if not isinstance(check, ast.Compare):
        return False
    return isinstance(check.left, ast.Constant) and isinstance(check.ops[0], ast.NotIn)


def _is_an_axis(call: ast.Call) -> bool:
    return ast.unparse(call.args[0]).lstrip("-").isdigit() and _name_of(call) == "all"


def _name_of(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _handed_over(method: str, description: str, value: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(_NAME, ast.Load()), method, ast.Load())
    call = ast.Call(function, [ast.Constant(description), value], [])
    return ast.fix_missing_locations(ast.copy_location(call, value))
