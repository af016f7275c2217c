"""One session of pytest: what it collects, the result of each test, and how it ends."""

from __future__ import annotations

import copy
import re
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ....judge.run_request import Watch
from ....model.error_texts import childs_error, error_shape, last_error_line, without_source_lines
from ....model.test_ids import file_of, name_in_file
from ....model.vocabulary import FAILURES, Ending, Status
from ...errors import SetupFailed
from ...job.journal import Journal
from ...job.processes import describe_exit
from ..fail_regex import failed_by_output
from ..loaded_file import LoadedFile
from ..task import RawResult, Task
from . import messages
from .messages import Ended, Exit, Frame, Go, Order, Stopped
from .places import Places, stacks_in
from .process import PytestProcess
from .referee import END, Outcome

EXIT_SECONDS = 20.0
MIN_START_SECONDS = 10.0  # a short limit for tests must not be spent on starting Python
SLOWDOWN_BY_SANITIZER = 10  # of starting and ending Python


class Collection(NamedTuple):
    """What a session has collected."""

    tests: list[str]
    broken: dict[str, RawResult]  # by the file or class that gave no tests
    generated_from: dict[str, str] = {}
    unshuffled: list[str] = []
    unstable: frozenset[str] = frozenset()  # tests whose ids differ in each process
    death: RawResult | None = None  # the process ended first; `test` is the file it was importing


class Session:
    """Reads a process's messages in three steps: `reach_stop`, `go_on` and `run`.

    Every test that begins gets a result, also if the process crashes, exits or hangs in it.
    The state is what has been heard so far. A fork gets a copy of it, as it does of the process.
    """

    def __init__(self, process: PytestProcess, task: Task, journal: Journal) -> None:
        self.process = process
        self.files = task.files
        self.is_fork = False
        self.stop: Stopped | None = None
        self.collection: Collection | None = None
        self.collection_seconds = 0.0  # from its start, or from the fork
        self.modules: list[LoadedFile] = []
        self.names: dict[str, str] = {}  # by id, where a test goes by another
        self.end: Outcome = {}  # how it ended, if that was badly or was seen in full
        self._task = task
        self._journal = journal
        self._began = time.monotonic()
        self._slowdown = SLOWDOWN_BY_SANITIZER if process.sanitizer else 1
        self._start_seconds = max(task.seconds, MIN_START_SECONDS * self._slowdown)
        self._broken: dict[str, RawResult] = {}
        self._importing = ""
        self._matches: dict[str, str] = {}  # of `fail_regex`, by file. The rest is under ""

    # Collecting

    def reach_stop(self) -> None:
        """Afterwards it has a `stop`, or else a `collection` that tells of its death."""
        self._read_collection(until="stopped")

    def go_on(self, fork: bool) -> Session:
        """Returns the session that has gone on to the end of its collection."""
        session = self
        if fork:
            session = copy.copy(self)
            session.is_fork, session.collection_seconds = True, 0.0
            session._began = time.monotonic()
            session.modules, session._broken = [*self.modules], {**self._broken}
            session._matches = {**self._matches}
        if self.stop:
            self.process.send(Go(kind="go", fork=fork))
        if fork:
            session._read_collection(until="forked")
        if session.collection is None:
            session._read_collection(until="collected")
        return session

    def _read_collection(self, until: str) -> None:
        aborted = None
        while message := self.process.receive(self._start_seconds):
            if message["kind"] == "no_pytest":
                raise SetupFailed(
                    f"The host's Python cannot import pytest ({message['error']}). "
                    "Install pytest there."
                )
            if message["kind"] == "importing":
                self._keep_match(self._importing)
                self._importing = message["path"]
                self.process.output.forget_tail()
            elif message["kind"] == "broken":
                broken = self._import_error(message["path"], message)
                self._broken[broken.test] = broken._replace(trace=message["trace"])
            elif message["kind"] == "aborted":
                aborted = aborted or self._import_error(self._importing, message)
            elif message["kind"] == "collected":
                self.modules += message["modules"]
                self.collection_seconds = time.monotonic() - self._began
                self.collection = Collection(
                    message["tests"], self._broken, message["generated_from"], message["unshuffled"]
                )
            elif message["kind"] == "stopped":
                self.stop = message
                self._keep_match(self._importing)
            if message["kind"] == until:
                return
        death = self._death(self._importing, self._start_seconds)
        raised_in = self._changed_code_in(stacks_in(death.trace))
        death = death._replace(status=Status.UNCOLLECTABLE, raised_in=raised_in)
        if aborted:
            death = aborted._replace(trace=death.trace)
        if self.process.sanitizer:
            death = self.process.sanitizer.conclude(death)
        self.collection = Collection([], self._broken, death=death)

    def _import_error(self, path: str, message: messages.Broken | messages.Aborted) -> RawResult:
        result = RawResult(path, Status(message["status"]), message["error"])
        if result.status is Status.UNCOLLECTABLE:
            result = result._replace(raised_in=self._changed_code_in([message["stack"]]))
        return self.process.sanitizer.with_fault(result) if self.process.sanitizer else result

    def _changed_code_in(self, stacks: list[list[Frame]]) -> list[str]:
        files = [file for stack in stacks for file, _, _ in stack]
        return self._task.imports.changed_code_among(files)

    def _keep_match(self, path: str) -> None:
        if match := self.process.take_match():
            self._matches.setdefault(path, match)

    # Running

    def run(
        self,
        tests: list[str],
        began: Callable[[str, int], None],
        watches: Sequence[Watch] = (),
        limits: Mapping[str, float] = {},
        exit: Exit = Exit.FULL,
    ) -> Iterator[RawResult]:
        """Gives results as they come, and then waits for the exit, which sets `end`.

        `began` hears of a test only if it outlasts one read. `limits` are seconds, by test.
        """
        self._order(tests, watches, exit)
        results = self._results(len(tests), began, limits, exit)
        if self.process.sanitizer is None:
            yield from results
            return
        for result in list(results):  # it has only one test, and the tool may report at the exit
            while self.process.receive(EXIT_SECONDS * self._slowdown):
                pass
            result = self.process.sanitizer.conclude(result)
            if result.sanitized and result.sanitized.findings:
                self.end = {}  # the tool may have ended it, and the finding says why
            yield result

    def _order(self, tests: list[str], watches: Sequence[Watch], exit: Exit) -> None:
        ids = {name: test for test, name in self.names.items()}
        sent_watches = [
            messages.Watch(
                test=ids.get(watch.test, watch.test),
                failed_at=list(map(list, watch.failed_at)),
                subtests=list(watch.subtests),
            )
            for watch in watches
        ]
        sent_tests = [ids.get(test, test) for test in tests]
        self.process.send(Order(kind="order", tests=sent_tests, watches=sent_watches, exit=exit))

    def _results(
        self, count: int, began: Callable[[str, int], None], limits: Mapping[str, float], exit: Exit
    ) -> Iterator[RawResult]:
        has_failure = False
        for _ in range(count):
            message = self.process.receive(self._start_seconds)
            if message is None or message["kind"] != "began":
                return
            test = self.names.get(message["test"], message["test"])
            seconds = min(limits.get(test, self._task.seconds), self._task.seconds)
            result, is_last = self._follow(test, seconds, began)
            has_failure |= result.status in FAILURES or result.fails_pytest
            yield result
            if is_last:
                return
        end = self._await_exit(has_failure or bool(self._broken))
        was_cut_short = exit is Exit.QUICK or (exit is Exit.FULL_IF_PASSED and has_failure)
        if end.ending or not was_cut_short:
            self.end = {END: end}

    def _follow(
        self, test: str, seconds: float, began: Callable[[str, int], None]
    ) -> tuple[RawResult, bool]:
        """The result of a test that has begun, and whether the session ends with it."""
        process = self.process
        process.output.end_line()
        process.output.forget_tail()
        self._keep_match("")
        log_from, started = self._journal.log_size, time.monotonic()
        is_announced = False

        def while_it_runs() -> None:
            nonlocal is_announced
            if not is_announced:
                began(test, log_from)
                process.stacks.hear_output()
                is_announced = True
            process.stacks.show_if_silent(test)

        message = process.receive(seconds, while_it_runs)
        if message and message["kind"] == "ended":
            result, is_last = self._result(test, message), message["is_last"]
        else:
            while process.receive(EXIT_SECONDS):  # as after `pytest.exit`
                pass
            ms = int((time.monotonic() - started) * 1000)
            result, is_last = self._death(test, seconds)._replace(ms=ms), True
        process.output.end_line()
        return result._replace(log_from=log_from, log_to=self._journal.log_size), is_last

    def _result(self, test: str, ended: Ended) -> RawResult:
        details = ended["details"]
        self.modules += details.get("modules", [])
        error = details.get("error", "")
        if of_child := childs_error(error):
            error = f"{of_child}\n{error}"
        places = self._places(test, details.get("stacks", []))
        result = RawResult(
            test=test,
            status=Status(ended["status"]),
            error=error,
            trace=details.get("trace", ""),
            ms=ended["ms"],
            device_error=details.get("device_error", ""),
            failed_subtests=details.get("failed_subtests", []),
            skipped_subtests=details.get("skipped_subtests", []),
            was_retried=details.get("was_retried", False),
            failed_at=places.failed_at,
            raised_by_test=places.raised_by_test,
            error_types=details.get("error_types", []),
            missed=details.get("missed"),
            watch_problem=details.get("watch_problem", ""),
            fails_pytest=details.get("fails_pytest", False),
        )
        match = self.process.take_match() or details.get("logged", "")
        return failed_by_output(result, match or self._matches.get(file_of(test), ""))

    def _places(self, test: str, stacks: list[list[Frame]]) -> Places:
        return Places(test, stacks, self._task.tree.root, self.files.is_test)

    def _death(self, test: str, seconds: float) -> RawResult:
        """The result of a test, or an import, in which the process ended."""
        output = said = self.process.output.tail
        if name := name_in_file(test):  # pytest prints the id, where `expect` could be found
            said = re.sub(rf"^\S*{re.escape(name)} ?", "", output)
        said = without_source_lines(said)
        places = self._places(test, stacks_in(output)).failed_at
        if self.process.timed_out:
            error = f"timed out after {seconds:g} s\n{said}"
            return RawResult(test, Status.TIMEOUT, error=error, trace=output, failed_at=places)
        how = describe_exit(self.process.code)
        before_stack_dump = said.partition("\nCurrent thread")[0]
        if last_words := last_error_line(before_stack_dump):
            how += f": {last_words}"
        return RawResult(
            test=test,
            status=Status.CRASHED,
            error=f"{how}\n{said}",
            trace=output,
            was_killed=self.process.code == -signal.SIGKILL,
            failed_at=places,
        )

    # Ending

    def _await_exit(self, has_failure: bool) -> RawResult:
        process = self.process
        process.output.forget_tail()
        failed_by: list[str] = []
        while message := process.receive(EXIT_SECONDS * self._slowdown):
            if message["kind"] == "session_failed":
                failed_by.append(message["by"])
        self._keep_match("")
        code, output = process.code or 0, process.output.tail
        ending, faults = Ending.DIED, []
        if process.timed_out:
            faults.append("hung")
        elif code > 0 and any(failed_by):
            ending = Ending.FAILED
            faults.append(f"was failed by {' and '.join(filter(None, failed_by))}")
        # A project that leaves by `os._exit` may count the failed tests by itself.
        elif code and (failed_by or code != 1 or not has_failure):
            faults.append("was " + describe_exit(code) if code < 0 else describe_exit(code))
        if line := self._matches.get("", "").partition("\n")[0].strip():
            ending, output = Ending.PRINTED, f"{line}\n{output}"
            faults.append(f"printed `{error_shape(line)[:200]}`")
        if not faults:
            return RawResult(END, Status.PASSED)
        return RawResult(END, Status.CRASHED, " and ".join(faults), trace=output, ending=ending)
