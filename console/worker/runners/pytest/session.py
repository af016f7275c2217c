"""One session of pytest: what it collects, the result of each test, and how it ends."""

from __future__ import annotations

import copy
import re
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from ....judge.run_request import Watch
from ....model.error_texts import childs_error, error_shape, last_error_line, without_source_lines
from ....model.test_ids import file_of, name_in_file
from ....model.vocabulary import FAILURES, Ending, Status
from ...errors import SetupFailed
from ...job.journal import Journal
from ...job.processes import describe_exit
from ..child_checks import failed_in_child
from ..fail_regex import failed_by_output
from ..loaded_file import LoadedFile
from ..task import RawResult, Task
from . import messages
from .messages import Exit, Frame
from .places import Places, stacks_in
from .process import PytestProcess
from .ranks import Ranks
from .referee import END, Results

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
    names: dict[str, str] = {}  # by id, where a test goes by another
    deselected: dict[str, bool] = {}  # as in the message
    not_imported: list[str] = []  # files
    descriptions: dict[str, tuple[str, str]] = {}  # as in the message
    modules: list[LoadedFile] = []  # only of a process that has ended
    death: RawResult | None = None  # the process ended first; `test` is the file it was importing


class Session:
    """Reads a process's messages in three steps: `reach_stop`, `go_on` and `run`.

    Every test that begins gets a result, also if the process crashes, exits or hangs in it.
    The state is what has been heard so far. A fork gets a copy of it, as it does of the process.
    """

    def __init__(self, process: PytestProcess | Ranks, task: Task, journal: Journal) -> None:
        self.process = process
        self.files = task.files
        self.is_fork = False
        self.stop: messages.Stopped | None = None
        self.collection: Collection | None = None
        self.collection_seconds = 0.0  # from its start, or from the fork
        self.modules: list[LoadedFile] = []
        self.end: Results = {}  # how it ended, if that was badly or was seen in full
        self._task = task
        self._journal = journal
        self._began = time.monotonic()
        self._slowdown = SLOWDOWN_BY_SANITIZER if process.sanitizer else 1
        self._start_seconds = max(task.seconds, MIN_START_SECONDS * self._slowdown)
        self._broken: dict[str, RawResult] = {}
        self._importing = ""
        self._matches: dict[str, str] = {}  # of `fail_regex`, by file. The rest is under ""

    def reach_stop(self) -> None:
        """Afterwards it has a `stop`, or else a `collection` that tells of its death."""
        self._read_collection(until=messages.Stopped)

    def go_on(self, fork: bool) -> Session:
        """Returns the session that has gone on to the end of its collection."""
        session = self
        if fork:
            self._keep_match(self._importing)
            session = copy.copy(self)
            session.is_fork, session.collection_seconds = True, 0.0
            session._began = time.monotonic()
            session.modules, session._broken = [*self.modules], {**self._broken}
            session._matches = {**self._matches}
        if self.stop:
            self.process.send(messages.Go(fork))
        if fork:
            session._read_collection(until=messages.Forked)
        if session.collection is None:
            session._read_collection(until=messages.Collected)
        return session

    def _read_collection(self, until: type) -> None:
        fatal = None
        while message := self.process.receive(self._start_seconds):
            if isinstance(message, messages.NoPytest):
                why = f"The host's Python cannot import pytest ({message.error})."
                raise SetupFailed(f"{why} Install pytest there.")
            if isinstance(message, messages.Broken):
                self.modules += message.modules
            if isinstance(message, messages.Importing):
                self._keep_match(self._importing)
                self._importing = message.path
                self.process.output.forget_tail()
            elif isinstance(message, messages.Broken) and message.path:
                self._broken[message.path] = self._import_error(message)
            elif isinstance(message, messages.Broken):
                fatal = fatal or self._import_error(message._replace(path=self._importing))
            elif isinstance(message, messages.Collected):
                self.modules += message.modules
                self.collection_seconds = time.monotonic() - self._began
                self.collection = Collection(
                    message.tests,
                    self._broken,
                    message.generated_from,
                    message.unshuffled,
                    deselected=message.deselected,
                    not_imported=message.not_imported,
                    descriptions=message.descriptions,
                )
            elif isinstance(message, messages.Stopped):
                self.stop = message
            if isinstance(message, until):
                return
        death = self._death(self._importing, self._start_seconds)
        raised_in = self._changed_code_in(stacks_in(death.trace))
        death = death._replace(status=Status.UNCOLLECTABLE, raised_in=raised_in)
        if fatal:
            death = fatal._replace(trace=death.trace)
        if self.process.sanitizer:
            death = self.process.sanitizer.conclude(death)
        self.collection = Collection([], self._broken, modules=self.modules, death=death)

    def _import_error(self, message: messages.Broken) -> RawResult:
        result = RawResult(message.path, Status(message.status), message.error, message.trace)
        if result.status is Status.UNCOLLECTABLE:
            result = self._with_lack(
                result._replace(raised_in=self._changed_code_in([message.stack]))
            )
        return self.process.sanitizer.with_fault(result) if self.process.sanitizer else result

    def _with_lack(self, failure: RawResult) -> RawResult:
        return failure._replace(
            lacks=self.files.lacking(failure.test, failure.error, failure.trace)
        )

    def _changed_code_in(self, stacks: list[list[Frame]]) -> list[str]:
        files = [file for stack in stacks for file, _, _ in stack]
        return self._task.imports.changed_code_among(files)

    def _keep_match(self, path: str) -> None:
        if match := self.process.take_match():
            self._matches.setdefault(path, match)

    def run(
        self,
        tests: list[str],
        began: Callable[[str, int], None],
        watches: list[Watch],
        limits: Mapping[str, float],
        exit: Exit,
        budget: tuple[int, float] = (0, 0),
    ) -> Iterator[RawResult]:
        """Gives results as they come, and then waits for the exit, which sets `end`.

        `began` hears of a test only if it outlasts one read. `limits` are seconds, by test.
        `budget` is how many of the last tests are optional, and the seconds left for them.
        """
        process, names = self.process, self.collection.names if self.collection else {}
        ids = {name: test for test, name in names.items()}
        watches = [watch._replace(test=ids.get(watch.test, watch.test)) for watch in watches]
        process.send(
            messages.Order([ids.get(test, test) for test in tests], watches, exit, *budget)
        )
        result, has_failure = None, False
        for _ in tests:
            if not isinstance(message := process.receive(self._start_seconds), messages.Began):
                if result and (end := self._await_exit(has_failure, message)).ending:
                    self.end = {END: end}  # between two tests, and the rest will not show it
                break
            test = names.get(message.test, message.test)
            seconds = min(limits.get(test, self._task.seconds), self._task.seconds)
            result, is_last = self._follow(test, seconds, began)
            has_failure |= result.status in FAILURES - {Status.XFAILED} or result.fails_pytest
            if not process.sanitizer:
                yield result
            if is_last:
                break
        else:
            end = self._await_exit(has_failure)
            is_in_full = exit is Exit.FULL or (exit is Exit.FULL_IF_PASSED and not has_failure)
            self.end = {END: end} if is_in_full or end.ending else {}
        if process.sanitizer and result:  # it has only one test, and may report as late as the exit
            process.wait(EXIT_SECONDS * self._slowdown)
            result = process.sanitizer.conclude(result)
            if result.sanitized and result.sanitized.findings:
                self.end = {}  # the tool may have ended it, and the finding says why
            yield result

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
        if isinstance(message, messages.Ended):
            result, is_last = self._result(test, message), message.is_last
        else:
            process.wait(EXIT_SECONDS)  # as after `pytest.exit`
            ms = int((time.monotonic() - started) * 1000)
            result, is_last = self._death(test, seconds)._replace(ms=ms), True
        if isinstance(process, Ranks):
            result = process.with_ranks(result)
        process.output.end_line()
        if result.status in FAILURES:
            said = f"{process.output.tail}\n{result.error}"
            in_child = failed_in_child(
                said, file_of(test), self._task.tree.root, self.files.is_test
            )
            result = self._with_lack(result)._replace(failed_in_child=in_child)
        return result._replace(log_from=log_from, log_to=self._journal.log_size), is_last

    def _result(self, test: str, ended: messages.Ended) -> RawResult:
        self.modules += ended.modules
        places = self._places(test, ended.details.pop("stacks", []))
        unawaited = self._task.imports.never_awaited(ended.details.pop("unawaited", []))
        result = RawResult(test, Status(ended.status), ms=ended.ms, **ended.details)
        if unawaited:
            result = result._replace(missed=[*(result.missed or []), *unawaited])
        if of_child := childs_error(result.error):
            result = result._replace(error=f"{of_child}\n{result.error}")
        result = result._replace(failed_at=places.failed_at, raised_by_test=places.raised_by_test)
        match = self.process.take_match() or ended.logged or self._matches.get(file_of(test), "")
        return failed_by_output(result, match)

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
        crash = RawResult(test, Status.CRASHED, f"{how}\n{said}", trace=output, failed_at=places)
        return crash._replace(was_killed=self.process.code == -signal.SIGKILL)

    def _await_exit(self, has_failure: bool, first: messages.Message | None = None) -> RawResult:
        process = self.process
        process.output.forget_tail()
        last_words = [first, *process.wait(EXIT_SECONDS * self._slowdown)]
        has_failure |= any(file.status is not Status.SKIPPED for file in self._broken.values())
        failed_by = [said.by for said in last_words if isinstance(said, messages.SessionFailed)]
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
