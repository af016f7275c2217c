"""Lifts the marks and decorators that skip tests, for an item with `unskip`.

For a test's old form it lifts calls too. Its new form runs here, so the patch lifts them all.
"""

from __future__ import annotations

import ast
import contextlib
import os
import sys
import unittest
from typing import Any

import pytest

from .recompile import Source, live_functions
from .skip_decorators import lift_decorators


class Unskipper:
    """With `files`, which hold the tests, calls are lifted too, but not as others are imported."""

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
                node.own_markers[:] = [mark for mark in node.own_markers if not _skips(mark)]
        functions = [item.function for item in items if isinstance(item, pytest.Function)]
        lift_decorators(functions, config, are_calls_lifted=bool(self._files))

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


def _skips(mark: pytest.Mark) -> bool:
    return mark.name in ("skip", "skipif") or mark.kwargs.get("run") is False


def _raises_a_skip(node: ast.AST) -> bool:
    return isinstance(node, ast.Raise) and node.exc is not None and "SkipTest" in ast.dump(node.exc)
