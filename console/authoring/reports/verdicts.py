"""What the words around a test's name say of it."""

import enum
import re

from console.authoring.reports.mentions import Mention


class Said(enum.Enum):
    FAILED = enum.auto()  # by a test runner
    FAILS = enum.auto()  # by a person
    LISTED = enum.auto()  # with no verdict, as an entry of a list or in a command
    NAMED = enum.auto()  # in passing
    IN_TRACEBACK = enum.auto()
    IN_SOURCE = enum.auto()
    PASSED = enum.auto()  # or skipped
    NO_RESULT = enum.auto()  # as in a list of the slowest tests
    TICKED = enum.auto()
    STRUCK_OUT = enum.auto()


_NOT = r"(?:not|n't|never|no longer|cannot|without|no)(?: \w+)?? "
_PASS = r"(?:pass(?:es|ed|ing)?|succe(?:eds?|eded|ssful)|works?|worked|green|fine|ok(?:ay)?)"
_FAIL = (
    r"(?:fail\w*|broke\w*|break(?:s|ing)?|crash\w*|hang(?:s|ing)?|hung|flak[ye]\w*|segfault\w*"
    r"|time[sd]? ?out|errors?|errored|raise[sd]|throws|regress(?:ed|ion)|abort\w*|red|affected)"
)
_VERDICTS = re.compile(
    r"(?P<FAILED>\b(?:SUB)?(?:FAILED|FAIL|ERROR|DISABLED|CRASHED|TIMEOUT)\b|XPASS\(strict)"
    r"|(?P<PASSED>\b(?:PASSED|SKIPPED|XFAIL|XPASS)\b|\.\.\. (?:skipped|expected failure)|[✓✔✅]"
    rf"|(?i:{_NOT}{_FAIL}\b|\bunaffected\b))"
    rf"|(?P<FAILS>[✗✘❌]|(?i:(?:{_NOT}|used to |should |expected to |stopped ){_PASS}\w*"
    rf"|\b{_PASS} (?:before|until)\b|\b{_FAIL}\b))"
    rf"|(?P<PASSES>(?i:\b{_PASS}\b))"
)
# Why a runner skipped a test, or expected it to fail.
_REASON = re.compile(r"(\b(?:SKIPPED|XFAIL|XPASS)\b\W*?|\.\.\. skipped)(?: [('\"]| - |\d+: ).*")
_CLAUSE_END = re.compile(r"(?<!\.)[.;!?]\s|\s(?:but|while|whereas|although|unlike)\s")
_ON_ITS_OWN_LINE = re.compile(
    r"(?:^\s*|\W)(PASSED|FAILED|SKIPPED|XFAIL|XPASS)\b(?: ?[(\[].*[)\]])?$"
    r"|(?:^\s*| \.\.\. )(ok|FAIL|ERROR|skipped|expected failure)(?: ['(].*)?$"
)
_NO_RESULTS = re.compile(
    r"slowest .*durations|warnings summary|items in this shard|^\s*[\d.]+s (call|setup|teardown) "
    r"|^\s*<(Function|TestCaseFunction) "
)


def _said(found: re.Match[str]) -> Said:
    return Said.PASSED if found.lastgroup == "PASSES" else Said[str(found.lastgroup)]


def _strongest(verdicts: list[Said]) -> Said | None:
    """A test that passes on one machine and fails on another is a bug."""
    return min(verdicts, key=lambda said: said.value, default=None)


def verdicts_in(line: str, names: list[Mention], tests: list[Mention]) -> list[Said | None]:
    """One for each of the tests. A word within any of the names says nothing."""
    if not tests or _NO_RESULTS.search(line):
        return [Said.NO_RESULT] * len(tests)
    masked = list(line)
    for name in names:
        masked[name.start : name.end] = "\0" * len(masked[name.start : name.end])
    text = re.sub(r"https?://\S+", lambda url: " " * len(url[0]), "".join(masked))
    text = _REASON.sub(r"\1", text)
    words = [(found.start(), _said(found)) for found in _VERDICTS.finditer(text)]
    ends = [found.end() for found in _CLAUSE_END.finditer(text)]
    # A clause that names no test speaks of the one before it.
    starts = sorted({max((e for e in ends if e <= test.start), default=0) for test in tests})
    verdicts: list[Said | None] = []
    for start, end in zip(starts, [*starts[1:], len(line) + 1], strict=True):
        own = [test for test in tests if start <= test.start < end]
        verdicts += _in_clause(own, [word for word in words if start <= word[0] < end])
    return verdicts


def _in_clause(tests: list[Mention], words: list[tuple[int, Said]]) -> list[Said | None]:
    """Verdicts either all follow their tests or all lead them. Tests in a row share one."""
    if len({test.function for test in tests}) == 1:
        return [_strongest([said for _, said in words])] * len(tests)
    they_follow = bool(words) and words[-1][0] > tests[-1].start
    places = [(test.start, None) for test in tests]
    verdicts: list[Said | None] = []
    current: list[Said] = []
    is_used = False
    for _, said in sorted([*words, *places], key=lambda one: one[0], reverse=they_follow):
        if said is None:
            verdicts.append(_strongest(current))
        else:
            current = [said] if is_used else [*current, said]
        is_used = said is None
    return verdicts[::-1] if they_follow else verdicts


def verdict_on_its_own_line(line: str) -> Said | None:
    """A runner's, for a test that printed something first."""
    if not (found := _ON_ITS_OWN_LINE.search(line)):
        return None
    return Said.FAILED if found[1] == "FAILED" or found[2] in ("FAIL", "ERROR") else Said.PASSED


def verdict_of_heading(line: str) -> Said | None:
    """For the tests under it."""
    if _NO_RESULTS.search(line):
        return Said.NO_RESULT
    last_sentence = _CLAUSE_END.split(line)[-1]
    said = _strongest([_said(found) for found in _VERDICTS.finditer(last_sentence)])
    return Said.PASSED if said is Said.PASSED else None
