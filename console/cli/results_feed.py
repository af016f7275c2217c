"""What a terminal shows of a run: results, each distinct failure once, and tests' own output."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from console.base.files import size_of
from console.base.text import counted, one_line, plain
from console.model.error_texts import error_kind
from console.model.events import Began, ProcessLaunched, Result
from console.model.vocabulary import PASSES, PROCESS_DEATHS, Bucket, Status
from console.protocol.entry import PACKAGE_ON_HOST
from console.questions.table import kind_of
from console.report.views.log import read_range, split_lines
from console.run.store.state import JobState

MAX_LINES = 20  # of a trace, or of what a test printed that is already over
MAX_BYTES = 1 << 16  # that are read to find those
INDENT = "    "
_STATUS = r"(SUB)?(PASS(ED)?|FAIL(ED)?|SKIP(PED)?|ERROR|XFAIL|XPASS)"
_PROGRESS = r"\[ *(\d+%|\d+/\d+)\]"
# pytest's word on a test or a subtest, with its reason, its time or the progress.
_VERDICT = re.compile(rf"{_STATUS}( *[(\[].*)? *")
_VERDICT_AFTER_WORDS = re.compile(rf"{_STATUS} *{_PROGRESS}$")  # those of an unfinished line
_BARE_ASSERTION = re.compile(r"(AssertionError:? ?)?(assert (not )?\w+|\w+ is not (true|false))?")
_END_OF_TEST = re.compile(
    rf"(?<!SUB)(PASSED|FAILED|SKIPPED|XFAIL|XPASS).*{_PROGRESS}$"
    r"|^=+ (FAILURES|ERRORS|warnings summary|short test summary info|test session starts"
    r"|\d+ (passed|failed).* in .*) =+$"
    r"|Fatal Python error: |^(Current thread|Thread) 0x.*most recent call first"
)
_PYTESTS_FRAME = re.compile(rf'  File ".*/(_pytest|pluggy|{PACKAGE_ON_HOST})/.*", line \d+ in ')

Line = tuple[str, str]  # a label and a text


@dataclass
class _Followed:
    """A test whose output is shown while it runs."""

    offset: int  # in the log
    has_spoken: bool = False
    has_ended: bool = False  # as the log shows, which can be ahead of the events


class ResultsFeed:
    """For one job. `errors` holds the first test that showed each error, in any job."""

    def __init__(self, job: JobState, errors: dict[str, str], from_start: bool) -> None:
        self._job = job
        self._errors = errors
        self._results_told = 0 if from_start else job.evidence.results_seen
        self._outcomes: set[tuple[str, str, Status, str]] = set()
        self._followed: dict[tuple[int, str], _Followed] = {}  # by process and test

    def news(self) -> Iterator[Line]:
        evidence = self._job.evidence
        results = evidence.results[self._results_told :]
        self._results_told = evidence.results_seen
        for result in results:
            launch = evidence.launches[result.process]
            # A reused failure would come first, and look like that of the latest edit.
            if launch.bucket is not Bucket.TRACED and not launch.is_reused:
                yield from self._tell(result, launch)
        for began in evidence.running.values():
            if (launch := evidence.launches[began.process]).bucket is not Bucket.TRACED:
                yield from self._follow(began, launch.label)

    def _follow(self, began: Began, label: str) -> Iterator[Line]:
        followed = self._followed.setdefault((began.process, began.test), _Followed(began.log_from))
        log = self._job.folder.output
        for block in () if followed.has_ended else read_range(log, followed.offset, size_of(log)):
            lines = []
            for data in block.splitlines(keepends=True):
                line = _lines_of(label, data)
                if line and _END_OF_TEST.search(plain(line[0])):
                    followed.has_ended = True
                    break
                followed.offset += len(data)
                lines += line
            for text in _own_words(lines, began.test):
                if not followed.has_spoken:
                    followed.has_spoken = True
                    yield label, f"running {began.test}"
                yield label, INDENT + text
            if followed.has_ended:
                return

    def _tell(self, result: Result, launch: ProcessLaunched) -> Iterator[Line]:
        label, test, status = launch.label, result.test, result.status
        followed = self._followed.pop((result.process, test), _Followed(result.log_from))
        has_failed = bool(result.trace) or status in PROCESS_DEATHS
        is_in_sweep = kind_of(self._job.job.question(launch.question)).is_split
        if is_in_sweep and not (has_failed or followed.has_spoken):
            return  # the bar counts it
        error = error_kind(result.message)
        if _BARE_ASSERTION.fullmatch(result.message):  # only its place tells it from another
            error += repr(result.failed_at)
        outcome = launch.side_label, test, status, error
        if outcome in self._outcomes and not followed.has_spoken:
            return
        self._outcomes.add(outcome)

        heading = f"{status.upper()} {test}"
        if has_failed and error in self._errors:
            first = self._errors[error]
            yield label, f"{heading} (the same error{'' if first == test else f' as {first}'})"
            return
        details = self._output(result, label, followed.offset)
        if has_failed:
            self._errors[error] = test
        is_command = bool(self._job.job.question(launch.question).command)
        if result.trace and not (is_command or status in PROCESS_DEATHS):  # else it is the output
            details += _last(result.trace.strip("\n").split("\n"))
        elif result.message and status not in PASSES:
            heading += f": {one_line(result.message)}"
        yield label, heading
        yield from ((label, INDENT + line) for line in details)

    def _output(self, result: Result, label: str, start: int) -> list[str]:
        start = max(start, result.log_to - MAX_BYTES)
        data = b"".join(read_range(self._job.folder.output, start, result.log_to))
        return _last(_own_words(_lines_of(label, data), result.test))


def _lines_of(label: str, data: bytes) -> list[str]:
    """Other slots write in between."""
    return [text for other, text in split_lines(data) if other == one_line(label)]


def _own_words(lines: list[str], test: str) -> list[str]:
    """Less pytest's line for the test. Its id there may start in another folder than ours."""
    name = test.partition("::")[2]
    own = []
    for line in lines:
        before, found, rest = line.partition(f"::{name} ")
        if name and found and " " not in before:
            line = "" if rest.startswith("<- ") else rest  # where an inherited test is defined
        text = plain(line)
        if text.strip() and not (_VERDICT.fullmatch(text) or _PYTESTS_FRAME.match(text)):
            words = _VERDICT_AFTER_WORDS.sub("", text)
            own.append(line if words == text else words)
    return own


def _last(lines: list[str]) -> list[str]:
    if len(lines) <= MAX_LINES + 1:
        return lines
    return [f"… {counted(len(lines) - MAX_LINES, 'earlier line')}", *lines[-MAX_LINES:]]
