"""Starts pytest with the right arguments."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ....model.test_ids import file_of
from ....questions.table import kind_of
from ...devices.table import VENDORS
from ...job.context import JobContext
from ..task import Task
from .disturbances import Disturbances
from .messages import Overlay, Spec
from .process import PytestProcess

# Captured output is in the log already, so pytest need not show it again.
_OWN_ARGUMENTS = ["-v", "--show-capture=log", "--color=yes", "--code-highlight=no"]
# Each file that can hold pytest's settings, with the text that shows that it does.
_CONFIG_MARKS = {
    "pytest.ini": "",
    ".pytest.ini": "",
    "pytest.toml": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_DEVICE_FILES = [prefix for vendor in VENDORS.values() for prefix in vendor.device_files]
_TORCH_BACKENDS = sorted({vendor.torch_backend for vendor in VENDORS.values()} - {""})


class Launcher:
    def __init__(
        self,
        context: JobContext,
        task: Task,
        alarming_texts: list[str],
        disturbances: Disturbances,
        is_shared: bool = False,
    ) -> None:
        self._is_shared = is_shared
        self._disturbances = disturbances
        self._context = context
        self._host = context.job.host
        self._task = task
        self._alarming_texts = alarming_texts

    def start(
        self, paths: list[str], ignored: list[str], watch_side_effects: bool
    ) -> PytestProcess:
        """Paths start at the tree's root. With none, pytest chooses by itself."""
        context, task = self._context, self._task
        overlay = None
        if task.tree.overlay:
            overlay = Overlay(package=self._host.overlay, folder=str(task.tree.overlay))
        spec = Spec(
            args=self._arguments(paths, ignored),
            root=os.path.realpath(task.tree.root),
            overlay=overlay,
            left_out=task.partition.files_of_others,
            watched_modules=list(task.imports.watched),
            report_binaries=bool(context.job.patches),
            watch_side_effects=watch_side_effects or self._is_shared,
            is_shared=self._is_shared,
            patched_modules=[name for name, files in task.imports.watched.items() if files],
            alarming_texts=self._alarming_texts,
            device_files=_DEVICE_FILES,
            torch_backends=_TORCH_BACKENDS,
            seed=context.job.seed,
            fail_regex=task.question.fail_regex,
            # Only the first that fails may be known, which a sweep would take for a new one.
            name_subtests=kind_of(task.question).is_about_a_bug,
            unskipped_files=self._unskipped_files(),
            lifts_marks=task.question.unskip,
            file_watch=task.files.orders(),
            env_of_children=task.files.for_children(task.env),
            capture_files=[],  # the process makes these two
            stacks_file=-1,
        )
        return PytestProcess(
            spec,
            task,
            journal=context.journal,
            stop=context.stop,
            processes=context.commands.processes,
            scratch=context.folder.scratch,
            stacks_after=self._host.stacks_after,
            disturbances=self._disturbances,
        )

    def _unskipped_files(self) -> list[str]:
        request, root = self._task.request, self._task.tree.root
        tests = self._context.journal.secrets.unmask(list(request.tests or []))
        files = {file_of(test) for test in tests if request.method.unskip}
        return [os.path.realpath(root / path) for path in files]

    def _arguments(self, paths: list[str], ignored: list[str]) -> list[str]:
        task, root = self._task, self._task.tree.root
        targets = [root / path for path in paths]
        arguments = list(_OWN_ARGUMENTS)
        if self._would_take_foreign_settings(targets):
            arguments += ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}"]
        arguments += [*self._host.args, *task.question.args]
        arguments += [f"--ignore={root / path}" for path in ignored]
        arguments += [os.path.join(".", os.path.relpath(target, task.cwd)) for target in targets]
        return arguments

    def _would_take_foreign_settings(self, targets: list[Path]) -> bool:
        """The work folder may happen to lie in another project, and pytest looks upward."""
        above = self._task.tree.root.parents
        if self._host.checkout or not any(map(_has_settings, above)):
            return False
        searched: set[Path] = set()
        for path in (self._task.cwd, *targets):
            searched.update([path, *path.parents])
        return not any(map(_has_settings, searched.difference(above)))


def _has_settings(folder: Path) -> bool:
    for name, mark in _CONFIG_MARKS.items():
        with contextlib.suppress(OSError):
            if mark in (folder / name).read_text(errors="replace"):
                return True
    return False
