"""The command `console`."""

import errno
import gc
import os
import sys

import click

from console.cli import authoring, results, running, upkeep
from console.errors import ConsoleError

BAD_USAGE, CANCELLED = 2, 130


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
        sys.exit(BAD_USAGE)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(CANCELLED)
    except BrokenPipeError:
        os._exit(141)
    except (ConsoleError, OSError) as error:
        from console.evidence.texts import plain

        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = ". Free some space, as with `console clean`, or move CONSOLE_HOME." if is_full else ""
        click.echo(plain(f"Error: {error}{advice}"), err=True)
        sys.exit(BAD_USAGE)
