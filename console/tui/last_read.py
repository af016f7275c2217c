"""The run that Home's preview read last. Opening that run then needs no second reading."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

from console.run.store.runs import StoredRun
from console.run.store.state import RunState


class LastRead:
    """A state is not safe for two threads, so it is either lent or given away."""

    def __init__(self) -> None:
        self._state: RunState | None = None
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def lend(self, path: Path) -> Iterator[RunState]:
        with self._lock:
            if self._state is None or self._state.run.path != path:
                self._state = None  # frees a large run before the next is read
                self._state = RunState(StoredRun(path))
            self._state.refresh()
            yield self._state

    def take(self, run: StoredRun) -> RunState:
        with self._lock:
            state, self._state = self._state, None
        if state is None or state.run.path != run.path:
            return RunState(run)
        run.refuse_if_damaged()
        return state
