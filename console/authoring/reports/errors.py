"""An error in a report, and the part of it that will be the same in another run."""

import re
from typing import NamedTuple

MAX_EXPECT_LENGTH = 120
MIN_EXPECT_LENGTH = 8
CHAIN = re.compile(r"During handling of the above exception|The above exception was the direct")
_TYPE = r"(?:[a-z_][\w.]*\.)?((?:[A-Z]\w*)(?:Error|Exception)|Exception|Failed)"
_ANYWHERE = re.compile(rf"(?<![\w./]){_TYPE}: +(\S.*)")
_ALONE = re.compile(r"(?:E +)?(?:[a-z_][\w.]*\.)?([A-Z]\w*(?:Error|Exception)):?$")
_BARE_ASSERT = re.compile(r"(?:^E +| - )(assert) ")
# In a traceback or a section of pytest's, whatever is raised need not be called an error.
_ANY_TYPE = re.compile(
    r"(?:E +(?:[a-z_][\w.]*\.)?|[a-z_][\w.]*\.|\| (?=\w*Group:))([A-Z]\w*[a-z]\w*): +(\S.*)"
)
_MAY_HOLD_ONE = re.compile(r": |Error|Exception|assert ")  # quicker than those above
_SOURCE = re.compile(r"\s*(?:> {2,}|(?:raise|except|with|assert|self\.assert\w*)\b)")
_LEADS_AN_ERROR = re.compile(r"(?:\W|\d|E |(?i:error(?: message| log)?|message|log))*")
# From here on it is no longer the error's own text, or is made of values.
_END = re.compile(r"\.\.\.|…|\s\||\b(?:tensor|array)\(|https?://|\*\*|~~|\\n|\s{3,}| \(\d+ sub-e")
_VOLATILE = re.compile(
    r"""[^\s'"(=]*[/\\][^\s'"]*"""  # a path
    r"|\b0x[0-9a-fA-F]+|(?<![\w.])-?\d[\w.]*|\w*\d{4,}\w*|\btmp\w+|&#?\w+;"
)
# pytest or a plugin says these, and no exception that the console would see.
_OF_THE_RUNNER = re.compile(r"Unexpected success|Timeout\b")
# PyTorch's `run_test.py` and unittest's loader say these of a whole file.
_OF_A_FILE = re.compile(r"Error: (?:\S+(?: \d+/\d+)? failed!|Failed to import test module)")


class Error(NamedTuple):
    type: str
    text: str = ""
    is_in_prose: bool = False  # where its text ends is then unknown

    def __str__(self) -> str:
        return f"{self.type}: {self.text}" if self.text else self.type

    @property
    def expect(self) -> str:
        """Empty if nothing in it can be relied on."""
        if self.type == "assert" or (self.type == "Failed" and _OF_THE_RUNNER.match(self.text)):
            return ""
        text = "" if self.is_in_prose else _END.split(self.text)[0]
        pieces = [piece.strip(" ([=:,") for piece in _VOLATILE.split(text)]
        if len(pieces) > 1:
            pieces = [piece.strip(" ([=:,)]'\".") for piece in pieces]
        steady = pieces[0] if len(pieces[0]) >= 1.5 * MIN_EXPECT_LENGTH else max(pieces, key=len)
        return steady[:MAX_EXPECT_LENGTH] if len(steady) >= MIN_EXPECT_LENGTH else self.type

    @property
    def is_cut(self) -> bool:
        return self.expect != (self.text or self.type)


class FoundError(NamedTuple):
    error: Error
    start: int  # in its line

    def error_after(self, lead: str) -> Error:
        """The text that leads to it shows whether it is quoted, or part of a sentence."""
        is_quoted = opens_backticks(lead) or lead.endswith(('"', "“"))
        return self.error._replace(is_in_prose=not (is_quoted or _LEADS_AN_ERROR.fullmatch(lead)))


def error_in(line: str) -> FoundError | None:
    if not _MAY_HOLD_ONE.search(line) or _SOURCE.match(line) or _OF_A_FILE.search(line):
        return None
    stripped = line.strip()
    if alone := _ALONE.match(stripped):
        return FoundError(Error(alone[1]), 0)
    found, bare = _ANYWHERE.search(line), _BARE_ASSERT.search(stripped)
    if bare and not (found and found.start() <= line.index(stripped) + bare.start(1)):
        return FoundError(Error("assert"), line.index(stripped) + bare.start())
    if not found:
        other = _ANY_TYPE.match(stripped)
        return FoundError(Error(other[1], other[2]), 0) if other else None
    before, text = line[: found.start()], found[2]
    if opens_backticks(before):
        text = text.partition("`")[0]
    elif before.endswith(('"', "“")):
        text = re.split('["”]', text)[0]
    return FoundError(Error(found[1], text.removesuffix("```").rstrip()), found.start())


def opens_backticks(text: str) -> bool:
    """Whether what follows it is inline code."""
    return text.replace("```", "").count("`") % 2 == 1


def agreed_error(errors: list[Error]) -> Error | None:
    """Of those that a report gives for one test. One may be a shortened copy of another."""
    quoted = [error for error in errors if not error.is_in_prose] or errors
    if len({error.type for error in errors}) != 1:
        return None
    longest = max(quoted, key=lambda error: len(_END.split(error.text)[0]))
    if all(e.expect == e.type or e.expect in longest.text for e in quoted):
        return longest
    return longest._replace(is_in_prose=True)
