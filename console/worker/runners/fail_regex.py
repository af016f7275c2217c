"""`fail_regex`: fails a test or a command for what it prints."""

from __future__ import annotations

from ...model.vocabulary import FAILURES, PASSES, Status
from .task import RawResult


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
