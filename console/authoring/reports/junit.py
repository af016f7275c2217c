"""The results in JUnit XML."""

import itertools
import re
import xml.etree.ElementTree as xml
from collections.abc import Iterator
from dataclasses import replace

from console.authoring.reports.claims import Claim, Said
from console.authoring.reports.cleaning import clean_lines
from console.authoring.reports.errors import CHAIN, Error, error_in
from console.authoring.reports.mentions import Mention, mention_of
from console.authoring.reports.passes import KEPT

_START = re.compile(r"<testsuites?[\s>]")
_PIECE = re.compile(r"<\?xml[^>]*>|(.(?:[^<]{0,4096}<(?!\?xml)){0,100}[^<]{0,4096})", re.DOTALL)
_IN_SETUP = re.compile(r'failed on \w+ with "(.*?)"?')


def read_junit(text: str) -> tuple[list[Claim], str, list[str], int]:
    """Also the text with empty lines for the XML, and a sentence if that breaks off.

    Of many passes, it only counts those that the text does not name, and returns that last.
    """
    start = _START.search(text)
    if not (start and "<testcase" in text):
        return [], text, [], 0
    last = text.rfind("</testsuite")
    end = len(text) if last < text.rfind("<testcase") else text.find(">", last) + 1 or len(text)
    before = text[: start.start()]
    line = len(before.splitlines())
    rest = before + "\n" * max(text.count("\n", start.start(), end), 1) + text[end:]
    words = set(re.findall(r"test\w*", rest.replace("\\_", "_")))
    claims: list[Claim] = []
    problems = []
    unread = 0
    try:
        for case in _cases_in(text, start.start(), end):
            is_a_pass = all(part.tag not in ("failure", "error") for part in case)
            function = re.split(r"\W", case.get("name", ""), maxsplit=1)[0]
            if is_a_pass and len(claims) >= KEPT and function not in words:
                unread += 1
            elif claim := _claim_of(case, line):
                claims.append(claim)
    except xml.ParseError as error:
        problems.append(f"The XML is cut off or damaged ({error}). Tests after that are left out.")
    return claims, rest, problems, unread


def _cases_in(text: str, start: int, end: int) -> Iterator[xml.Element]:
    """There may be several files, one after another. No more than a piece of one is held."""
    parser: xml.XMLPullParser[xml.Element] = xml.XMLPullParser(["end"])
    pieces = (piece[1] or "" for piece in _PIECE.finditer(text, start, end))
    for piece in itertools.chain(["<files>"], pieces, ["</files>"]):
        parser.feed(piece)
        for event in parser.read_events():
            if isinstance(case := event[-1], xml.Element) and case.tag == "testcase":
                yield case
                case.clear()


def _claim_of(case: xml.Element, line: int) -> Claim | None:
    owner, name, file = (case.get(key, "") for key in ("classname", "name", "file"))
    failure = next((part for part in case if part.tag in ("failure", "error")), None)
    if failure is not None and not owner:  # a file that could not be imported
        module = Mention(path=file or name.replace(".", "/") + ".py", is_whole=True)
        return Claim(module, Said.FAILED, line, _errors_of_import(failure.text or ""))
    if file and "." not in owner and owner[:1].isupper():  # from unittest
        owner = f"{file}::{owner}"
    function = re.split(r"[\s\[(]", name)[0]
    if not (mention := mention_of([*owner.split("::"), function])):
        return None
    if name.startswith(f"{function}["):
        mention = replace(mention, parameters=name[len(function) : name.rfind("]") + 1])
    if failure is None:
        return Claim(mention, Said.PASSED, line)
    return Claim(mention, Said.FAILED, line, _errors_of_test(failure))


def _errors_of_import(traceback: str) -> list[Error]:
    raised = [line for line in CHAIN.split(traceback)[-1].splitlines() if line.startswith("E ")]
    return [found.error for found in map(error_in, raised) if found][:1]


def _errors_of_test(failure: xml.Element) -> list[Error]:
    message = "".join(clean_lines(failure.get("message", "").strip())[:1])
    if in_setup := _IN_SETUP.fullmatch(message):
        message = in_setup[1]
    if (kind := failure.get("type", "")) and kind.rpartition(".")[2] not in message:
        message = f"{kind}: {message}"
    if message.startswith("assert "):
        return [Error("assert")]
    found = error_in(message)
    return [found.error_after(message[: found.start])] if found else []
