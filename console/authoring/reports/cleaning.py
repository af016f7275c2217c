"""A report's lines, less what a CI system, a terminal or Markdown has put around them."""

import re
from collections.abc import Iterator

from console.base.text import plain

MAX_LINE_LENGTH = 8000
_PREFIX = re.compile(
    r"(?:(?!>>> )> ?(?! ))*"  # a quote. pytest marks a line of source with more spaces
    r"(?:(?:[^\t]*\t[^\t]*\t)?\[?\d{4}-\d\d-\d\d[T ]\d\d:[\d:.,]+(?:Z|[+-]\d\d:?\d\d)?\]? ?"
    r"(?:\d\d[OE][ +])?"  # GitLab numbers its streams
    r"|_bk;t=\d+ ?"  # Buildkite
    r"|(?:[A-Z][a-z]{2} [ \d]\d )?\[?\d\d:\d\d:\d\d\]? "  # Jenkins
    r"|#\d+ \d+\.\d+ )?"  # docker build
    r"(?:\[(?:rank|default)\d+\]: ?|\[\d+,\d+\]<std(?:out|err)>: ?)?"  # torchrun, mpirun
)
# A colour's escape character is lost in pasting, or spelt out.
_ESCAPE = r"(?:[\\#]x1[bB]|\\u001[bB]|\\033|\\e|\^\[|<?ESC>?|␛|\ufffd)?"
_COLOUR = re.compile(_ESCAPE + r"\[(?:[\d;]{1,12}m|m(?!\S))")
_RESET = re.compile(r"\[(?:(?:00?|39|39;49;00)m|m(?!\S))")
_TAG = re.compile(  # or a test's parameters, whose tags are their own
    r"(test\w*\[[^]]{0,1000}\])|</?(?:br|code|pre|b|li|td|tr|p|summary|details) ?/?>"
)
# A test's parameters, as a shell or Markdown needs them.
_PROTECTED = re.compile(r"""(test\w+)(?:\\(\[.*?\])(?![\w\\-])|(["'])(\[.*?\])\3)""")
_TYPOGRAPHY = str.maketrans({"\u00a0": " ", "\u200b": None, "\ufeff": None})


def clean_lines(text: str) -> list[str]:
    lines = text.splitlines()
    for number, line in enumerate(lines):  # in place, as a long log is large
        lines[number] = _clean(line[:MAX_LINE_LENGTH])
    return lines


def _clean(line: str) -> str:
    line = plain(line)
    if not line.isascii():
        line = line.translate(_TYPOGRAPHY)
    if _RESET.search(line):
        line = _COLOUR.sub("", line)
    prefix = _PREFIX.match(line)
    return line[prefix.end() if prefix else 0 :].rstrip()


def without_markup(line: str) -> str:
    if "\\_" in line:
        line = re.sub(r"(?<=\w)\\(?=_)", "", line)
    if "<" in line:
        line = _TAG.sub(lambda found: found[1] or " ", line)
    if "\\[" in line or '"[' in line or "'[" in line:
        line = _PROTECTED.sub(_unprotected, line)
    return line.rstrip()


def _unprotected(found: re.Match[str]) -> str:
    return found[1] + (found[4] or re.sub(r"\\(\W)", r"\1", found[2]))


def with_continuations_joined(lines: list[str]) -> Iterator[str]:
    """A command over several lines stands at its last. The count of lines stays."""
    start = ""
    for line in lines:
        goes_on = line.endswith(" \\") and len(start) < MAX_LINE_LENGTH
        yield "" if goes_on else start + line
        start = start + line[:-1] if goes_on else ""
