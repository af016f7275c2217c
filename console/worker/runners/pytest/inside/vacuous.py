"""Sees a statement that is executed, and still checks nothing.

`all` holds for no values, and a call that has become a generator does no work.
"""

from __future__ import annotations

import ast
import builtins
import inspect
import re
from collections.abc import Iterator
from typing import Any

from .recompile import FUNCTIONS, Ancestry

_NAME = "_console_vacuous"
_COMPARES_ARRAYS = re.compile(r"assert_(allclose|close|array_\w+|almost_equal)")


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
    names = {node.id for node, holds in _parts(tested) if holds and isinstance(node, ast.Name)}
    function = [node for node in ancestry if isinstance(node, FUNCTIONS)][-1]
    assigned = [
        node.value
        for node in ast.walk(function)
        if isinstance(node, ast.Assign) and node.lineno < statement.lineno
        if getattr(node.targets[0], "id", "") in names
    ]
    return [tested, *assigned]


def _parts(node: ast.AST, holds: bool = True) -> Iterator[tuple[ast.AST, bool]]:
    """The conditions in a check, each with whether it must hold or must not."""
    name = _name_of(node) if isinstance(node, ast.Call) else ""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield from _parts(node.operand, not holds)
    elif isinstance(node, ast.BoolOp):
        for value in node.values:
            yield from _parts(value, holds)
    elif isinstance(node, ast.Call) and name in ("assertTrue", "assertFalse", "bool") and node.args:
        yield from _parts(node.args[0], holds is (name != "assertFalse"))
    elif isinstance(node, ast.Call) and name == "item":
        yield from _parts(getattr(node.func, "value", node.func), holds)
    else:
        yield node, holds


def _wanted_calls(node: ast.AST) -> list[ast.Call]:
    return [
        call
        for call, holds in _parts(node)
        if isinstance(call, ast.Call) and _holds_for_nothing(call, holds)
    ]


def _holds_for_nothing(call: ast.Call, holds: bool) -> bool:
    if _COMPARES_ARRAYS.fullmatch(_name_of(call)):  # unless the other array has a shape to match
        return len(call.args) > 1 and isinstance(call.args[1], (ast.Constant, ast.UnaryOp))
    names = ("all", "allclose") if holds else ("any",)
    return _name_of(call) in names and not _wants_an_absence(call, holds)


def _wants_an_absence(call: ast.Call, holds: bool) -> bool:
    """As `not any("fallback" in line for line in log)` does. An empty log is then the goal."""
    check = getattr(call.args[0], "elt", None) if call.args else None
    if check is None:
        return not holds and isinstance(call.func, ast.Name)
    code = ast.unparse(check)
    is_negative = not holds or re.search(r"^not | not in | != ", code)
    return bool(is_negative and re.search(r"""['"]|isinstance|issubclass|category""", code))


def _is_an_axis(call: ast.Call) -> bool:
    return ast.unparse(call.args[0]).lstrip("-").isdigit() and _name_of(call) in ("all", "any")


def _name_of(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _handed_over(method: str, description: str, value: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name(_NAME, ast.Load()), method, ast.Load())
    call = ast.Call(function, [ast.Constant(description), value], [])
    return ast.fix_missing_locations(ast.copy_location(call, value))
