"""The results in what pytest prints."""

import re

from console.authoring.reports.claims import Said
from console.authoring.reports.lines import Line

SECTION = re.compile(r"\s*(?:_+ (?!_).* _+$|_{4,} \S+$)")  # it heads one test's traceback
NO_RESULTS = re.compile(
    r"slowest .*durations|warnings summary|items in this shard|^\s*[\d.]+s (call|setup|teardown) "
    r"|^\s*<(Function|TestCaseFunction) "
)
_PROGRESS = re.compile(r" [.sxXFE]*[.FE][.sxXFE]*( +\[ *\d+%\]?)?")  # after a file's name
_STATUS = r"(PASSED|FAILED|SKIPPED|XFAIL|XPASS)"
_RESULT = re.compile(rf"\0+ {_STATUS}(?: +\[[^]]*\])*|(?:\[[^]]*\] )*{_STATUS} \0+(?: -)?")
_VERDICT = re.compile(rf"\b{_STATUS}(?: *[(\[].*[)\]])?$")


def said_by(line: Line, banner: str) -> Said | None:
    """Of the line's first test. None if pytest did not print the line."""
    if SECTION.match(line.text):
        return Said.PASSED if banner in ("PASSES", "XPASSES", "XFAILURES") else Said.FAILED
    if progress := _PROGRESS.fullmatch(line.text, line.tests[0].end):
        return Said.FAILS if re.search("[FE]", progress[0]) else Said.NO_RESULT
    if result := _RESULT.fullmatch(line.words.strip()):
        return Said.FAILED if "FAILED" in result.groups() else Said.PASSED
    return Said.NO_RESULT if NO_RESULTS.search(line.text) else None


def verdict_at_end(text: str) -> Said | None:
    if not (found := _VERDICT.search(text)):
        return None
    return Said.FAILED if found[1] == "FAILED" else Said.PASSED
