"""What the worker and a process of pytest say to each other, as lines of JSON.

The worker sends a Spec, and after Collected an Order. A process that several items share takes
another after each TurnOver, until one has no tests. The process sends the Messages.
They are dicts, since a sweep sends two for every test.
"""

from __future__ import annotations

from typing import Any, Literal, TypedDict, Union

from ....model.vocabulary import Status
from ..loaded_file import LoadedFile

# Follows each message on standard output. It shows where in the output the message belongs.
MARK = b"\x00\x1fconsole\x1f\x00"
Frame = tuple[str, int, str]  # a file, a line and a function


class CaptureFile(TypedDict):
    """Two descriptors of one file, each with its own offset."""

    writer: int
    reader: int


class Overlay(TypedDict):
    package: str
    folder: str


class Spec(TypedDict):
    args: list[str]
    root: str  # of the tree; ids start here
    overlay: Overlay | None
    left_out: list[str]  # files that other slots run
    watched_modules: list[str]
    report_binaries: bool
    watch_side_effects: bool
    is_shared: bool  # by several items, which take turns
    patched_modules: list[str]
    alarming_texts: list[str]  # a failure with one of these is the process's last test
    device_files: list[str]
    torch_backends: list[str]
    seed: int
    fail_regex: str
    name_subtests: bool
    unskipped_files: list[str]  # every way to skip is lifted for their tests
    lifts_marks: bool  # and decorators, for all tests
    file_watch: dict[str, Any] | None  # its orders
    env_of_children: dict[str, str]
    capture_files: list[CaptureFile]
    stacks_file: int  # where SIGURG makes it write where its threads stand


class Watch(TypedDict):
    test: str
    failed_at: list[list[str]]
    subtests: list[str]


class Order(TypedDict):
    tests: list[str]
    fork: bool  # for each test; in a shared process, for the whole turn
    watches: list[Watch]  # only a process's first order has any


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
    holds_gpu: bool
    side_effect: str  # the first file or port that an import changed
    fork_obstacle: str  # of a shared process: why forks of it would not be sound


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
    # Of a turn's last test:
    changed_globals: bool  # since collection, those of the patched modules or of the tests


class Ended(TypedDict):
    kind: Literal["ended"]
    status: Status
    ms: int
    details: Details
    is_last: bool  # the device is in doubt, so the process ends here


class ForkDied(TypedDict):
    kind: Literal["fork_died"]
    code: int


class TurnOver(TypedDict):
    kind: Literal["turn_over"]
    code: int  # of its fork


class Finished(TypedDict):
    kind: Literal["finished"]
    code: int  # that the process should now exit with


Message = Union[
    NoPytest, Importing, Broken, Aborted, Collected, Began, Ended, ForkDied, TurnOver, Finished
]
