"""A report's lines, less what a CI system, a terminal or Markdown has put around them."""

import re

from console.base.text import plain

MAX_LINE_LENGTH = 8000
_PREFIX = re.compile(
    r"(?:(?!>>> )> ?(?! ))*"  # a quote. pytest marks a line of source with more spaces
    r"(?:(?:[^\t]*\t[^\t]*\t)?\ufeff?\[?\d{4}-\d\d-\d\dT[\d:.]+Z\]? ?"  # GitHub, Buildkite
    r"|(?:[A-Z][a-z]{2} [ \d]\d )?\[?\d\d:\d\d:\d\d\]? "  # Jenkins
    r"|#\d+ \d+\.\d+ )?"  # docker build
    r"(?:\[rank\d+\]: ?)?"
)
# A colour's escape character is lost in pasting, or spelt out.
_ESCAPE = r"(?:\\x1b|\\u001b|\\033|\\e|\^\[|␛|\ufffd)?"
_COLOUR = re.compile(_ESCAPE + r"\[[\d;]{1,12}m")
_RESET = re.compile(r"\[(?:0|39;49;00)m")
_TAG = re.compile(r"</?(?:br|code|pre|b|li|td|tr|p|summary|details) ?/?>")
_TYPOGRAPHY = str.maketrans({"\u00a0": " ", "\u200b": None, "\ufeff": None})


def clean_lines(text: str) -> list[str]:
    return [_clean(line[:MAX_LINE_LENGTH]) for line in text.splitlines()]


def _clean(line: str) -> str:
    line = plain(line).translate(_TYPOGRAPHY)
    if _RESET.search(line):
        line = _COLOUR.sub("", line)
    prefix = _PREFIX.match(line)
    return line[prefix.end() if prefix else 0 :].rstrip()


def without_markup(line: str) -> str:
    return _TAG.sub(" ", re.sub(r"(?<=\w)\\(?=_)", "", line)).rstrip()


def with_continuations_joined(lines: list[str]) -> list[str]:
    """A command over several lines stands at its last. The count of lines stays."""
    joined: list[str] = []
    start = ""
    for line in lines:
        goes_on = line.endswith(" \\") and len(start) < MAX_LINE_LENGTH
        joined.append("" if goes_on else start + line)
        start = start + line[:-1] if goes_on else ""
    return joined
