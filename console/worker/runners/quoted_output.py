"""Judges a script that checks nothing, by what a bug report says that it prints."""

from __future__ import annotations

from ...base.text import cut_middle, one_line
from ...model.job import Question
from ...model.vocabulary import Status
from .task import RawResult

MAX_SHOWN = 4000


def judged_by_output(result: RawResult, question: Question, output: str) -> RawResult:
    """A pass keeps what it `printed` only if that settles nothing. `output` has both streams."""
    printed, result = result.printed, result._replace(printed=None)
    assert printed
    bad, good = _lines(question.bad_output or ""), _lines(question.good_output or "")
    # All of it must match, since a script may print the right value beside its own.
    if result.status is Status.PASSED and good and good != bad and _lines(printed.start) == good:
        return result
    if bad and any(_holds(_lines(text), bad) for text in (printed.start, output)):
        error = f"it prints the wrong output: {' '.join(bad)}"
        return result._replace(status=Status.FAILED, error=error, shows_bad_output=True)
    if result.status is not Status.PASSED:
        return result
    return result._replace(printed=printed._replace(start=cut_middle(output, MAX_SHOWN)))


def _lines(text: str) -> list[str]:
    return list(filter(None, map(one_line, text.splitlines())))


def _holds(lines: list[str], wanted: list[str]) -> bool:
    """In that order, with any others between."""
    rest = iter(lines)
    return all(line in rest for line in wanted)
