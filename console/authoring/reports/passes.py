"""Sets aside the bulk of a long log: the lines on which a runner only says that a test passed.

To take each apart would be slow, and a pass matters only to a test that is named elsewhere too.
"""

import re
from array import array
from collections.abc import Iterator

from console.authoring.reports import pytest_output, unittest_output
from console.authoring.reports.claims import Claim, Said
from console.authoring.reports.lines import Line

KEPT = 200  # at each end, so that an ordinary report is read in full
# An ERROR with more after it starts a line of the test's own log.
FAILURE_IN_LOG = re.compile(r"FAILED|\b(?:ERROR|FAIL)\s*(?:[(\[].*)?$")
_NAME = r"(?P<name>test[\w.=+-]*+(?:\[.*?\])?)"
_PATH = r"(?P<path>[\w./-]++(?<=\.py))"
# `passed` is a verdict before the name, and `rest` may hold one. `idle` marks a line with none.
_FORMS = [
    re.compile(form)
    for form in (
        r"(?:(?P<passed>(?:\[[^]]*\] )*(?:PASSED|SKIPPED|XFAIL|XPASS) (?:\[[^]]*\] )?)"
        r"|(?P<idle> *[\d.]+s [a-z]+ +))?"
        rf"(?P<owner>{_PATH}(?:::\w+)*?)::{_NAME}(?:@\S+)?(?: (?P<rest>.*))?",  # pytest
        rf" *{_NAME} \((?P<owner>[\w.=+-]+)\)(?P<rest> \.\.\..*)?",  # unittest
        rf"\[ +(?:RUN|(?P<passed>OK|SKIPPED)) +\] (?P<owner>\w+)\.{_NAME}(?: \(.*)?",  # absl
        rf"{_PATH}(?P<idle> [.sxX]+)(?: +\[ *\d+%\])?",  # pytest's dots
    )
]
_OUTPUT_OF_PASS = re.compile(rf"(?P<idle>_+ )(?:\w+\.)*{_NAME} _+")  # under the banner PASSES

_Parts = dict[str, str]  # of a line, by the names of the groups above


class Passes:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self.paths: set[str] = set()
        # Hashes, since the names would take more memory than the log. 0 for a line with no verdict.
        self._numbers, self._names, self._ids = array("I"), array("q"), array("q")
        for number, parts, is_the_pass in _routine_lines(lines):
            self.paths.add(parts.get("path", ""))
            self._numbers.append(number)
            self._names.append(hash(parts["name"]) if is_the_pass else 0)
            self._ids.append(hash((parts["owner"], parts["name"])) if is_the_pass else 0)
        self.is_aside = bytearray(len(lines))  # by line
        for number in self._numbers[KEPT:-KEPT]:
            self.is_aside[number] = True

    def take_back(self, names: set[str]) -> list[Claim]:
        """The passes of tests with these names."""
        wanted = set(map(hash, names)) - {0}
        claims = []
        for number, name in zip(self._numbers, self._names, strict=True):
            if name in wanted and self.is_aside[number]:
                self.is_aside[number] = False
                tests = Line(number, self._lines[number]).tests
                claims += [Claim(test, Said.PASSED, number) for test in tests if test.name in names]
        return claims

    def count(self) -> int:
        """Of the tests that are shown to pass only on lines that are aside."""
        places = zip(self._numbers, self._ids, strict=True)
        read = {0, *(test for number, test in places if not self.is_aside[number])}
        parts = ({test for test in self._ids if test % 8 == part} for part in range(8))
        return sum(len(part - read) for part in parts)  # one set of all would be large


def _routine_lines(lines: list[str]) -> Iterator[tuple[int, _Parts, bool]]:
    """Each with whether it stands for the pass, and not for the test's start or the like."""
    started: dict[tuple[str, str], int] = {}  # xdist names a test again with its verdict
    waiting: tuple[int, _Parts] | None = None  # its verdict may follow its output
    for number, text, parts in _taken_apart(lines):
        if not parts:
            if "::" in text or unittest_output.NAME.match(text):
                waiting = None
            elif waiting and (said := verdict_at_end(text)):
                started.pop((waiting[1]["owner"], waiting[1]["name"]), None)
                if said is Said.PASSED:
                    yield *waiting, True
                waiting = None
            continue
        waiting, rest = None, parts.get("rest", "")
        if FAILURE_IN_LOG.search(rest):
            continue
        if parts.get("idle"):
            yield number, parts, False
        elif parts.get("passed") or verdict_at_end(rest) is Said.PASSED:
            if (start := started.pop((parts["owner"], parts["name"]), None)) is not None:
                yield start, parts, False
            yield number, parts, True
        else:
            waiting = number, parts
            if not rest:
                started[parts["owner"], parts["name"]] = number


def _taken_apart(lines: list[str]) -> Iterator[tuple[int, str, _Parts]]:
    forms = _FORMS
    for number, text in enumerate(lines):
        if text.startswith("==="):
            forms = [*_FORMS, _OUTPUT_OF_PASS] if text.strip("= ") == "PASSES" else _FORMS
        found = "test" in text and next(filter(None, (f.fullmatch(text) for f in forms)), None)
        yield number, text, found.groupdict("") if found else {}


def verdict_at_end(text: str) -> Said | None:
    return pytest_output.verdict_at_end(text) or unittest_output.verdict_at_end(text)
