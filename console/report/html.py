"""One HTML file with all that a run found: tables, repeated runs, diffs and logs."""

from pathlib import Path

import jinja2

from console.evidence.tally import PASSES, is_failure
from console.evidence.texts import plain
from console.report import diffs, wording
from console.report.markdown_context import describe_device, loaded_modules
from console.run.github import parse_issue
from console.run.log import split_lines
from console.run.review import reviews_of
from console.run.state import Part, RunState
from console.worker.files import read_from, size_of

LOG_LIMIT = 4 << 20


def _log(part: Part) -> str:
    def text(offset: int, size: int) -> str:
        lines = split_lines(read_from(part.folder.output, offset, size))
        return "\n".join(f"{label} │ {line}" for label, line in lines[bool(offset) :])

    size = size_of(part.folder.output)
    if size <= LOG_LIMIT:
        return text(0, LOG_LIMIT)
    cut = f"\n… {(size - LOG_LIMIT) >> 10} KiB left out; `console logs {part.job.run}` has it all …\n"
    return text(0, LOG_LIMIT // 2) + cut + text(size - LOG_LIMIT // 2, LOG_LIMIT)


def render_html(state: RunState) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )  # fmt: skip
    page = pages.get_template("page.html").render(
        state=state,
        manifest=state.manifest,
        judged=state.judgement,
        wording=wording,
        issue=parse_issue(state.manifest.issue),
        reviews={review.item: review for review in reviews_of(state.run)},
        dot=lambda result: "pass" if result.status in PASSES else "fail" if is_failure(result) else "idle",
        files_of=lambda name: diffs.by_file(state, name),
        log_of=_log,
        describe_device=describe_device,
        loaded_modules=loaded_modules,
    )
    return plain(page)
