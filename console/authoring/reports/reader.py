"""Gives each line of a report to the format that it is in, and gathers the claims."""

import re
from collections.abc import Iterator

from console.authoring.reports import pytest_output, unittest_output
from console.authoring.reports.claims import Claim, Said
from console.authoring.reports.cleaning import with_continuations_joined, without_markup
from console.authoring.reports.errors import Error
from console.authoring.reports.lines import Line
from console.authoring.reports.prose import said_by_heading, said_in_prose
from console.authoring.reports.tracebacks import Tracebacks

_PASS_IN_LOG = re.compile(r"PASSED|SKIPPED|\.\.\. ok")
# An ERROR with more after it starts a line of the test's own log.
_FAILURE_IN_LOG = re.compile(r"FAILED|\b(?:ERROR|FAIL)\s*(?:[(\[].*)?$")


def read_text(texts: list[str]) -> tuple[list[Claim], set[str], list[tuple[int, Error]]]:
    """Its claims, all paths that it names, and by line the errors of no known test."""
    texts = [without_markup(text) for text in with_continuations_joined(texts)]
    texts = unittest_output.without_docstrings(texts)
    lines = [Line(number, text) for number, text in enumerate(texts)]
    tracebacks = Tracebacks()
    claims: list[Claim] = []
    follows_a_log = False
    for line, banner, heading in _with_headings(lines):
        own = []
        if line.tests:
            late = _late_verdict(line, lines)
            result = late or unittest_output.said_by(line) or pytest_output.said_by(line, banner)
            own = _claims_in(line, result, said_in_prose(line, heading, follows_a_log))
            is_a_pass = own[0].said is Said.PASSED and _PASS_IN_LOG.search(line.text)
            follows_a_log |= bool(late or is_a_pass)
        tracebacks.read(line, own)
        claims += own + [Claim(file, Said.NAMED, line.number) for file in line.other_files]
    tracebacks.end()
    paths = {name.path for line in lines for name in line.names if name.path}
    return claims, paths, tracebacks.loose_errors


def _late_verdict(line: Line, lines: list[Line]) -> Said | None:
    """A runner's, for a test that printed something after its name."""
    if line.tests[0].start or _PASS_IN_LOG.search(line.words) or _FAILURE_IN_LOG.search(line.words):
        return None
    for number in range(line.number + 1, len(lines)):
        text = lines[number].text
        if lines[number].tests and not lines[number].is_frame:
            break
        if said := pytest_output.verdict_at_end(text) or unittest_output.verdict_at_end(text):
            return said
    return None


def _with_headings(lines: list[Line]) -> Iterator[tuple[Line, str, Said | None]]:
    """With pytest's last banner, and what the heading says. A gap ends a list of passes."""
    banner, heading, ends_at_gap = "", None, False
    for line in lines:
        title = "" if line.tests or line.is_source else line.text.strip(" *_")
        if not line.whole.strip():
            heading = None if ends_at_gap else heading
        elif title.startswith("==="):  # pytest's. Its last one counts the passes
            heading = Said.NO_RESULT if pytest_output.NO_RESULTS.search(title) else None
            banner, ends_at_gap = title.strip("= "), False
        elif title.endswith(":") or title.startswith("#"):
            heading, ends_at_gap = said_by_heading(title), False
        elif not title.startswith("```"):
            ends_at_gap = heading is Said.PASSED
        yield line, banner, heading


def _claims_in(line: Line, result: Said | None, in_prose: list[Said]) -> list[Claim]:
    """A mark holds over a runner's result, and that over any other words."""
    claims = []
    for test, said in zip(line.tests, in_prose, strict=True):
        if result and (test.function == line.tests[0].function or result is Said.NO_RESULT):
            said = result
        claim = Claim(test, line.mark_on(test) or said, line.number, keywords=line.keywords)
        claim.is_exact = bool(pytest_output.SECTION.match(line.text))
        if line.command:
            claim.env, claim.is_launched = line.command.env, line.command.has_launcher
        claims.append(claim)
    return claims
