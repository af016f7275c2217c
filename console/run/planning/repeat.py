"""Plans a bundle's experiment on the reader's own hosts. A bundle never says where to connect."""

import shlex
import time
from pathlib import Path

from console.base.codec import to_data
from console.model.job import EditedTree, Host, Job, Trial
from console.model.vocabulary import Experiment, Side
from console.questions.table import kind_of
from console.recipe import keys
from console.recipe.checker import Checker, Table
from console.recipe.hosts import HostSettings
from console.recipe.model import Options
from console.recipe.project import Project, project_around, without_unapproved_edit
from console.recipe.secrets import secrets_of_hosts
from console.run.planning.plan import Plan, shards_of
from console.run.store.bundle import import_trees
from console.run.store.recall import secrets_for
from console.run.store.runs import FORMAT, PatchFile, StoredRun, new_id


def plan_repeat(bundle: StoredRun, bundle_name: str, host_names: list[str]) -> Plan:
    jobs = [folder.job() for folder in bundle.jobs()]  # the host unmasks what it runs
    whole = _as_one_job([job for job in jobs if job.trials])
    git = import_trees(bundle, whole)
    flags = Options(hosts=host_names).as_flags()
    manifest = bundle.manifest._replace(
        format=FORMAT,
        id=new_id(),
        created=time.time(),
        source=git.source,
        recipe_path="",
        repeats=bundle.id,
        batch="",
        rerun_of="",
        command=shlex.join(["console", "rerun", bundle_name, *flags]),
        notices=[f"This repeats run {bundle.id}, from a bundle.", *bundle.manifest.notices],
    )
    whole = whole._replace(
        run=manifest.id, project=git.source.project, reuse=None, earlier=[], ticket="", behind=""
    )
    whole = whole._replace(
        experiments=list(Experiment), trials=[_as_new(trial, whole) for trial in whole.trials]
    )
    shards = []
    run_table = manifest.project_settings.get("run", {}) | manifest.recipe.get("run", {})
    hosts = _readers_hosts(whole.host, run_table, host_names or ["local"])
    for host in hosts:
        shards += shards_of(whole._replace(host=host))
    secrets = secrets_for(shards, known=secrets_of_hosts(hosts))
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


def _readers_hosts(original: Host, run_table: Table, names: list[str]) -> list[Host]:
    # The machine's keys are those of whoever made the bundle, unless [run] has them for every host.
    portable = keys.RUN.keys() - keys.OF_MACHINE
    for_all = {key: value for key, value in to_data(original).items() if key in portable}
    for_all |= {key: value for key, value in run_table.items() if key in keys.OF_MACHINE}
    if for_all.setdefault("reach", False) is None:  # a recipe says that by leaving it out
        del for_all["reach"]
    checker = Checker("the bundle")
    # The reader's settings say where hosts are, and the bundle says what runs.
    own = without_unapproved_edit(project_around(Path.cwd()))
    project = Project(own._replace(data={"host": own.data.get("host", {})}), checker)
    settings = HostSettings(checker, {"run": for_all}, Path.cwd(), project)
    hosts = [settings.host(name) for name in names]
    checker.finish()
    return hosts


def _patch_files(bundle: StoredRun) -> dict[PatchFile, bytes]:
    files = [PatchFile(name, is_trigger=True) for name in bundle.manifest.triggers]
    for name in (None, *(patch.name for patch in bundle.manifest.patches)):
        files += [PatchFile(name), PatchFile(name, is_series=True)]
    paths = {file: bundle.path_of(file) for file in files}
    return {file: path.read_bytes() for file, path in paths.items() if path.exists()}
