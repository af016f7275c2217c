"""Notes which of some lines a Python process executes. `../line_audit.py` gives the orders.

`sitecustomize.py` starts it with Python, so it too imports only the standard library. It writes
each line down at once, since the process may be killed.
"""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

VARIABLE = "CONSOLE_LINE_WATCH"
_FREE_TOOL_IDS = (4, 3)  # of `sys.monitoring`. The others are for debuggers and the like
_tracers: list[Callable[..., Any]] = []


def watch(orders_file: str) -> None:
    try:
        with open(orders_file) as file:
            orders = json.load(file)
    except OSError:  # it has outlived whoever gave them
        return
    by_ending = {ending: set(lines) for ending, lines in orders["lines"].items()}
    wanted: dict[str, set[int]] = {}  # by file name
    noted: set[tuple[str, int, str]] = set()
    # Tests may mock any of these.
    open_fd, write, close, absolute = os.open, os.write, os.close, os.path.abspath
    as_json, process_id = json.dumps, os.getpid

    def lines_of(name: str) -> set[int]:
        if name not in wanted:
            found = [lines for end, lines in by_ending.items() if f"/{name}".endswith(end)]
            wanted[name] = set().union(*found)
        return wanted[name]

    def note(code: Any, line: int) -> None:
        place = (code.co_filename, line, code.co_name)
        if line in lines_of(place[0]) and place not in noted:
            noted.add(place)
            try:
                fd = open_fd(orders["notes"], os.O_WRONLY | os.O_APPEND)
                write(fd, (as_json([absolute(place[0]), *place[1:], process_id()]) + "\n").encode())
                close(fd)
            except OSError:  # it would be taken for the test's own
                noted.discard(place)

    if not _monitor(note):
        _trace(note, lines_of)


def _monitor(note: Callable[[Any, int], None]) -> bool:
    """From Python 3.12. It costs next to nothing, since each line reports only once."""
    monitoring: Any = getattr(sys, "monitoring", None)
    free = [tool for tool in _FREE_TOOL_IDS if monitoring and not monitoring.get_tool(tool)]
    if not free:
        return False

    def on_line(code: Any, line: int) -> Any:
        note(code, line)
        return monitoring.DISABLE

    def on_start(code: Any, offset: int) -> Any:
        """A function that is written on one line may report no line."""
        return on_line(code, 0 if code.co_name == "<module>" else code.co_firstlineno)

    tool, events = free[0], monitoring.events
    monitoring.use_tool_id(tool, "patch-console")
    monitoring.register_callback(tool, events.LINE, on_line)
    monitoring.register_callback(tool, events.PY_START, on_start)
    monitoring.set_events(tool, events.LINE | events.PY_START)
    return True


def _trace(note: Callable[[Any, int], None], lines_of: Callable[[str], set[int]]) -> None:
    import dis

    unseen: dict[tuple[str, Any], set[int]] = {}  # by file name and code

    def on_call(frame: Any, event: str, argument: Any) -> Any:
        code = frame.f_code
        if not (lines := lines_of(code.co_filename)):
            return None
        key = code.co_filename, code
        if key not in unseen:
            unseen[key] = lines.intersection(line for _, line in dis.findlinestarts(code))
        left = unseen[key]

        def on_line(frame: Any, event: str, argument: Any) -> Any:
            if event == "line" and frame.f_lineno in left:
                left.discard(frame.f_lineno)
                note(code, frame.f_lineno)
                frame.f_trace_lines = bool(left)
            return on_line

        return on_line if left else None

    _tracers.append(on_call)
    resume()


def resume() -> None:
    """A test or a coverage tool may have put its own trace function in place of ours."""
    for tracer in _tracers:
        sys.settrace(tracer)
        threading.settrace(tracer)
