"""Reads what a command reports of its tests, where it runs unittest, pytest, gtest or ctest.

All four exit 0 when they skip every test, and a script around them may drop their exit code.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ...base.text import plain

_UNITTEST_TOTAL = re.compile(r"Ran (\d+) tests? in [\d.]+s")
_UNITTEST_END = re.compile(r"(?:OK|FAILED|NO TESTS RAN) \((.*)\)")
_UNITTEST_IDLE = re.compile(r"(?:skipped|expected failures)=(\d+)")
_UNITTEST_FAILED = re.compile(r"(?<!expected )(?:failures|errors|unexpected successes)=(\d+)")
_UNITTEST_MARKS = re.compile(r"[.sxFEu]+")
_UNITTEST_PASS = re.compile(r"(?:.* \.\.\. )?ok")
_UNITTEST_RULES = ("-" * 70, "=" * 70)
_PYTEST = re.compile(r"=* ?(no tests ran|\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+s(?: \(.*\))? ?=*")
# An error is left out, since a test whose teardown fails is also counted as passed.
_PYTEST_RAN = re.compile(r"(\d+) (?:passed|failed|xpassed)\b")
_PYTEST_IDLE = re.compile(r"(\d+) (?:skipped|xfailed)\b")
_PYTEST_FAILED = re.compile(r"(\d+) (?:failed|errors?)\b")
_PYTEST_MARKS = re.compile(r"([.sxXFE]+) *\[ *\d+(?:%|/\d+)\]")  # all that it prints at -qq
_GTEST_TOTAL = re.compile(r"\[=+\] (\d+) tests? from \d+ test (?:suite|case)s? ran\.")
_GTEST_END = re.compile(r"\[ +(SKIPPED|FAILED) +\] (\d+) tests?(?:, listed below:?|\.)")
_GTEST_PASSED = re.compile(r"\[ +PASSED +\] (\d+) tests?\.")
_DOCTEST = re.compile(r"\*\*\*Test Failed\*\*\* (\d+) failure")  # it says nothing of a pass
_CTEST_TOTAL = re.compile(r"\d+% tests passed(?:, (\d+) tests? failed)? out of (\d+)")
_CTEST_SKIPPED = re.compile(r"(\d+) - .* \(Skipped\)")
_CTEST_NONE = "No tests were found!!!"
# Of `ctest -V` and of torchrun.
_PREFIX = re.compile(r"(?:(\d+): ?|\[(?:rank|default)\d+\]: ?)?(.*)")
_MAY_BE_A_REPORT = re.compile(
    r"^.*(?:[Tt]est|OK|ok|FAIL|TESTS|SKIPPED|Skipped| in \d|[%\d]\]|[-=]{70}).*$|^[.sxFEu]+$",
    re.MULTILINE,
)
MAX_LINE_LENGTH = 300


class Counts(NamedTuple):
    ran: int = 0  # less those that were skipped
    skipped: int = 0
    failed: int = 0


def _total(reports: list[Counts]) -> Counts:
    return Counts(*map(sum, zip(*reports)))


def _sum_of(pattern: re.Pattern[str], text: str) -> int:
    return sum(map(int, pattern.findall(text)))


class ReportReader:
    """Is fed a command's output. The reports of several programs add up.

    Under `ctest -V`, a program's own report stands in for ctest's word on it.
    """

    def __init__(self) -> None:
        self._programs = _Programs()
        self._under_ctest: dict[str, _Programs] = {}  # by the test's number
        self._skipped_by_ctest: set[str] = set()
        self._ctest: list[Counts] = []

    @property
    def counts(self) -> Counts | None:
        """None if no program has reported."""
        reports = self._programs.reports + self._ctest
        for number, programs in self._under_ctest.items():
            if inner := programs.reports:
                is_counted = self._ctest and number not in self._skipped_by_ctest
                reports = [*reports, *inner, Counts(ran=-1 if is_counted else 0)]
        return _total(reports) if reports else None

    def feed(self, text: str) -> None:
        for line in _MAY_BE_A_REPORT.findall(plain(text)):
            if len(line) <= MAX_LINE_LENGTH and (parts := _PREFIX.match(line.strip())):
                self._read(*parts.groups())

    def _read(self, number: str | None, line: str) -> None:
        if number:
            self._under_ctest.setdefault(number, _Programs()).read(line)
        elif found := _CTEST_TOTAL.match(line):
            self._ctest.append(Counts(ran=int(found[2]), failed=int(found[1] or 0)))
        elif line == _CTEST_NONE:
            self._ctest.append(Counts())
        elif self._ctest and (found := _CTEST_SKIPPED.fullmatch(line)):
            self._ctest.append(Counts(ran=-1, skipped=1))
            self._skipped_by_ctest.add(found[1])
        else:
            self._programs.read(line)


class _Programs:
    """Runs of unittest, pytest and gtest, one after another.

    The state is their reports, and the signs of progress since the last.
    """

    def __init__(self) -> None:
        self._reports: list[Counts] = []
        self._pytest_marks = ""
        self._failed_subtests = 0  # pytest counts each as a test
        self._seen_to_pass = 0  # by unittest
        self._last_line = ""

    @property
    def reports(self) -> list[Counts]:
        if not (marks := self._pytest_marks):
            return self._reports
        ran, skipped, failed = (sum(map(marks.count, kinds)) for kinds in (".XF", "sx", "FE"))
        return [*self._reports, Counts(ran, skipped, failed)]

    def read(self, line: str) -> None:
        self._read_pytest(line)
        self._read_unittest(line)
        self._read_gtest(line)
        if found := _DOCTEST.match(line):
            self._reports.append(Counts(failed=int(found[1])))
        self._last_line = line

    def _read_pytest(self, line: str) -> None:
        if found := _PYTEST_MARKS.fullmatch(line):
            self._pytest_marks += found[1]
        elif line.startswith("SUBFAIL"):
            self._failed_subtests += 1
        elif found := _PYTEST.fullmatch(line):
            ran = max(_sum_of(_PYTEST_RAN, found[1]) - self._failed_subtests, 0)
            counts = Counts(ran, _sum_of(_PYTEST_IDLE, found[1]), _sum_of(_PYTEST_FAILED, found[1]))
            if any(counts) or found[1].endswith(("no tests ran", "deselected")):
                self._reports.append(counts)
            self._failed_subtests, self._pytest_marks = 0, ""

    def _read_unittest(self, line: str) -> None:
        """A class that skips in `setUpClass` counts as skipped, but not among those that ran."""
        if line in _UNITTEST_RULES and _UNITTEST_MARKS.fullmatch(self._last_line):
            self._seen_to_pass += self._last_line.count(".")
        elif _UNITTEST_PASS.fullmatch(line):
            self._seen_to_pass += 1
        elif found := _UNITTEST_TOTAL.match(line):
            self._reports.append(Counts(ran=int(found[1])))
        elif self._reports and (found := _UNITTEST_END.fullmatch(line)):
            total, skipped = self._reports[-1].ran, _sum_of(_UNITTEST_IDLE, found[1])
            failed = _sum_of(_UNITTEST_FAILED, found[1])  # each subtest counts
            ran = max(total - skipped, min(total, self._seen_to_pass + bool(failed)))
            self._reports[-1] = Counts(ran, skipped, failed)
        if _UNITTEST_TOTAL.match(self._last_line):
            self._seen_to_pass = 0

    def _read_gtest(self, line: str) -> None:
        """With `--gtest_brief`, no line counts the failures."""
        if found := _GTEST_TOTAL.match(line):
            self._reports.append(Counts(ran=int(found[1])))
        elif self._reports and (found := _GTEST_PASSED.fullmatch(line)):
            ran = self._reports[-1].ran
            self._reports[-1] = Counts(ran, failed=ran - int(found[1]))
        elif self._reports and (found := _GTEST_END.fullmatch(line)):
            ran, skipped, failed = self._reports[-1]
            count = int(found[2])
            if found[1] == "FAILED":
                self._reports[-1] = Counts(ran, skipped, count)
            else:
                self._reports[-1] = Counts(max(ran - count, 0), count, max(failed - count, 0))
