"""A batch's summary: one table, with a row for each item."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from console.base.text import counted, listed, shorten
from console.errors import ConsoleError
from console.judge.answer import Answer, Json
from console.judge.wording import MARKS
from console.model.job import Lane, split_question_key
from console.model.vocabulary import Colour
from console.questions.table import KINDS
from console.report import headline
from console.report.formats import Format
from console.report.json_summary import FORMAT, summary_json
from console.report.junit import render_batch_junit
from console.report.markdown.cells import patch_cell, question_cell
from console.report.markdown.escape import block, code, name, prose, table
from console.report.markdown.summary import MAX_LENGTH
from console.report.next_steps import next_step
from console.report.platform import describe_platform
from console.run.store.batches import BatchState, MemberState
from console.run.store.state import RunState


class _Row(NamedTuple):
    colour: Colour
    cells: list[str]
    step: str = ""


def render_batch(batch: BatchState, form: Format) -> str:
    if form is Format.JSON:
        return json.dumps(_json(batch), indent=1) + "\n"
    if form is Format.JUNIT:
        return render_batch_junit(batch)
    if form is not Format.MARKDOWN:
        runs = listed([state.run.id for state in batch.runs.values()], 5)
        raise ConsoleError(f"A batch has no {form} export. Name one of its runs: {runs}.")
    members = sorted(batch.members, key=lambda member: headline.WORST_FIRST.index(member.colour))
    rows = [row for member in members for row in _rows(member)]
    room = len(rows)
    while len(text := "\n\n".join(filter(None, _blocks(batch, rows, room))) + "\n") > MAX_LENGTH:
        if room <= 1:
            break
        room = room * 3 // 4
    return text


def _json(batch: BatchState) -> Json:
    def run_json(member: MemberState) -> Json:
        if member.state:
            return {"recipe": member.member.name, "error": None, **summary_json(member.state)}
        return {
            "recipe": member.member.name,
            "error": member.member.error,
            "run": None,
            "status": "broken",
            "exit_code": member.exit_code,
            **{kind.plural: [] for kind in KINDS.values()},
        }

    return {
        "format": FORMAT,
        "batch": batch.batch.id,
        "status": batch.colour,
        "exit_code": batch.exit_code,
        "runs": [run_json(member) for member in batch.members],
        "notices": _notices(batch),
    }


def _blocks(batch: BatchState, rows: list[_Row], room: int) -> Iterator[str]:
    green = sum(member.colour is Colour.GREEN for member in batch.members)
    word = "All green" if batch.colour is Colour.GREEN else headline.NOT_GREEN[batch.colour]
    yield f"## {word}: {green} of {counted(len(batch.members), 'recipe')} green"
    yield "\n".join(list(_platforms(batch))[: room + 10])

    kept = sorted(range(len(rows)), key=lambda n: headline.WORST_FIRST.index(rows[n].colour))[:room]
    shown = [rows[number] for number in sorted(kept)]
    heads = ["Recipe", "Item", "Outcome", "Patch", "Host", "Run"]
    yield table(heads, [row.cells for row in shown], is_aligned=True)
    if len(shown) < len(rows):
        yield f"_And {counted(len(rows) - len(shown), 'more row')}, which the JSON summary has._"
    if steps := [f"- {row.cells[0]}, {row.cells[1]}: {row.step}" for row in shown if row.step]:
        yield "**What to do next**"
        yield "\n".join(steps)
    by_error: dict[str, list[str]] = {}  # a remote that is down stops many recipes alike
    for member in (found.member for found in batch.members if found.state is None):
        by_error.setdefault(member.error, []).append(name(member.name))
    for error, recipes in list(by_error.items())[:room]:
        yield f"{listed(recipes)} could not run:"
        yield block(shorten(error, 1500))
    yield "\n".join(f"- {prose(notice)}" for notice in _notices(batch)[:20])
    yield f"Batch {code(batch.batch.id)}. `console export RUN` gives a run's own summary."


def _notices(batch: BatchState) -> list[str]:
    """Of the runs' own, only those about a host that may be left in disorder."""
    notices = list(batch.batch.notices)
    kept = []
    for member, state in batch.members:
        if member.is_kept:
            kept.append(member.name)
        elif state:
            kept += [f"{split_question_key(key)[1]} of {member.name}" for key in state.left_out]
    if kept:
        notices.append(f"Green before, and not run again: {listed(kept)}.")
    for recipe, state in batch.runs.items():
        if any(job.has_untold_failure or job.may_have_left_checkout for job in state.jobs):
            notices.append(
                f"{recipe} did not end in order. `console export {state.run.id}` says how."
            )
    return notices


def _platforms(batch: BatchState) -> Iterator[str]:
    """Each lane once, as the run that loaded the most describes it, unless they differ."""
    found: dict[Lane, dict[str, None]] = {}
    for state in batch.runs.values():
        for lane in state.lanes:
            if any(job.evidence.described for job in state.jobs_on(lane)):
                found.setdefault(lane, {})[describe_platform(state, lane)] = None
    for lane, texts in found.items():
        facts = {text: set(text.split(", ")) for text in texts}
        for text in texts:
            if not any(facts[text] < other for other in facts.values()):
                yield f"- On **{name(str(lane))}**: {prose(shorten(text, 600))}."


def _rows(member: MemberState) -> Iterator[_Row]:
    recipe, state = name(member.member.name), member.state
    if state is None:
        yield _Row(Colour.UNDECIDED, [recipe, "–", "? could not run", "–", "–", "–"])
        return
    answers = state.judgement.answers
    alike: dict[tuple[object, ...], list[Answer]] = {}  # but for their lane
    for answer in [answer for answer in answers if answer.counts] or answers:
        key = (answer.question.key, answer.patch, _outcome(answer))
        alike.setdefault(key, []).append(answer)
    rows: dict[tuple[object, ...], list[Answer]] = {}  # the same, and but for their patch
    for (question, _, outcome), group in alike.items():
        rows.setdefault((question, outcome, *(member.lane for member in group)), []).extend(group)
    for group in rows.values():
        first = group[0]
        hosts = ", ".join(dict.fromkeys(name(str(answer.lane)) for answer in group))
        patches = list(dict.fromkeys(patch_cell(answer.patch) for answer in group))
        is_all = first.colour is Colour.GREEN and len(patches) == len(state.manifest.patches) > 1
        patch = f"each of {len(patches)}" if is_all else ", ".join(patches)
        cells = [question_cell(first.question), _outcome(first), patch, hosts]
        yield _Row(first.colour, [recipe, *cells, state.run.id], prose(next_step(state, first)))
    yield from _unreached(recipe, state)


def _unreached(recipe: str, state: RunState) -> Iterator[_Row]:
    for patch in state.judgement.unreached:
        cells = [
            recipe,
            "Diff coverage",
            "? no changed line ran",
            patch_cell(patch),
            "–",
            state.run.id,
        ]
        yield _Row(Colour.UNDECIDED, cells, "Add or name a test that executes a changed line.")


def _outcome(answer: Answer) -> str:
    words = answer.headline
    if answer.reason and answer.reason not in words:
        words += f" ({answer.reason})"
    return f"{MARKS[answer.colour]} {prose(words)}"
