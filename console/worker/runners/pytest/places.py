"""Where a test failed: its own statement, and those of the helpers that it called."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ....model.file_kinds import PathTest
from ....model.test_ids import file_of, parse_id
from .messages import Frame

_DUMPED_FRAME = re.compile(r' *File "(.+)", line (\d+) in (.+)')


def stacks_in(output: str) -> list[list[Frame]]:
    """Each thread's frames, outermost first, from what faulthandler printed as a process died."""
    stacks = []
    for dump in output.split("(most recent call first):")[1:]:
        found = filter(None, map(_DUMPED_FRAME.fullmatch, dump.splitlines()))
        stacks.append([(frame[1], int(frame[2]), frame[3]) for frame in found][::-1])
    return stacks


def places_of(
    test: str, stacks: list[list[Frame]], root: Path, is_test: PathTest
) -> list[list[str]]:
    """As in a Result. A stack that does not pass through the test's function gives none."""
    names = parse_id(test).names
    if not (names and stacks):
        return []
    real_root = os.path.realpath(root)
    places = []
    for stack in stacks:
        calls: list[str] = []
        for file, line, function in stack:
            path = os.path.relpath(os.path.realpath(file), real_root)
            is_own = path == file_of(test) or (is_test(path) and not path.startswith("../"))
            # A generated test's name starts with that of its function.
            is_next = not function.startswith("<") if calls else _is_named(function, names[-1])
            if is_own and is_next:
                calls.append(f"{path}:{line}")
            elif calls:  # what the library calls back may rightly be compiled, or left out
                break
        if calls and calls not in places:
            places.append(calls)
    return places


def _is_named(function: str, name: str) -> bool:
    return name == function or name.startswith(function + "_")
