"""Finds the failing tests, and their errors, in the pasted text of an issue, a comment or a log."""

import re

from console.authoring.mentions import COMMAND, NODE_ID, UNITTEST_NAME, Mention, mentions_in
from console.base.text import plain

MAX_LINE_LENGTH = 4000
_CI_PREFIX = re.compile(r"^(?:[^\t]*\t[^\t]*\t)?\s*\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_ERROR = re.compile(r"(?:^|[\s`|:])(?:[a-z_][\w.]*\.)?(\w*(?:Error|Exception)|Failed): +(\S.*)")
_PASSED = re.compile(r"\b(PASSED|SKIPPED|XFAIL|XPASS)\b|\.\.\. (ok|skipped|expected failure)\b")
_FAILED = re.compile(r"\b(FAILED|ERROR|FAIL|DISABLED)\b")
_PYTEST_HEADING = re.compile(r"^_{2,} (?:ERROR at \w+ of )?(\S.*?) _{2,}$")
_STRUCK_OUT = re.compile(r"~~(.+?)~~")


def failing_tests(text: str) -> list[Mention]:
    reader = _ReportReader()
    for line in text.splitlines():
        reader.read(_CI_PREFIX.sub("", plain(line[:MAX_LINE_LENGTH])).strip())
    return reader.failing_tests()


class _ReportReader:
    """Reads line by line. A test that is named several times, in any spelling, comes out once."""

    def __init__(self) -> None:
        self._tests: list[Mention] = []
        self._by_name: dict[str, list[Mention]] = {}
        self._awaiting_error: list[Mention] = []  # named since the last error
        self._heading = ""  # the test in whose section of pytest's output the line is
        self._error_by_heading: dict[str, str] = {}
        self._all_errors: set[str] = set()

    def read(self, line: str) -> None:
        is_unittest_heading = line.startswith(("ERROR", "FAIL")) and UNITTEST_NAME.search(line)
        if is_unittest_heading:
            self._heading = ""
        if found := _PYTEST_HEADING.match(line):
            self._heading = found[1]
            self._awaiting_error = []
            return
        is_source_line = line.startswith(("raise ", ">  "))
        error = None if is_source_line else _ERROR.search(line)
        before_error = line[: error.start()] if error else line
        tests = [self._add(mention) for mention in mentions_in(before_error)]
        status = NODE_ID.sub("", before_error)  # a test's own name may hold FAILED
        for test in tests:
            test.is_struck_out |= any(test.name in struck for struck in _STRUCK_OUT.findall(line))
            test.failed |= bool(_FAILED.search(status))
            test.passed |= bool(_PASSED.search(status))

        if tests and not COMMAND.search(before_error):
            if is_unittest_heading or error:
                self._awaiting_error = []
            self._awaiting_error += tests
        elif not tests and self._awaiting_error and _PASSED.match(line):
            self._awaiting_error[-1].passed = True  # the test printed before its status
        if error:
            self._note_error(f"{error[1]}: {error[2]}", tests)

    def failing_tests(self) -> list[Mention]:
        failing = [t for t in self._tests if not t.is_struck_out and (t.failed or not t.passed)]
        common_error = ""
        if len(self._all_errors) == 1 and not any(test.error for test in failing):
            (common_error,) = self._all_errors
        for test in failing:
            heading = f"{test.class_name}.{test.name}".lstrip(".")
            test.error = self._error_by_heading.get(heading) or test.error or common_error
        return failing

    def _add(self, new: Mention) -> Mention:
        namesakes = self._by_name.setdefault(new.name, [])
        known = next((test for test in namesakes if test.may_be(new)), None)
        if known is None:
            namesakes.append(new)
            self._tests.append(new)
            return new
        if new.precision > known.precision:
            known.entry = new.entry
            known.path = new.path
            known.class_name = new.class_name
        known.env |= new.env
        return known

    def _note_error(self, message: str, tests_on_its_line: list[Mention]) -> None:
        self._all_errors.add(message)
        if self._heading and not tests_on_its_line:
            self._error_by_heading[self._heading] = message
            return
        for test in tests_on_its_line or self._awaiting_error:
            test.error = test.error or message
        self._awaiting_error = []
