"""What the worker and a process of pytest say to each other, as lines of JSON.

    worker    Spec                            Go             Order
    process        Importing… Collected Stopped  [Forked]          Began Ended… [ForkEnded]

A process that stops after an import sends Collected only after Go. A fork uses the same channel
while its parent waits, and after ForkEnded the parent takes another Go.
They are dicts, since a sweep sends two for every test.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict, Union

from ....base.enums import StrEnum
from ....model.vocabulary import Status
from ..loaded_file import LoadedFile

# Follows each message on standard output. It shows where in the output the message belongs.
MARK = b"\x00\x1fconsole\x1f\x00"
Frame = tuple[str, int, str]  # a file, a line and a function
# Where a process stops: just after the import of the module so named, or at one of these two.
AFTER_PYTEST = "pytest"
AFTER_COLLECTION = ""


class Exit(StrEnum):
    """How a fork ends. Each way finishes the session, joins threads and runs exit handlers."""

    FULL = "full"  # it also tears the interpreter down, which takes longer than most tests
    FULL_IF_PASSED = "full_if_passed"
    QUICK = "quick"


class CaptureFile(TypedDict):
    """Two descriptors of one file, each with its own offset."""

    writer: int
    reader: int


class Spec(TypedDict):
    kind: Literal["spec"]
    args: list[str]
    root: str  # of the tree; ids start here
    left_out: list[str]  # files that other slots run
    watched_modules: list[str]
    report_binaries: bool
    stop_point: str
    inspects: bool  # whether to find out what it holds and has written by then
    may_fork: bool
    is_early: bool  # another process may be running tests
    alarming_texts: list[str]  # a failure with one of these is the process's last test
    torch_backends: list[str]
    seed: int
    fail_regex: str
    name_subtests: bool
    unskipped_files: list[str]  # every way to skip is lifted for their tests
    lifts_marks: bool  # and decorators, for all tests
    file_watch: dict[str, Any] | None  # its orders
    env_of_children: dict[str, str]
    capture_files: list[CaptureFile]
    stacks_file: int  # where it writes where its threads stand
    stacks_after: float  # seconds in one test


class Go(TypedDict):
    kind: Literal["go"]
    fork: bool


class Watch(TypedDict):
    test: str
    failed_at: list[list[str]]
    subtests: list[str]


class Order(TypedDict):
    kind: Literal["order"]
    tests: list[str]
    watches: list[Watch]
    exit: Exit


class NoPytest(TypedDict):
    kind: Literal["no_pytest"]
    error: str


class Importing(TypedDict):
    kind: Literal["importing"]
    path: str  # empty once the import is over


class Broken(TypedDict):
    """A file or class gave no tests. Collection goes on."""

    kind: Literal["broken"]
    path: str
    status: Status
    error: str
    trace: str
    stack: list[Frame]


class Aborted(TypedDict):
    """Collection cannot go on."""

    kind: Literal["aborted"]
    status: Status
    error: str
    stack: list[Frame]


class Collected(TypedDict):
    kind: Literal["collected"]
    tests: list[str]
    unshuffled: list[str]  # the same in the order of their definition, if that is another
    generated_from: dict[str, str]  # a test's function, where its name differs from the id
    modules: list[LoadedFile]


class Stopped(TypedDict):
    """A stop point of None means that there is none."""

    kind: Literal["stopped"]
    obstacle: str  # what it holds that a fork would lack or share, after the words "its import"
    earlier_point: str | None  # the last at which there was no obstacle
    written: dict[str, str | None]  # the files that it has changed, each with the point before
    affects_others: bool  # it has changed a file or bound a port that another process could use


class Forked(TypedDict):
    kind: Literal["forked"]
    pid: int


class Began(TypedDict):
    kind: Literal["began"]
    test: str


class Details(TypedDict, total=False):
    error: str
    trace: str
    failed_subtests: list[str]
    skipped_subtests: list[str]
    stacks: list[list[Frame]]  # one for each error
    error_types: list[str]
    missed: list[str]
    watch_problem: str
    fails_pytest: bool
    was_retried: bool
    device_error: str
    logged: str  # a line that `fail_regex` matches, which pytest has kept from the output
    modules: list[LoadedFile]


class Ended(TypedDict):
    kind: Literal["ended"]
    status: Status
    ms: int
    details: Details
    is_last: bool  # the device is in doubt, so the process ends here


class Said(TypedDict):
    """pytest's own words. With `fail_regex` they come apart from the output, which is searched."""

    kind: Literal["said"]
    text: str


class SessionFailed(TypedDict):
    """Something other than a test has given pytest a bad exit code."""

    kind: Literal["session_failed"]
    by: str  # the function that did; empty if it was pytest itself


class ForkEnded(TypedDict):
    kind: Literal["fork_ended"]
    code: int


Message = Union[
    NoPytest,
    Importing,
    Broken,
    Aborted,
    Collected,
    Stopped,
    Forked,
    Began,
    Ended,
    Said,
    SessionFailed,
    ForkEnded,
]
