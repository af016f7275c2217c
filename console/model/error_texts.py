"""Reads the errors that tests raise: their kind, their one line, and whether they show `expect`."""

from __future__ import annotations

import re

from ..base.text import one_line, shorten
from .job import Question

MAX_MESSAGE_LENGTH = 300
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError", "SyntaxError", "IndentationError")
_PYTORCH_FOOTER = re.compile(
    r"\s*To execute this test, run the following.*?(PYTORCH_PRINT_REPRO_ON_FAILURE=0|\Z)", re.DOTALL
)
_FRAME = re.compile(r'File "[^"]*", line \d+(, in .*)?$')
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):$")
_CHAINED = ("The above exception was the direct cause", "During handling of the above exception")
_PYTEST_SHORT_SOURCE = re.compile(r"^[^\s:]+\.py:\d+: in [^\n]*\n(?:    [^\n]*\n)*", re.MULTILINE)
_PYTEST_LONG_REPORT = re.compile(r"^_+ [^\n]+ _+\n.*?(?=^[-=]{3,} |\Z)", re.MULTILINE | re.DOTALL)
_PYTEST_LONG_SOURCE = re.compile(r"^[ >]   [^\n]*\n", re.MULTILINE)
_SANITIZER = re.compile(r"SUMMARY: \w*Sanitizer: .*|ERROR SUMMARY: [1-9].*")
_VALUES = re.compile(r"""'[^']*'|"[^"]*"|-?\b\w*\d[\w.]*""")
_SOUNDS_LIKE_AN_ERROR = re.compile(r"error|exception|fault|fatal|assert", re.IGNORECASE)
NO_GPU = (
    r"(?i:\b(cuda|gpu|xpu|rocm)s? (is |are )?(not |un)available)"
    r"|not compiled with \w+ enabled|not linked with support for \w+ devices"
    r"|(Found no NVIDIA|active) drivers?|No (CUDA|HIP) GPUs are available|No XPU devices"
    r"|no (CUDA|ROCm)-capable device|CUDA driver version is insufficient|invalid device ordinal"
    r"|lib(cuda|amdhip64|ze_loader)\.so[.\d]*(: cannot open| cannot found)"
)
# With a dot in a module's name, its package is there. The other words are pytest's, with no plugin.
_NO_PACKAGE = r"No module named '\w+'|async def functions are not natively supported"
_NOISE = [
    (re.compile(r" \(on ranks? [\d, ]+\)$"), ""),
    (re.compile(r"^timed out after [\d.]+ s"), "timed out"),
    (re.compile(r"/[^('\"]*/(site|dist)-packages/"), "PACKAGES/"),
    (re.compile(r"0x[0-9a-fA-F]+"), "0x"),
    (re.compile(r"(/private)?(/var)?/(tmp|folders|dev/shm)/[^\s'\"]*|\S*/pytest-of-\S*"), "TMP"),
    (re.compile(r"(tensor|array)\(.*?(\)|$)"), "tensor"),
    (re.compile(r"-?\d+\.\d+(e[-+]?\d+)?|\d+e[-+]?\d+|\d{4,}"), "N"),
]


def without_footer(error: str) -> str:
    """PyTorch's footer names the test, so `expect` could be found there by accident."""
    return _PYTORCH_FOOTER.sub("", error)


def without_source_lines(output: str) -> str:
    """Takes the frames out of Python's and pytest's tracebacks, and leaves their errors."""
    kept = []
    column = -1  # of the last frame. A logger's prefix may stand before it, and before its source
    for line in output.split("\n"):
        if frame := _FRAME.search(line):
            column = frame.start()
        elif column < 0 or not _is_indented_past(line, column):
            column = -1
            kept.append(line)
    text = _PYTEST_SHORT_SOURCE.sub("", "\n".join(kept) + "\n")
    return _PYTEST_LONG_REPORT.sub(
        lambda found: _PYTEST_LONG_SOURCE.sub("", found[0]), text
    ).rstrip()


def _is_indented_past(line: str, column: int) -> bool:
    return len(line) > column and line[max(column - 2, 0) : column + 1].isspace()


def childs_error(message: str) -> str:
    """Where a message quotes another process's report: the line that says what went wrong there."""
    if summary := _SANITIZER.search(message):
        return summary[0]
    lines = [line for line in without_source_lines(message).split("\n") if line.strip()]
    error = ""
    for header, line in zip(lines, lines[1:]):
        if found := _TRACEBACK.search(header.rstrip()):
            has_prefix = not line[: found.start()].strip() or line[:3] == header[:3]
            error = (line[found.start() :] if has_prefix else line).strip()
            rest = "\n".join(lines[lines.index(line) :]).partition("Traceback (")[0]
            if not any(words in rest for words in _CHAINED):
                break
    return error


def contains(text: str, wanted: str) -> bool:
    """Pasted text is often wrapped anew, so any white space matches any other."""
    return bool(wanted) and one_line(wanted) in one_line(text)


def shows_expect(question: Question, text: str) -> bool:
    if question.expect_regex:
        return bool(re.search(question.expect_regex, text, re.MULTILINE))
    return contains(text, question.expect)


def is_import_error(error: str) -> bool:
    return error.lstrip().startswith(_IMPORT_ERRORS)


def lacks_package(message: str) -> bool:
    return bool(re.search(_NO_PACKAGE, message))


def lacks_package_or_device(message: str) -> bool:
    return bool(re.search(f"{_NO_PACKAGE}|{NO_GPU}", message))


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
    """A sanitizer's summary, the last line that sounds like an error, or else the last line."""
    if summary := _SANITIZER.search(output):
        return summary[0]
    lines = _filled_lines(output) or [""]
    for line in reversed(lines):
        if _SOUNDS_LIKE_AN_ERROR.search(line):
            return line
    return lines[-1]


def on_ranks(ranks: list[int]) -> str:
    """The end of a message."""
    if not ranks:
        return ""
    return f" (on {'rank' if len(ranks) == 1 else 'ranks'} {', '.join(map(str, ranks))})"


def error_kind(message: str) -> str:
    """Equal for errors that differ only in addresses, temporary paths and tensor values."""
    for pattern, stand_in in _NOISE:
        message = pattern.sub(stand_in, message)
    return message


def error_shape(message: str) -> str:
    """Equal also for errors that differ in any number or quoted text."""
    return _VALUES.sub("_", error_kind(message))


def error_type(message: str) -> str:
    """Such as `KeyError` or `killed by SIGSEGV`."""
    return error_shape(message.partition(":")[0])
