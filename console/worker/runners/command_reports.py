"""Reads how many tests a command ran, where it runs unittest, pytest, gtest or ctest.

All four exit 0 when they skip every test.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ...base.text import plain

_UNITTEST_TOTAL = re.compile(r"Ran (\d+) tests? in [\d.]+s")
_UNITTEST_END = re.compile(r"(?:OK|FAILED|NO TESTS RAN) \((.*)\)")
_UNITTEST_IDLE = re.compile(r"(?:skipped|expected failures)=(\d+)")
_PYTEST = re.compile(r"=* ?(no tests ran|\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+s(?: \(.*\))? ?=*")
# An error is left out, since a test whose teardown fails is also counted as passed.
_PYTEST_RAN = re.compile(r"(\d+) (?:passed|failed|xpassed)\b")
_PYTEST_IDLE = re.compile(r"(\d+) (?:skipped|xfailed)\b")
_GTEST_TOTAL = re.compile(r"\[=+\] (\d+) tests? from \d+ test (?:suite|case)s? ran\.")
_GTEST_SKIPPED = re.compile(r"\[ +SKIPPED +\] (\d+) tests?, listed below")
_CTEST_TOTAL = re.compile(r"\d+% tests passed(?:, \d+ tests? failed)? out of (\d+)")
_CTEST_SKIPPED = re.compile(r"\d+ - .* \(Skipped\)")
_CTEST_NONE = "No tests were found!!!"
_MAY_BE_A_REPORT = re.compile(r"^.*(?:test|OK|FAIL|TESTS|SKIPPED|Skipped| in \d).*$", re.MULTILINE)
MAX_LINE_LENGTH = 300


class Counts(NamedTuple):
    ran: int
    skipped: int


class ReportReader:
    """Is fed a command's output. The reports of several programs add up."""

    def __init__(self) -> None:
        self._reports: list[Counts] = []
        self._failed_subtests = 0  # pytest counts each as a test

    @property
    def counts(self) -> Counts | None:
        """None if no program has reported."""
        if not self._reports:
            return None
        return Counts(*map(sum, zip(*self._reports)))

    def feed(self, text: str) -> None:
        for line in _MAY_BE_A_REPORT.findall(text):
            if len(line) <= MAX_LINE_LENGTH:
                self._read(plain(line).strip())

    def _read(self, line: str) -> None:
        total = _UNITTEST_TOTAL.match(line) or _GTEST_TOTAL.match(line) or _CTEST_TOTAL.match(line)
        if total:  # it takes in the skipped tests, which a later line gives
            self._reports.append(Counts(ran=int(total[1]), skipped=0))
        elif line == _CTEST_NONE:
            self._reports.append(Counts(ran=0, skipped=0))
        elif line.startswith("SUBFAIL"):
            self._failed_subtests += 1
        elif found := _PYTEST.fullmatch(line):
            ran, idle = _PYTEST_RAN.findall(found[1]), _PYTEST_IDLE.findall(found[1])
            if ran or idle or found[1].endswith(("no tests ran", "deselected")):
                tests = max(sum(map(int, ran)) - self._failed_subtests, 0)
                self._reports.append(Counts(tests, sum(map(int, idle))))
            self._failed_subtests = 0
        elif found := _UNITTEST_END.fullmatch(line):
            self._skip(sum(map(int, _UNITTEST_IDLE.findall(found[1]))))
        elif found := _GTEST_SKIPPED.match(line):
            self._skip(int(found[1]))
        elif _CTEST_SKIPPED.fullmatch(line):
            self._skip(1)

    def _skip(self, count: int) -> None:
        if self._reports:
            ran, skipped = self._reports[-1]
            self._reports[-1] = Counts(ran=max(ran - count, 0), skipped=skipped + count)
