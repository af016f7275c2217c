"""Which of a patch's changed lines must run in a test that passes, for the patch to be green."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ...model.file_kinds import is_beside_product
from ...model.job import ChangedCode, Job, Patch, Statement
from ...model.vocabulary import Depth

Line = tuple[str, int]  # a path and a number
LOADED = 0  # in place of a number: something that was built from the file was loaded


class Need(NamedTuple):
    """It is met once any of its lines has run."""

    lines: frozenset[Line]
    places: list[str]  # to spoil, as in `model/spoiling.py`
    name: str = ""  # of a function or of an input's file, for people


def code_to_reach(job: Job, patch: Patch) -> list[ChangedCode]:
    """A benchmark's own lines say nothing of the code that it measures."""
    shared = {f.path for trial in job.trials if trial.patch == patch.name for f in trial.benchmark}
    return [code for code in patch.changed_code if code.path not in shared] or patch.changed_code


def unmet_needs(
    changed: list[ChangedCode],
    ran: Collection[Line],
    in_failures: Collection[Line] = (),
    lacks_gpu: bool = False,
) -> list[Need]:
    """`in_failures` are the lines that ran in tests which fail with the patch and without.

    Where tests could not run for want of a GPU, any changed line may be one of theirs.
    """
    if lacks_gpu:
        in_failures = {n for c in changed for one in c.statements for n in _lines_of(c.path, one)}
    return [need for need in _needs(changed, in_failures) if need.lines.isdisjoint(ran)]


def _needs(changed: list[ChangedCode], in_failures: Collection[Line]) -> list[Need]:
    """Each kernel, each input, and each function whose change an excused failure has met.

    With none of those, a line in a function, or else any. Where gcov has lines, no input stands in
    for that. No test is meant to run an example or a script, so those count only in a patch that
    has nothing else.
    """
    in_product = [code for code in changed if not is_beside_product(code.path)]
    changed = in_product if any(code.lines or code.is_counted for code in in_product) else changed
    functions: dict[tuple[str, str], list[tuple[str, Statement]]] = {}
    plain: dict[Depth, list[tuple[str, Statement]]] = {Depth.FUNCTION: [], Depth.IMPORT: []}
    for code in changed:
        for statement in code.statements:
            is_suspect = not _lines_of(code.path, statement).isdisjoint(in_failures)
            if statement.depth is Depth.KERNEL or (
                is_suspect and statement.depth is Depth.FUNCTION
            ):
                functions.setdefault((code.path, statement.scope), []).append(
                    (code.path, statement)
                )
            else:
                plain[statement.depth].append((code.path, statement))
    needs = [_need_of(statements, name) for (_, name), statements in functions.items()]
    units: dict[str, list[ChangedCode]] = {}
    for code in changed:
        if code.input_lines or code.is_counted:
            units.setdefault(code.submodule or code.path, []).append(code)
    inputs = [_need_of_inputs(unit, name) for name, unit in units.items()]
    has_counted_lines = any(code.is_counted and code.statements for code in changed)
    deepest = plain[Depth.FUNCTION] or plain[Depth.IMPORT]
    if deepest and not needs and (has_counted_lines or not inputs):
        needs = [_need_of(deepest)]
    return needs + inputs


def _need_of_inputs(files: list[ChangedCode], name: str) -> Need:
    """A file, or all those of a bumped submodule, since no project uses all of one."""
    lines = frozenset((code.path, line) for code in files for line in (LOADED, *code.input_lines))
    return Need(lines, [code.path for code in files], name)


def _lines_of(path: str, statement: Statement) -> set[Line]:
    """One with no changed line stands in for a change that has no code of its own."""
    return {(path, line) for line in statement.lines or [statement.first]}


def _need_of(statements: list[tuple[str, Statement]], name: str = "") -> Need:
    """Spoiling a line at the top of a file would only break its import."""
    lines = frozenset(line for path, statement in statements for line in _lines_of(path, statement))
    in_functions = [
        f"{path}:{statement.first}"
        for path, statement in statements
        if statement.depth is not Depth.IMPORT and statement.is_whole
    ]
    return Need(lines, list(dict.fromkeys(in_functions)), name)
