"""What a task's process of pytest is told as it starts: its arguments, and what to watch."""

import contextlib
import math
import os
import re
from pathlib import Path

from ....model.job import Host
from ....model.test_ids import file_of
from ....model.vocabulary import LISTINGS
from ....questions.table import kind_of
from ...devices.table import VENDORS
from ...job.context import JobContext
from ..device_watch import DeviceWatch
from ..task import Task
from .budget import Budget
from .messages import Spec

# Captured output is in the log already, so pytest need not show it again.
_OWN_ARGUMENTS = ["-v", "--show-capture=log", "--color=yes", "--code-highlight=no"]
# Each file that can hold pytest's settings, with the text that shows that it does.
_CONFIG_MARKS = {
    "pytest.ini": "",
    ".pytest.ini": "",
    "pytest.toml": "",
    ".pytest.toml": "",
    "pyproject.toml": "[tool.pytest",
    "tox.ini": "[pytest]",
    "setup.cfg": "[tool:pytest]",
}
_SELECTS = re.compile(r"-[qvsx]*[km]|--deselect")
_TORCH_BACKENDS = sorted({vendor.torch_backend for vendor in VENDORS.values()} - {""})


def spec_for(context: JobContext, task: Task, paths: list[str], ignored: list[str]) -> Spec:
    """For a plain process. Paths start at the tree's root. With none, pytest chooses by itself."""
    host, request = context.job.host, task.request
    unskipped = list(request.tests or []) if request.method.unskip else []
    unskipped_files = set(map(file_of, context.journal.secrets.unmask(unskipped)))
    imports = Budget(task, context.journal).imports()
    if imports and task.question.has_ranks:  # by their own clocks, they would import other files
        imports = imports._replace(seconds=math.inf)
    return Spec(
        args=_arguments(host, task, paths, ignored),
        root=os.path.realpath(task.tree.root),
        left_out=[*task.partition.files_of_others, *(task.question.foreign if imports else ())],
        watched_modules=list(task.imports.watched),
        report_binaries=bool(context.job.patches),
        alarming_texts=DeviceWatch(task, host, context.commands).alarming_texts,
        torch_backends=_TORCH_BACKENDS,
        seed=context.job.seed,
        fail_regex=task.question.fail_regex,
        # Only the first that fails may be known, which a sweep would take for a new one.
        name_subtests=kind_of(task.question).is_about_a_bug,
        unskipped_files=[os.path.realpath(task.tree.root / path) for path in unskipped_files],
        lifts_marks=task.question.unskip,
        file_watch=task.files.orders(),
        env_of_children=task.files.for_children(task.env),
        stacks_after=host.stacks_after,
        imports=imports,
        describes_tests=request.method.bucket in LISTINGS,
        offers_deselected=kind_of(task.question).is_about_a_bug
        and not any(map(_SELECTS.match, [*host.args, *task.question.args])),
    )


def _arguments(host: Host, task: Task, paths: list[str], ignored: list[str]) -> list[str]:
    root = task.tree.root
    targets = [root / path for path in paths]
    arguments = list(_OWN_ARGUMENTS)
    if not host.machine.checkout and _would_take_foreign_settings(root, [task.cwd, *targets]):
        arguments += ["-c", os.devnull, f"--rootdir={root}", f"--confcutdir={root}"]
    arguments += [*host.args, *task.question.args]
    arguments += [f"--ignore={root / path}" for path in ignored]
    arguments += [os.path.join(".", os.path.relpath(target, task.cwd)) for target in targets]
    return arguments


def _would_take_foreign_settings(root: Path, starts: list[Path]) -> bool:
    """The work folder may happen to lie in another project, and pytest looks upward."""
    if not any(map(_has_settings, root.parents)):
        return False
    searched = {folder for path in starts for folder in (path, *path.parents)}
    return not any(map(_has_settings, searched.difference(root.parents)))


def _has_settings(folder: Path) -> bool:
    for name, mark in _CONFIG_MARKS.items():
        with contextlib.suppress(OSError):
            if mark in (folder / name).read_text(errors="replace"):
                return True
    return False
