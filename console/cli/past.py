"""The commands that look over all stored runs."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from console.base.text import utc_time
from console.cli import options
from console.errors import ConsoleError

if TYPE_CHECKING:
    from console.report.changes_text import Comparison
    from console.run.store.batches import Batch
    from console.run.store.index.history import PastResult
    from console.run.store.index.listing import Listed
    from console.run.store.runs import StoredRun

MANY_RUNS = 100
_STATUSES = ["green", "red", "undecided", "cancelled", "running", "detached", "damaged"]


@click.command()
@click.option(
    "--recipe",
    "recipes",
    multiple=True,
    metavar="FILE|NAME",
    help="Only this recipe's: a file, a folder, a file's name or a title. Repeatable.",
)
@click.option("--patch", "patches", multiple=True, metavar="NAME", help="Only with this patch.")
@click.option("--host", "hosts", multiple=True, metavar="NAME", help="Only on this host.")
@options.variant
@click.option(
    "--status",
    "statuses",
    multiple=True,
    type=click.Choice(_STATUSES, case_sensitive=False),
    help="Only with this status. Repeatable.",
)
@options.json_flag
def runs(as_json: bool, **filters: tuple[str, ...]) -> None:
    """List stored runs, newest first.

    A run must pass every kind of filter that is given.
    """
    from console.base.text import one_line
    from console.cli.terminal import say
    from console.run.store.index.listing import list_runs

    listing = list_runs(thorough=True)
    for error in listing.unreadable:
        say(error, err=True)
    chosen = _filtered(listing.runs, **filters)
    if as_json:
        _print_json(map(_run_json, chosen))
    elif chosen:
        lines = [
            f"{run.id}  {run.status:<9}  {one_line(run.heading)}  {run.outcomes_in_words}".rstrip()
            for run in chosen
        ]
        say("\n".join(lines))
    elif listing.runs:
        say("No run passes those filters. `console runs` lists them all.", err=True)
    else:
        say("There are no runs yet. Try `console demo`.", err=True)


def _filtered(
    listed: list["Listed"],
    recipes: tuple[str, ...],
    patches: tuple[str, ...],
    hosts: tuple[str, ...],
    variants: tuple[str, ...],
    statuses: tuple[str, ...],
) -> list["Listed"]:
    import os

    from console.base.text import short_hashes

    paths = [os.path.realpath(name) for name in recipes]
    folders = tuple(f"{path.rstrip('/')}/" for path in paths)
    bare = [name for name in recipes if not os.path.isfile(name)]

    def is_of_recipe(run: "Listed") -> bool:
        file = os.path.basename(run.recipe)
        names = {file, file.removesuffix(".toml"), run.title, run.heading}
        return run.recipe in paths or run.recipe.startswith(folders) or not names.isdisjoint(bare)

    def has_patch(run: "Listed") -> bool:
        """A stack's name stands for its parts."""
        names = {*run.patches, *map(short_hashes, run.patches)}
        names |= {name.rpartition(".")[0] for name in names if name.rpartition(".")[2].isdigit()}
        return not names.isdisjoint(patches)

    return [
        run
        for run in listed
        if (not recipes or is_of_recipe(run))
        and (not patches or has_patch(run))
        and (not hosts or any(host in run.hosts for host in hosts))
        and (not variants or any(variant in run.variants for variant in variants))
        and (not statuses or run.status in statuses)
    ]


def _run_json(run: "Listed") -> dict[str, Any]:
    return {
        "run": run.id,
        "title": run.title,
        "heading": run.heading,
        "created": run.created,
        "status": run.status,
        "exit_code": run.exit_code,
        "outcomes": run.outcomes,
        "path": str(run.path),
        "recipe": run.recipe_path,
        "batch": run.batch or None,
        "base": run.base,
        "patches": list(run.patches),
        "hosts": run.hosts,
        "variants": run.variants,
    }


def _print_json(entries: Iterable[dict[str, Any]]) -> None:
    """An entry on each line. Indenting would take most of the command's time."""
    import json

    lines = ",\n ".join(map(json.dumps, entries))
    click.echo(f"[\n {lines}\n]" if lines else "[]")


@click.command()
@click.argument("test")
@click.option("--host", "hosts", multiple=True, metavar="NAME", help="Only on this host.")
@options.variant
@options.json_flag
def history(test: str, hosts: tuple[str, ...], variants: tuple[str, ...], as_json: bool) -> None:
    """List a test's results over all stored runs, newest first.

    TEST is in any spelling that a recipe takes, or a part of an id.
    """
    from console.base.text import counted, listed
    from console.cli.terminal import say
    from console.report.history_text import history_lines
    from console.run.store.index.history import history_of

    def tell(count: int) -> None:
        if count >= MANY_RUNS:
            say(f"Reading {count} runs into the index. That is needed only once.", err=True)

    if not test.strip():
        raise ConsoleError("TEST is empty. Name a test, such as test_pad.")
    found = history_of(test, tell=tell)
    for error in found.unreadable:
        say(error, err=True)
    if left_out := [run.id for run in found.left_out]:
        count = counted(len(left_out), "run")
        say(f"Left out {count}, unfinished or damaged: {listed(left_out, 3)}.", err=True)
    results = [result for result in found.results if not hosts or result.host in hosts]
    results = [result for result in results if not variants or result.variant in variants]
    if not results:
        advice = f"Did you mean {found.near[0]}?" if found.near else "`console runs` lists them."
        where = f" on {listed(hosts)}" if hosts else ""
        where += f" with the variant {listed(variants)}" if variants else ""
        say(f"No stored run has a result of {test!r}{where}. {advice}", err=True)
    if as_json:
        _print_json(map(_result_json, results))
    elif results:
        say("\n".join(history_lines(results)))


def _result_json(result: "PastResult") -> dict[str, Any]:
    run = result.run
    return {
        "run": run.id,
        "test": result.test,
        "host": result.host,
        "variant": result.variant or None,
        "side": result.side,
        "status": result.status,
        "commit": result.tree,
        "date": utc_time(run.created),
        "error": result.error,
        "runs": result.runs,
        "failures": result.failures,
        "base": run.base,
        "patch": result.patch,
        "item": result.question_name,
        "outcome": result.outcome,
        "recipe": run.recipe_path,
    }


@click.command()
@options.run_argument
@click.argument("later", required=False, metavar="[RUN]")
@click.option(
    "--results-only", is_flag=True, help="Leave out a recipe in which no result has changed."
)
@options.json_flag
def compare(run: str, later: str | None, results_only: bool, as_json: bool) -> None:
    """Show what changed between two runs: results, patches and hosts.

    With two runs, from the first to the second. With one, since its recipe's run before.
    For a batch, each of its runs is compared.
    """
    from console.cli.terminal import say
    from console.report.changes_text import comparison_json, comparison_markdown
    from console.run.store.batches import find_run_or_batch

    was = find_run_or_batch(run) if later else None
    comparisons = _compare(was, find_run_or_batch(later or run))
    if results_only:
        comparisons = [comparison for comparison in comparisons if comparison.has_new_results]
    if as_json:
        _print_json(entry for comparison in comparisons for entry in comparison_json(comparison))
    elif changed := [comparison for comparison in comparisons if comparison.changes]:
        say("\n".join(map(comparison_markdown, changed)).rstrip())
    elif not results_only:
        say("Nothing has changed.")


def _compare(was: "StoredRun | Batch | None", now: "StoredRun | Batch") -> list["Comparison"]:
    from console.report.comparing import compare_batches, compare_runs
    from console.run.store.batches import Batch, BatchState
    from console.run.store.runs import StoredRun
    from console.run.store.state import RunState

    if isinstance(now, Batch) and not isinstance(was, StoredRun):
        return compare_batches(BatchState(was) if was else None, BatchState(now))
    if isinstance(now, Batch) or isinstance(was, Batch):
        raise ConsoleError("Give two runs or two batches. `console runs` lists the runs' ids.")
    comparison = compare_runs(RunState(was) if was else None, RunState(now))
    if comparison.was_run is None:
        raise ConsoleError(
            f"The recipe of run {now.id} has no earlier run with a verdict. Name two runs."
        )
    return [comparison]
