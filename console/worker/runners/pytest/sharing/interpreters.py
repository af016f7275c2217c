"""The processes of pytest that one group uses on one tree."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from .....base.secrets import Secrets
from .....judge.run_request import Watch
from ...task import Task
from ..pool import PytestPool
from ..process import Collection, PytestProcess
from .member import Member
from .sighting import Sighting
from .turns import Turns


class Interpreters:
    """Each starts on a tree that holds nothing which another item wrote."""

    def __init__(
        self, first: Member, pool: PytestPool, secrets: Secrets, run_alone: Callable[[Task], None]
    ) -> None:
        self.count = 0
        self.is_tree_clean = False
        self._first = first  # for what the items have in common
        self._pool = pool
        self._secrets = secrets
        self._run_alone = run_alone

    def take(
        self, to_follow: int = 0
    ) -> contextlib.AbstractContextManager[tuple[PytestProcess | None, Collection]]:
        if not self.is_tree_clean:
            self.discard()
            self._first.task.claim_tree(object())
            self.is_tree_clean = True
        self._pool.begin_run(self._first.selection.paths)
        self.count += 1
        return self._pool.take(to_follow, runs_long=True)

    def discard(self) -> None:
        """Ends those that were started early."""
        self._pool.discard()

    def run_alone(self, task: Task) -> None:
        self.count += 1
        self.is_tree_clean = False
        self._run_alone(task._replace(files=task.files.anew()))

    @contextlib.contextmanager
    def replay(
        self, members: list[Member], fork: bool, watches: list[Watch]
    ) -> Iterator[tuple[PytestProcess | None, list[Sighting]]]:
        """Repeats their turns, unrecorded. Gives the process, and what the last turn gave."""
        unmask = self._secrets.unmask
        limits = {unmask(test): limit for test, limit in members[-1].limits_for_checks().items()}
        self.is_tree_clean = False
        with self.take() as (process, found):
            seen: list[Sighting] = []
            turns = process and Turns(process, fork, watches)
            for one in members:
                turn = one.last_turn
                if not (turns and turns.admits(turn) and {*turn.in_order} <= {*found.tests}):
                    seen = []
                    break
                one.recorder.launch()
                seen = turns.take(one, turn, limits)
            yield process, seen
