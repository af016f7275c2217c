"""The commands that run tests with no recipe."""

from pathlib import Path
from typing import Any

import click

from console.base.exit_codes import ExitCode
from console.cli import options
from console.errors import ConsoleError

_unskip = click.option(
    "--unskip", is_flag=True, help="Run the named tests even if a mark or a decorator skips them."
)
_yes = click.option("--yes", "-y", is_flag=True, help="Run a report's commands without asking.")


@click.command()
@click.argument("targets", nargs=-1, required=True, metavar="TEST|REPORT|URL...")
@options.choices_without_patches
@_unskip
@_yes
@options.outputs
@options.detach
def reproduce(targets: tuple[str, ...], **flags: Any) -> ExitCode:
    """See whether a bug shows, and on which hosts, with no patch and no recipe.

    Takes tests, scripts, files with a report or a log, and issues. `-` reads a report from a pipe.
    It runs on HEAD, or on --base. Exit 1 means that the bug shows.
    """
    return _without_a_patch(["reproduce", *targets], targets, {}, flags)


@click.command()
@click.argument("targets", nargs=-1, required=True, metavar="TEST...")
@click.option("--good", required=True, metavar="REV", help="A revision at which it passed.")
@options.choices_without_patches
@_unskip
@_yes
@options.outputs
@options.detach
def bisect(targets: tuple[str, ...], good: str, **flags: Any) -> ExitCode:
    """Find the commit that broke a test, between --good and HEAD or --base.

    Takes all that `reproduce` takes. Your work tree stays as it is.
    """
    words = ["bisect", *targets, "--good", good]
    return _without_a_patch(words, targets, {"worked_at": good}, flags)


@click.command()
@click.argument("tests", nargs=-1)
@options.choices
@_unskip
@options.outputs
@options.detach
def verify(tests: tuple[str, ...], **flags: Any) -> ExitCode:
    """Verify your uncommitted work, or the current branch, with no recipe.

    With no test named, takes those that the patch adds or changes, and sweeps the related ones.
    It also reports which changed lines of Python the tests execute.
    """
    from console.authoring.on_the_spot import for_verify
    from console.cli.flags import read_options

    data = for_verify(list(tests), read_options(flags))
    return _start(["verify", *tests], data, [], flags)


def _without_a_patch(
    words: list[str], targets: tuple[str, ...], keys: dict[str, str], flags: dict[str, Any]
) -> ExitCode:
    import sys

    from console.authoring.on_the_spot import for_reproduce
    from console.cli.flags import read_report
    from console.cli.terminal import agrees, say

    draft = for_reproduce(list(targets), flags["base"], read_report)
    items = [item | keys for item in draft.data["item"]]
    own_scripts = {Path(target).name for target in targets}
    pasted = [i for i in items if "command" in i and Path(i["name"]).name not in own_scripts]
    # Nobody may have read an issue's text, and whoever types a file's name may not expect this.
    if pasted and not flags["yes"] and ("issue" in draft.data or sys.stdin.isatty()):
        for item in pasted:
            variables = [f"{name}={value}" for name, value in item.get("env", {}).items()]
            say("\n".join([*variables, item["command"]]), err=True)
        if not agrees("Run this from the report?"):
            raise ConsoleError("Nothing ran. If you trust the report, give --yes.")
    return _start(words, draft.data | {"item": items}, draft.remarks, flags)


def _start(
    words: list[str], data: dict[str, Any], remarks: list[str], flags: dict[str, Any]
) -> ExitCode:
    import shlex

    from console.cli.flags import read_options, read_outputs
    from console.cli.follow import start
    from console.recipe.load import read_recipe
    from console.run.planning.plan import make_plan

    chosen, outputs = read_options(flags), read_outputs(flags)
    if flags["unskip"]:
        words = [*words, "--unskip"]
        data["item"] = [item | {"unskip": "tests" in item} for item in data["item"]]
    recipe = read_recipe(data, Path.cwd(), chosen._replace(reach=words[0] == "verify"))
    plan = make_plan(recipe, shlex.join(["console", *words, *chosen.as_flags()]))
    plan.manifest = plan.manifest._replace(notices=[*remarks, *plan.manifest.notices])
    return start(plan, outputs)
