"""A test's status, from the reports that pytest made of it."""

from __future__ import annotations

import re
from typing import Any

TEXT_LIMIT = 200_000


def error_text(error: BaseException, depth: int = 0) -> str:
    """The exception's type and text, then those of what it wraps. No source lines."""
    kind = type(error)
    try:
        text = str(error)[:TEXT_LIMIT]
    except Exception:
        text = "<unprintable>"
    lines = [f"{kind.__name__}: {text}" if text else kind.__name__, *map(str, getattr(error, "__notes__", []))]
    if kind.__module__ not in ("builtins", "__main__"):
        lines.append(f"{kind.__module__}.{lines[0].splitlines()[0]}")
    members = getattr(error, "exceptions", ())
    inner = [error.__cause__, *(members if isinstance(members, tuple) else ())] if depth < 5 else []
    return "\n".join(lines + [error_text(e, depth + 1) for e in inner if isinstance(e, BaseException)])


def error_of(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(getattr(report, "console_error", None) or getattr(crash, "message", None) or report.longrepr)


def skip_reason(report: Any) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr
    return str(reason).removeprefix("Skipped: ")


def _is_strict_xpass(report: Any) -> bool:
    """A test's own message must not pass for pytest's."""
    if getattr(report, "console_expects_failure", False):
        return "Unexpected success" in error_of(report)
    return not hasattr(report, "console_error") and str(report.longrepr).startswith("[XPASS(strict)]")


def _part_name(report: Any) -> str:
    context = report.context
    name = f"{context.msg or ''} {sorted((key, str(value)) for key, value in context.kwargs.items())}"
    return re.sub(r"0x[0-9a-f]{6,}", "0x", name)  # an address differs in each process


def summarise(reports: list[Any]) -> dict[str, Any]:
    """The worst report wins: pytest 9 reports the parent of a failed subTest as passed."""
    parts = [report for report in reports if hasattr(report, "context")]
    whole = [report for report in reports if not hasattr(report, "context")]
    fields: dict[str, Any] = {}
    if parts:
        fields["failed_parts"] = [_part_name(report) for report in parts if report.failed][:200]
        fields["skipped_parts"] = [_part_name(report) for report in parts if report.skipped][:200]
    bad = [report for report in reports if report.outcome in ("failed", "rerun")]
    failed = [report for report in bad if not _is_strict_xpass(report)]
    skipped = [report for report in whole if report.skipped]
    xfailed = [r for r in reports if r.skipped and "[NOTRUN]" not in getattr(r, "wasxfail", "[NOTRUN]")]
    if failed or xfailed:
        shown = failed or xfailed
        status = "xfailed" if not failed else "failed" if failed[0].when == "call" else "error"
        errors = dict.fromkeys(error_of(report) for report in shown[:20])
        return {**fields, "status": status, "error": "\n".join(errors), "trace": shown[0].longreprtext[-TEXT_LIMIT:]}
    if skipped:
        return {"status": "skipped", "error": getattr(skipped[0], "wasxfail", "") or skip_reason(skipped[0])}
    calls = [report for report in whole if report.when == "call"]
    if not calls:
        return {"status": "skipped", "error": "pytest did not call the test"}
    if parts and all(report.skipped for report in parts):
        return {**fields, "status": "skipped", "error": skip_reason(parts[0])}
    return {**fields, "status": "xpassed" if bad or hasattr(calls[-1], "wasxfail") else "passed"}
