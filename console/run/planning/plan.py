"""From a recipe to one job for each host and variant."""

import functools
import hashlib
import os
import shlex
import time
from dataclasses import dataclass, field

from console.base.secret_values import is_plain_word
from console.base.secrets import Secrets
from console.errors import ConsoleError
from console.model.file_kinds import code_key
from console.model.job import Host, Job, Trial
from console.model.vocabulary import Find, Side
from console.questions.table import kind_of
from console.recipe.checker import Table
from console.recipe.load import read_recipe
from console.recipe.model import Recipe
from console.recipe.secrets import masking_errors
from console.run.planning.candidates import Candidates
from console.run.planning.installs import with_implied_build
from console.run.planning.notices import notices_of
from console.run.planning.planner import Planner
from console.run.planning.variants import with_variant_in_questions
from console.run.store import runs
from console.run.store.runs import Manifest, PatchFile, StoredRun
from console.trees.packs import fetch_absent
from console.trees.patch_file import read_series
from console.trees.repository import Repository
from console.trees.settings import SettingsEdit
from console.trees.sites import sure_site
from console.trees.sources import is_remote, remotes_around


@dataclass(kw_only=True)
class Plan:
    """A run that has not been stored. Every side of it exists as a commit. Of its contents,
    only the patch files are masked.
    """

    manifest: Manifest
    jobs: list[Job]
    patch_files: dict[PatchFile, bytes]
    secrets: Secrets
    git: Repository
    inherited: list[str] = field(default_factory=list)  # from the project's settings
    settings_edit: SettingsEdit | None = None  # it needs the user's yes

    def save(self) -> StoredRun:
        if self.settings_edit and not self.settings_edit.is_approved:
            raise ConsoleError(f"Nothing ran: the edit to {self.settings_edit.path} needs a yes.")
        if self.git.has_private_settings:  # no later command will have the URL's credentials
            with masking_errors(self.secrets):
                fetch_absent(self.git, [commit for job in self.jobs for commit in job.commits()])
        return runs.create_run(self.manifest, self.jobs, self.patch_files, self.secrets)

    def count_builds(self, job: Job) -> int:
        """The builds that a job needs if its patches are plain fixes, with nothing cached."""
        if not job.host.environment.build:
            return 0
        is_cached = swaps_builds(job.host)
        in_blocks = [t for t in job.trials if not is_cached and t.patch and is_measured(job, t)]
        commits = {
            c for trial in job.trials if trial not in in_blocks for c in trial.sides.values()
        }
        keys = {code_key(self.git, c, job.host.test_files) for c in commits & set(job.commits())}
        if is_cached:
            return len(keys)
        return len(keys) + any(confirms(job, t) for t in job.trials) + 3 * len(in_blocks)  # A B A


def swaps_builds(host: Host) -> bool:
    """Whether a side comes back with no build, as far as the recipe shows."""
    return not host.environment.build or bool(
        host.environment.build_outputs and not host.machine.checkout
    )


def is_measured(job: Job, trial: Trial) -> bool:
    return bool(trial.sides) and kind_of(job.question(trial.question)).is_timed


def confirms(job: Job, trial: Trial) -> bool:
    """Whether the trial's before side comes last too."""
    question = job.question(trial.question)
    is_wanted = question.asks_to_confirm(job.host) and question.find is not Find.NEWLY_PASSING
    return bool(is_wanted and Side.PATCHED in trial.sides and kind_of(question).is_about_a_bug)


def make_plan(recipe: Recipe, command: str = "") -> Plan:
    """`command` is how the summary says to run it again. Default: `console run RECIPE`."""
    with masking_errors(recipe.secrets):
        return _make_plan(recipe, command)


def resolve(recipe: Recipe, fetches_submodules: bool = False) -> tuple[Recipe, Candidates]:
    """Applies its patches. If one brought the project's settings, the base's take their place."""
    candidates = Candidates(recipe, fetches_submodules)
    if of_base := candidates.project_of_base():
        recipe = read_recipe(recipe.data, recipe.anchor, recipe.options, recipe.path, of_base)
        candidates = Candidates(recipe, fetches_submodules)
    return recipe, candidates


def _make_plan(recipe: Recipe, command: str) -> Plan:
    recipe, candidates = resolve(recipe, fetches_submodules=True)
    planner = of_checkouts = Planner(recipe, candidates)
    notices = []
    if candidates.filler.has_work and any(host.machine.checkout for host in recipe.hosts):
        unfilled = Candidates(recipe, for_checkout=True)
        of_checkouts = Planner(recipe, unfilled)
        notices = [notice for notice in unfilled.notices if notice not in candidates.notices]
    run_id = runs.new_id()
    jobs = []
    for host in recipe.hosts:
        host = with_implied_build(host, candidates.git, candidates.base)
        job = (of_checkouts if host.machine.checkout else planner).job(run_id, host)
        jobs += shards_of(with_variant_in_questions(job))
    if not jobs:
        raise ConsoleError(
            "With --no-sweep nothing is left to run. Name a test, or leave the flag out."
            if recipe.options.no_sweep
            else "Nothing is left to run. Check --host, --item and --patch against the recipe."
        )
    triggers = triggers_of(recipe, candidates.git)
    manifest = Manifest(
        format=runs.FORMAT,
        id=run_id,
        created=time.time(),
        title=recipe.title,
        base=candidates.origin,
        base_subject=candidates.git.subject(candidates.origin),
        source=candidates.git.source,
        command=command or _run_command(recipe),
        recipe=recipe.data,
        recipe_path=str(recipe.path or ""),
        anchor=str(recipe.anchor),
        options=recipe.options,
        questions=[question.key for question in recipe.questions],
        patches=planner.patches(recipe.hosts[0]),
        base_patches=recipe.base_patches,
        issue=recipe.issue,
        issue_site=sure_site(recipe.issue, _remotes(recipe, candidates)),
        notes=recipe.notes,
        notices=notices_of(recipe, candidates) + notices,
        numbering=recipe.numbering,
        project_settings=settings_in_use(recipe),
        triggers=hashes_of(triggers),
        variants=[variant.name for variant in recipe.variants],
    )
    files = _patch_files(candidates)
    files |= {PatchFile(name, is_trigger=True): text for name, text in triggers.items()}
    return Plan(
        manifest=manifest,
        jobs=jobs,
        patch_files=_without_secrets(files, recipe.secrets, candidates),
        git=candidates.git,
        secrets=Secrets(recipe.secrets.by_mask),
        inherited=recipe.inherited,
        settings_edit=recipe.project.edit,
    )


def unapproved_edits(plans: list[Plan]) -> list[SettingsEdit]:
    edits = dict.fromkeys(plan.settings_edit for plan in plans)
    return [edit for edit in edits if edit and not edit.is_approved]


def _remotes(recipe: Recipe, candidates: Candidates) -> list[str]:
    if not recipe.issue:
        return []
    if is_remote(recipe.anchor, recipe.repo):
        return [recipe.repo]
    if recipe.folder:
        return remotes_around(recipe.locate(recipe.folder))
    return candidates.refs.remote_urls()


def triggers_of(recipe: Recipe, git: Repository) -> dict[str, bytes]:
    """Each trigger's patch, by its file."""
    files = dict.fromkeys(question.trigger for question in recipe.questions if question.trigger)
    return {file: b"".join(read_series(git, recipe.locate(file))) for file in files}


def hashes_of(triggers: dict[str, bytes]) -> dict[str, str]:
    return {file: hashlib.sha256(text).hexdigest()[:16] for file, text in triggers.items()}


def settings_in_use(recipe: Recipe) -> Table:
    """A bundle is handed on, and must not tell of the user's other hosts."""
    data = dict(recipe.project.data)
    tables = data.pop("host", {})
    used = {host.name: tables[host.name] for host in recipe.hosts if host.name in tables}
    return data | {"host": used} if used else data


def shards_of(job: Job) -> list[Job]:
    """Every shard takes a partition of each sweep, and the other questions are dealt out whole."""
    count = job.host.machine.shards
    whole = [question.key for question in job.questions if not kind_of(question).is_split]
    # One that finds its tests may find none.
    items = {q.key for q in job.questions if kind_of(q).is_about_a_bug and not q.find}
    shards = []
    for number in range(count):
        of_others = set(whole) - set(whole[number::count])
        questions = [question for question in job.questions if question.key not in of_others]
        trials = [trial for trial in job.trials if trial.question not in of_others]
        host = job.host
        if host.reach is None and items and items <= of_others:
            host = host._replace(reach=False)  # the items' shards show that the change ran
        if trials:
            shards.append(job._replace(host=host, shard=number, questions=questions, trials=trials))
    return shards


def _patch_files(candidates: Candidates) -> dict[PatchFile, bytes]:
    git = candidates.git
    files = {}
    if candidates.base != candidates.start:
        files[PatchFile(None)] = git.diff(candidates.start, candidates.base)
        files[PatchFile(None, is_series=True)] = candidates.base_series
    for name, candidate in candidates.by_name.items():
        if candidate.patch.commit:
            files[PatchFile(name)] = candidate.diff
            files[PatchFile(name, is_series=True)] = candidate.series
    return files


def _without_secrets(
    files: dict[PatchFile, bytes], secrets: Secrets, candidates: Candidates
) -> dict[PatchFile, bytes]:
    """A masked series would apply, and be wrong, so it is left out."""

    @functools.cache
    def is_secret(value: str) -> bool:
        """A password such as `postgres` is only code where the base has that word too."""
        if not is_plain_word(value):
            return True
        git, base = candidates.git, candidates.origin
        is_in_text = git.attempt("grep", "-qF", "-e", value, base, "--") is not None
        return not (is_in_text or any(value in path for path in git.files(base)))

    kept = {}
    for file, content in files.items():
        masked = os.fsencode(secrets.mask_exactly(os.fsdecode(content), which=is_secret))
        if masked == content or not file.is_series:
            kept[file] = masked
    return kept


def _run_command(recipe: Recipe) -> str:
    path = os.path.relpath(recipe.path or "recipe.toml")
    if path.startswith("../../"):
        path = str(recipe.path)
    return command_line(["run", path, *recipe.options.as_flags()], recipe)


def command_line(words: list[str], recipe: Recipe) -> str:
    """Masked before it is quoted, since quoting can change a secret's spelling."""
    return shlex.join(["console", *map(recipe.secrets.mask_exactly, words)])
