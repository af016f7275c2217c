"""Options and arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])
FILE = click.Path(dir_okay=False, path_type=Path)


class WithPytestArguments(click.Command):
    """The words after `--` are pytest's, if they start with an option. They come as `args`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        own, for_pytest = args[:end], args[end + 1 :]
        if not (for_pytest and for_pytest[0].startswith("-") and for_pytest[0] != "-"):
            own, for_pytest = args, []
        try:
            rest = super().parse_args(ctx, own)
        except click.NoSuchOption as error:
            advice = "Options for pytest go after `--`."
            raise click.UsageError(f"{error.format_message()} {advice}", ctx) from None
        ctx.params["args"] = for_pytest
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PYTEST_OPTIONS]"]


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def _complete_run(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
    from console import home

    names = ["last", *(path.name for path in reversed(home.run_folders()))]
    names += sorted((path.stem for path in home.data_dir().glob("batches/*.json")), reverse=True)
    return [name for name in names if name.startswith(start)]


run_argument = click.argument("run", default="last", shell_complete=_complete_run)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_item = click.option(
    "--item",
    "items",
    multiple=True,
    metavar="NAME",
    help="Run only this item, sweep, benchmark or check, by name or item number. Repeatable.",
)
_try = click.option(
    "--try",
    "candidates",
    multiple=True,
    metavar="PATCH",
    help="Add a candidate: a branch, a patch file, a range A..B, or a pull request as #N. "
    "Repeatable.",
)
variant = click.option(
    "--variant", "variants", multiple=True, metavar="NAME", help="Only this variant. Repeatable."
)
_where_and_how = _together(
    click.option(
        "--host", "hosts", multiple=True, metavar="NAME", help="Run on this host. Repeatable."
    ),
    variant,
    click.option(
        "--base", default="", metavar="REV", help="The revision to test without the patch."
    ),
    click.option(
        "--runs",
        type=click.IntRange(1, 100_000),
        metavar="N",
        help="How often each test runs, before and after.",
    ),
    click.option(
        "--timeout",
        metavar="TIME",
        help="The limit for each test or command, such as 90s or 10m, in place of the recipe's.",
    ),
    click.option(
        "--fetch",
        is_flag=True,
        help="Take branches from their remote, as after a force-push, and the newest `packages`.",
    ),
    click.option(
        "--env", multiple=True, metavar="NAME=VALUE", help="A variable for the tests. Repeatable."
    ),
    click.option("--python", default="", metavar="PATH", help="The interpreter on the hosts."),
    click.option(
        "--with",
        "packages",
        multiple=True,
        metavar="SPEC",
        help="A package for the tests, such as 'numpy<2'. The host's Python stays as it is. "
        "Repeatable.",
    ),
)
_ranks = _together(
    click.option(
        "--ranks",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Run the tests under torchrun, with this many ranks.",
    ),
    click.option(
        "--launcher",
        metavar="COMMAND",
        help="Run the tests under this launcher, such as 'mpirun -n 2'.",
    ),
)
choices_without_patches = _together(_where_and_how, _item, _ranks)
choices_of_measure = _together(_where_and_how, _try)
choices = _together(
    choices_without_patches,
    click.option(
        "--patch", "patches", multiple=True, metavar="NAME", help="Try only this patch. Repeatable."
    ),
    _try,
    click.option(
        "--budget",
        metavar="TIME",
        help="The time limit for regression tests on each side, or none. Tests directly related to "
        "the patch always run. Default: 3m in verify.",
    ),
    click.option("--no-sweep", is_flag=True, help="Run no regression tests."),
)
verbose = click.option(
    "--verbose", "-v", is_flag=True, help="On a terminal, show all output, as in a pipe."
)
outputs = _together(
    click.option("--json", type=FILE, help="Also write the JSON summary here."),
    click.option("--markdown", type=FILE, help="Also write the Markdown summary here."),
    click.option("--junit", type=FILE, help="Also write JUnit XML here."),
    click.option("--quiet", "-q", is_flag=True, help="No live output."),
    verbose,
)
yes = click.option(
    "--yes",
    "-y",
    is_flag=True,
    help="Do not ask before using edited settings, or the commands of a report or a bundle.",
)
_detach = click.option(
    "--detach",
    is_flag=True,
    help="Print the run's id once every host has its job, and leave it running.",
)
starting = _together(yes, _detach)
