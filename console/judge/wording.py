"""The words for what all kinds of question share. They are shown, and never acted on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ..base.text import listed
from ..model.vocabulary import Colour, Reason
from .tally import Tally

MARKS = {
    Colour.GREEN: "✓",
    Colour.RED: "✗",
    Colour.UNDECIDED: "?",
    Colour.PENDING: "…",
    Colour.CANCELLED: "–",
}
REASONS = {
    Reason.STILL_FAILING: "It still fails with the patch.",
    Reason.BROKEN_BY_PATCH: "It passes without the patch and fails with it.",
    Reason.SKIPPED_AFTER: "The patch skips it.",
    Reason.MISSING_AFTER: "The patch removes it, or keeps it from being collected.",
    Reason.XFAIL_AFTER: "It still fails, marked as an expected failure.",
    Reason.TEST_CHANGE_ONLY: "The patch's edits to the tests make it pass by themselves.",
    Reason.ORIGINAL_STILL_FAILS: (
        "The test as it was before the patch does not pass on the patch's code."
    ),
    Reason.OWN_REFERENCE: "With the patch, it records the reference that it compares with.",
    Reason.CHECK_NOT_MADE: "It passes, but without making the check that failed before.",
    Reason.OTHER_ERROR: "Without the patch it fails, but not with the reported error.",
    Reason.TOO_FEW_RUNS: "Chance could explain the difference.",
    Reason.ENVIRONMENT: (
        "That failure went away without the patch too, as when a neighbour frees the GPU."
    ),
    Reason.NOT_BUILT: "The patch changes compiled sources, and the recipe has no `build`.",
    Reason.NOT_INSTALLED: "The patch asks for other packages, and the tests did not get them.",
    Reason.SKIPPED: "It is skipped on this host.",
    Reason.NOT_COLLECTED: "pytest collects no such test.",
    Reason.COLLECTION_ERROR: "Its file cannot be imported.",
    Reason.PATCH_CONFLICT: "The patch does not apply.",
    Reason.PATCH_ALREADY_APPLIED: "The base already has the patch.",
    Reason.BUILD_FAILED: "The build failed.",
    Reason.SETUP_FAILED: "The host could not be set up.",
    Reason.HOST_UNREACHABLE: "The host could not be reached.",
    Reason.NO_DEVICE: "The host lacks the devices that it needs.",
    Reason.DEVICE_LOST: "The device stopped working, so later results do not count.",
    Reason.WRONG_IMPORT: "The tests loaded another copy of the code.",
    Reason.SHARED_CACHE: "The sides share a cache, and cannot be kept apart.",
    Reason.CANCELLED: "The run was cancelled.",
    Reason.NOTHING_RAN: "No test ran and passed.",
    Reason.SANITIZER_OFF: "Nothing shows that the sanitizer was on, so its silence does not count.",
    Reason.HOST_LACKS: (
        "It fails for want of a package, a device, a submodule or an LFS file on the host."
    ),
    Reason.OUTPUT_UNCLEAR: "The script checks nothing, and its output does not settle it.",
    Reason.OUTPUT_VARIES: "The output differs from run to run, also without the patch.",
    Reason.COMMAND_FAILED: "The command failed.",
    Reason.NO_NUMBER: "A number is lacking, so the sides cannot be compared.",
    Reason.BENCHMARK_CHANGED: "The change may lie in the benchmark, which both sides share.",
}


def brief(side: Tally | None) -> str:
    """Such as `failed 3/3`."""
    if side is None:
        return "–"
    if side.failed:
        return f"{side.status} {side.failures}/{side.runs}"
    if side.passed:
        return f"{side.status} {side.runs}/{side.runs}"
    return side.status.replace("_", " ")


def count_each(words: Iterable[str]) -> str:
    """Such as `2 FIXED, 1 NOT_FIXED`."""
    return ", ".join(f"{number} {word}" for word, number in Counter(words).items())


def on_changed_expectations(tests: list[str]) -> list[str]:
    if not tests:
        return []
    names = listed([f"`{test}`" for test in dict.fromkeys(tests)], 5)
    return [f"The patch changes what is expected in {names}. The old form fails on the new code."]


def on_yardsticks(paths: Iterable[str]) -> list[str]:
    return [f"`{path}` counts as a test file, since only tests use it." for path in paths]


def not_judged(reason: Reason) -> str:
    return f"not judged ({reason})"
