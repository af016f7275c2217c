"""Turns the flags and arguments that several commands share into records."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from console.errors import ConsoleError
from console.model.values import ARGUMENTS, BUDGET, DURATION, REQUIREMENTS, ValueType, WrongValue
from console.recipe.model import Options
from console.recipe.patches import patch_table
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
    if flags.get("ranks") and flags.get("launcher"):
        raise ConsoleError("Give --ranks or --launcher, not both.")
    return Options(
        hosts=list(flags.get("hosts", ())),
        variants=list(flags.get("variants", ())),
        items=list(flags.get("items", ())),
        patches=list(flags.get("patches", ())),
        base=flags.get("base", ""),
        runs=flags.get("runs") or 0,
        fetch=flags.get("fetch", False),
        candidates=[patch_table(name) for name in flags.get("candidates", ())],
        timeout=_read("--timeout", DURATION, flags.get("timeout")) or 0,
        sanitizer=flags.get("sanitizer") or "",
        env=_read_variables(flags.get("env", ())),
        python=_from_here(flags.get("python", "")),
        packages=_read("--with", REQUIREMENTS, list(flags.get("packages", ()))),
        args=flags.get("args", []),
        ranks=flags.get("ranks") or 0,
        launcher=_read("--launcher", ARGUMENTS, flags.get("launcher")) or [],
        budget=_read("--budget", BUDGET, flags.get("budget")),
        no_sweep=flags.get("no_sweep", False),
    )


def _read(flag: str, value_type: ValueType, value: object) -> Any:
    try:
        return None if value is None else value_type.read(value)
    except WrongValue as error:
        raise ConsoleError(f"{flag} {error}.") from None


def _read_variables(assignments: Iterable[str]) -> dict[str, str]:
    variables = {}
    for assignment in assignments:
        name, has_value, value = assignment.partition("=")
        if not (has_value and name.isidentifier() and name.isascii()):
            raise ConsoleError(f"--env takes NAME=VALUE, such as DEVICE=cuda, not {name!r}.")
        variables[name] = value
    return variables


def _from_here(path: str) -> str:
    """A path that this machine lacks is for a host. A link stays, as it may lead out of a venv."""
    return os.path.abspath(path) if "/" in path and os.path.exists(path) else path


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
