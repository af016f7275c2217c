"""Reads a run's output: as it grows, or for one test."""

from collections.abc import Iterator
from typing import NamedTuple

from console.evidence.events import Result
from console.evidence.naming import Candidate, covers, file_of, parse_entry, select, split_names
from console.run.state import Part, RunState
from console.worker.files import read_from, size_of

READ_SIZE = 1 << 20


def split_lines(data: bytes) -> list[tuple[str, str]]:
    """Each line's label and text."""
    return [line.partition("\t")[::2] for line in data.decode(errors="replace").split("\n")[:-1]]


class Tail:
    """The output that is new since the last look, from every job."""

    def __init__(self, state: RunState, from_start: bool = True) -> None:
        self._state = state
        self._offsets = {} if from_start else {part: size_of(part.folder.output) for part in state.parts}

    def read(self) -> Iterator[tuple[Part, bytes]]:
        for part in self._state.parts:
            end = size_of(part.folder.output)
            offset = min(self._offsets.get(part, 0), end)
            while offset < end and (data := read_from(part.folder.output, offset, READ_SIZE)):
                offset = self._offsets[part] = offset + len(data)
                yield part, data


class Excerpt(NamedTuple):
    part: Part
    label: str
    result: Result

    def lines(self, limit: int = 1 << 62) -> Iterator[str]:
        offset, end = max(self.result.log_from, self.result.log_to - limit), self.result.log_to
        while offset < end and (
            data := read_from(self.part.folder.output, offset, min(READ_SIZE, end - offset - 1) or 1)
        ):
            offset += len(data)
            # Other lanes write in between.
            yield from (text for label, text in split_lines(data) if label == " ".join(self.label.split()))


def all_tests(state: RunState) -> list[str]:
    series = (one for part in state.parts for _, one in part.ledger.all_series())
    return list(dict.fromkeys(test for one in series for test in one.results))


def matching_tests(state: RunState, name: str) -> list[str]:
    """By id, by any spelling that a recipe takes, or by a part of the id."""
    tests, entry = all_tests(state), parse_entry(name)
    in_file = [test for test in tests if f"/{file_of(test)}".endswith(f"/{entry.path}") or not entry.path]
    candidates = [Candidate(test, *split_names(test.partition("::")[2])) for test in in_file]
    spelled = select(entry, candidates, {}, lambda _: set())[0]
    return [test for test in tests if covers(name, test)] or spelled or [test for test in tests if name in test]


def excerpts(state: RunState, tests: list[str]) -> list[Excerpt]:
    found = []
    for part in state.parts:
        results = [r for _, series in part.ledger.all_series() for test in tests for r in series.results.get(test, ())]
        ordered = sorted(results, key=lambda result: (result.process, result.log_from))
        found += [Excerpt(part, part.ledger.launches[result.process].label, result) for result in ordered]
    return found
