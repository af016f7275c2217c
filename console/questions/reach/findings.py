"""What is known of a patch's reach in one lane."""

from __future__ import annotations

from typing import NamedTuple

from ...judge.run_request import RunRequest
from ...model.job import ChangedCode, Lane
from ...model.vocabulary import (
    Depth,
    Reason,
)
from .needs import Line


class FileReach(NamedTuple):
    """Line numbers in the patched file."""

    path: str
    ran: list[int]
    missed: list[int]
    unmeasured: list[int]


class Reach(NamedTuple):
    """Of one patch in one lane."""

    patch: str
    lane: Lane
    code: list[ChangedCode]
    ran: set[Line]
    requests: list[RunRequest] = []
    is_finished: bool = True
    reason: Reason | None = None  # why it will not be
    is_disturbed: bool = False  # a test that passes did not when it was traced
    has_all_lines: bool = True  # False: tracing stopped once it had what green needs
    is_of_nearest_tests: bool = False  # the others were not traced, to keep to a budget
    never_met: frozenset[Line] = frozenset()  # they were spoilt, and no test minded
    in_failures: frozenset[Line] = frozenset()  # they ran in tests that fail on both sides
    lacks_gpu: bool = False  # some tests could not run for want of one
    is_trusted: bool = False  # nothing was traced, as every test passed
    lacks_counters: bool = False  # of gcov, so more compiled lines may have run

    @property
    def is_pending(self) -> bool:
        return not (self.is_finished or self.reason)

    @property
    def is_complete(self) -> bool:
        """Whether every test has had its chance. Only then is a line missed."""
        return self.is_finished and not self.is_disturbed

    @property
    def has_lines(self) -> bool:
        return any(code.lines for code in self.code)

    @property
    def has_run_a_line(self) -> bool:
        """`ran` also holds what only stands in for a changed line."""
        return any(file.ran for file in self.files)

    @property
    def files(self) -> list[FileReach]:
        return list(map(self._file, self.code))

    def _file(self, code: ChangedCode) -> FileReach:
        ran = [line for line in code.lines if (code.path, line) in self.ran]
        in_kernels = {n for s in code.statements if s.depth is Depth.KERNEL for n in s.lines}
        rest = [line for line in code.lines if (code.path, line) not in self.ran]
        has_all_lines = self.has_all_lines and not (code.is_counted and self.lacks_counters)
        missed = [
            line
            for line in (rest if self.is_complete and has_all_lines else [])
            if line not in in_kernels or (code.path, line) in self.never_met
        ]
        return FileReach(code.path, ran, missed, sorted({*rest, *code.unmeasured} - {*missed}))


def _joined_code(one: ChangedCode, other: ChangedCode) -> ChangedCode:
    """gcov may have shown more lines to one shard, or none."""
    return max(one, other, key=lambda code: (code.is_counted, code.is_counted and len(code.lines)))


def join_shards(shards: list[Reach]) -> list[Reach]:
    joined: dict[tuple[str, Lane], Reach] = {}
    for shard in shards:
        known = joined.setdefault((shard.patch, shard.lane), shard)
        joined[shard.patch, shard.lane] = known._replace(
            code=list(map(_joined_code, known.code, shard.code)),
            ran=known.ran | shard.ran,
            lacks_counters=known.lacks_counters or shard.lacks_counters,
            is_finished=known.is_finished and shard.is_finished,
            reason=known.reason or shard.reason,
            is_disturbed=known.is_disturbed or shard.is_disturbed,
            has_all_lines=known.has_all_lines and shard.has_all_lines,
            is_of_nearest_tests=known.is_of_nearest_tests or shard.is_of_nearest_tests,
            in_failures=known.in_failures | shard.in_failures,
            lacks_gpu=known.lacks_gpu or shard.lacks_gpu,
            never_met=known.never_met & shard.never_met,
        )
    return list(joined.values())
