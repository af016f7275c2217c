"""Makes a host ready for a project: proposes its settings, and tries them there."""

import functools
from pathlib import Path
from typing import NamedTuple, Protocol

from console.authoring.settings.proof import Findings, Proof
from console.authoring.settings.survey import Survey, knows_the_project
from console.authoring.settings.writing import SettingsDraft
from console.base.secret_values import secrets_in_command
from console.base.secrets import Secrets
from console.base.text import counted, listed
from console.errors import ConsoleError
from console.hosts.link import Prompter
from console.model.job import Lane
from console.model.requirements import is_usable_pytest
from console.recipe.hosts import saved_hosts
from console.recipe.model import Options
from console.recipe.project import project_around
from console.run.control.probe import Probe, probe
from console.run.planning.plan import Plan
from console.run.store.state import RunState
from console.trees.refs import Refs
from console.trees.settings import SettingsEdit
from console.trees.sources import current_repository, open_repository

MAX_ROUNDS = 4


class Stopped(ConsoleError):
    """The user has declined the proposal."""


class SetupUser(Protocol):
    """The terminal, or the app."""

    prompter: Prompter

    def say(self, text: str) -> None: ...

    def show_probe(self, found: Probe) -> None: ...

    def approve(self, edit: SettingsEdit) -> None:
        """Raises unless the user trusts it."""

    def agrees(self, question: str, diff: list[str]) -> bool: ...

    def name_packages(self, lacking: str) -> list[str]:
        """For what is lacking, where a guess could install a stranger's package. May be empty."""

    def follow(self, plan: Plan) -> RunState:
        """Runs it to its end. Raises if it is cancelled."""


class SetupResult(NamedTuple):
    is_ready: bool
    lines: list[str] = []
    run: str = ""  # the last, which has the whole output


def set_up(name: str, user: SetupUser, root: Path | None = None) -> SetupResult:
    """For the project at `root`, or else that of the current folder."""
    git = open_repository(root) if root else current_repository()
    project = project_around(root or Path.cwd())
    if project.root is None:
        raise ConsoleError("This repository has no work tree. Change to your project's clone.")
    draft = SettingsDraft(project)
    if project.edit:
        user.approve(project.edit)
    survey = Survey(git, Refs(git).resolve("HEAD", "base"))
    [host] = saved_hosts([name], project)
    tell = functools.cache(lambda phase: user.say(f"[{name}] {phase}"))  # each once
    found = probe(host.with_environment(packages=["pytest"]), user.prompter, tell=tell)
    user.show_probe(found)
    if found.error:
        return SetupResult(is_ready=False)

    draft.add_host(name)
    only_pytest = [] if is_usable_pytest(found.pytest) or host.environment.packages else ["pytest"]
    if knows_the_project(host):
        user.say("The settings already say how to install or build the project, and that stays.")
        draft.add_packages(only_pytest)
    else:
        proposal = survey.proposal()
        user.say(" ".join(proposal.reasons))
        if unread := survey.uncommitted(project.root):
            user.say(
                f"Setup did not read {listed(unread)}, which is not committed. Commit that first."
            )
        draft.add_packages(proposal.packages or only_pytest)
        draft.add_build(proposal.build)
    if not _write(draft, name, user):
        raise Stopped("Nothing was written.")

    proof = Proof(survey)
    for rounds_left in reversed(range(MAX_ROUNDS)):
        state = user.follow(proof.plan(host, project.root, Options(hosts=[name])))
        by_lane = {job.job.host.lane: proof.findings(state, job) for job in state.main_jobs}
        lacks = [lack for findings in by_lane.values() for lack in findings.lacks]
        if not (lacks and rounds_left):
            break
        known = [lack for lack in lacks if lack.line]
        what = ", ".join(dict.fromkeys(lack.what for lack in known or lacks))
        lines = [lack.line for lack in known] or user.name_packages(what)
        draft.add_packages(list(dict.fromkeys(lines)))
        if draft.diff:
            user.say(f"The tests also need {what}.")
        if not (draft.diff and _write(draft, name, user)):
            break
    problems = [problem for findings in by_lane.values() for problem in findings.problems]
    lines = [f"Note: {n}" for n in state.notices() if not any(n in text for text in problems)]
    for lane, findings in by_lane.items():
        lines += _describe(lane, findings)
    return SetupResult(all(findings.is_ready for findings in by_lane.values()), lines, state.run.id)


def _write(draft: SettingsDraft, host: str, user: SetupUser) -> bool:
    """Returns whether the file now is as the draft."""
    if not draft.diff:
        return True
    lines, secrets = [str(draft.path), *draft.diff], Secrets()
    secrets.add(secrets_in_command("\n".join(lines).replace(" = ", "=")))
    if not user.agrees(
        f"Write this, and try it on {host}?", secrets.mask("\n".join(lines)).split("\n")
    ):
        return False
    draft.write()
    return True


def _describe(lane: Lane, findings: Findings) -> list[str]:
    collects = f"pytest collects {counted(findings.tests, 'test')}"
    if findings.is_ready:
        return [f"{lane} is ready: {collects}."]
    lines = [f"{lane} is not ready." + (f" {collects}, but not all." if findings.tests else "")]
    if findings.lacks:
        lines.append(f"- It lacks {listed([lack.what for lack in findings.lacks], 100)}.")
    lines += ["- " + problem.replace("\n", "\n  ") for problem in findings.problems]
    if findings.lacks:
        lines.append("Add the packages that have these to `packages`, in .patch-console.toml.")
    if findings.tests:
        lines.append("The tests that pytest collects can run already.")
    return lines
