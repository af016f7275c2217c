"""A log as an index over files on disk, so that any line can be had without holding the rest."""

import bisect
import functools
import re
from pathlib import Path
from typing import NamedTuple

from console.base.files import size_of
from console.base.text import plain
from console.report.views.log import excerpts, read_range, split_lines
from console.run.store.state import JobState, RunState

BLOCK_SIZE = 16 * 1024
FAILURE = re.compile(
    r"\b(FAILED|ERROR)\b|Fatal Python error|^Traceback |: (fatal )?error\b", re.MULTILINE
)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


class Line(NamedTuple):
    label: str
    text: str


class _Block(NamedTuple):
    """Some whole lines: of a file, or held here."""

    host: str  # goes before each label
    path: Path | None = None
    offset: int = 0
    size: int = 0
    label: str = ""  # only lines with this label count
    held: bytes = b""

    def read(self) -> bytes:
        if self.path is None:
            return self.held
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


class LogIndex:
    """The whole log, or one test's, or the lines that hold a needle.

    One thread extends it while another reads. That is safe: it only grows, and its length last.
    """

    def __init__(self, test: str = "", needle: str = "") -> None:
        self.test = test
        self.needle = needle.lower()
        self._blocks: list[_Block] = []
        self._starts = [0]  # the number of each block's first line, and then the length
        self._indexed_to: dict[tuple[JobState, int | None], int] = {}  # by job and process
        self._has_trace: set[tuple[JobState, int]] = set()
        self._cached_lines = functools.lru_cache(16)(self._lines_of)

    def __len__(self) -> int:
        return self._starts[-1]

    def line(self, number: int) -> Line:
        index = bisect.bisect_right(self._starts, number) - 1
        lines = self._cached_lines(self._blocks[index])
        within = number - self._starts[index]
        if within >= len(lines):  # the file has been cut since
            return Line("", "")
        return lines[within]

    def extend(self, state: RunState) -> None:
        def block_of(job: JobState, offset: int = 0, label: str = "") -> _Block:
            host = f"{job.name} " if len(state.main_jobs) > 1 else ""
            return _Block(host=host, path=job.folder.output, offset=offset, label=label)

        if not self.test:
            for job in state.jobs:
                self._add_range(job, None, block_of(job), end=size_of(job.folder.output))
            return
        for excerpt in excerpts(state, [self.test]):
            job, label, result = excerpt
            start = block_of(job, result.log_from, label)
            self._add_range(job, result.process, start, end=result.log_to)
            lacks_trace = result.trace and not excerpt.ends_with_its_error
            if lacks_trace and (job, result.process) not in self._has_trace:
                self._has_trace.add((job, result.process))
                text = "".join(f"{label}\t{line}\n" for line in result.trace.split("\n")).encode()
                self._add(_Block(host=start.host, held=text), text)
        for job, label, began in state.running():
            if began.test == self.test:
                start = block_of(job, began.log_from, label)
                self._add_range(job, began.process, start, end=size_of(job.folder.output))

    def search(self, pattern: re.Pattern[str], start: int, backward: bool = False) -> int | None:
        """The nearest matching line past `start`, going round the end."""
        count = len(self._starts) - 1
        if not count:
            return None
        first = min(bisect.bisect_right(self._starts, max(start, 0)), count) - 1
        direction = -1 if backward else 1
        for step in range(count + 1):  # the first block comes again at the end, in full
            hits = self._hits_in((first + direction * step) % count, pattern)[::direction]
            for number in hits:
                is_past_start = number < start if backward else number > start
                if step or is_past_start:
                    return number
        return None

    def _hits_in(self, index: int, pattern: re.Pattern[str]) -> list[int]:
        block = self._blocks[index]
        if not pattern.search(_searchable(block.read()).replace("\t", "\n")):  # quick, and usual
            return []
        numbered = enumerate(self._lines_of(block), self._starts[index])
        return [number for number, line in numbered if pattern.search(plain(line.text))]

    def _lines_of(self, block: _Block) -> list[Line]:
        lines = []
        for label, text in split_lines(block.read()):
            if block.label and label != block.label:
                continue
            line = Line(label=block.host + label, text=text)
            if not self.needle or self.needle in plain(f"{line.label}\t{text}").lower():
                lines.append(line)
        return lines

    def _add_range(self, job: JobState, process: int | None, start: _Block, end: int) -> None:
        offset = self._indexed_to.get((job, process), start.offset)
        for data in read_range(job.folder.output, offset, end, BLOCK_SIZE):
            self._add(start._replace(offset=offset, size=len(data)), data)
            offset += len(data)
            self._indexed_to[job, process] = offset

    def _add(self, block: _Block, data: bytes) -> None:
        if self.needle and self.needle not in (block.host + _searchable(data)).lower():
            return
        is_filtered = self.needle or block.label
        count = len(self._lines_of(block)) if is_filtered else data.count(b"\n")
        if count:
            self._blocks.append(block)
            self._starts.append(self._starts[-1] + count)


def _searchable(data: bytes) -> str:
    return _COLOUR.sub(b"", data).decode(errors="replace")
