"""A plan in words, and as JSON."""

import shlex
from typing import NamedTuple

from console.base.text import counted, listed
from console.judge.answer import Json
from console.model.job import Job, Machine, Patch, Question, Trial, launcher_words
from console.model.vocabulary import Colour, Side
from console.providers.table import provider_of
from console.questions.table import kind_of
from console.report.repeating import settings_of
from console.report.views.pace import first_estimate, stored_durations
from console.run.planning.extra_steps import extra_steps
from console.run.planning.plan import Plan
from console.trees.settings import PROJECT_FILE

MAX_FILES = 30


class PlanLine(NamedTuple):
    """A line in three parts, so that the app can give each its style."""

    heading: str = ""
    text: str = ""
    verdict: str = ""
    colour: Colour | None = None  # the verdict's

    def __str__(self) -> str:
        return self.heading + self.text + self.verdict


def describe_plan(plan: Plan) -> list[PlanLine]:
    manifest = plan.manifest
    lines = [
        PlanLine(heading=manifest.heading),
        PlanLine(heading="base", text=f" {manifest.base[:12]} {manifest.base_subject}"),
    ]
    lines += [PlanLine(text=f"  with {file} under every side") for file in manifest.base_patches]
    if plan.inherited:
        lines.append(PlanLine(heading="from", text=f" {PROJECT_FILE}: {', '.join(plan.inherited)}"))
    for patch in manifest.patches:
        lines += _patch_lines(patch)
    for job in plan.jobs:
        shard = f", shard {job.shard + 1}" if job.host.machine.shards > 1 else ""
        builds = counted(plan.count_builds(job), "build")
        lines.append(PlanLine(heading="host", text=f" {job.host.lane}{shard}: {builds}"))
        if machine := _about_machine(job.host.machine):
            lines.append(PlanLine(text=f"  {machine}"))
        if settings := settings_of(job.host.variant):
            lines.append(PlanLine(text=f"  with {', '.join(settings)}"))
        if job.host.environment.packages != job.host.variant.packages:
            lines.append(PlanLine(text=f"  installs {listed(job.host.environment.packages)}"))
        for trial in job.trials:
            lines.append(_trial_line(trial, job.question(trial.question)))
            lines += [PlanLine(text=f"    {step.text}") for step in extra_steps(job, trial)]
        lines += _warnings(job)
    durations = stored_durations(manifest, (job.host.lane for job in plan.jobs))
    if estimate := first_estimate(plan.jobs, durations):
        lines.append(PlanLine(text=estimate))
    if left_out := manifest.variants_left_out:
        lines.append(PlanLine(text=f"note: --variant leaves out {listed(left_out)}."))
    lines += [PlanLine(text=f"note: {notice}") for notice in manifest.notices]
    mask = plan.secrets.mask
    return [
        line._replace(heading=mask(line.heading), text=mask(line.text), verdict=mask(line.verdict))
        for line in lines
    ]


def _about_machine(machine: Machine) -> str:
    provider = provider_of(machine)
    facts = [
        f"gets a {provider.noun} through `{provider.key}`" if provider else "",
        machine.image and f"runs in the image {machine.image}",
    ]
    return ", and ".join(filter(None, facts))


def _patch_lines(patch: Patch) -> list[PlanLine]:
    on = f", on {patch.on}" if patch.on else ""
    first = PlanLine(heading="patch", text=f" {patch.name}: {patch.source}{on}: ")
    if patch.problem:
        lines = [first._replace(verdict=f"{patch.problem}: {patch.detail}", colour=Colour.RED)]
    else:
        lines = [first._replace(verdict="applies", colour=Colour.GREEN)]
    for file in patch.files[:MAX_FILES]:
        kind = "test" if file.is_test else "code"
        lines.append(PlanLine(text=f"  {kind} {file.path} +{file.added} -{file.removed}"))
    if len(patch.files) > MAX_FILES:
        lines.append(PlanLine(text=f"  and {len(patch.files) - MAX_FILES} more"))
    return lines


def _trial_line(trial: Trial, question: Question) -> PlanLine:
    with_patch = f" with {trial.patch}" if trial.patch else ""
    start = f"  {question.kind} {question.name}{with_patch}: "
    if trial.problem:
        return PlanLine(text=start, verdict=f"{trial.problem}: {trial.detail}", colour=Colour.RED)
    sides = []
    for side in Side:
        if side in trial.sides:
            is_control_of_a_sweep = side is Side.CONTROL and not kind_of(question).is_about_a_bug
            is_optional = side is Side.ORIGINAL or is_control_of_a_sweep
            sides.append(f"{side} (if needed)" if is_optional else side)
    runs = f"{counted(question.runs, 'run')} each"
    if kind_of(question).is_timed and question.max_runs > question.runs:
        runs += f", up to {question.max_runs} while a case is unclear"
    if question.has_ranks:
        runs += f", under {shlex.join(launcher_words(question))}"
    if question.budget:
        runs += f", with a budget of {question.budget:g} s a side"
    if question.sanitizer:
        runs += f", under {question.sanitizer} with a process for each test"
    return PlanLine(text=f"{start}{', '.join(sides)}; {runs}")


def _warnings(job: Job) -> list[PlanLine]:
    lines = []
    for patch in job.patches:
        is_tried = any(trial.patch == patch.name and trial.sides for trial in job.trials)
        if is_tried and patch.compiled_sources and not job.host.environment.build:
            warning = (
                f"{patch.name} changes {listed(patch.compiled_sources, 5)}, and {job.host.name} "
                "has no `build`. Unless the tests compile that themselves, the result is not_built."
            )
            lines.append(PlanLine(text="  warning: ", verdict=warning, colour=Colour.UNDECIDED))
    return lines


def plan_json(plan: Plan) -> Json:
    def patch_json(patch: Patch) -> Json:
        return {
            "name": patch.name,
            "commit": patch.commit or None,
            "on": patch.on,
            "reason": patch.problem,
            "files": [file.path for file in patch.files],
        }

    def job_json(job: Job) -> Json:
        trials = [
            {
                "unit": t.question,
                "patch": t.patch,
                "sides": t.sides,
                "reason": t.problem,
                "experiments": [{"name": e.name, "runs": e.runs} for e in extra_steps(job, t)],
            }
            for t in job.trials
        ]
        warnings = [line.verdict for line in _warnings(job)]
        return {
            "name": job.host.name,
            "variant": job.host.variant.name or None,
            "builds": plan.count_builds(job),
            "trials": trials,
            "warnings": warnings,
        }

    manifest = plan.manifest
    described = {
        "title": manifest.title,
        "base": manifest.base,
        "patches": [patch_json(patch) for patch in manifest.patches],
        "inherited": plan.inherited,
        "hosts": [job_json(job) for job in plan.jobs],
    }
    return plan.secrets.mask(described)


def hosts_of(plans: list[Plan]) -> str:
    return listed(list(dict.fromkeys(job.host.name for plan in plans for job in plan.jobs)), 4)


def commands_of(plan: Plan) -> list[str]:
    """All that a bundle's plan would run, for its reader to approve."""
    lines = []
    for job in plan.jobs:
        host = job.host
        lines.append(f"On {host.lane}, with the code in the bundle:")
        settings = {
            "your host": _about_machine(host.machine),
            "activate": host.environment.activate,
            "python": host.environment.python,
            "packages": ", ".join(host.environment.packages),
            "build": host.environment.build,
            "health": host.machine.health,
            "skip_list": host.skip_list,
            "teardown": host.environment.teardown,
            **{f"record {name}": command for name, command in host.environment.record.items()},
            "cwd": "" if host.cwd == "." else host.cwd,
        }
        lines += [f"  {name}: {value}" for name, value in settings.items() if value]
        for question in job.questions:
            words = [
                f"{n}={shlex.quote(value)}"
                for n, value in (host.environment.env | question.env).items()
            ]
            if question.bisected_package:
                words.append(f"(with each release from {question.worked_at} on)")
            if question.has_ranks:
                words.append(shlex.join(launcher_words(question)))
            pytest = shlex.join(["pytest", *host.args, *question.args])
            tests = ", ".join(question.tests) or (
                "the tests that it finds" if question.find or question.ties else "all tests"
            )
            words.append(question.command or f"{pytest} on {tests}")
            if question.sanitizer:
                words.append(f"under {shlex.join([question.sanitizer, *question.sanitizer_args])}")
            lines.append(f"  {question.kind}: {' '.join(words)}")
    return plan.secrets.mask(lines)
