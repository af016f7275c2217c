"""Lifts what skips a test: for an item with `unskip`, and for a test's old form."""

import ast
import contextlib
import gc
import inspect
import os
import sys
import unittest
from collections.abc import Iterator
from types import FunctionType
from typing import Any

import pytest

from .recompile import FUNCTIONS, Source, live_functions

_WAYS_TO_SKIP = {"SkipTest", "skipTest", "skip"}


class Unskipper:
    """Takes marks off, and edits decorators. With `files`, for an old form, calls go too.

    A call in another file still skips while that is imported, so the state is whether tests run.
    """

    def __init__(self, files: list[str]) -> None:
        self._files = set(files)
        self._is_running = False
        if files:
            self._disarm("skip")
            self._disarm("xfail")  # a call of it ends the test, as a skip does

    def _disarm(self, name: str) -> None:
        end_test = getattr(pytest, name)

        def maybe_end_test(*args: Any, **kwargs: Any) -> None:
            __tracebackhide__ = True
            caller = os.path.realpath(sys._getframe(1).f_code.co_filename)
            if not (self._is_running or caller in self._files):
                end_test(*args, **kwargs)

        vars(maybe_end_test)["Exception"] = end_test.Exception
        setattr(pytest, name, maybe_end_test)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, obj: object) -> None:
        """pytest gives a skipped class no `setUpClass`, so this cannot wait."""
        if isinstance(obj, type) and getattr(obj, "__unittest_skip__", False):
            setattr(obj, "__unittest_skip__", False)  # noqa: B010

    def lift(self, items: list[pytest.Item], config: pytest.Config) -> None:
        self._is_running = True
        if self._files:
            setattr(unittest.TestCase, "skipTest", lambda *_, **__: None)  # noqa: B010
            self._take_out_raises(config)
        for item in items:
            for node in item.listchain():
                node.own_markers[:] = [mark for mark in node.own_markers if not _is_skip(mark)]
        functions = [item.function for item in items if isinstance(item, pytest.Function)]
        _lift_decorators(functions, config, are_calls_lifted=bool(self._files))

    def _take_out_raises(self, config: pytest.Config) -> None:
        for path, functions in live_functions(self._files).items():
            with contextlib.suppress(OSError, SyntaxError, ValueError):
                source = Source(path)
                for node in [node for node in ast.walk(source.tree) if _raises_a_skip(node)]:
                    ancestry = source.ancestry_at(getattr(node, "lineno", 0))
                    if ancestry[-1] is node:
                        block = source.block_of(ancestry)
                        block[block.index(ancestry[-1])] = ast.copy_location(ast.Pass(), node)
                        source.edited(ancestry)
                # A wrapper is left whole, since its other branch may be what calls the test.
                source.install([f for f in functions if not hasattr(f, "__wrapped__")], config)


def _is_skip(mark: pytest.Mark) -> bool:
    return mark.name in ("skip", "skipif") or mark.kwargs.get("run") is False


def _raises_a_skip(node: ast.AST) -> bool:
    return isinstance(node, ast.Raise) and node.exc is not None and "SkipTest" in ast.dump(node.exc)


def _lift_decorators(tests: list[Any], config: pytest.Config, are_calls_lifted: bool) -> None:
    """A wrapper may also loop over cases or set a mode, so only its skip is taken out.

    Where a call of `skip` does nothing, a wrapper that makes one could pass without running the
    test. It is then passed over whole.
    """
    by_file: dict[str, list[FunctionType]] = {}
    for test in tests:
        for wrapper, inner in list(_wrappers_that_skip(test)):
            code = wrapper.__code__
            passes_arguments_on = code.co_flags & inspect.CO_VARARGS or code.co_argcount <= 1
            if passes_arguments_on and (are_calls_lifted or _can_only_skip(wrapper)):
                _call_only(wrapper, inner)
            else:
                by_file.setdefault(code.co_filename, []).append(wrapper)
    for path, wrappers in by_file.items():
        with contextlib.suppress(OSError, SyntaxError, ValueError):  # its tests stay skipped
            source = Source(path)
            for line in {wrapper.__code__.co_firstlineno for wrapper in wrappers}:
                _steer_past_skips(source, line)
            source.install(wrappers, config)


def _wrappers_that_skip(function: Any) -> Iterator[tuple[FunctionType, Any]]:
    """Each with what it wraps. On the way, unittest's own mark comes off."""
    # PyTorch's harness wraps the bound method once more.
    while isinstance(function := getattr(function, "__func__", function), FunctionType):
        function.__dict__.pop("__unittest_skip__", None)
        inner = getattr(function, "__wrapped__", None)
        if inner and _WAYS_TO_SKIP.intersection(function.__code__.co_names):
            yield function, inner
        function = inner


def _can_only_skip(wrapper: FunctionType) -> bool:
    """As that of `unittest.skip`, which holds nothing that it could call."""
    held = gc.get_referents(*wrapper.__closure__ or ())
    held += [*(wrapper.__defaults__ or ()), *(wrapper.__kwdefaults__ or {}).values()]
    return not any(map(callable, held))


def _steer_past_skips(source: Source, first_line: int) -> None:
    for function in ast.walk(source.tree):
        if not isinstance(function, FUNCTIONS):
            continue
        if min(node.lineno for node in (function, *function.decorator_list)) == first_line:
            _steer(function.body)
            source.edited(source.ancestry_at(function.lineno))


def _steer(block: list[ast.stmt]) -> None:
    """Settles each `if` that chooses a skip. One in an `except` stays: it stands for a failure."""
    for position, node in enumerate(block):
        if isinstance(node, ast.If):
            rest = block[position + 1 :] if isinstance(node.body[-1], ast.Return) else []
            if _skips(node.body[-1]):
                _settle(node, False)
            elif (otherwise := node.orelse or rest) and _skips(otherwise[-1]) and _calls(node.body):
                _settle(node, True)
        for name in () if isinstance(node, FUNCTIONS) else ("body", "orelse"):
            _steer(getattr(node, name, []))


def _settle(node: ast.If, value: bool) -> None:
    """The condition stays behind the constant, since the new code must keep the same cells."""
    settled = ast.BoolOp(ast.Or() if value else ast.And(), [ast.Constant(value), node.test])
    node.test = ast.fix_missing_locations(ast.copy_location(settled, node.test))


def _skips(node: ast.stmt) -> bool:
    called = getattr(node, "exc", None) or getattr(node, "value", None)
    named = called.func if isinstance(called, ast.Call) else called
    return getattr(named, "attr", getattr(named, "id", "")) in _WAYS_TO_SKIP


def _calls(block: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Call) for statement in block for node in ast.walk(statement))


def _call_only(wrapper: FunctionType, inner: Any) -> None:
    """Others hold the wrapper, so it is changed in place. Its code must keep the same cells."""
    cells = "".join(f"{name}, " for name in wrapper.__code__.co_freevars)
    made: dict[str, Any] = {}
    exec(
        f"def make({cells}):\n"
        "    def call(*_args, _inner, **_keywords):\n"
        f"        if not _inner: ({cells})\n"
        "        return _inner(*_args, **_keywords)\n"
        "    return call",
        made,
    )
    wrapper.__code__ = made["make"](*wrapper.__code__.co_freevars).__code__
    wrapper.__defaults__ = None
    wrapper.__kwdefaults__ = {"_inner": inner}
