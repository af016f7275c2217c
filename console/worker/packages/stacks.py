"""Which layers each side gets. A layer is made once, never changed, and shared by all jobs."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from ...base.codec import from_data, to_data
from ...base.files import digest, read_json, remove, remove_whole, write_json
from ...base.locks import Lock, lock_beside, unless_held
from ...model.requirements import MIN_PYTEST, is_usable_pytest, package_of
from .. import upkeep
from ..errors import UnusableTree
from ..job.context import JobContext
from ..job.interpreter import HOSTS_PYTHON, Interpreter
from ..workspace import installed
from ..workspace.layer import create_layer
from ..workspace.listing import scan
from .pip import Package, Pip, Resolution
from .side import SideRequirements

_PYTEST = f"pytest>={MIN_PYTEST}"
_WHOLE = "whole"  # in a layer whose install has ended: a listing of its files


class PackageStack(NamedTuple):
    """Layers of packages, as an answer to some lines."""

    layers: list[str]  # their folders' names, the topmost first
    chosen: dict[str, list[str]]  # by name: the version and content of what the lines brought
    asked: dict[str, str]  # by name: a hash of the requirements that name it. Under "", the options
    run: str  # that worked it out
    toolchain: str = ""  # with which its topmost layer was built, if that came from sources


NO_STACK = PackageStack([], {}, {}, "")


class _Question(NamedTuple):
    """For the resolver."""

    wanted: list[str]
    options: list[str]
    flags: list[str] = []
    constraints: list[str] = []


class PackageStacks:
    """An answer holds until the lines, their files or the host's packages change.

    `copy_of` lends a folder with a side's files. What fails raises UnusableTree.
    """

    def __init__(
        self, context: JobContext, copy_of: Callable[[str], AbstractContextManager[Path]]
    ) -> None:
        self.pip = Pip(context)
        self._context = context
        self._copy_of = copy_of
        self._builds = context.work_folder.builds
        self._locks: dict[str, Lock] = {}  # by layer; they keep `clean` off it
        self._known: dict[str, PackageStack | UnusableTree] = {}
        self._host = digest(
            HOSTS_PYTHON.executable,
            sys.version,
            list(map(str, HOSTS_PYTHON.install_folders)),
            installed.versions(HOSTS_PYTHON.install_folders),
        )
        self._toolchain = installed.toolchain(context.job.host.with_environment(build=""), {})
        self._builds.mkdir(parents=True, exist_ok=True)

    def folders(self, stack: PackageStack) -> tuple[Path, ...]:
        return tuple(self._builds / name for name in stack.layers)

    def close(self) -> None:
        for lock in self._locks.values():
            lock.release()

    def of_side(self, side: SideRequirements, base: PackageStack | None = None) -> PackageStack:
        """What the `base` has, it has too, unless it asks for something else."""

        def make() -> PackageStack:
            bottom, lacking = self._with_pytest()
            lines = side.lines
            question = _Question(
                [*lines.wanted, *lacking], lines.options, lines.flags, lines.constraints
            )
            with self._folder_for(side) as cwd:
                found = self._resolve(bottom, cwd, question)
                if base is None:
                    return self._install(bottom, cwd, question, found)
                found = self._like_base(base, bottom, cwd, question, found)
                # What was compiled against the base's packages may not suit the side's.
                keeps_base = base.chosen.keys() <= found.packages.keys() and not base.toolchain
                return self._install(base if keeps_base else bottom, cwd, question, found)

        return self._cached([side.key, base and [base.layers, base.asked]], make)

    def with_release(
        self, below: PackageStack, side: SideRequirements, release: str
    ) -> PackageStack:
        """It goes on top, so no pin of the project's can keep it out."""

        def make() -> PackageStack:
            question = _Question([release], side.lines.where_to_look)
            with self._folder_for(side) as cwd:
                found = self._resolve(below, cwd, question)
                stack = self._install(below, cwd, question, found)
            return stack._replace(asked=stack.asked | below.asked)

        return self._cached([side.key, below.layers, release], make)

    def releases(self, side: SideRequirements, name: str) -> list[str]:
        with self._folder_for(side) as cwd:
            return self.pip.releases(self._over(NO_STACK), cwd, name, side.lines.where_to_look)

    def _with_pytest(self) -> tuple[PackageStack, list[str]]:
        """A layer with the controller's, if the host has none. Or else the line to ask for."""
        if is_usable_pytest(installed.pytest_version(HOSTS_PYTHON)):
            return NO_STACK, []

        def make() -> PackageStack:
            question, cwd = _Question([_PYTEST], ["--no-index"]), self._context.folder.scratch
            return self._install(NO_STACK, cwd, question, self._resolve(NO_STACK, cwd, question))

        try:
            wheels = sorted(os.listdir(self.pip.wheels))
            return self._cached(wheels, make)._replace(chosen={}), []
        except UnusableTree:  # it needs a newer Python
            return NO_STACK, [_PYTEST]

    def _cached(self, inputs: object, make: Callable[[], PackageStack]) -> PackageStack:
        settings = {name: value for name, value in os.environ.items() if name.startswith("PIP_")}
        key = digest(self._host, settings, inputs)
        if key not in self._known:
            try:
                self._known[key] = self._stored_or_made(self._builds / "resolved" / key, make)
            except UnusableTree as failure:
                self._known[key] = failure
        if isinstance(known := self._known[key], UnusableTree):
            raise known
        return known

    def _stored_or_made(self, file: Path, make: Callable[[], PackageStack]) -> PackageStack:
        job = self._context.job
        if stored := read_json(file):
            stack = from_data(PackageStack, stored)
            is_current = stack.run == job.run or not job.looks_for_releases
            if (
                is_current
                and stack.toolchain in ("", self._toolchain)
                and all(map(self._hold, stack.layers))
            ):
                return stack
        self._context.journal.phase("install packages")
        stack = make()
        with contextlib.suppress(FileNotFoundError):  # `clean` has just taken the folder
            file.parent.mkdir(exist_ok=True)
            write_json(file, to_data(stack))
        return stack

    def _hold(self, layer: str) -> bool:
        """Until the job ends. Returns whether it is there."""
        folder = self._builds / layer
        if layer not in self._locks:
            with unless_held(lock_beside(folder)) as is_alone:
                if is_alone:
                    _undo_writes(folder)
            self._locks[layer] = lock_beside(folder)
            self._locks[layer].take_within(float("inf"), shared=True)
        if is_whole := (folder / _WHOLE).exists():
            os.utime(folder)  # the least recently used go first
        return is_whole

    @contextlib.contextmanager
    def _folder_for(self, side: SideRequirements) -> Iterator[Path]:
        """A build backend writes into the folder that it is asked about."""
        if side.needs_tree:
            with self._copy_of(side.commit) as folder:
                yield folder
        else:
            yield self._context.folder.scratch

    def _over(self, stack: PackageStack) -> Interpreter:
        python = Interpreter(self._context.folder.scratch / "resolver", self.folders(stack))
        create_layer(python)
        return python

    def _resolve(self, below: PackageStack, cwd: Path, question: _Question) -> Resolution:
        if not (question.wanted or "--group" in question.flags):
            return Resolution({}, [])
        lines = [*question.options, *question.wanted]
        return self.pip.resolve(self._over(below), cwd, lines, question.flags, question.constraints)

    def _like_base(
        self,
        base: PackageStack,
        bottom: PackageStack,
        cwd: Path,
        question: _Question,
        free: Resolution,
    ) -> Resolution:
        """A release that has come out since the base was resolved is no part of the patch."""
        asked = _asked(question, free)
        if asked[""] != base.asked[""]:  # the patch looks elsewhere, which may move any package
            return free
        held = {
            name: f"{name}=={version}"
            for name, (version, _) in base.chosen.items()
            if asked.get(name) == base.asked.get(name)
        }
        changed = [
            f"{one.name}=={one.version}"  # or a pin that is only loosened might stay where it was
            for one in free.packages.values()
            if asked.get(one.name) != base.asked.get(one.name)
        ]
        while any(held.get(p.name, p.line) != p.line for p in free.packages.values()):
            constraints = [*question.constraints, *changed, *held.values()]
            try:
                return self._resolve(bottom, cwd, question._replace(constraints=constraints))
            except UnusableTree as failure:  # what the patch asks for needs others to move too
                in_the_way = re.findall(r"\(constraint\) ([\w.-]+)==", failure.detail)
                if held.keys().isdisjoint(in_the_way):
                    break
                held = {name: line for name, line in held.items() if name not in in_the_way}
        return free

    def _install(
        self, below: PackageStack, cwd: Path, question: _Question, found: Resolution
    ) -> PackageStack:
        chosen = {name: [one.version, one.content] for name, one in found.packages.items()}
        lacking = [
            one for name, one in found.packages.items() if below.chosen.get(name) != chosen[name]
        ]
        stack = below._replace(
            chosen=chosen, asked=_asked(question, found), run=self._context.job.run
        )
        if wheels := [one for one in lacking if one.is_a_wheel]:
            stack = self._with_layer(wheels, stack, cwd, question)
        if sources := [one for one in lacking if not one.is_a_wheel]:  # they build against those
            stack = self._with_layer(
                sources, stack._replace(toolchain=self._toolchain), cwd, question
            )
        return stack

    def _with_layer(
        self, packages: list[Package], below: PackageStack, cwd: Path, question: _Question
    ) -> PackageStack:
        content = sorted((one.name, one.version, one.content) for one in packages)
        name = f"packages-{digest(self._host, below.layers, below.toolchain, content)}"
        folder = self._builds / name
        making = Lock(folder.with_suffix(".making"))
        self._context.waiter.take(making, "the same packages")
        try:
            if not self._hold(name):
                python = Interpreter(folder, self.folders(below))
                create_layer(python)
                self.pip.install(python, cwd, packages, question.options, question.flags)
                write_json(folder / _WHOLE, scan(folder))
                upkeep.ask_for_trim(self._context.work_folder)
        except BaseException:
            remove_whole(folder)
            raise
        finally:
            making.release()
        return below._replace(layers=[name, *below.layers])


def _asked(question: _Question, found: Resolution) -> dict[str, str]:
    lines: dict[str, list[str]] = {}
    for line in (*question.wanted, *question.constraints, *found.needs_of_projects):
        if name := package_of(line):
            lines.setdefault(name, []).append(line.replace(" ", ""))
    lines[""] = [*question.options, *question.flags]
    return {name: digest(sorted(own)) for name, own in lines.items()}


def _undo_writes(layer: Path) -> None:
    """Those of an earlier job's tests and builds. If it cannot, the layer goes."""
    if not (installed_files := read_json(layer / _WHOLE)):
        return
    now = scan(layer, left_out=_WHOLE)
    if installed_files.items() <= now.items():
        for path in now.keys() - installed_files.keys():
            remove(layer / path)
    else:
        remove_whole(layer)
