"""The commands that run a recipe, or go on with a run."""

import sys
from pathlib import Path
from typing import Any

import click

from console.base.exit_codes import ExitCode
from console.cli import options
from console.errors import ConsoleError


@click.command(cls=options.WithPytestArguments)
@click.argument("recipe", type=click.Path(path_type=Path), metavar="RECIPE|FOLDER")
@click.argument("more", nargs=-1, type=click.Path(path_type=Path), metavar="[RECIPE|FOLDER]...")
@options.choices
@options.outputs
@options.starting
def run(recipe: Path, more: tuple[Path, ...] = (), **flags: Any) -> ExitCode:
    """Run recipes, and print the summary.

    Live output goes to stderr, and the summary to stdout. Several recipes, or a folder of them,
    are a batch: they take turns on each host, the summary is one table,
    and the exit code is the worst.
    """
    from console.cli.flags import read_options, read_outputs

    chosen, outputs = read_options(flags), read_outputs(flags)
    if more or recipe.is_dir():
        from console.cli.batches import start_batch
        from console.run.planning.batch import plan_batch

        return start_batch(plan_batch([recipe, *more], chosen), outputs)

    from console.cli.follow import start
    from console.recipe.load import load_recipe
    from console.run.planning.plan import make_plan

    return start(make_plan(load_recipe(recipe, chosen)), outputs)


@click.command()
@click.argument(
    "folder",
    default="console-demo",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="[DIR]",
)
@options.outputs
@click.pass_context
def demo(context: click.Context, /, folder: Path, **flags: Any) -> Any:
    """Write the example recipes to a folder, and run the first. Needs no GPU."""
    from console.authoring.examples import write_examples

    first = write_examples(folder)
    click.echo(f"The examples are in {folder}.", err=True)
    return context.invoke(run, recipe=first, **flags)


@click.command()
@options.run_argument
@options.outputs
def attach(run: str, **flags: Any) -> ExitCode:
    """Follow a run or a batch to its end.

    Ctrl-C only stops following.
    """
    from console.cli.batches import follow_batch
    from console.cli.flags import read_outputs
    from console.cli.follow import finish, follow
    from console.run.store.batches import Batch, find_run_or_batch
    from console.run.store.state import RunState

    outputs, found = read_outputs(flags), find_run_or_batch(run)
    if isinstance(found, Batch):
        return follow_batch(found, outputs, secrets=None)
    state = RunState(found)
    follow({"": state}, found.id, quiet=outputs.quiet, verbose=outputs.verbose, owns_run=False)
    return finish(state, outputs)


@click.command()
@click.argument("run")
def cancel(run: str) -> ExitCode:
    """Stop a run or a batch on its hosts, and release its machines."""
    from console.cli.follow import follow
    from console.cli.terminal import say
    from console.model.vocabulary import Colour
    from console.run.store.batches import Batch, BatchState, find_run_or_batch
    from console.run.store.state import RunState

    found = find_run_or_batch(run)
    states = BatchState(found).runs if isinstance(found, Batch) else {"": RunState(found)}
    # The last first, or those that wait would begin as soon as one ahead of them has stopped.
    follow(dict(reversed(states.items())), found.id, quiet=True, cancel=True)
    code = ExitCode.GREEN
    for state in states.values():
        unconfirmed = [
            job
            for job in state.jobs
            if job.contact.is_submitted and job.contact.reason and job.contact.detail
        ]
        for job in unconfirmed:
            say(f"{job.name}: {job.contact.detail}", err=True)
            code = ExitCode.UNDECIDED  # it may still be running there
        if state.unreturned():
            code = ExitCode.UNDECIDED
        if state.colour is Colour.CANCELLED or unconfirmed:
            say(f"Run {state.run.id} is cancelled.")
        else:
            say(f"Run {state.run.id} had already ended.")
    return code


@click.command()
@options.run_argument
@click.option(
    "--host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="For a bundle: repeat it on this host. Default: local.",
)
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="NAME",
    help="For a bundle: repeat only this variant. Repeatable.",
)
@click.option(
    "--fetch", is_flag=True, help="Take branches from their remote, as after a force-push."
)
@options.outputs
@options.starting
def rerun(run: str, **flags: Any) -> ExitCode:
    """Run again what did not pass or has changed, or repeat a bundle."""
    from console.cli.batches import start_batch
    from console.cli.flags import read_options, read_outputs
    from console.cli.follow import finish, start
    from console.cli.terminal import agrees, say
    from console.report.plan_text import commands_of
    from console.run.planning.batch import plan_batch_again
    from console.run.planning.repeat import plan_repeat
    from console.run.planning.rerun import plan_rerun
    from console.run.store.batches import Batch, BatchState, find_run_or_batch
    from console.run.store.state import RunState

    stored = find_run_or_batch(run)
    chosen, outputs = read_options(flags), read_outputs(flags)
    if not isinstance(stored, Batch) and stored.is_bundle:
        repeat = plan_repeat(stored, run, chosen.hosts, chosen.variants)
        say("\n".join(commands_of(repeat)), err=True)
        if not outputs.yes and not agrees("Run these commands?"):
            raise ConsoleError("Nothing ran. If you trust the bundle, give --yes.")
        return start(repeat, outputs)
    if chosen.hosts:
        raise ConsoleError(
            "--host is for bundles. To change hosts, use `console run RECIPE --host NAME`."
        )
    if chosen.variants:
        raise ConsoleError(
            "--variant is for bundles. To choose one, use `console run RECIPE --variant NAME`."
        )
    if isinstance(stored, Batch):
        return start_batch(plan_batch_again(BatchState(stored), chosen.fetch), outputs)
    state = RunState(stored)
    if plan := plan_rerun(state, chosen.fetch):
        return start(plan, outputs)
    say(
        f"Everything in run {stored.id} is green and the patch has landed, so nothing ran. "
        "This is its summary, of the patches as they were.",
        err=True,
    )
    return finish(state, outputs)


@click.command()
@options.run_argument
@click.option(
    "--patch", "patches", multiple=True, metavar="NAME", help="Explain only this patch. Repeatable."
)
@click.option("--dry-run", is_flag=True, help="Only say how many builds it takes.")
@options.outputs
def explain(run: str, dry_run: bool, **flags: Any) -> ExitCode:
    """Find which hunks of a patch its tests need, by leaving each out in turn."""
    from console.cli.flags import read_options, read_outputs
    from console.cli.follow import finish, follow
    from console.cli.terminal import say
    from console.model.vocabulary import HunkVerdict, Reason
    from console.run.planning.explain import plan_explanation
    from console.run.store.bundle import find_run
    from console.run.store.state import RunState

    stored = find_run(run)
    chosen, outputs = read_options(flags), read_outputs(flags)
    explanation = plan_explanation(RunState(stored), chosen.patches)
    say(explanation.cost, err=not dry_run)
    if dry_run:
        return ExitCode.GREEN
    explanation.add_to(stored)
    state = RunState(stored)
    follow({"": state}, stored.id, quiet=outputs.quiet, verbose=outputs.verbose, from_start=False)
    finish(state, outputs)
    hunks = state.judgement.hunks
    for hunk in hunks:
        say(f"{hunk.patch}: {hunk.path} {hunk.header}: {hunk.headline}", err=True)
    added_jobs = state.jobs[-len(explanation.jobs) :]
    if any(job.halt and job.halt.reason is Reason.CANCELLED for job in added_jobs):
        return ExitCode.CANCELLED
    if any(hunk.verdict is HunkVerdict.UNKNOWN for hunk in hunks):
        return ExitCode.UNDECIDED
    return ExitCode.GREEN


@click.command()
@click.argument("target", required=False, metavar="[RECIPE or RUN]")
def tui(target: str | None = None) -> None:
    """Open the terminal app, as `console` alone does."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise ConsoleError(
            "The app needs a terminal. Use `console run RECIPE` here; "
            "`console --help` lists the commands."
        )
    from console.run.store.bundle import find_run
    from console.tui.app import ConsoleApp

    if target and target.endswith(".toml"):
        app = ConsoleApp(recipe=Path(target))
    else:
        app = ConsoleApp(run=find_run(target) if target else None)
    if farewell := app.run():
        click.echo(farewell)
