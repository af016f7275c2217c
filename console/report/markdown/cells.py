"""Pieces that several parts of the summary share."""

import itertools
import re

from console.authoring.github import locate, parse_issue
from console.base.text import counted, short_hashes, shorten
from console.judge.answer import Answer
from console.judge.tally import Tally
from console.judge.wording import MARKS, brief
from console.model.job import Lane, Question
from console.questions.measure.answer import MeasureAnswer
from console.questions.table import kind_of
from console.report import diffs
from console.report.markdown.escape import block, code, name, prose, quoted
from console.run.store.state import RunState

MAX_KINDS_OF_ERROR = 4
MAX_ID = 60
_FOLDER_OR_CLASS = re.compile(r"[^\s/:]+(?:::|/)")
_PARTS_OF_ID = re.compile(r"(?<=::)|(?<=[/,-])|(?=\[)")
_KINDS = {"sweep": "Regression tests", "measure": "Benchmark"}


class LaneColumns:
    """A table names the host only if the run has several, and the variant if it has any."""

    def __init__(self, state: RunState) -> None:
        self._has_hosts = len(state.host_names) > 1
        self._has_variants = bool(state.manifest.variants)
        self.head = ["Host"] * self._has_hosts + ["Variant"] * self._has_variants

    def cells(self, lane: Lane) -> list[str]:
        return [name(lane.host)] * self._has_hosts + [name(lane.variant)] * self._has_variants


def side_cell(side: Tally | None) -> str:
    if side is None:
        return "–"
    errors = side.errors[:MAX_KINDS_OF_ERROR]
    if len(errors) > 1:
        each = [f"{error.times}× {code(error.example.message, 200)}" for error in errors]
        return f"{brief(side)}: {'; '.join(each)}"
    if side.message:
        return f"{brief(side)}: {code(side.message, 500)}"
    return brief(side)


def result_of(answer: Answer) -> str:
    """A measure's code says too little without its numbers."""
    if isinstance(answer, MeasureAnswer) and not (answer.reason or answer.requests):
        return f"{answer.headline}, {answer.in_brief}"
    return answer.headline


def outcome_cell(answer: Answer) -> str:
    headline = prose(result_of(answer))
    return f"{MARKS[answer.colour]} **{headline}**" if answer.counts else headline


def question_cell(question: Question) -> str:
    title = question.title
    if kind_of(question).is_about_a_bug:
        return name(title)
    if title in ("related tests", "all tests"):
        return title.capitalize()
    return f"{_KINDS.get(question.kind, question.kind.capitalize())} {name(title)}"


class TestNames:
    """GitHub does not wrap a test's id, and one long id would squeeze the other columns."""

    def __init__(self, tests: list[str]) -> None:
        self._shared = ""
        if any(len(test) > MAX_ID for test in tests):
            folders = [_FOLDER_OR_CLASS.findall(test.partition("[")[0]) for test in tests]
            columns = itertools.takewhile(
                lambda parts: len(set(parts)) == 1, zip(*folders, strict=False)
            )
            shared = "".join(parts[0] for parts in columns)
            self._shared = shared if all(test.startswith(shared) for test in tests) else ""

    @property
    def caption(self) -> str:
        return f"In {code(self._shared.removesuffix('::'))}:" if self._shared else ""

    def cell(self, test: str) -> str:
        """What is still too long is split into pieces, between which a line can break."""
        pieces = [""]
        for part in _PARTS_OF_ID.split(shorten(test.removeprefix(self._shared), 400)):
            if pieces[-1] and len(pieces[-1] + part) > MAX_ID and " " not in test:
                pieces.append("")
            pieces[-1] += part
        return " ".join(map(code, pieces))


def patch_cell(patch: str | None) -> str:
    return code(short_hashes(patch or "")) or "–"


def diff_blocks(files: list[diffs.FileDiff], room: int) -> str:
    shown, left_out = diffs.to_publish(files, room)
    note = f"_And {counted(left_out, 'more line')}, which the HTML export has._" if left_out else ""
    return "\n\n".join(filter(None, [shown and block(shown, "diff"), note]))


def authors_notes(markdown: str, limit: int) -> str:
    if not markdown.strip():
        return ""
    return f"**Notes from the author**\n\n{quoted(shorten(markdown, limit))}"


def issue_link(state: RunState, text: str) -> str:
    issue = parse_issue(text, within=locate(state.manifest.issue, state.manifest.issue_site))
    if issue and issue.repository:
        return f"[{issue.short}]({issue.url})"
    if issue:
        return issue.short
    if text.startswith(("https://", "http://")) and set(text).isdisjoint("<>| \n`"):
        return f"<{text}>"
    return name(text)
