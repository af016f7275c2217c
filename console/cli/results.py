"""The commands that read stored runs."""

import sys
from pathlib import Path

import click

from console.cli import options
from console.errors import ConsoleError

FORMATS = ("markdown", "json", "junit", "html", "patch", "bundle")
VERDICTS = ("strong-accepted", "weak-accepted", "weak-rejected", "strong-rejected")


@click.command()
@options.json_flag
def runs(as_json: bool) -> None:
    """List stored runs, newest first."""
    import json

    from console.cli.terminal import say
    from console.run.store import all_runs

    stored = all_runs()
    if as_json:
        about = [
            {"run": run.id, "title": run.manifest.title, "created": run.manifest.created, "status": run.status,
             "exit_code": None, "outcomes": {}, "path": str(run.path), **(run.outcome or {})}
            for run in stored
        ]  # fmt: skip
        click.echo(json.dumps(about, indent=1))
        return
    for run in stored:
        say(f"{run.id}  {run.status:<9}  {' '.join(run.manifest.title.split())}  {run.brief}".rstrip())
    if not stored:
        say("There are no runs yet. Try `console demo`.", err=True)


@click.command()
@options.run_argument
@click.argument("test", required=False)
def logs(run: str, test: str | None) -> None:
    """Print a run's output, or that of one test."""
    from console.cli.live import format_lines, wants_colour
    from console.cli.terminal import say
    from console.recipe.checker import suggest
    from console.run import log
    from console.run.bundle import find_run
    from console.run.state import RunState

    state = RunState(find_run(run))
    if test is None:
        for part, data in log.Tail(state).read():
            sys.stdout.write(format_lines(part.name, data, wants_colour(sys.stdout)))
        return
    tests = log.matching_tests(state, test)
    if not tests:
        raise ConsoleError(f"Run {state.run.id} has no test {test!r}. {suggest(test, log.all_tests(state))}")
    for excerpt in log.excerpts(state, tests):
        result = excerpt.result
        say(f"--- {excerpt.part.name} {excerpt.label}: {result.test} {result.status}")
        for line in excerpt.lines():
            say(line)
        if result.status not in ("crashed", "timeout") and (result.trace or result.message):
            say(result.trace or result.message)


@click.command()
@options.run_argument
@click.option(
    "--format", "-f", "form", type=click.Choice(FORMATS), help="Default: by the output's suffix, else markdown."
)
@click.option("--output", "-o", type=click.Path(path_type=Path), help="Write here, not to stdout.")
@click.option("--patch", "patches", multiple=True, metavar="NAME", help="With --format patch: only this one.")
@click.option("--post", is_flag=True, help="Create or update one comment on the recipe's issue, through gh.")
def export(run: str, form: str | None, output: Path | None, patches: tuple[str, ...], post: bool) -> None:
    """Write a run as a summary, a report, a patch series or a bundle."""
    from console.cli.terminal import say
    from console.report import export as exports
    from console.run import github
    from console.run.bundle import find_run
    from console.run.state import RunState

    state = RunState(find_run(run))
    manifest = state.manifest
    form = form or {suffix: name for name, suffix in exports.SUFFIXES.items()}.get(
        output.suffix if output else "", "markdown"
    )
    if not state.over:
        say(
            f"Run {manifest.id} has not been followed to its end. `console attach {manifest.id}` brings the rest.",
            err=True,
        )
    if post:
        issue = github.parse_issue(manifest.issue)
        if issue is None:
            raise ConsoleError('That run\'s recipe names no issue. Add issue = "owner/repo#N" to it, and run it again.')
        if form != "markdown" or not state.over:
            raise ConsoleError("--post sends only Markdown, and only that of a run that has ended.")
        root = manifest.source.root if not issue.repository else None
        say(github.post_summary(issue, manifest.title, exports.render(state, form), root))
    if form == "bundle" and output is None and sys.stdout.isatty():
        output = Path(manifest.id + exports.SUFFIXES[form])
    warning = ""
    if output:
        written, warning = exports.to_file(state, form, output, list(patches))
        say("\n".join(f"Wrote {path}" for path in written), err=True)
    elif not post:
        warning = exports.to_stream(state, form, sys.stdout.buffer, list(patches))
    if warning:
        say(warning, err=True)


@click.command()
@options.run_argument
@click.option("--item", default="", metavar="NAME|N", help="The sub-item, by name or by its number in the summary.")
@click.option("--verdict", type=click.Choice(VERDICTS), required=True)
@click.option("--notes", "--note", default="", help="Why.")
def review(run: str, item: str, verdict: str, notes: str) -> None:
    """Record a reviewer's verdict on a sub-item, and print the comment."""
    from console.run.bundle import find_run
    from console.run.review import record_review

    click.echo(record_review(find_run(run), item, verdict, notes), nl=False)
