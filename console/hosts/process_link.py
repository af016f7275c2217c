"""The transports that are a process here: a local bash, the system's ssh, and kubectl."""

import contextlib
import os
import select
import subprocess

from console.hosts.link import ErrorReader, LastWords, Unreachable

SSH_FAILED = 255
STALL_SECONDS = 60


class ProcessStream:
    def __init__(self, argv: list[str], keeps_terminal: bool) -> None:
        self._program = argv[0]
        pipe = subprocess.PIPE
        # In a session of its own, Ctrl-C does not cut the link that must carry the cancel.
        self._process = subprocess.Popen(
            argv,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            bufsize=0,
            start_new_session=not keeps_terminal,
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._in = self._process.stdin
        self._out = self._process.stdout
        errors = self._process.stderr
        os.set_blocking(self._in.fileno(), False)
        self._errors = ErrorReader(lambda: errors.read(4096))

    def send(self, data: bytes) -> None:
        view = memoryview(data)
        with contextlib.suppress(BrokenPipeError, ValueError):  # the next read says why it ended
            while view:
                if not select.select([], [self._in], [], STALL_SECONDS)[1]:
                    raise Unreachable("the link stalled")
                written = self._in.write(view) or 0
                view = view[written:]

    def receive(self, seconds: float) -> bytes:
        if not select.select([self._out], [], [], seconds)[0]:
            raise Unreachable(f"no answer in {seconds:g} s")
        return self._out.read(1 << 20)

    def last_words(self) -> LastWords:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        code = self._process.returncode or 0
        if self._program == "ssh":
            link_failed = code < 0 or code == SSH_FAILED
        else:  # a provider's command has no code of its own for that
            link_failed = self._program != "bash" and code != 0
        return LastWords(errors=self._errors.text(), link_failed=link_failed)

    def close(self) -> None:
        self._in.close()
        self._out.close()
        try:
            self._process.wait(0.5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class ProcessLink:
    def __init__(self, argv: list[str], keeps_terminal: bool = False) -> None:
        self._argv = argv
        self._keeps_terminal = keeps_terminal

    def open(self) -> ProcessStream:
        return ProcessStream(self._argv, self._keeps_terminal)

    def close(self) -> None:
        """Each stream is a connection of its own."""
