"""Where a test failed: its own statement, and those of the helpers that it called."""

import os
import re
from pathlib import Path

from ....model.file_kinds import PathTest
from ....model.test_ids import file_of, parse_id
from .messages import Frame

_DUMPED_FRAME = re.compile(r' *File "(.+)", line (\d+) in (.+)')
_CALLERS_OF_TESTS = ("pytest_pyfunc_call", "_callTestMethod")


def stacks_in(output: str) -> list[list[Frame]]:
    """Each thread's frames, outermost first, from what faulthandler printed as a process died."""
    stacks = []
    for dump in output.split("(most recent call first):")[1:]:
        found = filter(None, map(_DUMPED_FRAME.fullmatch, dump.splitlines()))
        stacks.append([(frame[1], int(frame[2]), frame[3]) for frame in found][::-1])
    return stacks


class Places:
    """Follows each of one test's stacks from its function, for as long as that is test code."""

    def __init__(self, test: str, stacks: list[list[Frame]], root: Path, is_test: PathTest) -> None:
        self._test = test
        self._is_test = is_test

        def from_root(file: str) -> str:
            """A frame with no file lies outside the tree."""
            return os.path.relpath(os.path.realpath(file or "/"), os.path.realpath(root))

        self._stacks = [
            [(from_root(file), line, function) for file, line, function in stack]
            for stack in stacks
        ]

    @property
    def failed_at(self) -> list[list[str]]:
        """As in a Result. A stack that does not pass through the test's function gives none."""
        places: list[list[str]] = []
        for stack in self._stacks:
            calls: list[str] = []
            for path, line, function in stack[self._start_of_test(stack) :]:
                if not self._is_own(path) or (calls and function.startswith("<")):
                    break  # what the library calls back may rightly be compiled, or left out
                calls.append(f"{path}:{line}")
            if calls and calls not in places:
                places.append(calls)
        return places

    @property
    def raised_by_test(self) -> bool:
        return bool(self._stacks) and all(s and self._is_own(s[-1][0]) for s in self._stacks)

    def _is_own(self, path: str) -> bool:
        return path == file_of(self._test) or (self._is_test(path) and not path.startswith("../"))

    def _start_of_test(self, stack: list[Frame]) -> int:
        """The depth of the test's function, or the stack's length."""
        name = (parse_id(self._test).names or ("",))[-1]
        own = [depth for depth, frame in enumerate(stack) if self._is_own(frame[0])]
        # As a rule, a generated test's name starts with that of its function.
        found = [depth for depth in own if f"{name}_".startswith(f"{stack[depth][2]}_")]
        if not found and any(frame[2] in _CALLERS_OF_TESTS for frame in stack):
            found = [depth for depth in own if stack[depth][0] == file_of(self._test)] or own
        return found[0] if found else len(stack)
