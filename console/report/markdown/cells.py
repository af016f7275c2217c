"""Pieces that several parts of the summary share."""

from console.authoring.github import locate, parse_issue
from console.base.text import short_hashes, shorten
from console.judge.answer import Answer
from console.judge.tally import Tally
from console.judge.wording import MARKS, brief
from console.model.job import Lane, Question
from console.questions.table import kind_of
from console.report.markdown.escape import code, name, prose, quoted
from console.run.store.state import RunState

MAX_KINDS_OF_ERROR = 4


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


def outcome_cell(answer: Answer) -> str:
    headline = prose(answer.headline)
    return f"{MARKS[answer.colour]} **{headline}**" if answer.counts else headline


def question_cell(question: Question) -> str:
    if kind_of(question).is_about_a_bug:
        return name(question.name)
    return f"{question.kind.capitalize()} {name(question.name)}"


def patch_cell(patch: str | None) -> str:
    return code(short_hashes(patch or "")) or "–"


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
