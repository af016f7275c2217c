"""What an error's text says: a device fault, a lack of memory, its kind, its one line."""

from __future__ import annotations

import re

from .job import Unit

# The process that shows one of these cannot use its device again.
DEVICE_FAULTS = [
    "an illegal memory access was encountered",
    "device-side assert triggered",
    "an illegal instruction was encountered",
    "misaligned address",
    "operation not supported on global/shared address space",
    "invalid program counter",
    "unspecified launch failure",
    "hardware stack error",
    "the launch timed out and was terminated",
    "Memory access fault by GPU node-",
    "HW Exception by GPU node-",
    "HSA_STATUS_ERROR_EXCEPTION",
    "UR_RESULT_ERROR_DEVICE_LOST",
    "UR_RESULT_ERROR_OUT_OF_RESOURCES",
]
DEVICE_GONE = [
    "GPU is lost",
    "has fallen off the bus",
    "No devices were found",
    "No CUDA GPUs are available",
    "No XPU devices are available",
    "busy or unavailable",
    "Failed to initialize NVML",
]
_OUT_OF_MEMORY = re.compile(
    r"(CUDA|HIP|XPU)( error:)? out of memory|UR_RESULT_ERROR_OUT_OF_(DEVICE_MEMORY|HOST_MEMORY|RESOURCES)"
    r"|MemoryError|_ALLOC_FAILED|No space left on device|killed by SIGKILL"
)
_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~]?)"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FOOTER = re.compile(r"\s*To execute this test, run the following.*", re.DOTALL)
_SOURCE_LINES = re.compile(r'^( *\|? *)File "[^\n]*", line \d+(, in [^\n]*)?\n(?:\1  [^\n]*\n)*', re.MULTILINE)
_PYTEST_SOURCE = re.compile(r"^[^\s:]+\.py:\d+: in [^\n]*\n(?:    [^\n]*\n)*", re.MULTILINE)
_NOISE = [
    (re.compile(r"0x[0-9a-fA-F]+"), "0x"),
    (re.compile(r"(/private)?(/var)?/(tmp|folders|dev/shm)/[^\s'\"]*|\S*/pytest-of-\S*"), "TMP"),
    (re.compile(r"(tensor|array)\(.*?(\)|$)"), "tensor"),
    (re.compile(r"-?\d+\.\d+(e[-+]?\d+)?|\d+e[-+]?\d+|\d{4,}"), "N"),
]
_TAME = bytes([*b"\t\n", *range(32, 127)])
MESSAGE_LIMIT = 300


def _is_tame(text: str) -> bool:
    """Much quicker than the pattern, which matters for a flood of output."""
    return text.isascii() and not text.encode().translate(None, _TAME)


def plain(text: str) -> str:
    """Text with nothing left in it that a terminal would act on."""
    return text if _is_tame(text) else _ESCAPE.sub("", text)


def only_colours(text: str) -> str:
    if _is_tame(text):
        return text
    return _ESCAPE.sub(lambda found: found[0] if _COLOUR.fullmatch(found[0]) else "", text)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def cut_middle(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[: limit // 3]}\n… {len(text) - limit} characters cut …\n{text[-(limit - limit // 3) :]}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def holds_any(text: str, needles: list[str]) -> bool:
    return any(needle in text for needle in needles)


def is_out_of_memory(text: str) -> bool:
    return bool(_OUT_OF_MEMORY.search(text))


def without_footer(error: str) -> str:
    """PyTorch's footer names the test, so `expect` could be found there by accident."""
    return _FOOTER.sub("", error)


def without_source_lines(output: str) -> str:
    return _PYTEST_SOURCE.sub("", _SOURCE_LINES.sub("", output + "\n")).rstrip()


def holds(text: str, wanted: str) -> bool:
    """Pasted text is often wrapped anew, so any white space matches any other."""
    return bool(wanted) and " ".join(wanted.split()) in " ".join(text.split())


def shows_expect(unit: Unit, text: str) -> bool:
    if unit.expect_regex:
        return bool(re.search(unit.expect_regex, text, re.MULTILINE))
    return holds(text, unit.expect)


def headline(error: str, unit: Unit) -> str:
    """The first line of an error, joined by the line that tells it from others."""
    first, *rest = [line.strip() for line in error.splitlines() if line.strip()] or [""]
    if not shows_expect(unit, first):
        telling = [line for line in rest if shows_expect(unit, line)]
        if "did not match" in first:
            telling += [line for line in rest if line.startswith(("Actual message:", "Input:"))]
        if first.endswith(":"):
            telling += rest[:1]
        if telling:
            first = f"{shorten(first, MESSAGE_LIMIT // 2)} {telling[0]}"
    return shorten(first, MESSAGE_LIMIT)


def last_error_line(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"error|exception|fault|fatal|assert", line, re.IGNORECASE)]
    return (errors or lines or [""])[-1]


def error_kind(message: str) -> str:
    """Equal for errors that differ only in addresses, temporary paths and tensor values."""
    for pattern, stand_in in _NOISE:
        message = pattern.sub(stand_in, message)
    return message
