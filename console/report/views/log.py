"""Reads a run's output: as it grows, or for one test."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from console.base.files import read_lines, size_of
from console.base.text import one_line
from console.model.events import Result
from console.model.vocabulary import PROCESS_DEATHS
from console.run.store.state import JobState, RunState

READ_SIZE = 1 << 20


def split_lines(data: bytes) -> list[tuple[str, str]]:
    """Each line's label and text."""
    lines = []
    for line in data.decode(errors="replace").split("\n")[:-1]:
        label, _, text = line.partition("\t")
        lines.append((label, text))
    return lines


def read_range(path: Path, start: int, end: int, block_size: int = READ_SIZE) -> Iterator[bytes]:
    """The lines between two offsets, in blocks."""
    while start < end:
        # One byte short, since `read_lines` goes on to the end of the line that it stops in.
        block = read_lines(path, start, min(block_size, max(end - start - 1, 1)))
        if not block:
            return
        start += len(block)
        yield block


class Tail:
    """The output that is new since the last look, from every job."""

    def __init__(self, state: RunState, from_start: bool = True) -> None:
        self._state = state
        self._offsets: dict[JobState, int] = {}
        if not from_start:
            self._offsets = {job: size_of(job.folder.output) for job in state.jobs}

    def read(self) -> Iterator[tuple[JobState, bytes]]:
        for job in self._state.jobs:
            end = size_of(job.folder.output)
            offset = self._offsets.get(job, 0)
            while offset < end and (lines := read_lines(job.folder.output, offset, READ_SIZE)):
                offset += len(lines)
                self._offsets[job] = offset
                yield job, lines


class Excerpt(NamedTuple):
    """One run of one test in a log."""

    job: JobState
    label: str
    result: Result

    @property
    def ends_with_its_error(self) -> bool:
        """When a process dies, its last output is the trace. Any other comes apart from the log."""
        return self.result.status in PROCESS_DEATHS

    def lines(self) -> Iterator[str]:
        own_label = one_line(self.label)  # other slots write in between
        for block in read_range(self.job.folder.output, self.result.log_from, self.result.log_to):
            yield from (text for label, text in split_lines(block) if label == own_label)


def all_tests(state: RunState) -> list[str]:
    tests: dict[str, object] = {}
    for job in state.jobs:
        for side in job.evidence.sides.values():
            tests.update(side.results)
    return list(tests)


def excerpts(state: RunState, tests: list[str]) -> list[Excerpt]:
    """For each job, in the order in which they ran."""
    found = []
    for job in state.jobs:
        results: list[Result] = []
        for side in job.evidence.sides.values():
            for test in tests:
                results += side.results.get(test, ())
        for result in sorted(results, key=lambda result: (result.process, result.log_from)):
            found.append(Excerpt(job, job.evidence.launches[result.process].label, result))
    return found
