"""Reads a report line by line: where it names tests, what it says of them, and whose errors."""

import re
from dataclasses import dataclass, field, replace

from console.authoring.reports.commands import Command, command_in
from console.authoring.reports.errors import Error, error_in, opens_backticks, stands_apart
from console.authoring.reports.lines import with_continuations_joined, without_markup
from console.authoring.reports.mentions import Mention, mentions_in
from console.authoring.reports.verdicts import (
    Said,
    verdict_of_heading,
    verdict_on_its_own_line,
    verdicts_in,
)

# How pytest and unittest head the traceback of one test.
_SECTION = re.compile(r"\s*(?:_+ (?!_).* _+$|_{4,} \S+$|(?:ERROR|FAIL)(?: \[[\d.]+s\])?: )")
_ENDS_SECTION = re.compile(r"\s*(?:={3,}|-{3,} Captured |#+ |Ran \d+ tests? in )")
_CHAIN = re.compile(r"During handling of the above exception|The above exception was the direct")
_FRAME = re.compile(r'File "[^"]*", line \d+,? in |\.py:\d+: in ')
_SOURCE = re.compile(r"\s*(?:[>+-] +)?(?:(?:async )?def |class \w+[(:]|self\b|@|from \S+ import )")
_PROGRESS = re.compile(r" [.sxXFE]*[.FE][.sxXFE]*( +\[ *\d+%\]?)?")  # after a file's name
_BULLET = re.compile(r"(?:\W|\d+[.)]|\[[ xX]\])*(?:\w+,+)?")
_TICKED = re.compile(r"\s*(?:[-*+]|\d+[.)])\s*\[[xX]\]")
_STRUCK_OUT = re.compile(r"~~.+?~~|<(?:del|s|strike)>.+?</")
_LEFT_OUT_BY_OPTION = re.compile(r"--(?:deselect|ignore)[ =]\S+")
_ENDS_IN_FAILURE = re.compile(r"FAILED|\b(?:ERROR|FAIL)\s*(?:[(\[].*)?$")  # and not in a log line
_NAME_ALONE = re.compile(r"(\w+\.)?test\w+(\[.*\])?")


@dataclass(eq=False)
class Sighting:
    """One place at which the report names a test."""

    mention: Mention
    said: Said
    line: int
    errors: list[Error] = field(default_factory=list)  # those that are surely its own
    env: dict[str, str] = field(default_factory=dict)
    keywords: str = ""  # a -k that is more than a test's name
    is_launched: bool = False  # by torchrun or the like
    is_exact: bool = False  # pytest heads a traceback with every class that the test is in


@dataclass
class _Traceback:
    """With those that are chained to it. Only the last one's error ended the test."""

    owner: Sighting | None = None
    is_headed: bool = False  # by its test's name
    error: Error | None = None
    line: int = 0  # of the error


class ReportReader:
    def __init__(self, lines: list[str]) -> None:
        self.sightings: list[Sighting] = []
        self.paths: set[str] = set()  # all that it names
        self.loose_errors: list[tuple[int, Error]] = []  # by line: those of no known test
        self._traceback = _Traceback()
        self._running: list[Sighting] = []  # of one test, whose verdict may come on a later line
        self._heading: Said | None = None
        self._heading_ends_at_gap = False
        self._is_fenced = False
        self._is_among_passes = False
        self._follows_footer = False
        self._has_log = False
        for number, line in enumerate(with_continuations_joined(lines)):
            self._read(number, without_markup(line))
        self._end_traceback()

    def _read(self, number: int, line: str) -> None:
        if not line.strip():
            self._heading = None if self._heading_ends_at_gap else self._heading
            return
        is_section = bool(_SECTION.match(line))
        is_fence = line.lstrip().startswith("```") and line.count("```") == 1
        is_new = self._traceback.error and "Traceback (most" in line
        is_over = _ENDS_SECTION.match(line) or (is_fence and self._is_fenced)
        if is_section or is_over or (is_new and not self._traceback.is_headed):
            self._end_traceback()
        self._is_fenced ^= is_fence
        if _CHAIN.search(line):
            self._traceback.error = None

        if self._ends_a_docstring(number, line):
            self._note_surroundings(line)
            return
        found = error_in(line)
        text = line[: found.start] if found else line
        seen = self._see(number, text, is_section, has_error=bool(found))
        if not seen:
            self._note_surroundings(text if found else line)
        if found:
            self._note_error(number, found.error, text, seen)
        if "To execute this test" in line:
            self._follows_footer = True

    # Tests

    def _ends_a_docstring(self, number: int, line: str) -> bool:
        """unittest puts it, and then the verdict, under the test's name."""
        follows_a_name = self._running and self._running[0].line == number - 1
        is_a_name = re.match(r"\s*\w+ \([\w.]+\)", line)
        return bool(follows_a_name and " ... " in line and not is_a_name and "::" not in line)

    def _see(self, number: int, line: str, is_section: bool, has_error: bool) -> list[Sighting]:
        line = _LEFT_OUT_BY_OPTION.sub(lambda option: " " * len(option[0]), line)
        names = mentions_in(line)
        self.paths.update(name.path for name in names if name.path)
        command = command_in(line) if names else None
        tests = [name for name in names if name.function] or _files_and_classes(names, line)
        keywords = command.value_of("-k") if command else ""
        ids = [test for test in tests if "::" in line[test.start : test.end]]
        files = [name for name in names if name.path and not name.function and name not in ids]
        if keywords and not _NAME_ALONE.fullmatch(keywords):
            tests = sorted(ids + files, key=lambda test: test.start)
        else:
            keywords = ""
        seen = []
        verdicts = verdicts_in(line, names, tests)
        for test, said in zip(tests, verdicts, strict=True):
            if is_section:
                said = Said.PASSED if self._is_among_passes else Said.FAILED
            elif said is None and any(verdicts):
                said = Said.NAMED
            elif said is None and has_error:
                said = Said.FAILS
            said = _as_marked(line, test) or said or self._unsaid(line, test, tests, command, names)
            is_exact = is_section and line.lstrip().startswith("_")
            sighting = Sighting(test, said, number, keywords=keywords, is_exact=is_exact)
            if command:
                sighting.env, sighting.is_launched = command.env, command.has_launcher
            seen.append(sighting)
        self.sightings += seen
        if command and ids and not keywords:  # the files that it runs beside those
            self.sightings += [Sighting(file, Said.NAMED, number) for file in files]
        if seen:
            self._follow(seen, line, is_section)
        return seen

    def _unsaid(
        self,
        line: str,
        test: Mention,
        tests: list[Mention],
        command: Command | None,
        names: list[Mention],
    ) -> Said:
        """With no verdict on its line."""
        if self._heading:
            return self._heading
        if command:
            is_narrow = test.function or test.classes or command.value_of("-k")
            return Said.LISTED if is_narrow and len(tests) == 1 else Said.NAMED
        lead = _BULLET.match(line)
        first = names[0].start
        is_entry = (lead and lead.end() >= first) or line.lstrip().startswith("|")
        is_in_log = self._has_log and first == 0 and bool(test.path or test.classes)
        is_a_case = bool(lead and lead[0].endswith(","))  # as torch-xpu-ops lists them
        if is_entry and (is_a_case or (test.function and not is_in_log)):
            return Said.LISTED
        return Said.NAMED

    def _follow(self, seen: list[Sighting], line: str, is_section: bool) -> None:
        first, traceback = seen[0], self._traceback
        if is_section:
            self._traceback = _Traceback(first, is_headed=True)
        elif first.said is Said.IN_TRACEBACK:
            traceback.owner = traceback.owner or first
        elif self._follows_footer and not traceback.is_headed:
            traceback.owner = first
            self._end_traceback()
        elif first.said is not Said.IN_SOURCE and (traceback.error or not traceback.is_headed):
            self._end_traceback()
        self._follows_footer = False
        self._heading_ends_at_gap |= self._heading is Said.PASSED
        if first.said not in (Said.IN_TRACEBACK, Said.IN_SOURCE):
            has_failed = first.said is Said.FAILED and _ENDS_IN_FAILURE.search(line)
            has_verdict = has_failed or re.search(r"PASSED|SKIPPED|\.\.\. ok", line)
            self._has_log |= bool(has_verdict) and first.said is Said.PASSED
            own = [one for one in seen if one.mention.function == first.mention.function]
            self._running = own if first.mention.start == 0 and not has_verdict else []

    def _note_surroundings(self, line: str) -> None:
        stripped = line.strip(" *_")
        if self._running and (said := verdict_on_its_own_line(line)):
            for sighting in self._running:
                sighting.said = said
            self._running, self._has_log = [], True
        elif stripped.startswith("==="):  # pytest's. Its last one counts the passes
            self._is_among_passes = stripped.strip("= ") in ("PASSES", "XPASSES", "XFAILURES")
            has_no_results = verdict_of_heading(stripped) is Said.NO_RESULT
            self._heading = Said.NO_RESULT if has_no_results else None
            self._heading_ends_at_gap = False
        elif stripped.endswith(":") or stripped.startswith("#"):
            self._heading, self._heading_ends_at_gap = verdict_of_heading(stripped), False
        elif not stripped.startswith("```") and self._heading is Said.PASSED:
            self._heading_ends_at_gap = True

    # Errors

    def _note_error(self, number: int, error: Error, lead: str, seen: list[Sighting]) -> None:
        traceback = self._traceback
        if seen:
            error = error._replace(is_in_prose=not _follows_directly(lead, seen[-1].mention))
            if len({sighting.mention.function for sighting in seen}) == 1:
                seen[-1].errors.append(error)
                return
        else:
            error = error._replace(is_in_prose=not stands_apart(lead))
        is_raised = lead.strip() in ("", "E")
        if traceback.owner and not is_raised:
            return  # source, or what the test printed
        if traceback.error and not traceback.is_headed:
            self._end_traceback()
        if self._traceback.error is None:  # any after it are part of its message
            self._traceback.error, self._traceback.line = error, number

    def _end_traceback(self) -> None:
        ended, self._traceback = self._traceback, _Traceback()
        if ended.error and ended.owner:
            ended.owner.errors.append(ended.error)
        elif ended.error:
            self.loose_errors.append((ended.line, ended.error))


def _files_and_classes(names: list[Mention], line: str) -> list[Mention]:
    """For a line that names no function. `FILE Class` is one name."""
    if _FRAME.search(line) or re.search(r"\.py:\d+", line):
        return []
    if len(names) == 2 and names[0].path and not (names[0].classes or names[1].path):
        return [replace(names[0], classes=names[1].classes)]
    return [name for name in names if name.path or name.classes]


def _as_marked(line: str, test: Mention) -> Said | None:
    """What its place says, whatever the words do."""
    if any(struck.start() <= test.start < struck.end() for struck in _STRUCK_OUT.finditer(line)):
        return Said.STRUCK_OUT
    if _TICKED.match(line):
        return Said.TICKED
    if _FRAME.search(line):
        return Said.IN_TRACEBACK
    if progress := _PROGRESS.fullmatch(line, test.end):
        return Said.FAILS if re.search("[FE]", progress[0]) else Said.NO_RESULT
    is_called = re.match(r"\((?![\w./]*(?:\.py|Test\w*)\))", line[test.end :])
    is_assigned = re.match(r" ?=[^=]", line[test.end :])
    is_code = (is_called and line.startswith(" ")) or is_assigned
    return Said.IN_SOURCE if _SOURCE.match(line) or is_code else None


def _follows_directly(lead: str, test: Mention) -> bool:
    between = re.sub(r"\([\w./]+\)|FAILED", "", lead[test.end :])
    return stands_apart("`" * opens_backticks(lead[: test.end]) + between)
