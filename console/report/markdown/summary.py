"""The summary: verdicts first, then the evidence, within the size of a GitHub comment."""

from collections.abc import Iterator

from console.report import wording
from console.report.markdown.answers import AnswerWriter
from console.report.markdown.cells import authors_notes, issue_link
from console.report.markdown.context import context_blocks
from console.report.markdown.escape import block, code, name, prose
from console.report.markdown.limits import STEPS, Limits
from console.report.markdown.overview import overview_blocks
from console.run.store.state import RunState

MAX_LENGTH = 59_900  # leaves room for the mark that `--post` adds


def render_markdown(state: RunState) -> str:
    for limits in STEPS:
        text = "\n\n".join(filter(None, _blocks(state, limits))) + "\n"
        if len(text) <= MAX_LENGTH:
            break
    return text


def _blocks(state: RunState, limits: Limits) -> Iterator[str]:
    """Empty ones are dropped."""
    manifest = state.manifest
    yield f"## {wording.verdict(state)}: {name(manifest.title)}"
    yield f"**{prose(wording.overview(state))}**"
    yield _what_was_run(state)
    yield from map(prose, wording.on_scope(state)[: limits.notices + 1])
    if limits.left_out:
        yield (
            f"_Left out to fit a comment: {limits.left_out}. "
            f"`console export {manifest.id} --format html` has it all._"
        )
    yield from overview_blocks(state, limits)
    yield from _notices(state.notices()[: limits.notices], in_full=bool(limits.traces))
    yield authors_notes(manifest.notes, limits.notes_length)
    yield from AnswerWriter(state, limits).blocks()
    yield from context_blocks(state, limits)


def _what_was_run(state: RunState) -> str:
    manifest = state.manifest
    text = f"Base {code(manifest.base[:12])} ({prose(manifest.base_subject[:200])})"
    if manifest.base_patches:
        text += f", with {', '.join(map(code, manifest.base_patches[:20]))} applied to every side"
    text += f" on {', '.join(map(name, state.host_names[:30]))}."
    if manifest.issue:
        text += f" Issue: {issue_link(state, manifest.issue)}."
    return text


def _notices(notices: list[str], in_full: bool) -> Iterator[str]:
    split = [notice.partition("\n") for notice in notices]
    yield "\n".join(f"- {prose(first_line)}" for first_line, _, _ in split)
    for _, has_more, more in split:
        if has_more and in_full:
            yield block(more)
