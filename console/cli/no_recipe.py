"""The commands that run with no recipe."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from console.base.exit_codes import ExitCode
from console.cli import options
from console.errors import ConsoleError
from console.model.vocabulary import Sanitizer

if TYPE_CHECKING:  # slow to import, and `--help` needs none of it
    from console.run.planning.plan import Plan

_MEASURE_KEYS = {
    *("pattern", "results", "case_columns", "value_column", "better", "claim", "margin"),
    *("max_runs", "benchmark_files"),
}
_unskip = click.option(
    "--unskip", is_flag=True, help="Run the named tests even if a mark or a decorator skips them."
)
_sanitizer = click.option(
    "--sanitizer",
    type=click.Choice([tool.value for tool in Sanitizer]),
    help="Run each test under this tool. A finding fails the test.",
)


@click.command(cls=options.WithPytestArguments)
@click.argument("targets", nargs=-1, required=True, metavar="TEST|REPORT|URL...")
@options.choices_without_patches
@_unskip
@_sanitizer
@options.outputs
@options.starting
def reproduce(targets: tuple[str, ...], **flags: Any) -> ExitCode:
    """See whether a bug shows, and on which hosts.

    Takes tests, scripts, files with a report or a log, and issues. `-` reads a report from a pipe.
    It runs on HEAD with your edited tests, or on --base. Exit 1 means that the bug shows.
    """
    return _without_a_patch(["reproduce", *targets], targets, {}, flags)


@click.command(cls=options.WithPytestArguments)
@click.argument("targets", nargs=-1, required=True, metavar="TEST...")
@click.option(
    "--good", required=True, metavar="REV|VERSION", help="A revision or release where it passed."
)
@click.option("--package", default="", metavar="NAME", help="Search this package's releases.")
@click.option(
    "--bad", default="", metavar="VERSION", help="A release where it fails. Default: the newest."
)
@options.choices_without_patches
@_unskip
@_sanitizer
@options.outputs
@options.starting
def bisect(targets: tuple[str, ...], good: str, package: str, bad: str, **flags: Any) -> ExitCode:
    """Find the commit, or the release of a package, that broke a test.

    Commits are searched from --good to HEAD or --base. TEST is as for `reproduce`.
    Your work tree and the host's Python stay as they are.
    """
    words, keys = ["bisect", *targets, "--good", good], {"worked_at": good}
    if package:
        words += ["--package", package]
        keys = {"worked_at": f"{package}=={good}"}
    if bad and not package:
        raise ConsoleError("--bad needs --package. For a commit at which it fails, give --base.")
    if bad:
        words += ["--bad", bad]
        keys["broken_at"] = f"{package}=={bad}"
    return _without_a_patch(words, targets, keys, flags)


@click.command(cls=options.WithPytestArguments)
@click.argument("tests", nargs=-1, metavar="[BRANCH] [TEST]...")
@options.choices
@_unskip
@_sanitizer
@options.outputs
@options.starting
@click.option("--watch", is_flag=True, help="Start again whenever a saved file changes the patch.")
def verify(tests: tuple[str, ...], **flags: Any) -> ExitCode:
    """See whether your branch fixes its tests, and breaks no others.

    The patch is BRANCH, or else the current branch with your uncommitted work. With no TEST, runs
    the tests that the patch adds or changes, and then the related tests. Also reports which changed
    lines ran.
    """
    from console.authoring.on_the_spot import for_verify
    from console.cli.flags import read_options, read_outputs
    from console.cli.follow import start

    outputs = read_outputs(flags)

    def plan() -> "Plan":
        draft = for_verify(list(tests), read_options(flags))
        return _plan(["verify", *tests], draft.data, draft.remarks, flags)

    if flags["watch"]:
        from console.cli.watch import verify_on_each_save

        return verify_on_each_save(plan, outputs)
    return start(plan(), outputs)


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option(
    "--pattern",
    metavar="RE",
    help="Finds numbers in the output, by the groups value and, if wanted, case and unit.",
)
@click.option("--results", metavar="FILE", help="A CSV or JSON file that the command writes.")
@click.option(
    "--case-column",
    "case_columns",
    multiple=True,
    metavar="NAME",
    help="A column of --results that names a case. Repeatable.",
)
@click.option(
    "--value-column", metavar="NAME", help="The column of --results that holds the number."
)
@click.option(
    "--better", type=click.Choice(["lower", "higher"]), help="Default: as each unit says."
)
@click.option(
    "--claim",
    type=click.Choice(["no_worse", "better"]),
    help="With better, a patch that improves no case fails.",
)
@click.option("--margin", metavar="N%", help="A smaller change counts as none. Default: 5%.")
@click.option(
    "--max-runs",
    type=int,
    metavar="N",
    help="The most runs for a case that stays unclear. Default: 30.",
)
@click.option(
    "--benchmark-file",
    "benchmark_files",
    multiple=True,
    metavar="GLOB",
    help="Both sides get the patch's copy of only these files. Repeatable; '' for none.",
)
@options.choices_of_measure
@options.outputs
@options.starting
def measure(command: tuple[str, ...], **flags: Any) -> ExitCode:
    """See whether your branch makes a benchmark faster or slower.

    Runs COMMAND without and with the current branch and your uncommitted work, in turns. Gives each
    number's ratio with a confidence interval. With neither --pattern nor --results, the number is
    the wall time. A COMMAND that is one quoted word runs in bash.
    """
    from console.authoring.measuring import for_measure
    from console.cli.flags import read_options, read_outputs
    from console.cli.follow import start
    from console.recipe.load import read_recipe
    from console.run.planning.plan import command_line, make_plan

    chosen, outputs = read_options(flags), read_outputs(flags)
    keys: dict[str, Any] = {}
    words = ["measure", *chosen.as_flags()]
    for option in measure.params:
        if option.name in _MEASURE_KEYS and (value := flags[option.name]) not in (None, ()):
            values = value if option.multiple else [value]
            keys[option.name] = list(filter(None, values)) if option.multiple else value
            words += [word for value in values for word in (option.opts[0], str(value))]
    data, chosen = for_measure(list(command), keys, chosen)
    recipe = read_recipe(data, Path.cwd(), chosen)
    return start(make_plan(recipe, command_line([*words, "--", *command], recipe)), outputs)


def _without_a_patch(
    words: list[str], targets: tuple[str, ...], keys: dict[str, str], flags: dict[str, Any]
) -> ExitCode:
    from console.authoring.on_the_spot import for_reproduce, to_show_absence
    from console.cli.flags import read_outputs, read_report
    from console.cli.follow import start
    from console.cli.terminal import agrees_at_terminal, say

    draft, pasted = for_reproduce(list(targets), flags["base"], read_report)
    items = [item | keys for item in draft.data["item"]]
    if words[0] == "reproduce":
        items = list(map(to_show_absence, items))
    if pasted and not flags["yes"]:
        say("\n".join(pasted), err=True)
        if not agrees_at_terminal("Run this from the report?"):
            raise ConsoleError("Nothing ran. If you trust the report, give --yes.")
    outputs = read_outputs(flags)
    return start(_plan(words, draft.data | {"item": items}, draft.remarks, flags), outputs)


def _plan(
    words: list[str], data: dict[str, Any], remarks: list[str], flags: dict[str, Any]
) -> "Plan":
    from console.authoring.on_the_spot import plan
    from console.cli.flags import read_options

    if flags["unskip"]:
        words = [*words, "--unskip"]
        data["item"] = [item | {"unskip": "command" not in item} for item in data["item"]]
    return plan(words, data, read_options(flags), remarks)
