"""The command that makes a host ready for a project."""

import click

from console.base.exit_codes import ExitCode
from console.cli import options
from console.errors import ConsoleError


@click.command()
@click.argument("name", metavar="HOST")
@click.option("--yes", "-y", is_flag=True, help="Write the settings without asking.")
@click.option("--quiet", "-q", is_flag=True, help="No live output.")
@options.verbose
def setup(name: str, yes: bool, quiet: bool, verbose: bool) -> ExitCode:
    """Make a host ready to run this project's tests.

    Finds the packages that the tests need and how to build, and proposes .patch-console.toml.
    Then installs, builds and collects on the host, whose own Python stays as it is.
    """
    from console.authoring.settings.setup import Stopped, set_up
    from console.cli.setup_terminal import SetupAtTerminal
    from console.cli.terminal import say

    try:
        result = set_up(name, SetupAtTerminal(yes, quiet, verbose))
    except Stopped as error:
        raise ConsoleError(f"{error} To take the proposal unasked, give --yes.") from None
    for line in result.lines:
        say(line)
    if not result.is_ready:
        if result.run:
            say(f"`console logs {result.run}` has the whole output.")
        return ExitCode.UNDECIDED
    say("Next: `console reproduce` or `console verify`.")
    return ExitCode.GREEN
