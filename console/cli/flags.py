"""Turns the flags that several commands share into records."""

from pathlib import Path
from typing import Any, NamedTuple

from console.errors import ConsoleError
from console.recipe.model import Options
from console.report.formats import Format


class Outputs(NamedTuple):
    """Where a run's results go, besides standard output."""

    files: dict[Format, Path]
    quiet: bool
    detach: bool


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
    )


def read_outputs(flags: dict[str, Any]) -> Outputs:
    forms = (Format.JSON, Format.MARKDOWN, Format.JUNIT)
    files = {form: flags[form] for form in forms if flags.get(form)}
    detach = flags.get("detach", False)
    if detach and files:
        raise ConsoleError(
            "With --detach there is no summary yet. "
            "Give --json, --markdown or --junit to `console attach`."
        )
    return Outputs(files=files, quiet=flags.get("quiet", False), detach=detach)
