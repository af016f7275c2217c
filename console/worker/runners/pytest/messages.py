"""What the worker and a process of pytest say to each other, each as a line of JSON.

    worker    Spec                            Go             Order
    process        Importing… Collected Stopped  [Forked]          Began Ended… [ForkEnded]

A process that stops after an import sends Collected only after Go. A fork uses the same channel
while its parent waits, and after ForkEnded the parent takes another Go. A rank waits for Next after
each Ended.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ....base.enums import StrEnum
from ....judge.run_request import Watch
from ..loaded_file import LoadedFile

# Follows each message on standard output. It shows where in the output the message belongs.
MARK = b"\x00\x1fconsole\x1f\x00"
# Where a process stops: just after the import of the module so named, or at one of these two.
AFTER_PYTEST = "pytest"
AFTER_COLLECTION = ""

Message = tuple[Any, ...]
Frame = tuple[str, int, str]  # a file, a line and a function
Details = dict[str, Any]  # fields of a RawResult, `stacks` of frames, and `unawaited` names


class Exit(StrEnum):
    """How a session ends. Each way runs pytest's last hooks, joins threads and runs `atexit`."""

    FULL = "full"  # it also tears the interpreter down, which takes longer than most tests
    FULL_IF_PASSED = "full_if_passed"
    QUICK = "quick"


class Imports(NamedTuple):
    """Which of the files that pytest finds it may import, and in which order."""

    files: list[str]  # ALL_FILES stands for those that are not named
    optional: list[str] = []  # come after those, while there is time
    seconds: float = 0
    left_out: list[str] = []  # they count as not imported, as on another side


class Spec(NamedTuple):
    """All that a process is told as it starts."""

    args: list[str]
    root: str  # of the tree; ids start here
    left_out: list[str]  # files that other slots run, and submodules with tests of their own
    watched_modules: list[str]
    report_binaries: bool
    alarming_texts: list[str]  # a failure with one of these is the process's last test
    torch_backends: list[str]
    seed: int
    fail_regex: str
    name_subtests: bool
    unskipped_files: list[str]  # every way to skip is lifted for their tests
    lifts_marks: bool  # and decorators, for all tests
    file_watch: dict[str, Any] | None  # its orders
    env_of_children: dict[str, str]
    stacks_after: float  # seconds in one test
    offers_deselected: bool  # the tests that the project leaves out by default
    imports: Imports | None = None  # None: all that it finds
    describes_tests: bool = False  # for a listing
    stop_point: str = AFTER_COLLECTION
    inspects: bool = False  # whether to find out what it holds and has written by then
    may_fork: bool = False
    is_early: bool = False  # another process may be running tests
    capture_files: list[tuple[int, int]] = []  # a descriptor to write to, and one to read from
    stacks_file: int = -1
    is_a_rank: bool = False  # it waits for `Next` after each test


class Go(NamedTuple):
    """Go on from the stop point, or have a fork do so."""

    fork: bool


class Order(NamedTuple):
    """Run these tests, in this order."""

    tests: list[str]
    watches: list[Watch]
    exit: Exit
    optional: int = 0  # so many of the last tests begin only within `seconds`
    seconds: float = 0


class Next(NamedTuple):
    """To a rank: all ranks have ended the last test."""

    stops: bool = False  # the rest is left out


class NoPytest(NamedTuple):
    """It cannot import pytest."""

    error: str


class Importing(NamedTuple):
    """With an empty path, the import is over."""

    path: str


class Broken(NamedTuple):
    """A file or a class gave no tests. With no path, collection cannot go on."""

    path: str
    status: str
    error: str
    trace: str
    stack: list[Frame]
    modules: list[LoadedFile] = []  # no other message may follow


class Collected(NamedTuple):
    """All that pytest found."""

    tests: list[str]
    unshuffled: list[str]  # the same in the order of their definition, if that is another
    generated_from: dict[str, str]  # a test's function, where its name differs from the id
    modules: list[LoadedFile]
    deselected: dict[str, bool] = {}  # those of `tests`, each with whether that was announced
    not_imported: list[str] = []  # files
    descriptions: dict[str, tuple[str, str]] = {}  # by test: its definition, and its case's hash


class Stopped(NamedTuple):
    """It waits at its stop point. A point of None means that there is no sound one."""

    has_obstacle: bool = False  # it holds something that a fork would lack or share
    earlier_point: str | None = None  # the last with no obstacle
    written: dict[str, str | None] = {}  # the files that it has changed, each with the point before
    affects_others: bool = False  # it has changed what another process could use


class Forked(NamedTuple):
    """The fork's first words."""

    pid: int


class Began(NamedTuple):
    """A test's setup is about to start."""

    test: str


class Ended(NamedTuple):
    """That test's teardown is over."""

    status: str
    ms: int
    details: Details
    modules: list[LoadedFile]
    logged: str  # a line that `fail_regex` matches, which pytest has kept from the output
    is_last: bool  # the device is in doubt, so the process ends here


class Said(NamedTuple):
    """pytest's own words. With `fail_regex` they come apart from the output, which is searched."""

    text: str


class SessionFailed(NamedTuple):
    """Something other than a test has given pytest a bad exit code."""

    by: str = ""  # the function that did, unless it was pytest's own


class ForkEnded(NamedTuple):
    """Its parent speaks again."""

    code: int


def decode(name: str, *fields: Any) -> Any:
    """On the wire, a message is a list of its class's name and its fields."""
    return globals()[name](*fields)
