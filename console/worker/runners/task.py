"""What a runner is given, and what it provides. The job's loop knows a runner only by this."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...base.git import Git
from ...judge.run_request import RunRequest
from ...model.events import Printed, Sample, Sanitized
from ...model.job import Host, Question
from ...model.vocabulary import PASSES, Ending, Status
from ..devices.more_gpus import Skips
from ..devices.slots import Slot
from ..job.commands import PlacedTree
from ..job.context import JobContext
from ..job.disk_watch import DiskWatch
from .file_audit import FileAudit
from .import_audit import ImportAudit
from .line_audit import LineAudit
from .partition import Partition


class Task(NamedTuple):
    """One request, or one slot's partition of it, with its tree in place and built."""

    request: RunRequest
    question: Question
    tree: PlacedTree
    slot: Slot
    slot_number: int
    partition: Partition
    label: str  # for its lines in the log
    cwd: Path
    env: dict[str, str]  # complete, and pinned to the slot's devices
    seconds: float  # the limit for one test
    git: Git  # in the tree
    imports: ImportAudit
    files: FileAudit
    lines: LineAudit | None  # only for a traced run, of which nothing else counts
    hung: set[str]  # tests that have taken the whole timeout for this request, in any process
    skips: Skips
    clean_tree: Callable[[], None]  # undoes what tests wrote into it
    # Names who runs tests next, and cleans the tree if that was someone else so far.
    claim_tree: Callable[[object], None]
    empty_caches: Callable[[], None]  # those of the compilers; only if the request is `cold`
    disks: DiskWatch
    can_swap: bool = True  # the tree can be put in place again with no build

    def doubt_the_disk(self, test: str) -> None:
        """Raises DiskWasFull, unless that test has already had a second try on this tree."""
        self.disks.try_again((self.request.question, self.request.tree, test))


class RawResult(NamedTuple):
    """What a runner saw of one test, or of one file that gave no tests. Its texts are uncut."""

    test: str
    status: Status
    error: str = ""  # where `expect` is looked for
    trace: str = ""
    ms: int = 0
    log_from: int = 0
    log_to: int = 0
    was_killed: bool = False  # by SIGKILL, as when the host runs out of memory
    device_error: str = ""  # from the probe after the test
    failed_subtests: list[str] = []
    skipped_subtests: list[str] = []
    was_retried: bool = False  # it failed, and passed when it was tried again
    watch_problem: str = ""  # why its checks could not be watched
    ending: Ending | None = None  # only of a whole process, whose `error` then says how it ended
    skipped_tests: int = 0  # as a command reports them
    ranks: list[int] = []  # on which it failed
    is_left_out: bool = False  # by the console, as for the `skip_list`
    shows_bad_output: bool = False
    # The event `Result` explains the rest.
    failed_at: list[list[str]] = []
    raised_by_test: bool = False
    error_types: list[str] = []
    raised_in: list[str] = []
    missed: list[str] | None = None
    tests_run: int | None = None
    fails_pytest: bool = False
    sample: Sample | None = None
    printed: Printed | None = None
    sanitized: Sanitized | None = None
    failed_in_child: list[str] = []
    lacks: str = ""
    fails_after: str = ""

    @property
    def has_skips(self) -> bool:
        """Whether it has left out anything that it might run with more GPUs."""
        if self.status in PASSES:
            return bool(self.skipped_subtests or self.skipped_tests)
        return self.status in (Status.SKIPPED, Status.MISSING) and not self.is_left_out


class Runner(ABC):
    """One instance serves a whole job, from the thread of each slot.

    It runs each of a task's tests until `needs_run` is false, and tells a `Recorder` what it sees.
    Two runs of a test never share a process.
    """

    def __init__(self, context: JobContext) -> None:
        self.context = context

    @staticmethod
    @abstractmethod
    def accepts(question: Question) -> bool: ...

    @staticmethod
    @abstractmethod
    def check_host(host: Host) -> None:
        """Raises SetupFailed if the host lacks what it needs. Called before any build."""

    @abstractmethod
    def run(self, task: Task) -> None: ...

    def run_together(self, tasks: list[Task]) -> None:  # noqa: B027 - a runner need not
        """Gets a slot's tasks on one tree first. Each then goes to `run` for what is left."""
