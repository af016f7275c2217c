"""The formats that a run can be exported in."""

from enum import StrEnum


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
BATCH_FORMATS = (Format.MARKDOWN, Format.JSON, Format.JUNIT)
PURPOSES = {
    Format.MARKDOWN: "the summary, to paste into a pull request",
    Format.JSON: "every verdict, for a script",
    Format.JUNIT: "test results, for a CI server",
    Format.HTML: "one page with diffs, plots and logs, to read",
    Format.PATCH: "the verified patch, for git am",
    Format.BUNDLE: "all of it and the source, for a reviewer to repeat",
}


def format_for(suffix: str) -> Format:
    for form, its_suffix in SUFFIXES.items():
        if its_suffix == suffix:
            return form
    return Format.MARKDOWN
