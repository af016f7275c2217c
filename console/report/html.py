"""One HTML file with all that a run found: tables, repeated runs, diffs and logs."""

import functools
from pathlib import Path

import jinja2

from console.authoring.github import locate
from console.base.files import read_lines, size_of
from console.base.text import plain, short_hashes, utc_date
from console.judge import wording as common_wording
from console.judge.answer import Layout
from console.judge.estimate import times
from console.model.vocabulary import Colour
from console.questions.table import KINDS
from console.report import diffs, headline, wording
from console.report.loaded_modules import loaded_modules
from console.report.next_steps import next_step
from console.report.platform import describe_platform
from console.report.repeating import plain_commands, portable_recipe
from console.report.views.log import split_lines
from console.run.store.notes import notes_of
from console.run.store.review import reviews_by_question
from console.run.store.state import JobState, RunState

MAX_LOG_SIZE = 4 << 20


def render_html(state: RunState) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = templates.get_template("page.html").render(
        state=state,
        manifest=state.manifest,
        judgement=state.judgement,
        verdict=headline.verdict(state),
        overview=headline.overview(state),
        scope=headline.on_scope(state),
        issue=locate(state.manifest.issue, state.manifest.issue_site),
        reviews=reviews_by_question(state.run),
        Colour=Colour,
        Layout=Layout,
        KINDS=KINDS,
        MARKS=common_wording.MARKS,
        brief=common_wording.brief,
        times=times,
        describe_device=wording.describe_device,
        loaded_modules=loaded_modules,
        files_of=functools.partial(diffs.by_file, state),
        next_step=functools.partial(next_step, state),
        platform_of=functools.partial(describe_platform, state),
        commands=plain_commands(state),
        recipe=portable_recipe(state.manifest),
        short=short_hashes,
        mark_of=wording.mark_of,
        MARK_CLASSES={wording.PASS: "green", wording.FAIL: "red", wording.IDLE: "idle"},
        date=utc_date(state.manifest.created),
        notes=notes_of(state.run),
        log_of=_log_of,
    )
    return plain(page)


def _log_of(job: JobState) -> str:
    """A long one loses its middle."""

    def text(offset: int, size: int) -> str:
        lines = split_lines(read_lines(job.folder.output, offset, size))
        if offset:  # it falls within a line
            lines = lines[1:]
        return "\n".join(f"{label} │ {line}" for label, line in lines)

    size = size_of(job.folder.output)
    if size <= MAX_LOG_SIZE:
        return text(0, MAX_LOG_SIZE)
    left_out = f"{(size - MAX_LOG_SIZE) >> 10} KiB left out"
    note = f"\n… {left_out}; `console logs {job.job.run}` has it all …\n"
    return text(0, MAX_LOG_SIZE // 2) + note + text(size - MAX_LOG_SIZE // 2, MAX_LOG_SIZE)
