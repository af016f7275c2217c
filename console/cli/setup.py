"""The command that makes a host ready for a project."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING

import click

from console.base.exit_codes import ExitCode
from console.cli import options
from console.errors import ConsoleError

if TYPE_CHECKING:  # slow to import, and `--help` needs none of it
    from console.authoring.settings.proof import Findings
    from console.authoring.settings.writing import SettingsDraft
    from console.model.job import Host, Lane

MAX_ROUNDS = 4


@click.command()
@click.argument("name", metavar="HOST")
@click.option("--yes", "-y", is_flag=True, help="Write the settings without asking.")
@click.option("--quiet", "-q", is_flag=True, help="No live output.")
@options.verbose
def setup(name: str, yes: bool, quiet: bool, verbose: bool) -> ExitCode:
    """Write the project's settings for HOST, and try them there.

    Finds the packages that the tests need and how to build, and proposes .patch-console.toml.
    Then it installs, builds and collects on the host, whose own Python stays as it is.
    """
    from console.authoring.settings.proof import Proof
    from console.authoring.settings.survey import Survey, knows_the_project
    from console.authoring.settings.writing import SettingsDraft
    from console.base.text import listed
    from console.cli.follow import follow
    from console.cli.terminal import approve_settings, say
    from console.recipe.hosts import saved_hosts
    from console.recipe.model import Options
    from console.recipe.project import project_around
    from console.run.store.state import RunState
    from console.trees.refs import Refs
    from console.trees.sources import open_repository

    project = project_around(Path.cwd())
    if project.root is None:
        raise ConsoleError("This folder is in no git repository. Run it in your project's clone.")
    draft = SettingsDraft(project)
    if project.edit:
        approve_settings(project.edit, yes)
    git = open_repository(project.root)
    survey = Survey(git, Refs(git).resolve("HEAD", "base"))
    [host] = saved_hosts([name], project)
    has_pytest = _look_at(host)
    if has_pytest is None:
        return ExitCode.UNDECIDED

    draft.add_host(name)
    only_pytest = [] if has_pytest or host.environment.packages else ["pytest"]
    if knows_the_project(host):
        say("The settings already say how to install or build it, and that stays.", err=True)
        draft.add_packages(only_pytest)
    else:
        proposal = survey.proposal()
        say(" ".join(proposal.reasons), err=True)
        if unread := survey.uncommitted(project.root):
            say(f"It did not read {listed(unread)}, which HEAD lacks. Commit that first.", err=True)
        draft.add_packages(proposal.packages or only_pytest)
        draft.add_build(proposal.build)
    if not _write(draft, yes):
        raise ConsoleError("Nothing was written. To take the proposal unasked, give --yes.")

    proof = Proof(survey)
    for rounds_left in reversed(range(MAX_ROUNDS)):
        plan = proof.plan(host, project.root, Options(hosts=[name]))
        state = RunState(run := plan.save())
        secrets = {run.id: plan.secrets}
        if follow({"": state}, run.id, quiet=quiet, verbose=verbose, secrets=secrets):
            return ExitCode.CANCELLED
        found = {job.job.host.lane: proof.findings(state, job) for job in state.main_jobs}
        known = [lack for one in found.values() for lack in one.lacks if lack.line]
        if not (known and rounds_left):
            break
        draft.add_packages(list(dict.fromkeys(lack.line for lack in known)))
        if draft.diff:
            say(f"The tests also need {', '.join(dict.fromkeys(k.what for k in known))}.", err=True)
        if not (draft.diff and _write(draft, yes)):
            break
    for notice in state.notices():
        if not any(notice in problem for one in found.values() for problem in one.problems):
            say(f"Note: {notice}")
    for lane, findings in found.items():
        say("\n".join(_describe(lane, findings, run.id)))
    return ExitCode.GREEN if all(one.is_ready for one in found.values()) else ExitCode.UNDECIDED


def _look_at(host: "Host") -> bool | None:
    """Whether its pytest will do. None if it cannot be used."""
    from console.cli.terminal import TerminalPrompter, say
    from console.model.requirements import is_usable_pytest
    from console.report.hosts_text import describe_probe
    from console.run.control.probe import probe

    tell = functools.cache(lambda phase: say(f"[{host.name}] {phase}", err=True))  # each once
    found = probe(host.with_environment(packages=["pytest"]), TerminalPrompter(), tell=tell)
    say(f"{host.name}: " + "\n  ".join(describe_probe(found)).removeprefix("ready: "), err=True)
    return None if found.error else is_usable_pytest(found.pytest)


def _write(draft: "SettingsDraft", yes: bool) -> bool:
    """Returns whether the file now is as the draft."""
    from console.base.secret_values import secrets_in_command
    from console.base.secrets import Secrets
    from console.cli.terminal import agrees_at_terminal, say

    if not draft.diff:
        return True
    text, secrets = "\n".join(["", str(draft.path), *draft.diff, ""]), Secrets()
    secrets.add(secrets_in_command(text.replace(" = ", "=")))
    say(secrets.mask(text), err=True)
    if not (yes or agrees_at_terminal("Write this, and try it on the host?")):
        return False
    draft.write()
    return True


def _describe(lane: "Lane", findings: "Findings", run: str) -> list[str]:
    from console.base.text import counted, listed

    collects = f"pytest collects {counted(findings.tests, 'test')}"
    if findings.is_ready:
        return [f"{lane} is ready: {collects}.", "Next: `console reproduce` or `console verify`."]
    lines = [f"{lane} is not ready." + (f" {collects}, but not all." if findings.tests else "")]
    if findings.lacks:
        lines.append(f"- It lacks {listed([lack.what for lack in findings.lacks], 100)}.")
    lines += ["- " + problem.replace("\n", "\n  ") for problem in findings.problems]
    if findings.lacks:
        lines.append("Add the packages that have these to `packages`, in .patch-console.toml.")
    if findings.tests:
        lines.append("`console verify` works already for the tests that it collects.")
    return [*lines, f"`console logs {run}` has the whole output."]
