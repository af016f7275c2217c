"""Follows a report's tracebacks, to give each error to the test that is surely its owner."""

import re
from dataclasses import dataclass

from console.authoring.reports import pytest_output, unittest_output
from console.authoring.reports.claims import Claim, Said
from console.authoring.reports.errors import CHAIN, Error, FoundError, opens_backticks
from console.authoring.reports.lines import Line

_FOOTER = "To execute this test"  # PyTorch's, which names the test after its traceback
_ENDS_SECTION = re.compile(r"\s*(?:={3,}|-{3,} Captured |#+ |Ran \d+ tests? in )")


@dataclass
class _Traceback:
    """With those that are chained to it. Only the last one's error ended the test."""

    owner: Claim | None = None
    is_headed: bool = False  # by its test's name
    error: Error | None = None
    line: int = 0  # of the error


class Tracebacks:
    def __init__(self) -> None:
        self.loose_errors: list[tuple[int, Error]] = []  # by line: those of no known test
        self._open = _Traceback()
        self._is_fenced = False
        self._follows_footer = False

    def read(self, line: Line, claims: list[Claim]) -> None:
        text = line.whole
        is_section = pytest_output.SECTION.match(text) or unittest_output.SECTION.match(text)
        is_fence = text.lstrip().startswith("```") and text.count("```") == 1
        is_new = self._open.error and not self._open.is_headed and "Traceback (most" in text
        if is_section or is_new or _ENDS_SECTION.match(text) or (is_fence and self._is_fenced):
            self.end()
        self._is_fenced ^= is_fence
        if CHAIN.search(text):
            self._open.error = None
        if claims and is_section:
            self._open = _Traceback(claims[0], is_headed=True)
        elif claims:
            self._note_test(claims[0])
        if line.found:
            self._note_error(line, line.found, claims)
        if claims or _FOOTER in text:
            self._follows_footer = _FOOTER in text

    def end(self) -> None:
        ended, self._open = self._open, _Traceback()
        if ended.error and ended.owner:
            ended.owner.errors.append(ended.error)
        elif ended.error:
            self.loose_errors.append((ended.line, ended.error))

    def note_other_test(self) -> None:
        if self._open.error or not self._open.is_headed:
            self.end()

    def _note_test(self, claim: Claim) -> None:
        if claim.said is Said.IN_TRACEBACK:
            self._open.owner = self._open.owner or claim
        elif self._follows_footer and not self._open.is_headed:
            self._open.owner = claim
            self.end()
        else:
            self.note_other_test()

    def _note_error(self, line: Line, found: FoundError, claims: list[Claim]) -> None:
        lead = line.text
        if claims:  # only what stands between the name and the error counts
            end = claims[-1].mention.end
            lead = re.sub(r"\([\w./=]+\)|FAILED|^@\S+", "", line.text[end:])
            if opens_backticks(line.text[:end]):
                lead = f"`{lead}"
        error = found.error_after(lead)
        if len({claim.mention.function for claim in claims}) == 1:
            claims[-1].errors.append(error)
            return
        if self._open.owner and line.text.strip() not in ("", "E"):
            return  # source, or what the test printed
        if self._open.error and not self._open.is_headed:
            self.end()
        if self._open.error is None:  # any after it are part of its message
            self._open.error, self._open.line = error, line.number
