"""The words of the domain. docs/reference/results.md says what each means to a reviewer.

The values are stored in runs and printed in the JSON summary, so they never change.
"""

from ..base.enums import StrEnum


class Status(StrEnum):
    """What one run of a test did, or all its runs on one side."""

    PASSED = "passed"
    XPASSED = "xpassed"
    FAILED = "failed"
    XFAILED = "xfailed"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    FLAKY = "flaky"  # only of several runs
    SKIPPED = "skipped"
    MISSING = "missing"
    NOT_RUN = "not_run"
    UNCOLLECTABLE = "uncollectable"


PASSES = frozenset({Status.PASSED, Status.XPASSED})
PROCESS_DEATHS = frozenset({Status.CRASHED, Status.TIMEOUT})
FAILURES = frozenset({Status.FAILED, Status.XFAILED, Status.ERROR, *PROCESS_DEATHS})


class Ending(StrEnum):
    """How a process went wrong outside its tests."""

    DIED = "died"  # it crashed, hung or left with a bad code
    FAILED = "failed"  # a plugin or `conftest.py` failed the session
    PRINTED = "printed"  # something that `fail_regex` matches


class Side(StrEnum):
    """A version of the project on which tests run."""

    BASE = "base"
    CONTROL = "control"  # the base's code with the patch's tests
    PATCHED = "patched"
    ORIGINAL = "original"  # the patch's code with the base's tests
    UNTRIGGERED = "untriggered"  # the patched side without the item's trigger


class Bucket(StrEnum):
    """Keeps some results of a side apart from its others."""

    MAIN = ""
    ALONE = "alone"  # a sweep's recheck, with no other test in the process
    IN_ORDER = "order"  # a sweep's recheck, after the same tests as in the sweep
    AGAIN = "again"  # an item's before side, once more after the patched one
    WATCHED = "watched"  # only to see whether the check that failed before is made
    UNSKIPPED = "unskipped"  # a test's old form, with its skips lifted
    AS_BASE = "base"  # a check on the base; in a stack, that tree is also a patched side
    TRACED = "traced"  # only to see which lines run
    TRACED_FAILURES = "traced_failures"  # the same, for the tests that a sweep excuses
    UNSANITIZED = "unsanitized"  # a failure with no finding, once more without the tool
    TIMED = "timed"  # a sweep's slow test, once more with warm caches
    LISTED = "listed"  # a collection with no run, to find the patch's tests
    RELISTED = "relisted"  # the same once more, to see which cases differ in each process


TRACED = (Bucket.TRACED, Bucket.TRACED_FAILURES)
LISTINGS = (Bucket.LISTED, Bucket.RELISTED)


class Find(StrEnum):
    """Which tests an item finds by itself."""

    CHANGED = "changed"  # those that the patch adds or edits
    NEWLY_PASSING = "newly_passing"  # those that turn to passing in a sweep


class Experiment(StrEnum):
    """What a job may do beyond its first runs. A rule abstains if the job does not list its own."""

    CONFIRM = "confirm"  # the before side comes last too
    EVEN_RUNS = "even_runs"  # sides are compared only once both have had as many runs
    OLD_FORMS = "old_forms"  # tests that a patch edits, moves or enables meet the other side's code
    WATCH = "watch"  # the check that failed is made again
    UNCOMPILABLE = "uncompilable"  # with no build, a changed source is spoilt for one run
    YARDSTICK = "yardstick"  # a data file that only tests open gets the sides of a test file
    OTHER_FAILURES = "other_failures"  # a sweep compares the failures that both sides have
    SLOWDOWNS = "slowdowns"  # a sweep times its slow tests again
    FULL_REACH = "full_reach"  # measures are traced too, and lines that no tracer saw are spoilt
    SAME_ERROR = "same_error"  # the before side runs on until it shows the error that it had
    UNSANITIZED = "unsanitized"  # a failure with no finding runs once more without the tool
    SILENT_CHECK = "silent_check"  # a check that reports no tests runs on the base too


class Depth(StrEnum):
    """What it takes to run a statement. Each takes more than the one before."""

    IMPORT = "import"
    FUNCTION = "function"
    KERNEL = "kernel"  # a compiler reads it, when it is launched


class Colour(StrEnum):
    """How a result counts towards the exit code."""

    GREEN = "green"
    RED = "red"
    UNDECIDED = "undecided"
    PENDING = "pending"
    CANCELLED = "cancelled"  # only of a whole run


class Outcome(StrEnum):
    """The verdict on an item, or on one of its tests."""

    FIXED = "FIXED"
    NOT_FIXED = "NOT_FIXED"
    TEST_CHANGED = "TEST_CHANGED"
    UNVERIFIED = "UNVERIFIED"
    REPRODUCED = "REPRODUCED"
    NOT_REPRODUCED = "NOT_REPRODUCED"
    ALREADY_FIXED = "ALREADY_FIXED"
    TEST_ADDED = "TEST_ADDED"
    REMOVED = "REMOVED"
    PENDING = "PENDING"


class MeasureOutcome(StrEnum):
    """The verdict on a measure, or on one of its cases."""

    BETTER = "BETTER"
    WORSE = "WORSE"
    SAME = "SAME"
    UNCLEAR = "UNCLEAR"
    UNVERIFIED = "UNVERIFIED"
    PENDING = "PENDING"


class Quantity(StrEnum):
    """What a number of a measure is."""

    TIME = "time"
    COST = "cost"  # anything else of which less is better, such as memory or an error
    GAIN = "gain"  # such as a rate


class Reason(StrEnum):
    """Why a result is not green."""

    # What the tests showed.
    STILL_FAILING = "still_failing"
    BROKEN_BY_PATCH = "broken_by_patch"
    SKIPPED_AFTER = "skipped_after"
    MISSING_AFTER = "missing_after"
    XFAIL_AFTER = "xfail_after"
    TEST_CHANGE_ONLY = "test_change_only"
    ORIGINAL_STILL_FAILS = "original_still_fails"
    OWN_REFERENCE = "own_reference"
    CHECK_NOT_MADE = "check_not_made"
    OTHER_ERROR = "other_error"
    TOO_FEW_RUNS = "too_few_runs"
    ENVIRONMENT = "environment"
    NOT_BUILT = "not_built"
    NOT_INSTALLED = "not_installed"
    SKIPPED = "skipped"
    NOT_COLLECTED = "not_collected"
    COLLECTION_ERROR = "collection_error"
    NOTHING_RAN = "nothing_ran"
    SANITIZER_OFF = "sanitizer_off"
    HOST_LACKS = "host_lacks"
    OUTPUT_UNCLEAR = "output_unclear"
    OUTPUT_VARIES = "output_varies"
    COMMAND_FAILED = "command_failed"
    NO_NUMBER = "no_number"
    BENCHMARK_CHANGED = "benchmark_changed"
    # What kept the experiment from being made.
    WRONG_IMPORT = "wrong_import"
    SHARED_CACHE = "shared_cache"
    PATCH_CONFLICT = "patch_conflict"
    PATCH_ALREADY_APPLIED = "patch_already_applied"
    BUILD_FAILED = "build_failed"
    SETUP_FAILED = "setup_failed"
    HOST_UNREACHABLE = "host_unreachable"
    NO_DEVICE = "no_device"
    DEVICE_LOST = "device_lost"
    CANCELLED = "cancelled"


class Flag(StrEnum):
    """Something about an item that a reviewer should know, whatever its outcome."""

    PARTLY_SKIPPED = "partly_skipped"
    FAILURE_CHANGED = "failure_changed"
    STALE_XFAIL = "stale_xfail"
    PASSES_WITHOUT_FIX = "passes_without_fix"
    NEEDS_PATCH_TO_IMPORT = "needs_patch_to_import"
    PATCH_NOT_LOADED = "patch_not_loaded"
    WEDGES_DEVICE = "wedges_device"
    TRIGGERED = "triggered"
    FIX_IN_TEST = "fix_in_test"
    FEW_RUNS = "few_runs"
    CATCHES_BUG = "catches_bug"
    ENABLED = "enabled"
    UNEXPECTED_SUCCESS = "unexpected_success"
    DIES_AT_EXIT = "dies_at_exit"
    SHARED_STATE = "shared_state"
    UNCONFIRMED = "unconfirmed"
    UNSKIPPED = "unskipped"


class Reproduction(StrEnum):
    """Whether an item's bug shows without a patch."""

    REPRODUCED = "REPRODUCED"
    NOT_REPRODUCED = "NOT_REPRODUCED"
    CANNOT_VERIFY = "CANNOT_VERIFY"


class SweepClass(StrEnum):
    """How a test of a sweep differs between the sides. The summary lists them in this order."""

    NEW_FAILURE = "NEW_FAILURE"
    FAILS_DIFFERENTLY = "FAILS_DIFFERENTLY"
    TEST_CHANGED = "TEST_CHANGED"
    UNEXPECTED_SUCCESS = "UNEXPECTED_SUCCESS"
    SLOWER = "SLOWER"
    FLAKY = "FLAKY"
    BROKEN_BASE = "BROKEN_BASE"
    UNSTABLE = "UNSTABLE"
    NEWLY_SKIPPED = "NEWLY_SKIPPED"
    REMOVED = "REMOVED"
    NEWLY_PASSING = "NEWLY_PASSING"
    ADDED = "ADDED"


class HunkVerdict(StrEnum):
    """What leaving one hunk out of a patch showed."""

    NEEDED = "needed"
    NOT_NEEDED = "not_needed"
    NOT_SEPARABLE = "not_separable"
    UNKNOWN = "unknown"
    PENDING = "pending"


class ReviewVerdict(StrEnum):
    STRONG_ACCEPTED = "strong-accepted"
    WEAK_ACCEPTED = "weak-accepted"
    WEAK_REJECTED = "weak-rejected"
    STRONG_REJECTED = "strong-rejected"


class Sanitizer(StrEnum):
    COMPUTE_SANITIZER = "compute-sanitizer"
    ASAN = "asan"
    UBSAN = "ubsan"
    VALGRIND = "valgrind"


class Isolation(StrEnum):
    """What the tests of one run share."""

    SHARED = "shared"
    PROCESS = "process"
    FORK = "fork"
