"""The words for what all kinds of question share. They are shown, and never acted on."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from ..base.text import counted, listed
from ..model.vocabulary import Colour, Reason
from .tally import Tally

MARKS = {
    Colour.GREEN: "✓",
    Colour.RED: "✗",
    Colour.UNDECIDED: "?",
    Colour.PENDING: "…",
    Colour.CANCELLED: "–",
}
# These are in the past tense, so that a number of tests can take the place of `The test`.
REASONS = {
    Reason.STILL_FAILING: "The test still failed with the patch.",
    Reason.BROKEN_BY_PATCH: "The test passed without the patch and failed with it.",
    Reason.SKIPPED_AFTER: "The test ran without the patch, but got skipped with it.",
    Reason.MISSING_AFTER: "The test disappeared with the patch: removed, or no longer collected.",
    Reason.XFAIL_AFTER: "The test still failed with the patch, under an xfail mark.",
    Reason.TEST_CHANGE_ONLY: (
        "The test passed only because the patch edits the tests: the edited version passes "
        "without the fix too."
    ),
    Reason.ORIGINAL_STILL_FAILS: (
        "The test passed as edited by the patch, but the original version fails on the new code."
    ),
    Reason.OWN_REFERENCE: "The test passed after rewriting the file of expected results.",
    Reason.CHECK_NOT_MADE: "The test passed without reaching the check that failed before.",
    Reason.OTHER_ERROR: "The test failed without the patch, but not with the reported error.",
    Reason.TOO_FEW_RUNS: "The test failed in only some runs, so the difference could be chance.",
    Reason.ENVIRONMENT: (
        "The test stopped failing without the patch too, so something on the host changed."
    ),
    Reason.NOT_BUILT: "The patch changes compiled sources, and nothing compiled them.",
    Reason.NOT_INSTALLED: "The patch changes the required packages, and they were not installed.",
    Reason.SKIPPED: "The test did not run, because of a skip on this host.",
    Reason.NOT_COLLECTED: "pytest found no test by that name.",
    Reason.COLLECTION_ERROR: "pytest could not import the test file.",
    Reason.PATCH_CONFLICT: "The patch does not apply.",
    Reason.PATCH_ALREADY_APPLIED: "The base commit already contains the patch.",
    Reason.BUILD_FAILED: "The build failed.",
    Reason.SETUP_FAILED: "The tests could not run on the host.",
    Reason.HOST_UNREACHABLE: "Could not connect to the host.",
    Reason.NO_DEVICE: "The GPUs that the tests need are not available on the host.",
    Reason.DEVICE_LOST: "A GPU stopped working on the host, so later results are ignored.",
    Reason.WRONG_IMPORT: "The tests imported another copy of the code, not the one under test.",
    Reason.SHARED_CACHE: "The runs with and without the patch shared a cache of compiled code.",
    Reason.CANCELLED: "The run was cancelled.",
    Reason.NOTHING_RAN: "No test ran and passed.",
    Reason.SANITIZER_OFF: "Nothing shows that the sanitizer was on, so a clean run proves nothing.",
    Reason.HOST_LACKS: (
        "The test failed because a package, GPU, submodule or LFS file is missing on the host."
    ),
    Reason.OUTPUT_UNCLEAR: (
        "The script asserts nothing, and its output does not show whether the bug is there."
    ),
    Reason.OUTPUT_VARIES: "The output differs from run to run, even without the patch.",
    Reason.COMMAND_FAILED: "The command failed.",
    Reason.NO_NUMBER: "The benchmark gave no number to compare.",
    Reason.BENCHMARK_CHANGED: (
        "The patch may change only the benchmark script, which ran the same with and without it."
    ),
}


def of_tests(sentence: str, number: int) -> str:
    """A sentence about `The test`, said of so many."""
    return re.sub("^The test ", f"{counted(max(number, 1), 'test')} ", sentence)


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
    return [
        f"The patch changes the expected result in {names}. "
        "The original test fails on the new code."
    ]


def on_yardsticks(paths: Iterable[str]) -> list[str]:
    return [f"`{path}` counts as a test file, since only tests use it." for path in paths]


def not_judged(reason: Reason) -> str:
    return f"not judged ({reason})"
