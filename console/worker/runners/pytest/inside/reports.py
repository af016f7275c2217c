"""A test's status, from the reports that pytest made of it."""

import contextlib
import re
import sys
from collections.abc import Callable
from typing import Any

from .....model.vocabulary import Status
from ..messages import Details, Frame

MAX_TEXT_LENGTH = 200_000
MAX_CAUSE_DEPTH = 5
MAX_ERRORS = 20
MAX_SUBTESTS = 200
MAX_FRAMES = 300
# These differ in each process.
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_TEMPORARY = re.compile(r"(?<=/pytest-)\d+(?=/)|(?<=/tmp)\w{8}\b")


def error_text(error: BaseException, depth: int = 0) -> str:
    """The exception's type and text, then those of what it wraps. No source lines."""
    kind = type(error)
    try:
        text = str(error)[:MAX_TEXT_LENGTH]
    except Exception:
        text = "<unprintable>"
    first = f"{kind.__name__}: {text}" if text else kind.__name__
    lines = [first, *map(str, getattr(error, "__notes__", []))]
    if kind.__module__ not in ("builtins", "__main__"):  # a report may quote the full name
        lines.append(f"{kind.__module__}.{first.splitlines()[0]}")
    if depth < MAX_CAUSE_DEPTH:
        wrapped: list[object] = [error.__cause__]
        members = getattr(error, "exceptions", ())  # of an exception group
        if isinstance(members, tuple):
            wrapped += members
        lines += [error_text(e, depth + 1) for e in wrapped if isinstance(e, BaseException)]
    return "\n".join(lines)


def frames_of(error: BaseException) -> list[Frame]:
    """Outermost first. A frame that a library made up, or rebuilt from a child's, has no file."""
    frames: list[Frame] = []
    step = error.__traceback__
    while step and len(frames) < MAX_FRAMES:
        code, variables = step.tb_frame.f_code, step.tb_frame.f_globals
        is_real = "__spec__" in variables and variables.get("__file__") == code.co_filename
        frames.append((code.co_filename if is_real else "", step.tb_lineno or 0, code.co_name))
        step = step.tb_next
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno or 0, "<module>"))
    return frames


def error_of(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    own = getattr(report, "console_error", None)
    return str(own or getattr(crash, "message", None) or report.longrepr)


def skip_reason(report: Any) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
    return str(reason).removeprefix("Skipped: ")


def is_subtest(report: Any) -> bool:
    return hasattr(report, "context")


def status_of(reports: list[Any]) -> tuple[Status, Details]:
    """The worst report wins: pytest 9 reports the parent of a failed subTest as passed."""
    subtests = [report for report in reports if is_subtest(report)]
    own = [report for report in reports if not is_subtest(report)]
    details: Details = {}
    if subtests:
        details["failed_subtests"] = _names([report for report in subtests if report.failed])
        details["skipped_subtests"] = _names([report for report in subtests if report.skipped])

    failed_for_pytest = [report for report in reports if report.outcome in ("failed", "rerun")]
    if failed := [report for report in failed_for_pytest if not _is_strict_xpass(report)]:
        status = Status.FAILED if failed[0].when == "call" else Status.ERROR
        return status, _with_errors(details, failed)
    if xfailed := [report for report in reports if _is_xfail(report)]:
        return Status.XFAILED, _with_errors(details, xfailed)
    for report in own:
        if report.skipped:
            reason = getattr(report, "wasxfail", "") or skip_reason(report)
            return Status.SKIPPED, {"error": reason}
    calls = [report for report in own if report.when == "call"]
    if not calls:
        return Status.SKIPPED, {"error": "pytest did not call the test"}
    if subtests and all(report.skipped for report in subtests):
        details["error"] = skip_reason(subtests[0])
        return Status.SKIPPED, details
    if failed_for_pytest or hasattr(calls[-1], "wasxfail"):
        details["fails_pytest"] = bool(failed_for_pytest)
        return Status.XPASSED, details
    return Status.PASSED, details


def _with_errors(details: Details, reports: list[Any]) -> Details:
    details["error"] = "\n".join(dict.fromkeys(map(error_of, reports[:MAX_ERRORS])))
    details["stacks"] = [getattr(report, "console_stack", []) for report in reports[:MAX_ERRORS]]
    details["error_types"] = sorted(
        {
            f"{_part_of_test(report)}: {report.console_error.partition(':')[0].splitlines()[0]}"
            for report in reports[:MAX_SUBTESTS]
            if hasattr(report, "console_error")
        }
    )
    details["trace"] = reports[0].longreprtext[-MAX_TEXT_LENGTH:]
    return details


def _part_of_test(report: Any) -> str:
    return f"[{name_of_subtest(report)}]" if is_subtest(report) else str(report.when)


def _is_xfail(report: Any) -> bool:
    """With `xfail(run=False)` the test did not run, and so did not fail."""
    return bool(report.skipped) and "[NOTRUN]" not in getattr(report, "wasxfail", "[NOTRUN]")


def _is_strict_xpass(report: Any) -> bool:
    if getattr(report, "console_expects_failure", False):
        return "Unexpected success" in error_of(report)
    if hasattr(report, "console_error"):  # a test's own message must not pass for pytest's
        return False
    return str(report.longrepr).startswith("[XPASS(strict)]")


def _names(subtests: list[Any]) -> list[str]:
    return [name_of_subtest(report) for report in subtests[:MAX_SUBTESTS]]


def name_of_subtest(report: Any) -> str:
    return subtest_name(report.context.msg, report.context.kwargs)


def subtest_name(message: object, parameters: dict[str, Any]) -> str:
    pairs = sorted(f"{key}={value}" for key, value in parameters.items())
    name = ", ".join(filter(None, [str(message or ""), *pairs]))
    return _TEMPORARY.sub("", _ADDRESS.sub("0x", name))


def name_subtests(hear: Callable[[str, bool], None]) -> None:
    """Before pytest 9 there is no report of one. `hear` gets each name, and whether it passed."""
    from _pytest.unittest import TestCaseFunction

    if "unittest" not in sys.modules or hasattr(TestCaseFunction, "addSubTest"):
        return
    test_case = sys.modules["unittest"].TestCase
    original = test_case.subTest

    class Subtest:
        """Wraps unittest's own. It is no generator, which would add its frames to a traceback."""

        def __init__(self, case: Any, /, *message: Any, **parameters: Any) -> None:
            self._inner = original(case, *message, **parameters)
            self._message = parameters.pop("msg", message[0] if message else "")
            self._parameters = parameters

        def __enter__(self) -> Any:
            return self._inner.__enter__()

        def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
            with contextlib.suppress(Exception):  # a parameter may have no text
                hear(subtest_name(self._message, self._parameters), error is None)
            return self._inner.__exit__(kind, error, traceback)

    test_case.subTest = lambda case, /, *args, **kwargs: Subtest(case, *args, **kwargs)
