"""The events of a journal. A `question` is a question's key, and a `tree` is a commit."""

from typing import NamedTuple, Optional, Union

from ..base.codec import stored
from .vocabulary import Bucket, Ending, Quantity, Reason, Status


@stored(
    "Device",
    "vendor number model driver uuid busy holder pci problem is_integrated tiles allowed_tiles "
    "runtime_number",
)
class Device(NamedTuple):
    """A GPU, or a slice of one."""

    vendor: str  # a key of VENDORS, in worker/devices/table.py
    number: str  # as the vendor's tool counts; a slice is `CARD:SLICE`
    model: str
    driver: str = ""
    uuid: str = ""
    busy: bool = False  # with processes that hold no lease
    holder: str = ""
    pci: str = ""  # its address, such as 0000:03:00.0
    problem: str = ""  # why it cannot be used, such as "needs a reset"
    is_integrated: bool = False  # in the CPU
    tiles: int = 1
    allowed_tiles: str = ""  # such as "0,1", where the user's selector leaves only some
    runtime_number: str = ""  # as the vendor's runtime counts, where that is known

    @property
    def card_number(self) -> str:
        return self.number.partition(":")[0]

    @property
    def identity(self) -> str:
        """The steadiest name that it has. Its number changes in a container, or as cards go."""
        return self.uuid or self.pci or self.number


@stored("Module", "name path sha256 source expected", is_wrong_copy="wrong")
class Module(NamedTuple):
    """A file that the tests imported, and that a patch may have changed."""

    name: str
    path: str
    sha256: str
    source: str = ""  # the changed file that it stands for
    is_wrong_copy: bool = False
    expected: str = ""  # that file in the side's tree


@stored(
    "Described",
    "hostname python executable pytest system workdir tree devices record variables fingerprint "
    "software image",
)
class HostDescribed(NamedTuple):
    hostname: str
    python: str
    executable: str
    pytest: str = ""
    system: str = ""
    workdir: str = ""
    tree: str = ""  # the folder in which the sides are placed
    devices: list[Device] = []
    record: dict[str, str] = {}
    variables: dict[str, str] = {}
    fingerprint: str = ""  # of all that can be seen to bear on a test. If it changes, nothing holds
    software: str = ""  # the same, less what differs between logins. While it stays, failures do
    image: str = ""  # the digest of the host's `image`, where that is known

    @property
    def places(self) -> list[str]:
        return [self.hostname, *(device.identity for device in self.devices)]


@stored("Phase", "text at is_waiting")
class Phase(NamedTuple):
    """What the worker has turned to, for people. No test is running at that moment."""

    text: str
    at: float = 0
    is_waiting: bool = False  # for what another run holds


@stored("Notice", "text")
class Notice(NamedTuple):
    """Something that the summary must tell its reader."""

    text: str


@stored("Planned", "results open_questions", uncollected_runs="unsized")
class WorkLeft(NamedTuple):
    """For the progress bar: the results still to come, and runs whose size is not yet known."""

    results: int
    uncollected_runs: dict[str, int] = {}  # by question
    open_questions: Optional[list[str]] = None  # the others are decided


@stored("Built", "tree label seconds cached")
class TreeBuilt(NamedTuple):
    tree: str
    label: str
    seconds: float
    cached: bool = False


@stored("Packages", "tree label versions in_layers unmet content")
class PackagesFound(NamedTuple):
    """The packages that one tree's tests get, as far as the recipe or a patch bears on them."""

    tree: str  # empty for the base's, which hold wherever no other event tells otherwise
    label: str
    versions: dict[str, str]
    in_layers: list[str] = []  # the others are the host's own
    unmet: list[str] = []  # those of the patch's pins that they do not satisfy
    content: str = ""  # a hash of all that they can import, but for the project itself


@stored("Releases", "releases")
class ReleasesListed(NamedTuple):
    """For a bisection: from the good release to the bad one, each as NAME==VERSION."""

    releases: list[str]


@stored("TreeFailed", "tree reason detail")
class TreeFailed(NamedTuple):
    """A tree could not be put in place or built."""

    tree: str
    reason: Reason
    detail: str


@stored(
    "Launched",
    "process tree label device side_label slot is_reused",
    question="unit",
    bucket="mode",
)
class ProcessLaunched(NamedTuple):
    """A process was given tests. Later events name it by its number."""

    process: int
    question: str
    tree: str
    label: str  # starts each line of its output in the log
    side_label: str
    slot: int
    bucket: Bucket = Bucket.MAIN
    device: str = ""
    is_reused: bool = False  # it ran in an earlier run, whose results stand in for new ones


@stored(
    "Collected",
    "process tests broken named unmatched blocked without_file not_run not_imported definitions "
    "cases",
    slot="share",
    slots="shares",
)
class Collected(NamedTuple):
    """The tests that a question selects on a tree; for a split sweep, those of one slot.

    It comes again when that changes, as when the budget is spent.
    """

    process: int
    tests: list[str]
    slot: int = 0
    slots: int = 1
    broken: list[str] = []  # those of `tests` that are files which gave no tests
    named: list[str] = []  # those whose function an entry names
    unmatched: dict[str, str] = {}  # each entry that selects nothing, with a hint for people
    blocked: dict[str, str] = {}  # such an entry, with the broken file that it points into
    # Those of `unmatched` that lead to no file at all. Always give it along with `unmatched`.
    without_file: Optional[list[str]] = None
    # What the budget has left out. Neither is in `tests`.
    not_run: list[str] = []
    not_imported: list[str] = []  # files
    # Only in a listing, with one for each of `tests`.
    definitions: list[str] = []  # where its function is written, as PATH::CLASS::FUNCTION
    cases: list[str] = []  # a hash of its parameters and their marks


@stored("Began", "process test at log_from")
class Began(NamedTuple):
    """A test is running. A quick test has no such event."""

    process: int
    test: str
    at: float = 0
    log_from: int = 0


@stored("Reading", "case value unit values is_mixed step quantity units_nearby")
class Reading(NamedTuple):
    """What one process of a measure gave for one case: the median of its values."""

    case: str
    value: Optional[float] = None  # None: what it gave is no number
    unit: str = ""
    values: int = 1  # how many
    is_mixed: bool = False  # most of them lie far from their median
    step: float = 0  # of its last digit, for a time that is printed with only one
    quantity: Optional[Quantity] = None  # as its column or its label says
    units_nearby: str = ""  # of a bare number: the units that the output names elsewhere


@stored("DeviceState", "device clock memory_clock is_shared")
class DeviceState(NamedTuple):
    """As the vendor's tool tells it just after a process. Clocks are in MHz, and 0 is unknown."""

    device: str
    clock: int = 0
    memory_clock: int = 0
    is_shared: Optional[bool] = None  # with processes outside the console


@stored("Sample", "patch is_after readings problem can_swap devices")
class Sample(NamedTuple):
    """One process of a measure."""

    patch: str
    is_after: bool
    readings: list[Reading] = []
    problem: str = ""  # why it has none
    can_swap: bool = True  # its side can be put in place again with no build
    devices: list[DeviceState] = []


@stored("Printed", "sha256 start")
class Printed(NamedTuple):
    """A command's standard output."""

    sha256: str
    start: str = ""


@stored("Sanitized", "doubt fault findings checked unchecked has_passed")
class Sanitized(NamedTuple):
    """Whether a sanitizer was on in one run of one test."""

    doubt: str = ""  # why its silence shows nothing, which another test's run may make up for
    fault: str = ""  # why it could not work at all
    findings: list[str] = []  # each one's kind and function
    # The names of the project's binaries that were loaded, with its checks and without.
    # Those without have a hash, which shows whether the patch changed them.
    checked: list[str] = []
    unchecked: dict[str, str] = {}
    has_passed: bool = False  # the test itself has, and fails only for the findings


@stored(
    "Result",
    "process test status ms log_from log_to message trace is_import_error failed_at raised_in "
    "missed tests_run fails_pytest died_later raised_by_test error_types sample printed sanitized "
    "failed_in_child lacks fails_after",
    shows_expect="shows",
    shows_expect_after="shows_after",
    needs_recheck="starved",
    flaky_rule="rule",
    failed_subtests="failed_parts",
    skipped_subtests="skipped_parts",
)
class Result(NamedTuple):
    """One run of one test. A pass is stored as a list of the first six fields, in this order."""

    process: int
    test: str
    status: Status
    ms: int = 0
    log_from: int = 0  # its output's offsets in the log
    log_to: int = 0
    message: str = ""
    trace: str = ""
    shows_expect: bool = False
    shows_expect_after: bool = False
    needs_recheck: bool = False  # the host may be to blame, as for a lack of memory or time
    flaky_rule: str = ""  # the rule that it matches, in words. Any at all makes it UNSTABLE
    failed_subtests: list[str] = []
    skipped_subtests: list[str] = []
    is_import_error: Optional[bool] = None  # None where there is no error
    # For each of its errors, the calls from the test into its helpers, each as PATH:LINE.
    failed_at: list[list[str]] = []
    raised_in: list[str] = []  # for a broken import: the patches' code files that it went through
    missed: Optional[list[str]] = None  # the checks that it did not make. None: it was not watched
    tests_run: Optional[int] = None  # as a command reports them, less those that it skipped
    fails_pytest: bool = False  # it passed under a strict mark that expects a failure
    died_later: bool = False  # set by a judge: it passed, and then its process died
    raised_by_test: bool = False  # in test code, and not in anything that it called
    error_types: list[str] = []  # of each step or subtest that failed, as in "call: KeyError"
    sample: Optional[Sample] = None
    printed: Optional[Printed] = None  # with `same_output`, or where an item's settles nothing
    sanitized: Optional[Sanitized] = None
    failed_in_child: list[str] = []  # as one of `failed_at`, from a traceback that was printed
    lacks: str = ""  # the submodule or LFS file that it failed on
    fails_after: str = ""  # the earlier test without which it passes


@stored("DiedAtExit", "process how message trace shows_expect ending")
class DiedAtExit(NamedTuple):
    """A process went wrong after its last test."""

    process: int
    how: str  # such as the signal. Equal for deaths of one kind
    message: str
    trace: str = ""
    shows_expect: bool = False
    ending: Ending = Ending.DIED


@stored("Opened", "process by_tests by_code shared references written caches")
class FilesOpened(NamedTuple):
    process: int
    by_tests: list[str] = []  # data files that a patch changes
    by_code: list[str] = []
    shared: list[str] = []  # folders outside the tree, with a file that another side wrote
    references: list[str] = []  # tracked data files that were read
    written: dict[str, list[str]] = {}  # data files in the tree, each with the tests that wrote it
    caches: list[str] = []  # files outside the tree that an earlier run may have made


@stored("LineCounts", "with_code ran is_partial")
class LineCounts(NamedTuple):
    """What gcov says of the changed functions, by path, once a process has ended."""

    with_code: dict[str, list[int]] = {}  # a source that is absent counts as a whole
    ran: dict[str, list[int]] = {}  # in that process and its children
    is_partial: bool = False  # some counters were lost


@stored("LinesRan", "process lines unmeasured counts")
class LinesRan(NamedTuple):
    process: int
    lines: dict[str, list[int]]  # by path: the changed lines that have run on its tree so far
    unmeasured: list[str] = []  # sources of which nothing can tell whether they were loaded
    counts: Optional[LineCounts] = None


@stored("Loaded", "process modules")
class ModulesLoaded(NamedTuple):
    process: int
    modules: list[Module]


@stored("Frameworks", "process versions")
class FrameworksLoaded(NamedTuple):
    process: int
    versions: dict[str, str]  # by name, with what each says of its build


@stored("Wedged", "process culprit message victim")
class DeviceWedged(NamedTuple):
    """A test left the device unusable for the rest of its process."""

    process: int
    culprit: str
    message: str
    victim: str = ""  # the later test in which that showed


@stored("Discarded", "", question="unit")
class ResultsDiscarded(NamedTuple):
    """A question starts over, on another device or without forks."""

    question: str


@stored("CachesSet", "apart shared inputs questions hides_only_files")
class CachesSet(NamedTuple):
    """What each side has for itself from now on, of the files outside the tree."""

    apart: list[str] = []
    shared: list[str] = []  # these cannot be kept apart
    inputs: list[str] = []  # those of `shared` that the tests need, and cannot make
    questions: list[str] = []  # that have started over for this
    hides_only_files: bool = False  # and not their whole folders


@stored("Blocked", "reason detail", question="unit")
class QuestionBlocked(NamedTuple):
    """One question cannot be answered on this host. The others go on."""

    question: str
    reason: Reason
    detail: str


@stored("Interrupted", "tests")
class WorkerRestarted(NamedTuple):
    tests: list[str]  # those that were running when the last worker died


@stored("Kept", "path size")
class ArtifactKept(NamedTuple):
    path: str  # in the job's folder
    size: int


@stored("Halted", "reason detail")
class JobHalted(NamedTuple):
    """Whatever is not yet decided stays so, for this reason."""

    reason: Reason
    detail: str = ""


@stored("Finished", "at")
class JobFinished(NamedTuple):
    at: float = 0


Event = Union[
    HostDescribed,
    Phase,
    Notice,
    WorkLeft,
    TreeBuilt,
    PackagesFound,
    ReleasesListed,
    TreeFailed,
    ProcessLaunched,
    Collected,
    Began,
    Result,
    DiedAtExit,
    FilesOpened,
    LinesRan,
    ModulesLoaded,
    FrameworksLoaded,
    DeviceWedged,
    ResultsDiscarded,
    CachesSet,
    QuestionBlocked,
    WorkerRestarted,
    ArtifactKept,
    JobHalted,
    JobFinished,
]
