"""One process of pytest, seen from the worker."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

from ....judge.run_request import Watch
from ....model.error_texts import childs_error, last_error_line, without_source_lines
from ....model.test_ids import file_of, name_in_file
from ....model.vocabulary import Status
from ....protocol import entry
from ...errors import SetupFailed
from ...job.journal import Journal
from ...job.output import OutputWriter
from ...job.output_search import OutputSearch
from ...job.processes import ProcessTracker, describe_exit
from ...job.stopping import POLL_SECONDS, StopSignal
from ..fail_regex import failed_by_output, search_in_test
from ..loaded_file import LoadedFile
from ..sanitized_run import SanitizedRun
from ..task import RawResult, Task
from . import messages
from .disturbances import Disturbances
from .inbox import Inbox
from .messages import Ended, ForkDied, Frame, Message, Order, Spec
from .places import Places, stacks_in
from .stacks import Stacks

_INTERNAL_ERROR = 3  # pytest's exit code
EXIT_SECONDS = 20.0
MIN_START_SECONDS = 10.0  # a short limit for tests must not be spent on starting Python
SLOWDOWN_BY_SANITIZER = 10  # of starting and ending Python


class Collection(NamedTuple):
    tests: list[str]
    broken: dict[str, RawResult]  # by the file or class that gave no tests
    generated_from: dict[str, str] = {}
    unshuffled: list[str] = []
    unstable: frozenset[str] = frozenset()  # tests whose ids differ in each process
    holds_gpu: bool = False
    side_effect: str = ""
    fork_obstacle: str = ""
    death: RawResult | None = None  # the process ended first; `test` is the file it was importing

    def renamed(self, names: dict[str, str]) -> Collection:
        if not names:
            return self
        return self._replace(
            tests=[names.get(test, test) for test in self.tests],
            generated_from={names.get(t, t): name for t, name in self.generated_from.items()},
        )


class PytestProcess:
    """It starts collecting at once, and then waits to be told what to run.

    Every test that begins gets a result, also if the process crashes, exits or hangs in it.
    """

    def __init__(
        self,
        spec: Spec,
        task: Task,
        *,
        journal: Journal,
        stop: StopSignal,
        processes: ProcessTracker,
        scratch: Path,
        stacks_after: float,
        disturbances: Disturbances,
    ) -> None:
        self.modules: list[LoadedFile] = []
        self.bad_exit = ""  # how it ended after its last test, if not as pytest meant to
        self.names: dict[str, str] = {}  # by id, where a test goes by another
        self.was_disturbed = False  # showing threads may have ended a test, which has no result
        # Of a shared process, after each turn:
        self.awaits_turn = False
        self.changed_globals = False
        self.has_watch_problem = False
        self._is_shared = spec["is_shared"]
        self._task = task
        self._seconds = task.seconds
        self._journal = journal
        self._stop = stop
        self._processes = processes
        self._sanitizer = None
        if task.question.sanitizer:
            self._sanitizer = SanitizedRun(task, task.env, journal, scratch)
        self._slowdown = SLOWDOWN_BY_SANITIZER if self._sanitizer else 1
        self._start_seconds = MIN_START_SECONDS * self._slowdown
        self._search: OutputSearch | None = None  # for `fail_regex`, in the running test or import
        self._failed_imports: dict[str, str] = {}  # by file: what it printed
        self._output = OutputWriter(journal, task.label, tap=self._hear)
        self._inbox = Inbox(scratch, self._output)
        self._stacks = Stacks(scratch, journal, task.label, stacks_after)
        self._disturbances = disturbances
        self._timed_out = False

        reading_end, writing_end = os.pipe()
        self._orders = os.fdopen(writing_end, "wb")
        fds = [reading_end, self._inbox.file.fd]
        try:
            argv = entry.command(entry.Program.PYTEST, *map(str, fds), python=task.tree.python)
            fds += [*self._inbox.captured.fds, self._stacks.fd]
            env = task.env
            if self._sanitizer:
                argv, env = [*self._sanitizer.prefix, *argv], self._sanitizer.env
            self._child = processes.start(argv, task.cwd, env, pass_fds=tuple(fds))
        finally:
            os.close(reading_end)
        spec["capture_files"] = self._inbox.captured.files
        spec["stacks_file"] = self._stacks.fd
        self._send(spec)

    @property
    def last_output(self) -> str:
        return self._output.tail

    def _hear(self, data: bytes) -> None:
        if self._search:
            self._search.feed(data)
        if self._sanitizer:
            self._sanitizer.hear(data)

    def _search_anew(self, test: str) -> str:
        """Returns what `fail_regex` has found since the last call. It looks on for `test`."""
        found = self._search.finish() if self._search else ""
        fail_regex = self._task.question.fail_regex
        self._search = search_in_test(fail_regex, test) if fail_regex and test else None
        return found

    def collect(self) -> Collection:
        found = self._collect()
        if self._sanitizer is None:
            return found
        broken = {path: self._sanitizer.with_fault(one) for path, one in found.broken.items()}
        death = found.death and self._sanitizer.conclude(found.death)
        return found._replace(broken=broken, death=death)

    def _collect(self) -> Collection:
        self._processes.set_busy(self._child)
        broken: dict[str, RawResult] = {}
        importing = ""
        aborted = None
        seconds = max(self._seconds, self._start_seconds)
        while message := self._receive(seconds):
            if message["kind"] == "collected":
                self.modules += message["modules"]
                return Collection(
                    tests=message["tests"],
                    broken=broken,
                    generated_from=message["generated_from"],
                    unshuffled=message["unshuffled"],
                    holds_gpu=message["holds_gpu"],
                    side_effect=message["side_effect"],
                    fork_obstacle=message["fork_obstacle"],
                )
            if message["kind"] == "no_pytest":
                raise SetupFailed(
                    f"The host's Python cannot import pytest ({message['error']}). "
                    "Install pytest there."
                )
            if message["kind"] == "importing":
                if printed := self._search_anew(message["path"]):
                    self._failed_imports[importing] = printed
                importing = message["path"]
                self._output.forget_tail()
            elif message["kind"] == "broken":
                broken[message["path"]] = RawResult(
                    test=message["path"],
                    status=Status(message["status"]),
                    error=message["error"],
                    trace=message["trace"],
                    raised_in=self._raised_in(message["status"], [message["stack"]]),
                )
            elif message["kind"] == "aborted" and aborted is None:
                aborted = RawResult(importing, Status(message["status"]), message["error"])
                raised_in = self._raised_in(message["status"], [message["stack"]])
                aborted = aborted._replace(raised_in=raised_in)
        death = self._death(importing, seconds)._replace(status=Status.UNCOLLECTABLE)
        death = death._replace(raised_in=self._raised_in(death.status, stacks_in(death.trace)))
        if aborted:
            death = aborted._replace(trace=death.trace)
        return Collection(tests=[], broken=broken, death=death)

    def run(
        self,
        tests: list[str],
        fork: bool,
        began: Callable[[str, int], None],
        watches: Sequence[Watch] = (),
        limits: Mapping[str, float] = {},
    ) -> Iterator[RawResult]:
        """Gives results as they come. `began` hears of a test only if it outlasts one read.

        `limits` are seconds, in place of the task's.
        """
        results = self._run(tests, fork, began, watches, limits)
        if self._sanitizer is None:
            yield from results
            return
        held = list(results)
        while held and self._receive(self._limit_between_tests(0)):
            pass  # the tool may still be writing its report
        yield from held[:-1]
        if held:
            last = self._sanitizer.conclude(held[-1])
            if last.sanitized and last.sanitized.findings:
                self.bad_exit = ""  # the tool may have ended it, and the finding says why
            yield last

    def _run(
        self,
        tests: list[str],
        fork: bool,
        began: Callable[[str, int], None],
        watches: Sequence[Watch],
        limits: Mapping[str, float],
    ) -> Iterator[RawResult]:
        self._send(self._order(tests, fork, watches))
        self.awaits_turn = False
        running = announced = ""
        log_from = 0
        started = 0.0
        left = len(tests)
        seconds = self._limit_between_tests(left)
        code_of_fork = meant_code = None

        def announce() -> None:
            nonlocal announced
            if running and running != announced:
                began(running, log_from)
                announced = running

        while message := self._receive(seconds, when_idle=announce):
            if message["kind"] == "ended":
                result = self._result(running, message, log_from)
                printed = self._search_anew("") or message["details"].get("logged", "")
                printed = printed or self._failed_imports.get(file_of(running), "")
                result = failed_by_output(result, printed)
                if self._is_disturbed(result):
                    return
                yield self._disturbances.as_it_counts(result)
                if message["is_last"]:
                    return
                running = ""
                left -= 1
                seconds = self._limit_between_tests(left)
                if not left:
                    self._output.forget_tail()
            elif running:  # the test's fork is gone, and its parent speaks
                is_of_fork = message["kind"] in ("fork_died", "turn_over")
                code_of_fork = cast(ForkDied, message)["code"] if is_of_fork else 0
                break
            elif message["kind"] == "began":
                self._output.end_line()
                self._output.forget_tail()
                running = self.names.get(message["test"], message["test"])
                self._search_anew(message["test"])
                log_from = self._journal.log_size
                started = time.monotonic()
                seconds = min(limits.get(running, self._seconds), self._seconds)
                self._stacks.begin("" if running in self._disturbances else running)
            elif message["kind"] == "turn_over":
                self.awaits_turn = not left
                self.bad_exit = _as_bad_exit(message["code"]) if message["code"] else ""
                if fork:
                    self._processes.end_orphans(self._child)
                return
            elif message["kind"] == "finished":
                meant_code = message["code"]
                self._output.forget_tail()

        if running:
            self._inbox.log_captured()
            self._output.end_line()
            death = self._death(running, seconds, code_of_fork)._replace(
                ms=int((time.monotonic() - started) * 1000),
                log_from=log_from,
                log_to=self._journal.log_size,
            )
            if self._timed_out or not self._is_disturbed(death):
                yield self._disturbances.as_it_counts(death)
        elif tests and not left:
            self._note_exit(meant_code)

    def finish(self) -> None:
        """Lets a shared process end as pytest does, which may set `bad_exit`."""
        self._send(self._order([], False, []))
        meant_code = None
        while message := self._receive(EXIT_SECONDS):
            if message["kind"] == "finished":
                meant_code = message["code"]
        self._note_exit(meant_code)

    def _is_disturbed(self, result: RawResult) -> bool:
        self.was_disturbed = self._stacks.end()
        if self.was_disturbed:
            self._disturbances.set_aside(result)
        return self.was_disturbed

    def _note_exit(self, meant_code: int | None) -> None:
        code = self._child.popen.returncode or 0
        if self._timed_out:
            self.bad_exit = "hung"
        elif code != meant_code or code == _INTERNAL_ERROR:
            self.bad_exit = _as_bad_exit(code)

    def _order(self, tests: list[str], fork: bool, watches: Sequence[Watch]) -> Order:
        ids = {name: test for test, name in self.names.items()}
        return Order(
            tests=[ids.get(test, test) for test in tests],
            fork=fork,
            watches=[
                messages.Watch(
                    test=ids.get(watch.test, watch.test),
                    failed_at=list(map(list, watch.failed_at)),
                    subtests=list(watch.subtests),
                )
                for watch in watches
            ],
        )

    def end(self, gently: bool = True) -> None:
        if self._orders.closed:
            return
        self._processes.end(self._child, gently)
        self._output.end_line()
        with contextlib.suppress(BrokenPipeError):
            self._orders.close()
        self._inbox.file.close()
        self._inbox.captured.close()
        self._stacks.close()
        if self._sanitizer:
            self._sanitizer.close()

    def _limit_between_tests(self, tests_left: int) -> float:
        if tests_left:
            return max(self._seconds, self._start_seconds)
        return EXIT_SECONDS * self._slowdown

    def _send(self, message: Spec | Order) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._orders.write(json.dumps(message).encode() + b"\n")
            self._orders.flush()

    def _receive(
        self, seconds: float, when_idle: Callable[[], None] = lambda: None
    ) -> Message | None:
        """The next message. None once the process has ended, or was killed at the limit."""
        deadline = time.monotonic() + seconds
        while True:
            while message := self._inbox.next_marked():
                if not self._timed_out:  # asking for its threads may have woken a hung test
                    return message
            when_idle()
            self._journal.flush()
            self._stop.check()
            if time.monotonic() > deadline and not self._timed_out:
                self._kill_hung_process()
            if not self._timed_out:
                self._stacks.show_if_silent(self._child)
            data = self._child.read(POLL_SECONDS)
            if data is None or (self._timed_out and not data):
                self._inbox.log_captured()
                self._output.end_line()
                return None if self._timed_out else self._inbox.next_written()
            captured = b"" if data else self._inbox.captured.read()
            if captured or data:
                self._stacks.hear_output()
            if captured:
                self._output.feed(captured)
            elif not data:
                self._output.end_line(more_may_come=True)
            elif len(data) < 512 and self._inbox.bytes_read > 4096:
                time.sleep(0.004)  # among many quick tests, fewer and larger reads cost less
            self._inbox.add_output(data)

    def _kill_hung_process(self) -> None:
        self._timed_out = True
        self._inbox.log_captured()
        self._output.feed(self._stacks.dump(self._child))
        self._child.kill()

    def _result(self, test: str, ended: Ended, log_from: int) -> RawResult:
        self._output.end_line()
        details = ended["details"]
        self.modules += details.get("modules", [])
        self.changed_globals |= details.get("changed_globals", False)
        problem = details.get("watch_problem")
        self.has_watch_problem |= bool(problem)
        if problem and not self._is_shared:
            self._journal.notice(
                f"{self._task.question.name} could not be watched ({problem}), so it is not known "
                "whether it makes the check that failed before."
            )
        error = details.get("error", "")
        if of_child := childs_error(error):
            error = f"{of_child}\n{error}"
        places = self._places(test, details.get("stacks", []))
        return RawResult(
            test=test,
            status=Status(ended["status"]),
            error=error,
            trace=details.get("trace", ""),
            ms=ended["ms"],
            log_from=log_from,
            log_to=self._journal.log_size,
            device_error=details.get("device_error", ""),
            failed_subtests=details.get("failed_subtests", []),
            skipped_subtests=details.get("skipped_subtests", []),
            was_retried=details.get("was_retried", False),
            failed_at=places.failed_at,
            raised_by_test=places.raised_by_test,
            error_types=details.get("error_types", []),
            missed=details.get("missed"),
            fails_pytest=details.get("fails_pytest", False),
        )

    def _places(self, test: str, stacks: list[list[Frame]]) -> Places:
        return Places(test, stacks, self._task.tree.root, self._task.files.is_test)

    def _raised_in(self, status: Status, stacks: list[list[Frame]]) -> list[str]:
        if status != Status.UNCOLLECTABLE:
            return []
        return self._task.imports.changed_code_among([one[0] for stack in stacks for one in stack])

    def _death(self, test: str, seconds: float, code: int | None = None) -> RawResult:
        """The result of a test, or an import, in which the process ended."""
        output = said = self._output.tail
        if name := name_in_file(test):  # pytest prints the id, where `expect` could be found
            said = re.sub(rf"^\S*{re.escape(name)} ?", "", output)
        said = without_source_lines(said)
        places = self._places(test, stacks_in(output)).failed_at
        if self._timed_out:
            error = f"timed out after {seconds:g} s\n{said}"
            return RawResult(test, Status.TIMEOUT, error=error, trace=output, failed_at=places)
        if code is None:
            code = self._child.popen.poll()
        how = describe_exit(code)
        before_stack_dump = said.partition("\nCurrent thread")[0]
        if last_words := last_error_line(before_stack_dump):
            how += f": {last_words}"
        return RawResult(
            test=test,
            status=Status.CRASHED,
            error=f"{how}\n{said}",
            trace=output,
            was_killed=code == -signal.SIGKILL,
            failed_at=places,
        )


def _as_bad_exit(code: int) -> str:
    return "was " * (code < 0) + describe_exit(code)
