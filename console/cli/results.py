"""The commands that read stored runs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.cli import options
from console.errors import ConsoleError, suggest
from console.model.vocabulary import ReviewVerdict
from console.report.formats import BATCH_FORMATS, SUFFIXES, Format, format_for

if TYPE_CHECKING:
    from console.run.store.batches import Batch
    from console.run.store.state import RunState


@click.command()
@options.run_argument
@click.argument("test", required=False)
def logs(run: str, test: str | None) -> None:
    """Print a run's output, or that of one test."""
    from console.cli.live import format_lines, wants_colour
    from console.cli.streams import output_failure
    from console.cli.terminal import say
    from console.model.test_ids import matching
    from console.report.views import log
    from console.run.store.bundle import find_run
    from console.run.store.state import RunState

    state = RunState(find_run(run))
    if test is None:
        for job, data in log.Tail(state).read():
            sys.stdout.write(format_lines(job.name, data, wants_colour(sys.stdout)))
            if output_failure():
                break
        return
    tests = matching(test, log.all_tests(state))
    if not tests:
        advice = suggest(test, log.all_tests(state))
        raise ConsoleError(f"Run {state.run.id} has no test {test!r}. {advice}")
    for excerpt in log.excerpts(state, tests):
        result = excerpt.result
        say(f"--- {excerpt.job.name} {excerpt.label}: {result.test} {result.status}")
        for line in excerpt.lines():
            say(line)
        if not excerpt.ends_with_its_error and (result.trace or result.message):
            say(result.trace or result.message)


@click.command()
@options.run_argument
@click.option(
    "--format",
    "-f",
    "format_name",
    type=click.Choice([form.value for form in Format]),
    help="Default: by the output's suffix, or markdown if there is none.",
)
@click.option("--output", "-o", type=click.Path(path_type=Path), help="Write here, not to stdout.")
@click.option(
    "--patch", "patches", multiple=True, metavar="NAME", help="With --format patch: only this one."
)
@click.option(
    "--post", is_flag=True, help="Create or update one comment on the recipe's issue, through gh."
)
@click.option("--notes", metavar="TEXT", help="Add the root cause, in Markdown. The run keeps it.")
def export(
    run: str,
    format_name: str | None,
    output: Path | None,
    patches: tuple[str, ...],
    post: bool,
    notes: str | None,
) -> None:
    """Write a run as a summary, a report, a patch series or a bundle."""
    from console.cli.follow import ask_for_root_cause
    from console.cli.terminal import say
    from console.report import export as exports
    from console.run.store.batches import Batch, find_run_or_batch
    from console.run.store.notes import record_notes
    from console.run.store.state import RunState

    found = find_run_or_batch(run)
    form = Format(format_name) if format_name else format_for(output)
    needs_one_run = post or notes is not None or form not in BATCH_FORMATS
    if isinstance(found, Batch) and needs_one_run and len(found.members) == 1:
        found = find_run_or_batch(found.members[0].run or found.id)
    if isinstance(found, Batch):
        if notes is not None:
            raise ConsoleError(f"--notes takes one run. `console export {found.id}` lists them.")
        _export_batch(found, form, output, post)
        return
    state = RunState(found)
    if notes is not None:
        record_notes(found, notes)
    if not state.is_over:
        say(
            f"Run {state.run.id} has not been followed to its end. "
            f"`console attach {state.run.id}` brings the rest.",
            err=True,
        )
    if post:
        say(_post(state, form))
    if form is Format.BUNDLE and output is None and sys.stdout.isatty():
        output = Path(state.run.id + SUFFIXES[form])
    warning = ""
    if output:
        files, warning = exports.to_file(state, form, output, patches)
        say("\n".join(f"Wrote {path}" for path in files), err=True)
    elif not post:
        warning = exports.to_stream(state, form, sys.stdout.buffer, patches)
    if warning:
        say(warning, err=True)
    if form in (Format.MARKDOWN, Format.HTML):
        ask_for_root_cause(state)


def _export_batch(batch: "Batch", form: Format, output: Path | None, post: bool) -> None:
    from console.cli.terminal import say
    from console.report.batch import render_batch
    from console.report.export import write_file
    from console.run.store.batches import BatchState

    if post:
        raise ConsoleError(
            f"--post takes one run, and {batch.id} is a batch. "
            f"`console export {batch.id}` lists its runs."
        )
    state = BatchState(batch)
    data = render_batch(state, form).encode(errors="replace")
    if not state.is_over:
        say(f"The batch has not ended. `console attach {batch.id}` brings the rest.", err=True)
    if output:
        write_file(output, lambda file: file.write(data), batch.id)
        say(f"Wrote {output}", err=True)
    else:
        sys.stdout.buffer.write(data)


def _post(state: "RunState", form: Format) -> str:
    """Returns the comment's address."""
    from console.authoring.posting import post
    from console.report.export import render

    if form is not Format.MARKDOWN or not state.is_over:
        raise ConsoleError("--post sends only Markdown, and only that of a run that has ended.")
    return post(state.run, render(state, form))


@click.command()
@options.run_argument
@click.option(
    "--item",
    default="",
    metavar="NAME|N",
    help="The item, by name or by its number in the summary.",
)
@click.option(
    "--verdict",
    type=click.Choice([verdict.value for verdict in ReviewVerdict]),
    required=True,
    help="Your verdict.",
)
@click.option("--notes", "--note", default="", help="The reason for your verdict.")
def review(run: str, item: str, verdict: str, notes: str) -> None:
    """Record a reviewer's verdict on an item, and print the comment."""
    from console.run.store.bundle import find_run
    from console.run.store.review import record_review

    click.echo(record_review(find_run(run), item, ReviewVerdict(verdict), notes), nl=False)
