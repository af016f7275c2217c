"""The check that failed in another process than pytest's: a test's child, or a `command`."""

from __future__ import annotations

import ast
import contextlib
import functools
import itertools
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...judge.run_request import Watch
from ...model.file_kinds import PathTest
from ..job.memory_file import MemoryFile
from .file_watch import at_python_start, console_line_watch
from .pytest.inside.recompile import Source
from .pytest.inside.statements import described, statements_to_watch

_FRAME = re.compile(r'File "([^"\n]+)", line (\d+), in (?:\w|<module>)')


def failed_in_child(output: str, test_file: str, root: Path, is_test: PathTest) -> list[str]:
    """The calls in test code, as PATH:LINE, of the last traceback that passes through any."""
    for traceback in reversed(output.split("Traceback (most recent call last):")[1:]):
        frames = [
            (os.path.relpath(os.path.realpath(root / file), os.path.realpath(root)), line)
            for file, line in _FRAME.findall(traceback)
        ]
        own = [
            depth
            for depth, (path, _) in enumerate(frames)
            if path == test_file or (is_test(path) and not path.startswith("../"))
            if (root / path).is_file()
        ]
        in_its_file = [depth for depth in own if frames[depth][0] == test_file]
        if own:
            # Before it come the wrappers that start the child, and what they have called.
            start = (in_its_file or own)[-1]
            while start - 1 in (in_its_file or own):
                start -= 1
            calls = itertools.takewhile(own.__contains__, range(start, len(frames)))
            return [f"{frames[depth][0]}:{frames[depth][1]}" for depth in calls]
    return []


class ChildChecks:
    """Each child notes which lines of those test files it executes.

    A check is missed only if some child has noted other lines. Otherwise it may be that no child
    could be traced, as when one starts with an empty environment.
    """

    def __init__(self, watches: Iterable[Watch], root: str, scratch: Path) -> None:
        self._root = os.path.realpath(root)
        self._notes, self._orders = MemoryFile(scratch), MemoryFile(scratch)
        self._earlier = 0  # notes that were there before the running test
        self._checks: dict[str, list[tuple[str, ast.stmt]]] = {}  # by test, each with its file
        source = functools.cache(Source)
        lines = {}
        for watch in watches:
            places = [place.rpartition(":") for place in watch.failed_in_child]
            with contextlib.suppress(OSError, SyntaxError, ValueError):
                calls = [(source(f"{self._root}/{path}"), int(line)) for path, _, line in places]
                chosen = statements_to_watch(calls)
                self._checks[watch.test] = [(file.path, ancestry[-1]) for file, ancestry in chosen]
                for file, _ in calls:
                    last = file.tree.body[-1].end_lineno or 0
                    lines[f"/{os.path.basename(file.path)}"] = list(range(1, last + 1))
        os.write(self._orders.fd, json.dumps({"notes": self._notes.path, "lines": lines}).encode())

    def added_to(self, env: dict[str, str]) -> dict[str, str]:
        return env | at_python_start(env, console_line_watch.VARIABLE, self._orders.path)

    def follow_own_children(self) -> None:
        os.environ.update(self.added_to(dict(os.environ)))
        os.register_at_fork(after_in_child=lambda: console_line_watch.watch(self._orders.path))

    def begin(self) -> None:
        self._earlier = len(self._notes.lines())

    def missed(self, test: str) -> list[str]:
        seen = set()
        for number, text in enumerate(self._notes.lines()):
            file, line, _, process = json.loads(text)
            # One that serves several tests notes each line only once.
            if number >= self._earlier or os.path.exists(f"/proc/{process}"):
                seen.add((os.path.realpath(file), line))
        return [
            described(check, os.path.relpath(path, self._root))
            for path, check in (self._checks.get(test, []) if seen else [])
            if seen.isdisjoint((path, n) for n in range(check.lineno, (check.end_lineno or 0) + 1))
        ]
