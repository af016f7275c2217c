"""Turns the flags and arguments that several commands share into records."""

import sys
from pathlib import Path
from typing import Any, NamedTuple

from console.errors import ConsoleError
from console.model.values import DURATION, WrongValue
from console.recipe.model import Options
from console.report.formats import Format
from console.saved_text import as_utf8, read_bytes, read_up_to

MAX_REPORT_SIZE = 256 << 20


class Outputs(NamedTuple):
    """Where a run's results go, besides standard output."""

    files: dict[Format, Path]
    quiet: bool
    verbose: bool
    detach: bool
    yes: bool  # ask nothing


def read_options(flags: dict[str, Any]) -> Options:
    candidates = []
    for name in flags.get("candidates", ()):
        if Path(name).is_file():
            candidates.append({"file": str(Path(name).absolute())})
        else:
            candidates.append({"branch": name})
    return Options(
        hosts=list(flags.get("hosts", ())),
        items=list(flags.get("items", ())),
        patches=list(flags.get("patches", ())),
        base=flags.get("base", ""),
        runs=flags.get("runs") or 0,
        fetch=flags.get("fetch", False),
        candidates=candidates,
        timeout=_read_timeout(flags.get("timeout")),
        sanitizer=flags.get("sanitizer") or "",
    )


def _read_timeout(text: str | None) -> float:
    try:
        return 0 if text is None else float(DURATION.read(text))
    except WrongValue as error:
        raise ConsoleError(f"--timeout {error}.") from None


def read_report(source: str | None) -> str:
    """From a file, or from standard input for `-` and for a pipe."""
    if source and source != "-":
        data = read_bytes(Path(source), "report", MAX_REPORT_SIZE)
    elif source == "-" or not sys.stdin.isatty():
        data = read_up_to(sys.stdin.buffer, "The piped report", MAX_REPORT_SIZE)
    else:
        return ""
    return as_utf8(data).decode(errors="replace")


def read_outputs(flags: dict[str, Any]) -> Outputs:
    forms = (Format.JSON, Format.MARKDOWN, Format.JUNIT)
    files = {form: flags[form] for form in forms if flags.get(form)}
    detach = flags.get("detach", False)
    if detach and files:
        raise ConsoleError(
            "With --detach there is no summary yet. "
            "Give --json, --markdown or --junit to `console attach`."
        )
    quiet, verbose = flags.get("quiet", False), flags.get("verbose", False)
    if quiet and verbose:
        raise ConsoleError("Give --quiet or --verbose, not both.")
    return Outputs(
        files=files, quiet=quiet, verbose=verbose, detach=detach, yes=flags.get("yes", False)
    )
