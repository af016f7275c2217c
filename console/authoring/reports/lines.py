"""One line of a report, taken apart: its names, its command, its error and its other words."""

import re
from dataclasses import replace

from console.authoring.reports.claims import Said
from console.authoring.reports.commands import command_in
from console.authoring.reports.errors import FoundError, error_in
from console.authoring.reports.mentions import Mention, mentions_in

_FRAME = re.compile(r'File "[^"]*", line \d+,? in |\.py:\d+: in ')
_SOURCE = re.compile(
    r"\s*(?:[>+-] +)?(?:(?:async )?def |class \w+[(:]|self\b|@[\w.]+(?:\(|$)|from \S+ import )"
)
_TICKED = re.compile(r"\s*(?:[-*+]|\d+[.)])\s*\[[xX]\]")
_STRUCK_OUT = re.compile(r"~~.+?~~|<(?:del|s|strike)>.+?</")
_LEFT_OUT_BY_OPTION = re.compile(r"--(?:deselect|ignore)[ =]\S+")
# Why a runner skipped a test, or expected it to fail.
_REASON = re.compile(r"(\b(?:SKIPPED|XFAIL|XPASS)\b\W*?|\.\.\. skipped)(?: [('\"]| - |\d+: ).*")


class Line:
    def __init__(self, number: int, whole: str) -> None:
        self.number = number
        self.whole = whole
        self.found = _error_beside_names(whole)
        before_error = whole[: self.found.start] if self.found else whole
        self.text = _LEFT_OUT_BY_OPTION.sub(_blank, before_error)
        self.is_frame = bool(_FRAME.search(self.text))
        self.names = mentions_in(self.text)
        self.words = _words_around(self.names, self.text)
        self.command = command_in(self.text) if self.names or "pytest" in self.text else None
        self.keywords = self.command.keywords if self.command else ""
        tests, self.other_files = self._subjects()
        self.tests = [test for test in tests if self.mark_on(test) or not self._is_in_code(test)]
        self.is_source = bool(tests) and not self.tests
        if self.is_source:
            self.found = None  # the source only spells it

    def mark_on(self, test: Mention) -> Said | None:
        """What its place says, whatever the words do."""
        if any(mark.start() <= test.start < mark.end() for mark in _STRUCK_OUT.finditer(self.text)):
            return Said.STRUCK_OUT
        if _TICKED.match(self.text):
            return Said.TICKED
        return Said.IN_TRACEBACK if self.is_frame else None

    def _subjects(self) -> tuple[list[Mention], list[Mention]]:
        """The names that it is about, and the files that its command runs beside those."""
        tests = [name for name in self.names if name.function] or self._files_and_classes()
        ids = [test for test in tests if "::" in self.text[test.start : test.end]]
        files = [name for name in self.names if name.path and not (name.function or name in ids)]
        if self.keywords:
            return sorted(ids + files, key=lambda test: test.start), []
        return tests, files if self.command and ids else []

    def _files_and_classes(self) -> list[Mention]:
        """For a line that names no function. `FILE Class` is one name."""
        names = self.names
        if self.is_frame or re.search(r"\.py:\d+", self.text):
            return []
        if len(names) == 2 and names[0].path and not (names[0].classes or names[1].path):
            return [replace(names[0], classes=names[1].classes)]
        return names

    def _is_in_code(self, test: Mention) -> bool:
        is_called = re.match(r"\((?![\w./]*(?:\.py|Test\w*)\))", self.text[test.end :])
        if _SOURCE.match(self.text) or (is_called and self.text[0] == " "):
            return True
        if test.may_be_assignment:  # a test's name would lead its line
            return bool(re.search(r"^\s+\0|[a-z]", self.words[: test.start + 1]))
        is_id = test.parameters or "::" in self.text[test.start : test.end]
        return not is_id and bool(re.match(r" ?=[^=]", self.text[test.end :]))


def _error_beside_names(text: str) -> FoundError | None:
    """A test's parameters may spell one too."""
    found = error_in(text)
    if found and "[" in text[: found.start]:
        for name in mentions_in(text):
            if name.start < found.start < name.end:
                return error_in("_" * name.end + text[name.end :])
    return found


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _words_around(names: list[Mention], text: str) -> str:
    """Names, links and reasons say nothing. NUL covers each name, so that positions stay."""
    for name in names:
        text = text[: name.start] + "\0" * (name.end - name.start) + text[name.end :]
    return _REASON.sub(r"\1", re.sub(r"https?://\S+", _blank, text))
