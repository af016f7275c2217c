"""The results in what unittest prints."""

import itertools
import re
from collections.abc import Iterable

from console.authoring.reports.claims import Said
from console.authoring.reports.lines import Line

SECTION = re.compile(r"\s*(?:ERROR|FAIL)(?: \[[\d.]+s\])?: ")  # it heads one test's traceback
NAME = re.compile(r"\s*[\w.=+-]+ \([\w.=+-]+\)")
_NAME_ALONE = re.compile(r"[\w.=+-]+ (?:\(.*\) )?\([\w.=+-]+\)")  # values may come between
_NAME_IN_WORDS = re.compile(r"\s*\0+ \(\0+\) \.\.\. ")
_VERDICT = re.compile(r"(?:^\s*| \.\.\. )(ok|FAIL|ERROR|skipped|expected failure)(?: ['(].*)?$")


def said_by(line: Line) -> Said | None:
    """Of the line's first test. None if unittest did not print the line."""
    if SECTION.match(line.text):
        return Said.FAILED
    return verdict_at_end(line.words) if _NAME_IN_WORDS.match(line.words) else None


def verdict_at_end(text: str) -> Said | None:
    if not (found := _VERDICT.search(text)):
        return None
    return Said.FAILED if found[1] in ("FAIL", "ERROR") else Said.PASSED


def without_docstrings(lines: Iterable[str]) -> list[str]:
    """unittest puts one between a test's name and its verdict, and its words say nothing."""
    kept = []
    for above, line in itertools.pairwise(itertools.chain([""], lines)):
        is_docstring = _NAME_ALONE.fullmatch(above) and not (NAME.match(line) or "::" in line)
        kept.append(line[line.index(" ... ") :] if is_docstring and " ... " in line else line)
    return kept
