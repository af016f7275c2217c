"""Sees whether a test makes the checks at which it failed before."""

from __future__ import annotations

import ast
import functools
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from .....judge.run_request import Watch
from ...child_checks import ChildChecks
from .recompile import FUNCTIONS, Ancestry, Source, live_functions
from .statements import described, statements_to_watch
from .vacuous import VacuousWatch

_FAILED_CHECKS = ("AssertionError", "Failed")


class _Probe(NamedTuple):
    """The global that is set before one statement."""

    variable: str
    path: str
    function: str  # the outermost around it
    description: str


class CheckWatch:
    """Puts an assignment to a global before each such statement, and looks for it after the test.

    Unlike tracing, that leaves debuggers and coverage alone, and `torch.compile` takes it with no
    graph break. The state is each test's probes, and the subtests that the running one still owes.
    """

    def __init__(self, watches: list[Watch], root: str, config: pytest.Config) -> None:
        self._root = root
        self._subtests = {watch.test: watch.subtests for watch in watches}
        self._awaited: set[str] = set()  # subtests of the running test
        self._source = functools.cache(Source)
        self._probes: dict[ast.stmt, _Probe] = {}
        # They are made once all statements are chosen, since they would be taken for some.
        self._edits: list[tuple[Source, Ancestry]] = []
        self._globals: dict[tuple[str, str], list[dict[str, Any]]] = {}  # by path and function
        self._probes_of: dict[str, list[_Probe]] = {watch.test: [] for watch in watches}
        self._vacuous = VacuousWatch()
        self._may_be_vacuous: dict[ast.stmt, tuple[Source, Ancestry, bool]] = {}
        self._children: ChildChecks | None = None
        self.unawaited: list[str] = []  # coroutines of the running test
        self.problem = ""  # why no statement is watched
        try:
            self._probes_of = {watch.test: self._choose(watch) for watch in watches}
            if self._probes:
                self._install(config)
            if any(watch.failed_in_child for watch in watches):
                self._children = ChildChecks(watches, root, Path(tempfile.gettempdir()))
                self._children.follow_own_children()
            self._hear_of_coroutines()
        except Exception as error:  # the tests must run all the same
            self.problem = f"{type(error).__name__}: {error}"

    def _hear_of_coroutines(self) -> None:
        """Python calls this function even where a project has turned the warning off."""
        warn = warnings._warn_unawaited_coroutine  # type: ignore[attr-defined]

        def hear(coroutine: Any) -> None:
            self.unawaited.append(coroutine.__qualname__)
            warn(coroutine)

        warnings._warn_unawaited_coroutine = hear  # type: ignore[attr-defined]

    def begin(self, test: str) -> None:
        self.unawaited = []
        self._vacuous.begin()
        if self._children:
            self._children.begin()
        self._awaited = set(self._subtests.get(test, ()))
        for probe in self._probes_of.get(test, ()):
            for variables in self._globals.get((probe.path, probe.function), ()):
                variables.pop(probe.variable, None)

    def hear_of_passed_subtest(self, name: str) -> None:
        self._awaited.discard(name)

    def end(self, test: str) -> list[str] | None:
        """What the test has left out. None if it was not watched."""
        if test not in self._probes_of:
            return None
        missed = [f"the subtest `{name}`" for name in sorted(self._awaited)]
        for probe in self._probes_of[test]:
            # A helper that was not yet imported has no probe, and so nothing is known of it.
            modules = self._globals.get((probe.path, probe.function), [])
            if modules and not any(probe.variable in variables for variables in modules):
                missed.append(probe.description)
        if self._probes_of[test]:
            missed += self._vacuous.were_idle()
        if self._children:
            missed += self._children.missed(test)
        return list(dict.fromkeys(missed))

    def _choose(self, watch: Watch) -> list[_Probe]:
        probes = []
        for places in watch.failed_at:
            calls = []
            for path, _, line in (place.rpartition(":") for place in places):
                calls.append((self._source(os.path.realpath(f"{self._root}/{path}")), int(line)))
            chosen = statements_to_watch(calls)
            probes += [self._probe(*pair) for pair in chosen if _is_in_a_function(pair[1])]
            was_false = all(text.startswith(_FAILED_CHECKS) for text in watch.messages)
            for source, ancestry in [*chosen, *((s, s.ancestry_at(line)) for s, line in calls)]:
                if _is_in_a_function(ancestry):
                    self._may_be_vacuous[ancestry[-1]] = source, ancestry, was_false
        return probes

    def _probe(self, source: Source, ancestry: Ancestry) -> _Probe:
        statement = ancestry[-1]
        if statement not in self._probes:
            self._probes[statement] = _Probe(
                variable=f"_console_probe_{len(self._probes)}",
                path=source.path,
                function=next(node.name for node in ancestry if isinstance(node, FUNCTIONS)),
                description=described(statement, os.path.relpath(source.path, self._root)),
            )
            self._edits.append((source, ancestry))
        return self._probes[statement]

    def _install(self, config: pytest.Config) -> None:
        paths = {source.path for source, _ in self._edits}
        for statement, (source, ancestry, was_false) in self._may_be_vacuous.items():
            place = f"{os.path.relpath(source.path, self._root)}:{statement.lineno}"
            if self._vacuous.edit(ancestry, place, was_false):
                source.edited(ancestry)
                paths.add(source.path)
        for source, ancestry in self._edits:
            statement, block = ancestry[-1], source.block_of(ancestry)
            name = self._probes[statement].variable
            added = ast.parse(f"global {name}; {name} = True")
            for node in ast.walk(added):
                ast.copy_location(node, statement)
            block[block.index(statement) : block.index(statement)] = added.body
            source.edited(ancestry)
        for path, functions in live_functions(paths).items():
            for function in self._source(path).install(functions, config):
                key = (path, function.__code__.co_name)
                self._globals.setdefault(key, []).append(function.__globals__)


def _is_in_a_function(ancestry: Ancestry) -> bool:
    return any(isinstance(node, FUNCTIONS) for node in ancestry[:-1])
