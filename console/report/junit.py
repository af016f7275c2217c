"""JUnit XML for CI: red is a failure, undecided is an error, and what does not count is skipped."""

import re
import xml.etree.ElementTree as xml

from console.evidence.inquiry import GREEN, RED
from console.evidence.judge import AnyResult
from console.evidence.tally import Tally
from console.evidence.texts import plain
from console.report import wording
from console.run.state import RunState


def _legal(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "", plain(text))


def _story(**sides: Tally | None) -> str:
    told = [(name, side) for name, side in sides.items() if side]
    lines = [f"{name}: {wording.brief(side)} {side.message or ''}".rstrip() for name, side in told]
    return "\n".join(lines + [result.trace for _, side in told for result, _ in side.errors])


class _Suite:
    def __init__(self, root: xml.Element, result: AnyResult) -> None:
        self.result = result
        self.name = _legal(" / ".join(filter(None, [result.unit.name, result.patch, result.host])))
        self.element = xml.SubElement(root, "testsuite", name=self.name)

    def case(self, name: str, colour: str, message: str, text: str = "") -> None:
        case = xml.SubElement(self.element, "testcase", classname=self.name, name=_legal(name))
        if colour == GREEN:
            xml.SubElement(case, "system-out").text = _legal(f"{message}\n{text}")
            return
        tag = "skipped" if self.result.excuse or colour == "aside" else "failure" if colour == RED else "error"
        xml.SubElement(case, tag, message=_legal(message)).text = _legal(text)


def render_junit(state: RunState) -> str:
    judged, root = state.judgement, xml.Element("testsuites", name=_legal(state.manifest.title))
    for item in judged.items:
        suite = _Suite(root, item)
        deciding = [
            row for row in item.tests if row.counts and (row.outcome, row.reason) == (item.outcome, item.reason)
        ]
        for row in item.tests:
            # The item's verdict decides; a test that only stood by must not fail the build.
            colour = item.colour if (row.outcome, row.reason) == (item.outcome, item.reason) else GREEN
            if not row.counts or (colour == GREEN and row.reason == "skipped"):
                colour = "aside"
            elif colour == GREEN and row.reason:
                colour = RED if row.outcome == "NOT_FIXED" else "undecided"
            message = f"{row.outcome}: {wording.sentence(row.outcome, row.reason)}"
            suite.case(row.id, colour, message, item.detail or _story(before=row.sides.before, after=row.sides.patched))
        if not deciding:
            suite.case(
                item.unit.name,
                item.colour,
                f"{item.outcome}: {wording.sentence(item.outcome, item.reason)}",
                item.detail,
            )
    for sweep in judged.sweeps:
        suite = _Suite(root, sweep)
        has_own_fault = bool(sweep.reason or sweep.wants)
        suite.case(
            sweep.unit.name, sweep.colour if has_own_fault else GREEN, wording.sweep_headline(sweep), sweep.detail
        )
        for change in sweep.changes:
            message = f"{change.kind}: {wording.CLASSES[change.kind]}"
            suite.case(change.id, change.colour, message, _story(before=change.before, after=change.after))
    for check in judged.checks:
        story = check.detail or _story(before=check.before, after=check.after)
        _Suite(root, check).case(check.unit.name, check.colour, wording.check_word(check), story)
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    xml.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + xml.tostring(root, encoding="unicode") + "\n"
