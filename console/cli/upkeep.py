"""The commands that look after hosts."""

import contextlib
import functools
from pathlib import Path

import click

from console.base.exit_codes import ExitCode
from console.cli import options


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--recipe", type=options.FILE, help="Take the hosts' settings from this recipe too.")
@click.option(
    "--check", is_flag=True, help="Ask the host's torch whether each pinned GPU is the one named."
)
@options.yes
@options.json_flag
def hosts(
    names: tuple[str, ...], recipe: Path | None, check: bool, yes: bool, as_json: bool
) -> ExitCode:
    """Check the hosts: connection, Python, pytest, and who holds each GPU.

    Rents no machine.
    """
    import json

    from console.cli.terminal import TerminalPrompter, approve_settings, say
    from console.recipe.hosts import saved_hosts
    from console.recipe.load import load_recipe
    from console.recipe.model import Options
    from console.recipe.project import project_around
    from console.report.hosts_text import describe_probe, probe_json
    from console.run.control.probe import probe_all

    if recipe:
        loaded = load_recipe(recipe, Options(hosts=list(names)))
        project, chosen = loaded.project, loaded.plain_hosts
    else:
        project = project_around(Path.cwd())
        chosen = saved_hosts(list(names), project)
    if project.edit:
        approve_settings(project.edit, yes)
    probes = probe_all(chosen, TerminalPrompter(), checks_devices=check, adds_held=not names)
    if as_json:
        click.echo(json.dumps([probe_json(probe) for probe in probes], indent=1))
    else:
        for probe in probes:
            say(f"{probe.name}: " + "\n  ".join(describe_probe(probe)))
    if all(probe.is_ready for probe in probes):
        return ExitCode.GREEN
    return ExitCode.UNDECIDED


@click.command()
@options.run_argument
@click.option("--side", default="", help="base, control, patched or original. Default: patched.")
@click.option("--host", default="", metavar="NAME", help="Which host, if the run has several.")
@click.option("--variant", default="", metavar="NAME", help="Which variant, if it has several.")
@click.option(
    "--item", default="", metavar="NAME", help="Take this item's environment and trigger."
)
@click.option("--patch", default="", metavar="NAME", help="Which patch, if it has several.")
def shell(run: str, side: str, host: str, variant: str, item: str, patch: str) -> int:
    """Open a shell on the host, in the patched source tree."""
    from console.cli.machines import outliving_terminal, settle
    from console.cli.terminal import TerminalPrompter, say
    from console.run.control.returns import Returns
    from console.run.control.shell import open_shell
    from console.run.store.bundle import find_run
    from console.run.store.state import RunState

    state = RunState(find_run(run))
    tell = functools.cache(lambda phase: say(phase, err=True))  # each once
    choice = {"host": host, "variant": variant, "item": item, "patch": patch, "side": side}
    with contextlib.ExitStack() as ending:
        if state.rents_machines:
            ending.enter_context(outliving_terminal())
            ending.callback(settle, Returns(), runs=[], quiet=False)
        return open_shell(state, TerminalPrompter(), tell, **choice)


@click.command()
@click.option(
    "--host", "names", multiple=True, metavar="NAME", help="Clean only this host. Repeatable."
)
@click.option(
    "--older-than",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    metavar="DAYS",
    help="Which runs to remove.",
)
@click.option("--dry-run", is_flag=True, help="Only list what would go.")
@click.option(
    "--forget", metavar="MACHINE", help="Only drop the record of a machine that you have ended."
)
@options.json_flag
def clean(
    names: tuple[str, ...], older_than: float, dry_run: bool, forget: str | None, as_json: bool
) -> ExitCode:
    """Delete old runs here, and unused source trees and builds on hosts.

    Also releases each rented machine that no console is following, and stops its work.
    """
    import json

    from console.cli.terminal import TerminalPrompter, say
    from console.run.control.clean import clean as free_space
    from console.run.control.clean import forget_machine

    if forget is not None:
        freed = [forget_machine(forget, dry_run)]
    else:
        tell = functools.partial(say, err=True)
        freed = free_space(list(names), older_than, dry_run, TerminalPrompter(), tell)
    if as_json:
        click.echo(json.dumps([entry._asdict() for entry in freed], indent=1))
    else:
        for entry in freed:
            if entry.error:
                say(f"{entry.where}: {entry.error}", err=True)
            elif entry.machine:
                verb = ("would forget", "forgot") if forget else ("would give back", "gave back")
                say(f"{entry.where}: {verb[0] if dry_run else verb[1]} {entry.machine}")
            else:
                say(f"{entry.where}: {entry.size / 1e6:.1f} MB {entry.path}")
        total = sum(entry.size for entry in freed)
        say(f"{'Would free' if dry_run else 'Freed'} {total / 1e6:.1f} MB.")
    if any(entry.error for entry in freed):
        return ExitCode.UNDECIDED
    return ExitCode.GREEN
