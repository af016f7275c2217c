"""A log as an index over files on disk, so that any line can be had without holding the rest."""

import bisect
import functools
import re
from pathlib import Path
from typing import NamedTuple

from console.evidence.texts import plain
from console.run.log import excerpts, split_lines
from console.run.state import RunState
from console.worker.files import read_from, size_of

BLOCK_SIZE = 16 * 1024
FAILURE = re.compile(r"\b(FAILED|ERROR)\b|Fatal Python error|^Traceback |: (fatal )?error\b", re.MULTILINE)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


class Line(NamedTuple):
    label: str
    text: str


class Block(NamedTuple):
    host: str
    path: Path | None
    offset: int = 0
    size: int = 0
    label: str = ""  # only lines with this label
    text: bytes = b""  # in place of a file

    def read(self) -> bytes:
        if self.path is None:
            return self.text
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


class LogIndex:
    """One thread extends it while another reads: it only grows, and its length grows last."""

    def __init__(self, test: str = "", needle: str = "") -> None:
        self.test, self.needle = test, needle.lower()
        self._blocks: list[Block] = []
        self._starts = [0]
        self._read_to: dict[object, int] = {}
        self._lines = functools.lru_cache(16)(self._decode)

    def __len__(self) -> int:
        return self._starts[-1]

    def _decode(self, block: Block) -> list[Line]:
        lines = (
            Line(f"{block.host}{label}", text)
            for label, text in split_lines(block.read())
            if block.label in ("", label)
        )
        return [line for line in lines if not self.needle or self.needle in plain(f"{line.label}\t{line.text}").lower()]

    def line(self, number: int) -> Line:
        position = bisect.bisect_right(self._starts, number) - 1
        lines, within = self._lines(self._blocks[position]), number - self._starts[position]
        return lines[within] if within < len(lines) else Line("", "")

    def _add(self, block: Block, data: bytes) -> None:
        if self.needle and self.needle not in block.host.lower() + _searchable(data).lower():
            return
        if count := len(self._decode(block)) if self.needle or block.label else data.count(b"\n"):
            self._blocks.append(block)
            self._starts.append(self._starts[-1] + count)

    def _add_range(self, key: object, block: Block, end: int) -> None:
        assert block.path is not None
        offset = self._read_to.get(key, block.offset)
        while offset < end and (data := read_from(block.path, offset, min(BLOCK_SIZE, max(end - offset - 1, 1)))):
            self._add(block._replace(offset=offset, size=len(data)), data)
            offset = self._read_to[key] = offset + len(data)

    def extend(self, state: RunState) -> None:
        def host(name: str) -> str:
            return f"{name} " if len(state.main_parts) > 1 else ""

        if not self.test:
            for part in state.parts:
                self._add_range(part, Block(host(part.name), part.folder.output), size_of(part.folder.output))
            return
        for part, label, result in excerpts(state, [self.test]):
            key = (part, result.process)
            self._add_range(
                key, Block(host(part.name), part.folder.output, result.log_from, label=label), result.log_to
            )
            if (key, "trace") not in self._read_to and result.trace and result.status not in ("crashed", "timeout"):
                self._read_to[key, "trace"] = 0
                text = "".join(f"{label}\t{line}\n" for line in result.trace.split("\n")).encode()
                self._add(Block(host(part.name), None, text=text), text)
        for part, label, began in state.running():
            if began.test == self.test:
                block = Block(host(part.name), part.folder.output, began.log_from, label=label)
                self._add_range((part, began.process), block, size_of(part.folder.output))

    def search(self, pattern: re.Pattern[str], start: int, backward: bool = False) -> int | None:
        """The nearest matching line past `start`, going round the end."""
        count = len(self._starts) - 1
        first = min(bisect.bisect_right(self._starts, max(start, 0)) - 1, count - 1)
        for step in range(count + 1 if count else 0):
            position = (first + (-step if backward else step)) % count
            if pattern.search(_searchable(self._blocks[position].read()).replace("\t", "\n")):
                lines = enumerate(self._decode(self._blocks[position]), self._starts[position])
                hits = [number for number, line in lines if pattern.search(plain(line.text))]
                hits = [n for n in hits if step or (n < start if backward else n > start)]
                if hits:
                    return hits[-1] if backward else hits[0]
        return None


def _searchable(data: bytes) -> str:
    return _COLOUR.sub(b"", data).decode(errors="replace")
