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


def format_for(suffix: str) -> Format:
    for form, its_suffix in SUFFIXES.items():
        if its_suffix == suffix:
            return form
    return Format.MARKDOWN
