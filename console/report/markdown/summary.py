"""The summary: what counts comes first, and the rest is folded. It fits a GitHub comment."""

import shlex
from collections.abc import Iterator

from console.base.text import counted, cut_middle, listed, short_hashes, shorten, utc_date
from console.report import headline
from console.report.causes import causes_of, could_not_run
from console.report.markdown.answers import MAX_OUTPUT_LENGTH, AnswerWriter
from console.report.markdown.cells import authors_notes, issue_link
from console.report.markdown.context import context_blocks
from console.report.markdown.escape import block, code, folded, name, prose
from console.report.markdown.limits import STEPS, Limits
from console.report.markdown.overview import Overview
from console.report.markdown.variants import by_variant
from console.report.platform import describe_platform
from console.report.repeating import arguments_for_all, settings_of
from console.run.store.notes import notes_of
from console.run.store.state import RunState

MAX_LENGTH = 59_900  # leaves room for the mark that `--post` adds
MAX_HOSTS = 30


def render_markdown(state: RunState) -> str:
    for limits in STEPS:
        text = "\n\n".join(filter(None, _blocks(state, limits))) + "\n"
        if len(text) <= MAX_LENGTH:
            break
    return text


def _blocks(state: RunState, limits: Limits) -> Iterator[str]:
    """Empty ones are dropped."""
    manifest, answers = state.manifest, state.judgement.answers
    counting = [answer for answer in answers if answer.counts] or answers
    others = [answer for answer in answers if not answer.counts and counting is not answers]
    overview, writer = Overview(state, limits), AnswerWriter(state, limits)

    yield f"## {headline.verdict(state)}: {prose(shorten(manifest.heading, 200))}"
    first, *further = map(prose, headline.findings(state))
    yield f"**{first}**"
    yield "\n".join([*(f"- {finding}" for finding in further), _what_was_run(state)])
    yield from map(prose, headline.on_scope(state)[: limits.notices + 1])
    if limits.left_out:
        yield (
            f"_Left out to fit a comment: {limits.left_out}. "
            f"`console export {manifest.id} --format html` has it all._"
        )
    yield from _details_of_causes(state, limits)
    if could_not_run(state):
        yield folded("Each item's outcome", *overview.outcomes(counting))
    elif manifest.variants:
        yield from by_variant(state, limits)
        yield folded("What each outcome means", *overview.outcomes(counting))
    else:
        yield from overview.outcomes(counting)
    yield overview.parts_that_fix()
    yield from overview.next_steps(counting)
    yield from _notices(state.notices()[: limits.notices], in_full=bool(limits.traces))
    yield authors_notes(notes_of(state.run), limits.notes_length)
    yield from overview.patches_compared(if_rivals=True)
    yield from overview.reproduction(if_it_leads=True)
    yield from writer.blocks(counting)
    yield from context_blocks(state, limits)
    if others and limits.rows:
        title = f"{counted(len(others), 'further result')}, with no effect on the verdict"
        yield folded(title, *overview.outcomes(others), *writer.blocks(others))
    yield folded(
        "Side by side", *overview.patches_compared(if_rivals=False), *overview.comparisons()
    )
    yield folded("Without the patch", *overview.reproduction(if_it_leads=False))


def _details_of_causes(state: RunState, limits: Limits) -> Iterator[str]:
    causes = causes_of(state)[: limits.notices]
    for number, cause in enumerate(causes):
        has_more = bool(cause.more and limits.traces)
        if number >= headline.MAX_FINDINGS or (has_more and len(causes) > 1):
            yield prose(cause.sentence)
        if has_more:
            yield block(cut_middle(cause.more, MAX_OUTPUT_LENGTH))


def _what_was_run(state: RunState) -> str:
    manifest = state.manifest
    lines = [
        f"- On **{name(str(lane))}**: {prose(shorten(describe_platform(state, lane), 600))}."
        for lane in state.lanes[:MAX_HOSTS]
        if any(job.evidence.described for job in state.jobs_on(lane))
    ]
    for variant in state.variants[:MAX_HOSTS] if manifest.variants else ():
        settings = listed([code(setting, 100) for setting in settings_of(variant)], 8)
        lines.append(f"- Variant **{name(variant.name)}**: {settings or 'as the host is'}.")
    base = (
        f"- Run on {utc_date(manifest.created)}, from base commit {code(manifest.base[:12])} "
        f"(“{prose(manifest.base_subject[:200])}”)"
    )
    if manifest.base_patches:
        base += (
            f", with {', '.join(map(code, manifest.base_patches[:20]))} applied before and after"
        )
    lines.append(f"{base}.")
    if arguments := arguments_for_all(manifest):
        lines.append(f"- pytest ran with {code(shlex.join(arguments), 300)}.")
    if manifest.issue:
        lines.append(f"- Issue: {issue_link(state, manifest.issue)}.")
    return "\n".join(lines)


def _notices(notices: list[str], in_full: bool) -> Iterator[str]:
    split = [notice.partition("\n") for notice in notices]
    if split:
        yield "**Also note**"
    yield "\n".join(f"- {prose(short_hashes(first_line))}" for first_line, _, _ in split)
    for _, has_more, more in split:
        if has_more and in_full:
            yield block(more)
