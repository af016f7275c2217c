"""The command `console`."""

import gc
import inspect
import os
import resource
import sys
from typing import Any

import click

from console import VERSION, home
from console.base.exit_codes import ExitCode
from console.cli import authoring, no_recipe, past, results, running, setup, upkeep
from console.cli.streams import guard_streams, output_failure
from console.errors import ConsoleError

MAX_OPEN_FILES = 1024  # `select` takes no higher descriptor


GROUPS = {
    "Start here": ["tui", "demo", "setup"],
    "Test a bug or a patch": ["reproduce", "verify", "measure", "bisect"],
    "Work with recipes": ["init", "plan", "run"],
    "Go on with a run": ["attach", "cancel", "rerun", "logs", "shell", "explain"],
    "Share and review": ["export", "review"],
    "Look at past runs": ["runs", "history", "compare"],
    "Look after hosts and tools": ["hosts", "clean", "schema", "completion"],
}


class _Console(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """By task, each with the whole first paragraph of its help."""
        width = max(map(len, self.commands))
        for title, names in GROUPS.items():
            helps = [inspect.cleandoc(self.commands[name].help or "") for name in names]
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(width), text.partition("\n\n")[0])
                        for name, text in zip(names, helps, strict=True)
                    ]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ConsoleError as error:
            if command := self.commands.get(ctx.invoked_subcommand or ""):
                error.args = (_for_command(str(error), command),)
            raise


def _for_command(message: str, command: click.Command) -> str:
    """Advice names a recipe's keys. A command with no recipe has flags in their place."""
    from console.report.advice import as_flags

    if any(parameter.name == "recipe" for parameter in command.params):
        return message
    return as_flags(message, [flag for parameter in command.params for flag in parameter.opts])


@click.group(
    cls=_Console,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION)
@click.pass_context
def console(context: click.Context) -> None:
    """Prove that a patch fixes a bug: run its tests without and with it, on your GPU hosts.

    With no command, opens the terminal app. `console demo` shows an example.

    Exit codes: 0 passed (green), 1 failed (red), 2 bad usage, 3 undecided, 130 cancelled.
    """
    if context.invoked_subcommand is None:
        context.invoke(running.tui)


for module in (setup, no_recipe, running, results, past, authoring, upkeep):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            console.add_command(command)


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":  # paths and recipes must mean the same in any locale
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.set_threshold(100_000)  # imports and results make many objects and few cycles
    guard_streams()
    _allow_open_files()
    try:
        sys.exit(run_command(sys.argv[1:]))
    finally:
        gc.freeze()  # or Python walks every object once more as it ends


def run_command(arguments: list[str]) -> int:
    """Returns its exit code."""
    try:
        return _run_command(arguments)
    finally:  # last of all, where it is read
        if any(home.data_dir().glob("machines/*")):
            from console.cli.machines import warn_of_unreturned

            warn_of_unreturned()


def _run_command(arguments: list[str]) -> int:
    try:
        return _exit_code(console(arguments, standalone_mode=False)) or ExitCode.GREEN
    except click.ClickException as error:
        error.show()
        return ExitCode.BAD_USAGE
    except (click.Abort, KeyboardInterrupt):
        return ExitCode.CANCELLED
    except (ConsoleError, OSError) as error:
        from console.base.files import is_disk_full
        from console.cli.terminal import say

        message = f"Error: {error}"
        if is_disk_full(error):
            message += ". Free some space, as with `console clean`, or move CONSOLE_HOME."
        say(message, err=True)
        return error.exit_code if isinstance(error, ConsoleError) else ExitCode.BAD_USAGE


def _allow_open_files() -> None:
    """Each run and each job of a batch keeps one open, and macOS allows only 256 at first."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < MAX_OPEN_FILES:
        wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _exit_code(own_code: int | None) -> int | None:
    """A command with no code of its own has only its output to give."""
    failure = output_failure()
    if failure is None:
        return own_code
    if isinstance(failure, BrokenPipeError):
        return ExitCode.CLOSED_PIPE if own_code is None else own_code
    click.echo(f"Error: Standard output could not be written: {failure.strerror}.", err=True)
    return ExitCode.BAD_USAGE if own_code is None else own_code
