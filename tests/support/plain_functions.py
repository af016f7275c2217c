"""A fake process of pytest that calls the functions in the tree's real test files.

It serves tests of how sides are made and judged. It knows no mark, fixture, class or conftest.py,
and prints nothing. It takes every watched check to be made.
"""

import ast
import atexit
import contextlib
import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from unittest import mock

import pytest
from _pytest.assertion.rewrite import rewrite_asserts

from console.worker.runners.pytest import messages
from console.worker.runners.pytest.inside import probes, reports
from console.worker.runners.pytest.process import PytestProcess
from tests.support.fake_pytest import ScriptedProcess, crash


def plain_functions(context, task, spec):
    """Only the real one can trace lines."""
    return PytestProcess(context, task, spec) if task.lines else _PlainFunctions(task, spec)


class _PlainFunctions(ScriptedProcess):
    def __init__(self, task, spec):
        self._task, self._spec, self._root = task, spec, Path(spec.root)
        self._functions, self._modules, self._at_exit = {}, {}, []
        self._watch = probes.ModuleWatch(spec.watched_modules)
        assert not list(self._root.rglob("conftest.py"))
        super().__init__()

    @contextlib.contextmanager
    def _as_its_own_process(self):
        importlib.invalidate_caches()
        others = set(sys.modules)
        with (
            mock.patch.dict(sys.modules, self._modules),
            mock.patch.dict(os.environ, self._task.env),
            mock.patch.object(os, "abort", crash),
            mock.patch.object(atexit, "register", self._at_exit.append),
            mock.patch.multiple(sys, path=[self._spec.root, *sys.path], dont_write_bytecode=True),
            contextlib.chdir(self._task.cwd),
        ):
            try:
                yield
            finally:
                self._modules = {name: sys.modules[name] for name in sys.modules.keys() - others}

    def _up_to_the_stop(self):
        targets = [self._task.cwd / word for word in self._spec.args if word.startswith("./")]
        for target in targets or [self._root]:
            for file in sorted(target.rglob("test_*.py")) if target.is_dir() else [target]:
                yield from self._collect(file.resolve())
        with self._as_its_own_process():
            loaded = self._watch.news()
        yield messages.Collected(list(self._functions), [], {}, loaded)
        yield messages.Stopped(has_obstacle=self._spec.inspects)  # so it is never forked

    def _collect(self, file):
        path, source = str(file.relative_to(self._root)), file.read_bytes()
        names = {"__name__": file.stem, "__file__": str(file), "__spec__": ModuleSpec(path, None)}
        try:
            rewrite_asserts(tree := ast.parse(source), source)
            with self._as_its_own_process():
                exec(compile(tree, file, "exec"), names)
        except Exception as error:
            text, stack = reports.error_text(error), reports.frames_of(error)
            yield messages.Broken(path, "uncollectable", text, text, stack)
            return
        assert not any(name.startswith(("Test", "pytestmark")) for name in names)
        for name in [name for name in names if name.startswith("test")]:
            assert not (names[name].__code__.co_argcount or hasattr(names[name], "pytestmark"))
            self._functions[f"{path}::{name}"] = names[name]

    def _from_the_stop(self, fork):
        return iter(())

    def _tests(self, order):
        for test in order.tests:
            yield messages.Began(test)
            with self._as_its_own_process():
                status, details = _call(self._functions[test])
                loaded = self._watch.news()
            if status == "passed" and any(watch.test == test for watch in order.watches):
                details = {"missed": []}
            is_last = any(text in details.get("error", "") for text in self._spec.alarming_texts)
            yield messages.Ended(status, 1, details, loaded, "", is_last)
        for function in self._at_exit:
            function()


def _call(function):
    try:
        function()
    except pytest.skip.Exception as skip:
        return "skipped", {"error": str(skip)}
    except Exception as error:
        return "failed", {"error": reports.error_text(error), "stacks": [reports.frames_of(error)]}
    return "passed", {}
