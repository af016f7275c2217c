"""The command `console`."""

import gc
import os
import sys

import click

from console.base.exit_codes import ExitCode
from console.cli import authoring, results, running, upkeep
from console.errors import ConsoleError


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="patch-console")
@click.pass_context
def console(context: click.Context) -> None:
    """Prove that a patch fixes a bug: run its tests without and with it, on your GPU hosts.

    With no command, opens the terminal app. `console demo` shows an example.

    Exit codes: 0 green, 1 red, 2 bad usage, 3 undecided, 130 cancelled.
    """
    if context.invoked_subcommand is None:
        context.invoke(running.tui)


for module in (running, results, authoring, upkeep):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            console.add_command(command)


def main() -> None:
    gc.set_threshold(100_000)  # imports and results make many objects and few cycles
    try:
        sys.exit(console(standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(ExitCode.BAD_USAGE)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(ExitCode.CANCELLED)
    except BrokenPipeError:
        os._exit(ExitCode.CLOSED_PIPE)
    except (ConsoleError, OSError) as error:
        from console.base.files import is_disk_full
        from console.cli.terminal import say

        message = f"Error: {error}"
        if is_disk_full(error):
            message += ". Free some space, as with `console clean`, or move CONSOLE_HOME."
        say(message, err=True)
        sys.exit(ExitCode.BAD_USAGE)
    finally:
        gc.freeze()  # or Python walks every object once more as it ends
