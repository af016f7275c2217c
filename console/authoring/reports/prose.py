"""What a person says of a test: the verdict in its clause, or else the place where it stands."""

import itertools
import re

from console.authoring.reports.claims import Said
from console.authoring.reports.lines import Line
from console.authoring.reports.mentions import Mention
from console.authoring.reports.pytest_output import NO_RESULTS

_NOT = r"(?:not|n't|never|no longer|cannot|without|no)(?: \w+)?? "
_PASS = r"(?:pass(?:es|ed|ing)?|succe(?:eds?|eded|ssful)|works?|worked|green|fine|ok(?:ay)?)"
_FAIL = (
    r"(?:fail\w*|broke\w*|break(?:s|ing)?|crash\w*|hang(?:s|ing)?|hung|flak[ye]\w*|segfault\w*"
    r"|time[sd]? ?out|errors?|errored|raise[sd]|throws|regress(?:ed|ion)|abort\w*|red|affected)"
)
# Words in capitals are quoted from a test runner.
_VERDICTS = re.compile(
    r"(?P<FAILED>\b(?:SUB)?(?:FAILED|FAIL|ERROR|DISABLED|CRASHED|TIMEOUT)\b|XPASS\(strict)"
    r"|(?P<PASSED>\b(?:PASSED|SKIPPED|XFAIL|XPASS)\b|\.\.\. (?:skipped|expected failure)|[✓✔✅]"
    rf"|(?i:{_NOT}{_FAIL}\b|\b(?:unaffected|(?:now|already) fixed|fixed now)\b"
    rf"|\b{_PASS}\b(?! (?:before|until)\b)))"
    rf"|(?P<FAILS>[✗✘❌]|(?i:(?:{_NOT}|used to |should |expected to |stopped ){_PASS}\w*"
    rf"|\b{_PASS} (?:before|until)\b|\b{_FAIL}\b))"
)
_CLAUSE_END = re.compile(r"(?<!\.)[.;!?]\s|\s(?:but|while|whereas|although|unlike)\s")
_VERDICT_GOES_ON = re.compile(r"\w+(?:,| and) ")
_LIKEWISE = re.compile(r"\0\W* (?:too|as well)\W*$|\b(?:so|as) (?:do|does|did) \W*\0")
_BULLET = re.compile(r"(?:\W|\d+[.)]|\[[ xX]\])*(?:\w+,+)?")


def said_in_prose(line: Line, heading: Said | None, follows_a_log: bool) -> list[Said]:
    """One for each of the line's tests."""
    verdicts = _verdicts_in(line)
    if any(verdicts):
        return [verdict or Said.NAMED for verdict in verdicts]
    if line.found:
        return [Said.FAILS for _ in line.tests]
    return [heading or _by_place(line, test, follows_a_log) for test in line.tests]


def said_by_heading(text: str) -> Said | None:
    """Of the tests under it. It need not say that they fail: those in a list do."""
    if NO_RESULTS.search(text):
        return Said.NO_RESULT
    verdicts = [said for _, said in _words_in(_CLAUSE_END.split(text)[-1])]
    return Said.PASSED if min(verdicts, default=None) is Said.PASSED else None


def _words_in(text: str) -> list[tuple[int, Said]]:
    return [(found.start(), Said[str(found.lastgroup)]) for found in _VERDICTS.finditer(text)]


def _verdicts_in(line: Line) -> list[Said | None]:
    words = _words_in(line.words)
    ends = [found.end() for found in _CLAUSE_END.finditer(line.words)]
    if words and words[0][0] > line.tests[0].start:  # as in "A fails, B is slow"
        ends += [on.end() for at, _ in words if (on := _VERDICT_GOES_ON.match(line.words, at))]
    # A clause that names no test speaks of the one before it.
    starts = {max((end for end in ends if end <= test.start), default=0) for test in line.tests}
    verdicts: list[Said | None] = []
    for start, end in itertools.pairwise([*sorted(starts), len(line.text) + 1]):
        tests = [test for test in line.tests if start <= test.start < end]
        own = [word for word in words if start <= word[0] < end]
        if verdicts and not own and _LIKEWISE.search(line.words[start:end]):
            verdicts += verdicts[-1:] * len(tests)
        else:
            verdicts += _in_clause(tests, own)
    return verdicts


def _in_clause(tests: list[Mention], words: list[tuple[int, Said]]) -> list[Said | None]:
    """Verdicts either all follow their tests or all lead them. Tests in a row share one."""
    cases = {test.parameters for test in tests if test.parameters}
    if len({test.function for test in tests}) == 1 and len(cases) < 2:  # one test, in any spelling
        return [min((said for _, said in words), default=None)] * len(tests)
    they_follow = bool(words) and words[-1][0] > tests[-1].start
    places = [(test.start, None) for test in tests]
    in_order = sorted([*words, *places], key=lambda place: place[0], reverse=they_follow)
    verdicts: list[Said | None] = []
    current = None
    for are_tests, row in itertools.groupby(in_order, key=lambda place: place[1] is None):
        if are_tests:
            verdicts += [current for _ in row]
        else:
            current = min(said for _, said in row if said)
    return verdicts[::-1] if they_follow else verdicts


def _by_place(line: Line, test: Mention, follows_a_log: bool) -> Said:
    """Whether it is singled out, by a command or as an entry of a list."""
    if line.command:
        is_narrow = test.function or test.classes or line.command.value_of("-k")
        return Said.LISTED if is_narrow and len(line.tests) == 1 else Said.NAMED
    lead = line.text[: line.names[0].start]
    bullet = _BULLET.match(line.text)
    is_entry = (bullet and bullet.end() >= len(lead)) or lead.lstrip().startswith("|")
    is_a_case = bullet and bullet[0].endswith(",")  # as torch-xpu-ops lists them
    is_in_log = follows_a_log and not lead and (test.path or test.classes)
    is_listed = is_entry and (is_a_case or (test.function and not is_in_log))
    return Said.LISTED if is_listed else Said.NAMED
