"""The formats that a run can be exported in."""

from enum import StrEnum
from pathlib import Path

from console.errors import ConsoleError


class Format(StrEnum):
    MARKDOWN = "markdown"
    JSON = "json"
    JUNIT = "junit"
    HTML = "html"
    PATCH = "patch"
    BUNDLE = "bundle"


SUFFIXES = {
    Format.MARKDOWN: ".md",
    Format.JSON: ".json",
    Format.JUNIT: ".xml",
    Format.HTML: ".html",
    Format.PATCH: ".patch",
    Format.BUNDLE: ".zip",
}
_OTHER_SUFFIXES = {
    **dict.fromkeys(["", ".markdown", ".txt"], Format.MARKDOWN),
    ".htm": Format.HTML,
    ".diff": Format.PATCH,
}
BATCH_FORMATS = (Format.MARKDOWN, Format.JSON, Format.JUNIT)
PURPOSES = {
    Format.MARKDOWN: "the summary, to paste into a pull request",
    Format.JSON: "every verdict, for a script",
    Format.JUNIT: "test results, for a CI server",
    Format.HTML: "one page with diffs, plots and logs, to read",
    Format.PATCH: "the verified patch, for git am",
    Format.BUNDLE: "all of it and the source, for a reviewer to repeat",
}


def format_for(path: Path | None) -> Format:
    """By its suffix. Markdown under a name such as `out.pdf` would help nobody."""
    suffix = path.suffix.lower() if path and not path.is_dir() else ""
    known = {its_suffix: form for form, its_suffix in SUFFIXES.items()} | _OTHER_SUFFIXES
    if suffix not in known:
        raise ConsoleError(
            f"No format has the suffix {suffix}. "
            f"End the name in one of {', '.join(SUFFIXES.values())}, or choose with --format."
        )
    return known[suffix]
