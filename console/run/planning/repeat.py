"""Plans a bundle's experiment on the reader's own hosts. A bundle never says where to connect."""

import itertools
import shlex
import time
from collections.abc import Sequence
from pathlib import Path

from console.base.codec import to_data
from console.errors import ConsoleError, suggest
from console.model.job import EditedTree, Host, Job, Trial
from console.model.vocabulary import Experiment, Side
from console.questions.table import kind_of
from console.recipe import keys
from console.recipe.checker import Checker, Table
from console.recipe.hosts import HostSettings
from console.recipe.model import Options
from console.recipe.project import Project, project_around, without_unapproved_edit
from console.recipe.secrets import secrets_of_hosts
from console.recipe.variants import Variants
from console.run.planning.plan import Plan, shards_of
from console.run.planning.variants import with_variant_in_questions
from console.run.store.bundle import import_trees
from console.run.store.recall import secrets_for
from console.run.store.runs import FORMAT, PatchFile, StoredRun, new_id


def plan_repeat(
    bundle: StoredRun, bundle_name: str, host_names: list[str], variant_names: Sequence[str] = ()
) -> Plan:
    jobs = [folder.job() for folder in bundle.jobs()]  # the host unmasks what it runs
    by_variant: dict[str, list[Job]] = {}
    for job in (job for job in jobs if job.trials):
        by_variant.setdefault(job.host.variant.name, []).append(job)
    for name in variant_names:
        if not name or name not in by_variant:
            advice = suggest(name, filter(None, by_variant))
            raise ConsoleError(f"--variant: the bundle has no {name!r}. {advice}")
    wholes = [
        _as_one_job(by_variant[name]) for name in by_variant if name in (variant_names or [name])
    ]
    git = import_trees(bundle, wholes[0]._replace(trials=[t for w in wholes for t in w.trials]))
    flags = Options(hosts=host_names, variants=list(variant_names)).as_flags()
    options = bundle.manifest.options
    manifest = bundle.manifest._replace(
        format=FORMAT,
        id=new_id(),
        created=time.time(),
        source=git.source,
        recipe_path="",
        anchor=str(Path.cwd()),
        options=options._replace(variants=list(variant_names) or options.variants),
        repeats=bundle.id,
        batch="",
        rerun_of="",
        command=shlex.join(["console", "rerun", bundle_name, *flags]),
        notices=[f"This repeats run {bundle.id}, from a bundle.", *bundle.manifest.notices],
    )
    shards = []
    run_table = manifest.project_settings.get("run", {}) | manifest.recipe.get("run", {})
    for name, whole in itertools.product(host_names or ["local"], wholes):
        job = whole._replace(
            run=manifest.id,
            project=git.source.project,
            host=_readers_host(whole.host, run_table, name),
            reuse=None,
            earlier=[],
            ticket="",
            behind="",
            experiments=list(Experiment),
            trials=[_as_new(trial, whole) for trial in whole.trials],
        )
        shards += shards_of(with_variant_in_questions(job))
    secrets = secrets_for(shards, known=secrets_of_hosts([job.host for job in shards]))
    return Plan(
        manifest=manifest, jobs=shards, patch_files=_patch_files(bundle), secrets=secrets, git=git
    )


def _as_one_job(jobs: list[Job]) -> Job:
    """All that was tried on any host, with the first host's settings."""
    jobs = [job for job in jobs if not job.host.reproduce_only] or jobs
    jobs.sort(key=lambda job: not job.submodules)  # the trees of a `checkout` lack them
    questions = {question.key: question for job in jobs for question in job.questions}
    trials = {(t.question, t.patch): t for job in reversed(jobs) for t in job.trials}
    return jobs[0]._replace(questions=list(questions.values()), trials=list(trials.values()))


def _as_new(trial: Trial, job: Job) -> Trial:
    """A sweep that was planned without old forms lacks the control side that they need."""
    sides, patch = dict(trial.sides), job.patch(trial.patch)
    if patch and Side.ORIGINAL in sides and kind_of(job.question(trial.question)).runs_tests:
        tests = list(dict.fromkeys(file.path for file in patch.files if file.is_test))
        control = EditedTree(sides[Side.BASE], tests, taken_from=sides[Side.PATCHED])
        sides.setdefault(Side.CONTROL, control.key)
    return trial._replace(sides=sides, is_deferred=False, standing=None)


def _readers_host(original: Host, run_table: Table, name: str) -> Host:
    # The machine's keys are those of whoever made the bundle, unless [run] has them for every host.
    portable = keys.RUN.keys() - keys.OF_MACHINE
    for_all = {key: value for key, value in to_data(original).items() if key in portable}
    for_all |= {key: value for key, value in run_table.items() if key in keys.OF_MACHINE}
    if for_all.setdefault("reach", False) is None:  # a recipe says that by leaving it out
        del for_all["reach"]
    # The variant is applied anew, since it is stronger than the reader's host too.
    variants = [to_data(original.variant)] if original.variant.name else []
    for_all["args"] = _without(original.args, original.variant.args)
    checker = Checker("the bundle")
    # The reader's settings say where hosts are, and the bundle says what runs.
    own = without_unapproved_edit(project_around(Path.cwd()))
    project = Project(own._replace(data={"host": own.data.get("host", {})}), checker)
    settings = HostSettings(checker, {"run": for_all}, Path.cwd(), project)
    in_bundle = Variants(checker, {"variant": variants}, Path.cwd(), project, Options())
    [host] = in_bundle.of(settings.host(name))
    checker.finish()
    return host


def _without(words: list[str], part: list[str]) -> list[str]:
    starts = [n for n in range(len(words)) if words[n : n + len(part)] == part]
    return words[: starts[-1]] + words[starts[-1] + len(part) :] if starts else words


def _patch_files(bundle: StoredRun) -> dict[PatchFile, bytes]:
    files = [PatchFile(name, is_trigger=True) for name in bundle.manifest.triggers]
    for name in (None, *(patch.name for patch in bundle.manifest.patches)):
        files += [PatchFile(name), PatchFile(name, is_series=True)]
    paths = {file: bundle.path_of(file) for file in files}
    return {file: path.read_bytes() for file, path in paths.items() if path.exists()}
