"""Keeps the output live, and safe from a crash, while pytest captures as the project wants."""

import os
import sys
from typing import Any

import pytest

from ..messages import Said
from .wire import Real, Wire, write_all

READ_SIZE = 1 << 16


class LiveCapture:
    """With `--capture=fd`, pytest is given files that the worker can read at any time.

    pytest empties them after each step of a test. Just before, whatever the worker has not read
    goes to the real output. Both read through one file offset, so nothing is lost or comes twice.
    """

    def __init__(self, files: list[tuple[int, int]]) -> None:
        self._files = files
        self._output = os.dup(1)
        for fd in (*files[0], *files[1]):
            os.set_inheritable(fd, False)

    @pytest.hookimpl(tryfirst=True)  # pytest has just begun to capture
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        method = getattr(early_config.known_args_namespace, "capture", "no")
        if method == "fd":
            self._share_files(early_config.pluginmanager.getplugin("capturemanager"))
        elif method == "sys":
            self._echo(sys.stdout)
            self._echo(sys.stderr)

    def _share_files(self, manager: Any) -> None:
        for fd, stream, (writer, _) in zip((1, 2), (sys.stdout, sys.stderr), self._files):
            os.dup2(writer, stream.fileno(), inheritable=False)
            os.dup2(writer, fd)
        read_and_empty = manager.read_global_capture

        def pass_on_and_read() -> Any:
            for _, reader in self._files:
                while data := Real.read(reader, READ_SIZE):
                    write_all(self._output, data)
            captured = read_and_empty()
            for _, reader in self._files:
                Real.lseek(reader, 0, os.SEEK_SET)
            return captured

        manager.read_global_capture = pass_on_and_read

    def _echo(self, stream: Any) -> None:
        capture = stream.write

        def write(text: str) -> Any:
            count = capture(text)
            write_all(self._output, text.encode(errors="replace"))
            return count

        stream.write = write


class OwnWords:
    """For `fail_regex`: sends what pytest itself writes as a message, and so past the search.

    That is its header, ids, verdicts and tracebacks, which may all quote the pattern. What a plugin
    or `conftest.py` writes through pytest stays output. It stands in for the terminal's file.
    """

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._file: Any = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if reporter := session.config.pluginmanager.getplugin("terminalreporter"):
            self._file, reporter._tw._file = reporter._tw._file, self

    def write(self, text: str) -> None:
        caller: Any = sys._getframe(1)
        while caller.f_globals.get("__name__", "").startswith("_pytest."):
            caller = caller.f_back
        if caller.f_globals.get("__name__", "").startswith(("pluggy.", "contextlib")):
            self._file.flush()
            self._wire.send(Said(text=text))
        else:
            self._file.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name, None)
