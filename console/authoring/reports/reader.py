"""Gives each line of a report to the format that it is in, and gathers the claims."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from console.authoring.reports import pytest_output, unittest_output
from console.authoring.reports.claims import Claim, Said
from console.authoring.reports.cleaning import with_continuations_joined, without_markup
from console.authoring.reports.errors import Error
from console.authoring.reports.launches import Launch
from console.authoring.reports.lines import Line
from console.authoring.reports.passes import FAILURE_IN_LOG, Passes, verdict_at_end
from console.authoring.reports.prose import said_by_heading, said_in_prose
from console.authoring.reports.tracebacks import Tracebacks

_PASS_IN_LOG = re.compile(r"PASSED|SKIPPED|\.\.\. ok")


class Reading(NamedTuple):
    claims: list[Claim]
    paths: set[str]  # all that the report names
    loose_errors: list[tuple[int, Error]]  # by line: those of no known test
    launches: list[Launch]  # but for those that are said to pass
    passes: Passes  # of which `claims` has only some


def read_text(texts: list[str]) -> Reading:
    texts = unittest_output.without_docstrings(
        map(without_markup, with_continuations_joined(texts))
    )
    passes = Passes(texts)
    tracebacks = Tracebacks()
    found = Reading([], set(passes.paths), tracebacks.loose_errors, [], passes)
    follows_a_log = False
    for line, banner, heading in _with_headings(_lines_from(0, texts, passes)):
        if line is None:
            tracebacks.note_other_test()
            continue
        own = []
        if line.tests:
            late = _late_verdict(line, _lines_from(line.number + 1, texts, passes))
            result = late or unittest_output.said_by(line) or pytest_output.said_by(line, banner)
            own = _claims_in(line, result, said_in_prose(line, heading, follows_a_log))
            is_a_pass = own[0].said is Said.PASSED and _PASS_IN_LOG.search(line.text)
            follows_a_log |= bool(late or is_a_pass)
        tracebacks.read(line, own)
        found.claims.extend(
            own + [Claim(file, Said.NAMED, line.number) for file in line.other_files]
        )
        found.paths.update(name.path for name in line.names if name.path)
        said = min((claim.said for claim in own), default=heading)
        if line.command and line.command.launch and said not in (Said.PASSED, Said.STRUCK_OUT):
            found.launches.append(line.command.launch)
    tracebacks.end()
    return found


def _lines_from(start: int, texts: list[str], passes: Passes) -> Iterator[Line | None]:
    """None stands for a passing test's."""
    for number in range(start, len(texts)):
        yield None if passes.is_aside[number] else Line(number, texts[number])


def _late_verdict(line: Line, below: Iterator[Line | None]) -> Said | None:
    """A runner's, for a test that printed something after its name."""
    if line.tests[0].start or _PASS_IN_LOG.search(line.words) or FAILURE_IN_LOG.search(line.words):
        return None
    for later in below:
        if later is None or (later.tests and not later.is_frame):
            break
        if said := verdict_at_end(later.text):
            return said
    return None


def _with_headings(lines: Iterator[Line | None]) -> Iterator[tuple[Line | None, str, Said | None]]:
    """With pytest's last banner, and what the heading says. A gap ends a list of passes."""
    banner, heading, ends_at_gap = "", None, False
    for line in lines:
        title = "" if not line or line.tests or line.is_source else line.text.strip(" *_")
        if line and not line.whole.strip():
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
            claim.env, claim.is_launched = line.command.env, line.command.needs_its_launcher
        claims.append(claim)
    return claims
