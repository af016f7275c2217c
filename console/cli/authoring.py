"""The commands that help to write a recipe."""

from pathlib import Path
from typing import Any

import click

from console.base.exit_codes import ExitCode
from console.cli import options
from console.errors import ConsoleError


@click.command(cls=options.WithPytestArguments)
@click.argument("recipe", type=click.Path(path_type=Path))
@options.choices
@options.json_flag
def plan(recipe: Path, as_json: bool, **flags: Any) -> ExitCode:
    """Check a recipe, and show what a run would do.

    Applies each patch, and lists the sides and builds. Contacts no host.
    """
    import json

    from console.cli.flags import read_options
    from console.cli.terminal import say
    from console.recipe.load import load_recipe
    from console.report.plan_text import describe_plan, plan_json
    from console.run.planning.plan import make_plan

    planned = make_plan(load_recipe(recipe, read_options(flags)))
    if as_json:
        say(json.dumps(plan_json(planned), indent=1))
    else:
        say("\n".join(map(str, describe_plan(planned))))
    if any(trial.problem for job in planned.jobs for trial in job.trials):
        return ExitCode.UNDECIDED
    return ExitCode.GREEN


@click.command()
@click.argument("source", required=False, metavar="[TEXT_FILE or URL]")
@click.option("--output", "-o", type=options.FILE, help="Write the recipe here, not to stdout.")
@click.option(
    "--branch", default="", help="The patch. Adds the tests that it adds or changes, and a sweep."
)
@click.option("--pr", type=click.IntRange(1), help="The same, for a pull request.")
@click.option("--stack", is_flag=True, help="Make each of its commits a patch of its own.")
@click.option("--base", default="", metavar="REV", help="The revision to compare with.")
@click.option("--force", is_flag=True, help="Overwrite the output file.")
def init(source: str | None, output: Path | None, force: bool, **flags: Any) -> None:
    """Draft a recipe from an issue, a CI comment, a log or JUnit XML.

    `-` or a pipe is read too.
    """
    from console.authoring import drafts
    from console.authoring.toml_writer import to_toml
    from console.base.text import counted
    from console.cli.flags import read_report
    from console.cli.terminal import say

    if output and output.exists() and not force:
        raise ConsoleError(f"{output} is there already. Choose another name, or give --force.")
    change = drafts.Change(flags["branch"], flags["pr"] or 0, flags["base"], flags["stack"])
    if change.stack and not (change.branch or change.pr):
        raise ConsoleError("--stack needs --branch or --pr.")
    if source and not Path(source).exists() and (issue := drafts.issue_named(source)):
        draft = drafts.draft_from_issue(issue, change)
    else:
        draft = drafts.draft(read_report(source), change)
    for remark in draft.remarks:
        say(remark, err=True)
    if output is None:
        click.echo(to_toml(draft), nl=False)
        return
    drafts.save(draft, output)
    parts = [counted(len(draft.data["item"]), "item")]
    if sweeps := draft.data.get("sweep"):
        parts.append(counted(len(sweeps), "sweep"))
    say(f"Wrote {output} with {' and '.join(parts)}. Read it, then: console run {output}", err=True)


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

    root = context.find_root()
    name = root.info_name or "console"
    variable = f"_{name.replace('-', '_').upper()}_COMPLETE"
    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(root.command, {}, name, variable).source())
