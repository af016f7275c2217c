"""The commands that help to write a recipe."""

import sys
from pathlib import Path
from typing import Any

import click

from console.cli import options
from console.errors import ConsoleError

REPORT_LIMIT = 256 << 20


@click.command()
@click.argument("recipe", type=click.Path(path_type=Path))
@options.choices
@options.json_flag
def plan(recipe: Path, as_json: bool, **flags: Any) -> int:
    """Check a recipe, try its patches, and show the sides and builds. Touches no host."""
    import json

    from console.cli.follow import UNDECIDED, read_flags
    from console.cli.terminal import say
    from console.recipe.load import load_recipe
    from console.report.plan_text import describe_plan, plan_data
    from console.run.plan import make_plan

    planned = make_plan(load_recipe(recipe, read_flags(flags)[0]))
    say(json.dumps(plan_data(planned), indent=1) if as_json else "\n".join(describe_plan(planned)))
    return UNDECIDED if any(trial.problem for job in planned.jobs for trial in job.trials) else 0


@click.command()
@click.argument("source", required=False, metavar="[TEXT_FILE or URL]")
@click.option("--output", "-o", type=options.FILE, help="Write the recipe here, not to stdout.")
@click.option("--branch", default="", help="The patch. Adds the tests that it adds or changes, and a sweep.")
@click.option("--pr", type=click.IntRange(1), help="The same, for a pull request.")
@click.option("--base", default="", metavar="REV", help="The revision to compare with.")
@click.option("--force", is_flag=True, help="Overwrite the output file.")
def init(source: str | None, output: Path | None, branch: str, pr: int | None, base: str, force: bool) -> None:
    """Draft a recipe from the text of an issue, a CI comment or a log. `-` or a pipe is read too."""
    from console.cli.terminal import say
    from console.evidence.texts import counted
    from console.recipe.draft import to_toml
    from console.recipe.text import as_utf8, read_bytes
    from console.run import drafting, github

    if output and output.exists() and not force:
        raise ConsoleError(f"{output} is there already. Choose another name, or give --force.")
    report = b""
    issue = github.parse_issue(source) if source and not Path(source).exists() else None
    if source and source != "-" and not issue:
        report = read_bytes(Path(source), "report", REPORT_LIMIT)
    elif source == "-" or not (source or sys.stdin.isatty()):
        report = sys.stdin.buffer.read(REPORT_LIMIT)
    if issue:
        data = drafting.draft_from_issue(issue, branch, pr or 0, base)
    else:
        data = drafting.draft(as_utf8(report).decode(errors="replace"), branch, pr or 0, base)
    if output is None:
        click.echo(to_toml(data), nl=False)
        return
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(to_toml(drafting.with_repo(data, output)), encoding="utf-8")
    say(f"Wrote {output} with {counted(len(data['item']), 'item')}. Read it, then: console run {output}", err=True)


@click.command()
def schema() -> None:
    """Print the JSON Schema of recipes, for editors."""
    import json

    from console.recipe.keys import json_schema

    click.echo(json.dumps(json_schema(), indent=1))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete commands and run ids."""
    from click.shell_completion import get_completion_class

    root, kind = context.find_root(), get_completion_class(shell)
    name = root.info_name or "console"
    assert kind is not None
    click.echo(kind(root.command, {}, name, f"_{name.replace('-', '_').upper()}_COMPLETE").source())
