"""`fail_regex`: fails a test or a command for what it prints."""

from __future__ import annotations

import re

from ...model.test_ids import name_in_file
from ...model.vocabulary import FAILURES, PASSES, Status
from ..job.output_search import OutputSearch
from .task import RawResult

_PYTESTS_VERDICT = re.compile(
    r"(SUB)?(PASSED|XPASS|SKIPPED)\b.*\[ *(\d+%|\d+/\d+)\]$", re.MULTILINE
)


def search_in_test(fail_regex: str, test: str) -> OutputSearch:
    """pytest prints the test's id and its verdict amid the test's own words."""
    own_id = re.compile(rf"^\S*{re.escape(name_in_file(test) or test)} ?", re.MULTILINE)
    return OutputSearch(
        fail_regex, lambda text: _PYTESTS_VERDICT.sub("", own_id.sub("", text)), key="fail_regex"
    )


def failed_by_output(result: RawResult, found: str) -> RawResult:
    """`found` is the output from the match on."""
    line = found.partition("\n")[0].strip()
    if found and result.status in FAILURES:  # `expect` may be looked for in it
        return result._replace(error=f"{result.error}\n{line}")
    if not (found and result.status in PASSES):
        return result
    return result._replace(
        status=Status.XFAILED if result.status is Status.XPASSED else Status.FAILED,
        error=f"printed: {line}",
        trace=result.trace or found,
        fails_pytest=False,
        missed=None,
    )
