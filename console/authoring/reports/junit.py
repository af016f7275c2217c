"""Turns JUnit XML into the lines that pytest would have printed, so that one reader serves."""

import re
import xml.etree.ElementTree as xml
from collections.abc import Iterator

_START = re.compile(r"<testsuites?[\s>]")
_IN_SETUP = re.compile(r'failed on \w+ with "(.*?)"?')


def with_junit_as_log(text: str) -> tuple[str, list[str]]:
    """The text, and a sentence if the XML in it breaks off."""
    start = _START.search(text)
    if not (start and "<testcase" in text):
        return text, []
    last = text.rfind("</testsuite")
    end = len(text) if last < text.rfind("<testcase") else text.find(">", last) + 1 or len(text)
    document = re.sub(r"<\?xml[^>]*>", "", text[start.start() : end])
    parser: xml.XMLPullParser[xml.Element] = xml.XMLPullParser(["end"])
    lines: list[str] = []
    problems = []
    try:
        parser.feed(f"<files>{document}</files>")  # there may be several, one after another
        for event in parser.read_events():
            if isinstance(case := event[-1], xml.Element) and case.tag == "testcase":
                lines += _lines_of(case)
    except xml.ParseError as error:
        problems.append(f"The XML is cut off or damaged ({error}). Tests after that are left out.")
    return "\n".join([text[: start.start()], *lines, text[end:]]), problems


def _lines_of(case: xml.Element) -> Iterator[str]:
    owner, name, file = (case.get(key, "") for key in ("classname", "name", "file"))
    if file and "." not in owner and owner[:1].isupper():  # from unittest
        owner = f"{file}::{owner}"
    failure = next((part for part in case if part.tag in ("failure", "error")), None)
    if failure is None:
        yield f"PASSED {owner}::{name}"
    elif not owner:  # a file that could not be imported
        yield f"___ ERROR collecting {file or name.replace('.', '/') + '.py'} ___"
        yield from (line for line in (failure.text or "").splitlines() if line.startswith("E "))
        yield "=== end of the error ==="
    else:
        message = failure.get("message", "").strip().partition("\n")[0]
        if in_setup := _IN_SETUP.fullmatch(message):
            message = in_setup[1]
        if (kind := failure.get("type", "")) and kind.rpartition(".")[2] not in message:
            message = f"{kind}: {message}"
        yield f"FAILED {owner}::{name} - {message}"
