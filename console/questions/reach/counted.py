"""What gcov's counters say of a patch's lines of C, C++ and CUDA."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ...judge.job_evidence import SideResults
from ...model.job import ChangedCode, ChangedFunction, Statement
from ...model.vocabulary import Depth
from .needs import Line


class Counted(NamedTuple):
    with_code: dict[str, set[int]]  # by path, for the files that are followed line by line
    ran: set[Line]  # in processes whose tests all passed
    in_failures: set[Line]
    is_partial: bool  # more may have run


def counted_in(passing: list[SideResults], failing: list[SideResults]) -> Counted:
    """Those are the traced runs of the tests that had passed, and of those that had failed."""
    counts = [count for side in (*passing, *failing) for count in side.line_counts.values()]
    with_code: dict[str, set[int]] = {}
    for count in counts:
        for path, lines in count.with_code.items():
            if lines or all(path in other.with_code for other in counts):
                with_code.setdefault(path, set()).update(lines)
    ran, is_partial = set[Line](), False
    for side in passing:
        # A process has one set of counters for all its tests.
        unsound = {
            r.process for r in side.all_results() if not side.tally(r.test).passed_its_checks
        }
        sound = {p: count for p, count in side.line_counts.items() if p not in unsound}
        ran |= _lines(count.ran for count in sound.values())
        whole = {p for p, count in sound.items() if not (count.is_partial or p in side.deaths)}
        is_partial |= any(result.process not in whole for result in side.all_results())
    in_failures = _lines(count.ran for side in failing for count in side.line_counts.values())
    return Counted(with_code, ran, in_failures, is_partial and bool(with_code))


def _lines(by_paths: Iterable[dict[str, list[int]]]) -> set[Line]:
    return {(path, n) for by_path in by_paths for path, lines in by_path.items() for n in lines}


def line_by_line(code: ChangedCode, counted: Counted) -> ChangedCode:
    """In place of a source that counts as a whole. A line with no code is not measured."""
    with_code, functions = counted.with_code[code.path], code.functions or []
    ran = {line for path, line in counted.ran if path == code.path}
    statements = [
        statement
        for function in functions
        if function.depth is not Depth.KERNEL
        for statement in _statements(function, ran if function.may_run_unseen else with_code)
    ]
    measured = {line for statement in statements for line in statement.lines}
    unmeasured = {line for function in functions for line in function.lines} - measured
    return ChangedCode(code.path, statements, sorted(unmeasured), is_counted=True)


def _statements(function: ChangedFunction, with_code: Collection[int]) -> list[Statement]:
    def at(line: int, lines: list[int]) -> Statement:
        return Statement(lines, line, line, function.name, function.depth, is_whole=False)

    if own := [at(line, [line]) for line in function.lines if line in with_code]:
        return own
    inside = sorted(line for line in with_code if function.first <= line <= function.last)
    if not inside:  # nothing was compiled of it, as of a template that nobody uses
        return [at(function.first, [])] if function.name and not function.may_run_unseen else []
    # A deletion, a declaration or the rest of a long statement goes by the next line with code.
    nearest = {next((n for n in inside if n >= start), inside[-1]) for start in function.starts}
    return [at(line, []) for line in sorted(nearest)]
