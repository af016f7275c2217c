"""Several ranks of pytest, which a session takes for one process."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from ....judge.run_request import Watch
from ....model.vocabulary import FAILURES, Status
from ...job.context import JobContext
from ..task import RawResult, Task
from . import messages
from .launch import Launch, RankProcess
from .messages import Message, Spec
from .rank_results import joint_collection, joint_end, rank_name, watch_for, worst_conclusion

REST_SECONDS = 0.01
GRACE_SECONDS = 5  # for the others, once a test has failed on one rank
_JOINT = (messages.Collected, messages.Stopped, messages.Began, messages.Ended)


class Ranks:
    """Keeps the ranks in step: none begins a test until all have ended the last one.

    Otherwise one test's collective could meet the next one's. A message is passed on once every
    rank has sent its own. The launch ends when a rank dies or hangs, or fails a test alone, since
    the others may wait for it for ever. The state is each rank's message that waits for the
    others', and the ranks that are at fault.
    """

    def __init__(self, context: JobContext, task: Task, spec: Spec) -> None:
        self.code: int | None = None
        self.timed_out = False
        self._context = context
        self._ranks: list[RankProcess] = []
        self._launch = Launch(context, task)
        self._is_over = False
        try:
            for rank, link in self._launch.await_ranks().items():
                self._ranks.append(RankProcess(context, task, spec, rank, link))
        except BaseException:
            self.end(gently=False)
            raise
        self.output = self.stacks = _Outputs(self._ranks)
        self.sanitizer = _Sanitizers(self._ranks) if task.question.sanitizer else None
        self._heard: dict[RankProcess, Any] = {}  # in the order of their coming
        self._ready: deque[Message] = deque()
        self._importing: dict[RankProcess, str] = {}
        self._broken: dict[str, str] = {}  # each one's status
        self._own_ids: dict[int, dict[str, str]] = {}  # by rank, where they differ from the first's
        self._at_fault: list[RankProcess] = []
        self._order: messages.Order | None = None
        self._tests_left = 0
        self._budget_ends = 0.0

    @property
    def is_alive(self) -> bool:
        return not self._is_over and all(rank.is_alive for rank in self._ranks)

    def take_match(self) -> str:
        return next(filter(None, [rank.take_match() for rank in self._ranks]), "")

    def send(self, message: Message) -> None:
        if not isinstance(message, messages.Order):
            for rank in self._ranks:
                rank.send(message)
            return
        self._order, self._tests_left = message, len(message.tests)
        self._budget_ends = time.monotonic() + message.seconds
        for rank in self._ranks:
            ids = self._own_ids.get(rank.rank, {})
            watches: Iterable[Watch | None] = (watch_for(rank.rank, w) for w in message.watches)
            own = messages.Order(
                tests=[ids.get(test, test) for test in message.tests],
                watches=[w._replace(test=ids.get(w.test, w.test)) for w in watches if w],
                exit=message.exit,
            )
            rank.send(own)

    def receive(self, seconds: float, idle: Callable[[], None] = lambda: None) -> Message | None:
        """As of one process."""
        started = time.monotonic()
        deadline, has_failure = started + seconds, False
        while not self._ready and self.code is None:
            has_news = self._hear_ranks()
            if self._ready:
                break
            if not has_failure and self._failed():
                has_failure, now = True, time.monotonic()
                deadline = min(deadline, now + max(GRACE_SECONDS, now - started))
            if len(self._heard) == len(self._ranks):
                self._join()
            elif self._has_ended():
                self._note_end()
            elif time.monotonic() > deadline:
                self._end_hung_ranks()
            else:
                idle()
                self._context.journal.flush()
                self._context.stop.check()
                time.sleep(0 if has_news else REST_SECONDS)
        return self._ready.popleft() if self._ready else None

    def wait(self, seconds: float) -> list[Message]:
        return list(iter(lambda: self.receive(seconds), None))

    @property
    def _busy(self) -> list[RankProcess]:
        return [rank for rank in self._ranks if rank not in self._heard and rank.code is None]

    def _hear_ranks(self) -> bool:
        self._launch.look()
        has_news = False
        for rank in self._busy:
            has_news |= rank.read_more(0)
            while rank not in self._heard and (message := rank.next_message()):
                self._hear(rank, message)
        return has_news

    def _hear(self, rank: RankProcess, message: Message) -> None:
        if isinstance(message, _JOINT):
            self._heard[rank] = message
        elif isinstance(message, messages.Importing):
            self._importing[rank] = message.path
            if rank is self._busy[0]:
                self._ready.append(message)
        elif isinstance(message, messages.Broken):
            if self._broken.get(message.path, Status.SKIPPED) == Status.SKIPPED:
                self._broken[message.path] = message.status
                self._ready.append(message)
        else:
            self._ready.append(message)

    def _failed(self) -> list[RankProcess]:
        ends = {rank: end for rank, end in self._heard.items() if isinstance(end, messages.Ended)}
        return [rank for rank, end in ends.items() if end.status in FAILURES]

    def _join(self) -> None:
        failed = self._failed()
        heard = {rank.rank: self._heard.pop(rank) for rank in self._ranks if rank in self._heard}
        first = next(iter(heard.values()))
        if isinstance(first, messages.Collected):
            failed_imports = [p for p, status in self._broken.items() if status != Status.SKIPPED]
            collected, self._own_ids = joint_collection(heard, failed_imports)
            self._ready.append(collected)
        elif isinstance(first, messages.Ended):
            self._blame(failed)
            self._ready.append(self._go_on(joint_end(heard, len(self._ranks))))
        else:
            self._blame([])
            self._ready.append(first)

    def _go_on(self, ended: messages.Ended) -> messages.Ended:
        assert self._order
        self._tests_left -= 1
        is_spent = self._tests_left <= self._order.optional and time.monotonic() > self._budget_ends
        is_out_of_step = 0 < len(self._at_fault) < len(self._ranks) and self._tests_left > 0
        if ended.is_last or is_out_of_step:
            self.code = 1
            return ended._replace(is_last=True)
        if is_spent:
            self._tests_left = 0
        self.send(messages.Next(stops=is_spent))
        return ended

    def _has_ended(self) -> bool:
        """Before the last test is over, the end of one rank is the end of all."""
        if self._order is None or self._tests_left:
            return any(rank.code is not None for rank in self._ranks)
        return not self._busy and self._launch.code is not None

    def _note_end(self) -> None:
        ended = [rank for rank in self._ranks if rank.code is not None]
        self._blame([rank for rank in ended if rank.code] or ended)
        self.code = self._at_fault[0].code or self._launch.code or 0
        self._tell_what_it_imported()

    def _end_hung_ranks(self) -> None:
        hung = self._busy
        for rank in hung:
            rank.kill_as_hung()
        if self._failed():  # the others wait for it
            self._join()
        elif any(rank.code for rank in self._ranks):
            self._note_end()
        else:
            self._blame(hung)
            self.code, self.timed_out = 1, True
            self._tell_what_it_imported()

    def _blame(self, ranks: list[RankProcess]) -> None:
        self._at_fault = sorted(ranks, key=lambda rank: rank.rank)
        self.output.speaker = (self._at_fault or self._ranks)[0]

    def _tell_what_it_imported(self) -> None:
        if self._order is None:
            self._ready.append(messages.Importing(self._importing.get(self.output.speaker, "")))

    def with_ranks(self, result: RawResult) -> RawResult:
        """A rank counts as a subtest, so that a patch cannot skip the one that failed."""
        if result.status not in FAILURES:
            return result
        ranks = [rank.rank for rank in self._at_fault or self._ranks]
        failed = [*map(rank_name, ranks), *result.failed_subtests]
        return result._replace(ranks=ranks, failed_subtests=failed)

    def end_fork(self, seconds: float) -> None:
        """Ranks are never forked."""

    def end(self, gently: bool = True) -> None:
        if not self._is_over:
            self._is_over = True
            for rank in self._ranks:
                rank.end(gently)
            self._launch.end(gently)


class _Outputs:
    """Stands for the `output` and the `stacks` of all ranks. The tail is that of the speaker."""

    def __init__(self, ranks: list[RankProcess]) -> None:
        self.speaker = ranks[0]
        self._ranks = ranks

    @property
    def tail(self) -> str:
        return self.speaker.output.tail

    def forget_tail(self) -> None:
        for rank in self._ranks:
            rank.output.forget_tail()

    def end_line(self) -> None:
        for rank in self._ranks:
            rank.output.end_line()

    def hear_output(self) -> None:
        for rank in self._ranks:
            rank.stacks.hear_output()

    def show_if_silent(self, test: str) -> None:
        for rank in self._ranks:
            rank.stacks.show_if_silent(test)


class _Sanitizers:
    """Each rank runs under a tool of its own."""

    def __init__(self, ranks: list[RankProcess]) -> None:
        self._runs = {rank.rank: rank.sanitizer for rank in ranks if rank.sanitizer}

    def with_fault(self, result: RawResult) -> RawResult:
        return next(iter(self._runs.values())).with_fault(result)

    def conclude(self, result: RawResult) -> RawResult:
        return worst_conclusion({rank: run.conclude(result) for rank, run in self._runs.items()})
