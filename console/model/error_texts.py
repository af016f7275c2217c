"""Reads the errors that tests raise: their kind, their one line, and whether they show `expect`."""

from __future__ import annotations

import re

from ..base.text import one_line, shorten
from .job import Question

MAX_MESSAGE_LENGTH = 300
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError", "SyntaxError", "IndentationError")
_PYTORCH_FOOTER = re.compile(r"\s*To execute this test, run the following.*", re.DOTALL)
_PYTHON_SOURCE_LINES = re.compile(
    r'^( *\|? *)File "[^\n]*", line \d+(, in [^\n]*)?\n(?:\1  [^\n]*\n)*', re.MULTILINE
)
_PYTEST_SOURCE_LINES = re.compile(r"^[^\s:]+\.py:\d+: in [^\n]*\n(?:    [^\n]*\n)*", re.MULTILINE)
_SOUNDS_LIKE_AN_ERROR = re.compile(r"error|exception|fault|fatal|assert", re.IGNORECASE)
_NOISE = [
    (re.compile(r"0x[0-9a-fA-F]+"), "0x"),
    (re.compile(r"(/private)?(/var)?/(tmp|folders|dev/shm)/[^\s'\"]*|\S*/pytest-of-\S*"), "TMP"),
    (re.compile(r"(tensor|array)\(.*?(\)|$)"), "tensor"),
    (re.compile(r"-?\d+\.\d+(e[-+]?\d+)?|\d+e[-+]?\d+|\d{4,}"), "N"),
]


def without_footer(error: str) -> str:
    """PyTorch's footer names the test, so `expect` could be found there by accident."""
    return _PYTORCH_FOOTER.sub("", error)


def without_source_lines(output: str) -> str:
    output = _PYTHON_SOURCE_LINES.sub("", output + "\n")
    return _PYTEST_SOURCE_LINES.sub("", output).rstrip()


def contains(text: str, wanted: str) -> bool:
    """Pasted text is often wrapped anew, so any white space matches any other."""
    return bool(wanted) and one_line(wanted) in one_line(text)


def shows_expect(question: Question, text: str) -> bool:
    if question.expect_regex:
        return bool(re.search(question.expect_regex, text, re.MULTILINE))
    return contains(text, question.expect)


def is_import_error(error: str) -> bool:
    return error.lstrip().startswith(_IMPORT_ERRORS)


def _filled_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def headline(error: str, question: Question) -> str:
    """The first line of an error, joined by the line that tells it from others."""
    first, *rest = _filled_lines(error) or [""]
    if not shows_expect(question, first):
        telling = [line for line in rest if shows_expect(question, line)]
        if "did not match" in first:  # from pytest.raises(match=...)
            telling += [line for line in rest if line.startswith(("Actual message:", "Input:"))]
        if first.endswith(":"):
            telling += rest[:1]
        if telling:
            first = f"{shorten(first, MAX_MESSAGE_LENGTH // 2)} {telling[0]}"
    return shorten(first, MAX_MESSAGE_LENGTH)


def last_error_line(output: str) -> str:
    """The last line that sounds like an error, or else the last line."""
    lines = _filled_lines(output) or [""]
    for line in reversed(lines):
        if _SOUNDS_LIKE_AN_ERROR.search(line):
            return line
    return lines[-1]


def error_kind(message: str) -> str:
    """Equal for errors that differ only in addresses, temporary paths and tensor values."""
    for pattern, stand_in in _NOISE:
        message = pattern.sub(stand_in, message)
    return message
