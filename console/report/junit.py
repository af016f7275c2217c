"""JUnit XML for CI: red is a failure, undecided an error, and what does not count is skipped."""

import re
import xml.etree.ElementTree as xml
from typing import NamedTuple

from console.base.text import plain
from console.judge.answer import Answer, Layout, Row
from console.judge.wording import brief
from console.model.vocabulary import Colour
from console.report.reach_text import on_unreached
from console.run.store.batches import BatchState
from console.run.store.state import RunState

_TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


class _Case(NamedTuple):
    name: str
    colour: Colour | None
    message: str
    text: str


def render_junit(state: RunState) -> str:
    root = xml.Element("testsuites", name=_legal(state.manifest.title))
    _add_run(root, state)
    return _with_totals(root)


def render_batch_junit(batch: BatchState) -> str:
    root = xml.Element("testsuites", name=batch.batch.id)
    for member, state in batch.members:
        if state:
            _add_run(root, state, recipe=member.name)
        else:
            suite = xml.SubElement(root, "testsuite", name=_legal(member.name))
            _add_case(suite, _Case("recipe", Colour.UNDECIDED, "broken", member.error), counts=True)
    return _with_totals(root)


def _add_run(root: xml.Element, state: RunState, recipe: str = "") -> None:
    for answer in state.judgement.answers:
        name = " / ".join(filter(None, [recipe, answer.question.name, answer.patch, *answer.lane]))
        suite = xml.SubElement(root, "testsuite", name=_legal(name))
        for case in _cases(answer):
            _add_case(suite, case, counts=answer.counts)
    for patch in state.judgement.unreached:
        name = " / ".join(filter(None, [recipe, "reach", patch]))
        suite = xml.SubElement(root, "testsuite", name=_legal(name))
        case = _Case("reach", Colour.UNDECIDED, "no changed line ran", on_unreached(state, patch))
        _add_case(suite, case, counts=True)


def _with_totals(root: xml.Element) -> str:
    for element in (root, *root):
        for attribute, tag in _TOTALS.items():
            element.set(attribute, str(len(list(element.iter(tag)))))
    del root.attrib["skipped"]  # the schema has it only for a suite
    xml.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{xml.tostring(root, encoding="unicode")}\n'


def _cases(answer: Answer) -> list[_Case]:
    """One for each row, and one for the answer itself unless a row carries its colour."""
    rows = answer.rows()
    own = _Case(
        name=answer.question.name,
        colour=answer.own_colour,
        message=answer.headline,
        text=answer.detail,
    )
    if answer.layout is Layout.LINE:
        return [own._replace(text=answer.detail or _story(rows[0]))]
    if answer.layout is Layout.CASES and not any(row.estimate for row in rows):
        return [own._replace(text="\n".join([answer.detail, *map(_story, rows)]))]
    if answer.layout is Layout.CHANGES:
        return [own, *(_case_of(row, _story(row)) for row in rows)]
    cases = [_case_of(row, answer.detail or _story(row)) for row in rows]
    if own.colour:
        cases.append(own._replace(message=f"{answer.headline}: {answer.sentence}"))
    return cases


def _case_of(row: Row, text: str) -> _Case:
    message = f"{row.verdict}: {row.sentence}"
    return _Case(name=row.test, colour=row.colour, message=message, text=text)


def _story(row: Row) -> str:
    if estimate := row.estimate:
        ratio = f"after/before: {estimate.ratio_text} {estimate.interval_text} {row.note}".rstrip()
        return f"before: {estimate.before_text}\nafter: {estimate.after_text}\n{ratio}"
    lines = []
    traces = []
    for name, side in (("before", row.before), ("after", row.after)):
        if side:
            lines.append(f"{name}: {brief(side)} {side.message or ''}".rstrip())
            traces += [error.example.trace for error in side.errors]
    return "\n".join(lines + traces)


def _add_case(suite: xml.Element, case: _Case, counts: bool) -> None:
    element = xml.SubElement(
        suite, "testcase", classname=suite.attrib["name"], name=_legal(case.name)
    )
    if case.colour is Colour.GREEN:
        xml.SubElement(element, "system-out").text = _legal(f"{case.message}\n{case.text}")
        return
    if case.colour is None or not counts:
        tag = "skipped"
    elif case.colour is Colour.RED:
        tag = "failure"
    else:
        tag = "error"
    xml.SubElement(element, tag, message=_legal(case.message)).text = _legal(case.text)


def _legal(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "", plain(text))
